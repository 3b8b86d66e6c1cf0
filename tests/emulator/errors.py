"""The emulator's findings.

They derive from Exception alone, so that code which handles CUDA's RuntimeErrors, or bad input,
does not swallow them.
"""


class CompileError(Exception):
    """The C++ compiler refused a source file."""


class KernelError(Exception):
    """A running kernel did something that is wrong or undefined on a GPU."""


class StrictnessError(Exception):
    """Host code made a call that CuPy refuses, or accepts with an unreliable result."""
