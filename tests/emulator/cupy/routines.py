"""CuPy's module-level functions, each with only the keywords that are known to work there."""

from functools import partial
from types import SimpleNamespace

import numpy as np

from ..errors import StrictnessError
from ..state import counters
from .array import (
    allocate,
    elementwise,
    ndarray,
    operand,
    require_exact_sum,
    unwrap,
    view_of_address,
    wrap,
)

__all__ = [
    "abs",
    "arange",
    "argsort",
    "asarray",
    "ascontiguousarray",
    "asnumpy",
    "concatenate",
    "cumsum",
    "empty",
    "flatnonzero",
    "floor",
    "full",
    "isfinite",
    "isinf",
    "isnan",
    "maximum",
    "minimum",
    "ones",
    "searchsorted",
    "sort",
    "unique",
    "where",
    "zeros",
]


def asarray(a, dtype=None, order="K"):
    if not isinstance(a, ndarray) and hasattr(a, "__cuda_array_interface__"):
        a = _borrow(a)
    if isinstance(a, ndarray):
        return a.astype(a.dtype if dtype is None else dtype, order, copy=False)
    values = np.asarray(a, dtype)
    counters.bytes_uploaded += values.nbytes
    return wrap(values.astype(values.dtype.newbyteorder("="), copy=False), order)


def _borrow(owner):
    """View another library's device array, which here has to lie in emulated memory."""
    interface = owner.__cuda_array_interface__
    address = interface["data"][0]
    values = view_of_address(
        address, interface["shape"], interface["typestr"], strides=interface.get("strides")
    )
    return ndarray(values, SimpleNamespace(ptr=address, owner=owner))


def ascontiguousarray(a, dtype=None):
    unwrap(a)  # unlike asarray, this does not upload
    return asarray(a if a.ndim else a.reshape(1), dtype, "C")


def asnumpy(a, *, order="C"):
    if hasattr(a, "__cuda_array_interface__"):
        return asarray(a).get(order=order)
    return np.asarray(a, order=order)


def empty(shape, dtype=float, order="C"):
    return allocate(shape, dtype, order)


def full(shape, fill_value, dtype=None, order="C"):
    result = allocate(shape, np.asarray(fill_value).dtype if dtype is None else dtype, order)
    result.fill(fill_value)
    return result


def zeros(shape, dtype=float, order="C"):
    return full(shape, 0, dtype, order)


def ones(shape, dtype=float, order="C"):
    return full(shape, 1, dtype, order)


def arange(start, stop=None, step=1, dtype=None):
    return wrap(np.arange(start, stop, step, dtype))


def concatenate(tup, axis=0):
    return wrap(np.concatenate([unwrap(array) for array in tup], axis))


def cumsum(a, axis=None, dtype=None):
    require_exact_sum(a, dtype)
    return wrap(np.cumsum(unwrap(a), axis, dtype))


def flatnonzero(a):
    counters.synchronisations += 1
    return wrap(np.flatnonzero(operand(a)))


def searchsorted(a, v):
    return wrap(np.searchsorted(operand(a), operand(v)))


def sort(a, axis=-1):
    result = wrap(unwrap(a))
    unwrap(result)[...] = np.take_along_axis(unwrap(a), _sorting_order(unwrap(a), axis), axis)
    return result


def argsort(a, axis=-1, kind=None):
    if kind not in (None, "stable"):
        raise StrictnessError("CuPy's only kind of sort is the stable one")
    result = allocate(a.shape, np.int64)
    unwrap(result)[...] = _sorting_order(unwrap(a), axis)
    return result


def _sorting_order(values, axis):
    try:
        allocate(values.size * (2 * values.itemsize + 8), np.uint8)  # Thrust's scratch
    except MemoryError:
        raise MemoryError("std::bad_alloc") from None  # not CuPy's OutOfMemoryError
    if values.ndim == 1 and values.dtype.kind == "f":
        # CuPy's 1-D sort is a radix sort, which puts NaNs with the sign bit set first.
        return np.lexsort((values, ~_is_negative_nan(values)))
    return np.argsort(values, axis, kind="stable")


def _is_negative_nan(values):
    return np.isnan(values) & np.signbit(values)


def unique(ar, *, return_inverse=False, return_counts=False):
    if _is_negative_nan(unwrap(ar)).any():
        raise StrictnessError("CuPy's unique misplaces NaNs that have the sign bit set")
    counters.synchronisations += 1
    result = np.unique(operand(ar), return_inverse=return_inverse, return_counts=return_counts)
    return tuple(map(wrap, result)) if isinstance(result, tuple) else wrap(result)


def where(condition, x, y):
    unwrap(condition)
    return elementwise(np.where, condition, x, y)


abs = partial(elementwise, np.absolute)
floor = partial(elementwise, np.floor)
isfinite = partial(elementwise, np.isfinite)
isinf = partial(elementwise, np.isinf)
isnan = partial(elementwise, np.isnan)
maximum = partial(elementwise, np.maximum)
minimum = partial(elementwise, np.minimum)
