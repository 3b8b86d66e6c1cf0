"""How functions are marked for Numba. Importing this loads Numba, which small jobs never need.

A *kernel* is called from Python. Whatever it calls is a *part*, which exists only inside kernels.
"""

from collections.abc import Callable
from typing import Any

import numba

from gpucart.compiling.dispatchers import Kernel, Part, PartCompiler

_OPTIONS: Any = {"nopython": True, "error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED: Any = _OPTIONS | {"forceinline": True, "_nrt": False, "pipeline_class": PartCompiler}


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile an entry point. It releases the GIL, and is cached across processes."""
    return Kernel(function, _OPTIONS | {"nogil": True} | options)


def is_cached(compiled: Kernel) -> bool:
    """Whether a kernel can be loaded without compiling it."""
    return compiled.cache.has_code()


def lean_kernel(function: Callable[..., Any]) -> Any:
    """One that cannot allocate. In short tasks, threads would fight over reference counts."""
    return kernel(function, _nrt=False)


def helper(function: Callable[..., Any], inline: bool = False) -> Any:
    """Compile a function for kernels to call. It counts no references, so it cannot allocate."""
    options = {"no_cpython_wrapper": True, "_nrt": False, "forceinline": inline}
    return Part(function, {}, _OPTIONS | options, PartCompiler)


def inlined(function: Callable[..., Any]) -> Any:
    return helper(function, inline=True)


def make_callable(function: Callable[..., Any]) -> None:
    """Let compiled code call a plain function, which stays as it is for Python."""
    numba.extending.register_jitable(**_INLINED)(function)


def compile_as(function: Callable[[Any], Any], twin: Callable[[Any], Any]) -> None:
    """Where compiled code calls `function`, which Numba cannot compile, it gets `twin`."""
    twin.__qualname__ = function.__qualname__  # it names the machine code
    numba.extending.overload(function, _INLINED)(lambda x: twin)


def allocating(function: Callable[..., Any]) -> Any:
    """A function that makes arrays, for both kernels and Python to call."""
    return numba.extending.register_jitable(pipeline_class=PartCompiler)(function)


def intrinsic(definition: Callable[..., Any]) -> Any:
    """Numba's decorator, whose own type hints count the typing context as an argument."""
    return numba.extending.intrinsic(definition)
