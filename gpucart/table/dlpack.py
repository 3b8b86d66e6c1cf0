"""Arrays of other libraries, such as PyTorch, shared through DLPack with no copy."""

import sys
from typing import Any

import numpy as np
import pyarrow as pa

from gpucart.errors import InputError

# DLPack's device types: plain and pinned memory, and CUDA's own and managed memory.
_HOST, _CUDA = (1, 3), (2, 13)


def is_numpy_or_pandas(array: object) -> bool:
    """Asked first, since pandas takes microseconds to deny an attribute, which one row notices."""
    return type(array) is np.ndarray or type(array).__module__.startswith("pandas")


def is_foreign(array: object) -> bool:
    if is_numpy_or_pandas(array):
        return False
    if isinstance(array, np.ndarray) or not hasattr(array, "__dlpack_device__"):
        return False
    # Arrow's arrays offer DLPack too, but only for numbers with no gaps.
    return not isinstance(array, (pa.Array, getattr(sys.modules.get("cupy"), "ndarray", ())))


def gpu_of(array: Any) -> int | None:
    """The GPU that holds a foreign array, or None for the host."""
    kind, index = array.__dlpack_device__()
    if kind not in _HOST + _CUDA:
        raise InputError("an array lies on a device other than an NVIDIA GPU; move it to the CPU")
    return int(index) if kind in _CUDA else None


def borrow(array: Any, xp: Any) -> Any:
    """A view of a foreign array in `xp`: NumPy or CuPy, whichever computes where it lies."""
    try:
        # PyTorch exports no tensor whose gradient it tracks.
        return xp.from_dlpack(array.detach() if hasattr(array, "detach") else array)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        raise InputError(
            f"an array cannot be read through DLPack ({error}); pass it dense, as float32"
        ) from None


def like(original: object, result: Any) -> Any:
    """Numbers as the kind of array that `original` is, if its library can take them."""
    if not is_foreign(original) or result.dtype.kind not in "biuf":
        return result
    if hasattr(original, "__array_namespace__"):
        return original.__array_namespace__().from_dlpack(result)
    for kind in type(original).__mro__:  # PyTorch has no such method
        library = sys.modules.get(kind.__module__.partition(".")[0])
        if library is not None and hasattr(library, "from_dlpack"):
            return library.from_dlpack(result)
    return result
