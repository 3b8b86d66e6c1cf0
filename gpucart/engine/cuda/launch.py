"""The one way to launch a kernel.

CuPy checks neither the number nor the types of arguments, and ignores strides, so they are
checked here against the kernel's own declaration.
"""

from functools import cache
from typing import Any

import cupy
import numpy as np

from gpucart.engine.cuda import sources
from gpucart.table.arrays import Array

DEFAULT_SHARED_BYTES = 48 << 10  # a kernel must opt in to more
STATIC_SHARED_BYTES = 2 << 10  # kept free in kernels that also use dynamic shared memory

_SCALARS = {
    "bool": np.bool_,
    "unsigned char": np.uint8,
    "signed char": np.int8,
    "int": np.int32,
    "i64": np.int64,
    "double": np.float64,
}
# Passed by value, as 8-byte words: i for an integer or an address, and f for a double.
_STRUCTS = {
    name: np.dtype([(f"{name}{place}", f"{kind}8") for place, kind in enumerate(words)])
    for name, words in {
        "Matrix": "iiii",
        "Bins": "ii",
        "Rows": "iiiiii",
        "Recipe": "iiiiiiffi",
        "Layout": "i" * 22,
        "Pools": "iiiii",
    }.items()
}


def struct(name: str, *fields: Any) -> np.ndarray:
    """A record to pass by value. Arrays become addresses, so the caller keeps them alive."""
    words = (field.data.ptr if isinstance(field, cupy.ndarray) else field or 0 for field in fields)
    return np.array([tuple(words)], _STRUCTS[name])


def matrix_struct(X: Array) -> np.ndarray:
    return struct("Matrix", X, *X.strides, X.dtype == np.float64)


def upload(array: np.ndarray) -> Array:
    """Records travel as bytes, since CuPy has no arrays of them."""
    array = np.ascontiguousarray(array)
    return cupy.asarray(array.view(np.uint8) if array.dtype.names else array)


def launch(
    name: str, blocks: int | tuple[int, int], threads: int, *args: Any, shared_bytes: int = 0
) -> None:
    grid = blocks if isinstance(blocks, tuple) else (blocks,)
    if min(grid) == 0:  # CuPy would run one block
        return
    parameters = sources.signatures()[name].parameters
    checked = tuple(
        _checked(value, kind, f"{label} of {name}")
        for value, (kind, label) in zip(args, parameters, strict=True)
    )
    function = _function(name, cupy.cuda.Device().id)
    if shared_bytes > DEFAULT_SHARED_BYTES - STATIC_SHARED_BYTES:
        function.max_dynamic_shared_size_bytes = max_shared_bytes()
    function(tuple(map(int, grid)), (threads,), checked, shared_mem=shared_bytes)


def max_shared_bytes() -> int:
    return cupy.cuda.Device().attributes["MaxSharedMemoryPerBlockOptin"] - STATIC_SHARED_BYTES


def _checked(value: Any, kind: str, what: str) -> Any:
    if kind.endswith("*"):
        dtype = _SCALARS.get(kind[:-1], np.uint8)
        is_array = isinstance(value, cupy.ndarray) and value.flags.c_contiguous
        if value is not None and not (is_array and value.dtype == dtype):
            raise TypeError(f"{what} must be a contiguous device array of {dtype.__name__}")
        return value
    if kind in _STRUCTS:
        if getattr(value, "dtype", None) != _STRUCTS[kind]:
            raise TypeError(f"{what} must be a {kind}")
        return value
    scalar = _SCALARS[kind](value)
    if scalar != value:
        raise TypeError(f"{what} cannot hold {value!r}")
    return scalar


@cache
def _function(name: str, device: int) -> Any:
    return _module(sources.signatures()[name].file, device).get_function(name)


@cache
def _module(file: str, device: int) -> Any:
    return cupy.RawModule(code=sources.code(file), options=sources.options())
