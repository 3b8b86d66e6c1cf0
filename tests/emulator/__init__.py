"""Runs CUDA kernels and their CuPy host code on the CPU, and refuses what a GPU might get wrong.

`cupy/` is a strict stand-in for CuPy. Its `RawModule` builds the kernels with the C++ compiler
(`compiler.py`) against `native/shim.h`, and the rest of `native/` runs them.

Every launch shuffles the order of blocks, warps and lanes, fills shared memory with junk, and
raises `KernelError` on a divergent barrier, a shuffle with absent lanes, or an access past the end
of an array. `configure(check_races=True)` also reports races, uninitialised shared memory, and
misaligned, freed or underrun arrays. `configure(gpu=H100)` gives that card's limits.

Not modelled: timing, the overlap of streams, several devices, register limits, the share that
static shared memory takes of the 48 KB limit, and float32 subnormals inside kernels.
"""

import sys

from . import cupy
from .errors import CompileError, KernelError, StrictnessError
from .state import H100, configure, counters, settings

__all__ = [
    "H100",
    "CompileError",
    "KernelError",
    "StrictnessError",
    "configure",
    "counters",
    "install",
    "settings",
]


def install():
    """Make `import cupy` give the stand-in for the rest of the process, and return it."""
    sys.modules["cupy"] = cupy
    sys.modules["cupy.cuda"] = cupy.cuda
    sys.modules["cupy.cuda.memory"] = cupy.cuda.memory
    sys.modules["cupy.cuda.runtime"] = cupy.cuda.runtime
    return cupy
