"""A stand-in for the part of CuPy that gpucart uses.

What is defined is the allow-list, keywords included. Before adding a call, check that CuPy has it
and where it departs from NumPy; then write it in `routines.py` and list it in `__all__` there.
"""

from . import cuda
from .array import ndarray
from .cuda.memory import get_default_memory_pool
from .dlpack import from_dlpack
from .raw import RawModule
from .routines import *  # noqa: F403

__all__ = ["RawModule", "cuda", "from_dlpack", "get_default_memory_pool", "ndarray"]
__version__ = "emulated"


def __getattr__(name):
    raise AttributeError(f"cupy.{name} is not on the emulator's allow-list (see {__file__})")
