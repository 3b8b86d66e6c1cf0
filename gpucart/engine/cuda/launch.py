"""The one way to launch a kernel, and to move arrays to and from the GPU.

CuPy checks neither the number nor the types of arguments, and ignores strides, so they are
checked here against the kernel's own declaration.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import cupy
import numpy as np

from gpucart.engine.cuda import sources
from gpucart.table.arrays import Array

LANES = 32
DEFAULT_SHARED_BYTES = 48 << 10  # a kernel must opt in to more
STATIC_SHARED_BYTES = 2 << 10  # kept free in kernels that also use dynamic shared memory


def struct(name: str, *fields: Any, **named: Any) -> np.ndarray:
    """A record to pass by value. Arrays become addresses, so the caller keeps them alive."""
    dtype = sources.struct_type(name)
    fields += tuple(named[field] for field in (dtype.names or ())[len(fields) :])
    words = (field.data.ptr if isinstance(field, cupy.ndarray) else field or 0 for field in fields)
    return np.array([tuple(words)], dtype)


def matrix_struct(X: Array) -> np.ndarray:
    return struct("Matrix", X, *X.strides, X.dtype == np.float64)


def upload(array: Array) -> Array:
    """Records travel as bytes, since CuPy has no arrays of them."""
    if isinstance(array, cupy.ndarray):
        return array
    array = np.ascontiguousarray(array)
    return cupy.asarray(array.view(np.uint8) if array.dtype.names else array)


def fetch(*arrays: Array | None) -> list[Any]:
    """Small arrays, in one transfer, since each one makes the host wait."""
    wanted = [array for array in arrays if array is not None]
    pieces = [array.ravel().view(np.uint8) for array in wanted]
    rest = (pieces[0] if len(pieces) == 1 else cupy.concatenate(pieces)).get()
    fetched = []
    for array in arrays:
        if array is not None:
            own, rest = rest[: array.nbytes], rest[array.nbytes :]
            array = own.copy().view(array.dtype).reshape(array.shape)
        fetched.append(array)
    return fetched


def launch(
    name: str, blocks: int | tuple[int, int], threads: int, *args: Any, shared_bytes: int = 0
) -> None:
    grid = blocks if isinstance(blocks, tuple) else (blocks,)
    if min(grid) == 0:  # CuPy would run one block
        return
    checked = tuple([check(value) for value, check in zip(args, _checks(name), strict=True)])
    function = _function(name, cupy.cuda.Device().id)
    if shared_bytes > DEFAULT_SHARED_BYTES - STATIC_SHARED_BYTES:
        function.max_dynamic_shared_size_bytes = max_shared_bytes()
    function(tuple(map(int, grid)), (threads,), checked, shared_mem=shared_bytes)


def max_shared_bytes() -> int:
    return cupy.cuda.Device().attributes["MaxSharedMemoryPerBlockOptin"] - STATIC_SHARED_BYTES


def count_multiprocessors() -> int:
    return cupy.cuda.Device().attributes["MultiProcessorCount"]


@cache
def _checks(name: str) -> list[Callable[[Any], Any]]:
    """For each of a kernel's parameters, a function that checks and converts its argument."""

    def check_for(kind: str, label: str) -> Callable[[Any], Any]:
        what = f"{label} of {name}"
        if kind.endswith("*"):
            return partial(_array, np.dtype(sources.SCALARS.get(kind[:-1], np.uint8)), what)
        if kind in sources.SCALARS:
            return partial(_scalar, sources.SCALARS[kind], what)
        return partial(_record, sources.struct_type(kind), f"{what} must be a {kind}")

    return [check_for(*parameter) for parameter in sources.signatures()[name].parameters]


def _array(dtype: np.dtype, what: str, value: Any) -> Any:
    is_array = isinstance(value, cupy.ndarray) and value.flags.c_contiguous
    if value is not None and not (is_array and value.dtype == dtype):
        raise TypeError(f"{what} must be a contiguous device array of {dtype}")
    return value


def _scalar(kind: Any, what: str, value: Any) -> Any:
    if (scalar := kind(value)) != value:
        raise TypeError(f"{what} cannot hold {value!r}")
    return scalar


def _record(dtype: np.dtype, complaint: str, value: Any) -> Any:
    if getattr(value, "dtype", None) != dtype:
        raise TypeError(complaint)
    return value


def compile_all(device: int) -> None:
    with cupy.cuda.Device(device):
        for name in sources.signatures():
            _function(name, device)


@cache
def _function(name: str, device: int) -> Any:
    return _module(sources.signatures()[name].file, device).get_function(name)


@cache
def _module(file: str, device: int) -> Any:
    return cupy.RawModule(code=sources.code(file), options=sources.options())
