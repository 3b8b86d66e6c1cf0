"""Arrays that may live on the host (NumPy) or on a GPU (CuPy)."""

from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any, TypeAlias

import numpy as np

from gpucart.errors import DeviceError
from gpucart.table.dlpack import borrow, gpu_of, is_foreign, is_numpy_or_pandas

Array: TypeAlias = Any  # a NumPy or a CuPy array; host-only arrays are annotated np.ndarray

_CELLS_AT_ONCE, _FEW_CELLS = 1 << 25, 1 << 15


def is_lazy(table: object) -> bool:
    """Whether it is a Dask collection."""
    return hasattr(type(table), "__dask_graph__")


def any_is_lazy(X: object, *samples: object) -> bool:
    """Whether a fit belongs on a cluster. A sample is None, or a tuple that starts with its X."""
    tables = (sample[0] for sample in samples if isinstance(sample, tuple | list) and sample)
    return is_lazy(X) or any(map(is_lazy, tables))


def on_device(array: object) -> bool:
    if is_numpy_or_pandas(array):
        return False
    if is_foreign(array):
        return gpu_of(array) is not None
    return hasattr(array, "__cuda_array_interface__")


def namespace(array: object) -> ModuleType:
    """The module, NumPy or CuPy, that computes on `array` where it lies."""
    if type(array) is np.ndarray or not on_device(array):
        return np
    try:
        import cupy
    except ImportError as error:
        raise DeviceError(
            "an array lies on a GPU, which takes CuPy; `gpucart devices` says what to install"
        ) from error
    return cupy


def adopted(array: Any) -> Any:
    """Another library's array, such as a PyTorch tensor, as a view. Anything else as it is."""
    if not is_foreign(array):
        return array
    with device_of(array):
        return borrow(array, namespace(array))


def device_index(array: Array) -> int:
    """The GPU that holds a device array. `cupy.asarray` would copy it to the current one."""
    if is_foreign(array):
        return gpu_of(array) or 0
    cupy = namespace(array)
    if isinstance(array, cupy.ndarray):
        return array.device.id
    address = array.__cuda_array_interface__["data"][0]
    return (
        cupy.cuda.runtime.pointerGetAttributes(address).device if address else cupy.cuda.Device().id
    )


def device_of(array: Array) -> AbstractContextManager[object]:
    """A context in which the GPU that holds `array`, if any, is the current one."""
    return namespace(array).cuda.Device(device_index(array)) if on_device(array) else nullcontext()


def to_host(array: Array) -> np.ndarray:
    if type(array) is np.ndarray:  # asked first, since a request of one row asks often
        return array
    array = adopted(array)
    return namespace(array).asnumpy(array) if on_device(array) else array


def to_float64(array: Array) -> Array:
    """An exact float64 copy, or `array` itself if it serves."""
    # CuPy reduces a strided array, such as a table's column, in a single block of threads.
    wide = array.astype(np.float64, order="C" if on_device(array) else "K", copy=False)
    if on_device(array) and array.dtype == np.float32:
        # CuPy flushes float32 subnormals to zero, so rebuild those from their bits.
        xp, bits = namespace(array), array.view(np.int32)
        magnitude = bits & 0x7FFFFFFF
        subnormal = xp.where(bits < 0, -magnitude, magnitude).astype(np.float64) * 2.0**-149
        wide = xp.where(magnitude < 1 << 23, subnormal, wide)
    return wide


def first_true(mask: Array) -> int:
    return int(namespace(mask).flatnonzero(mask)[0])


def incomplete_columns(matrix: Array) -> np.ndarray:
    """Which columns hold a NaN."""
    if not on_device(matrix):
        # The minimum is NaN if any value is, and it needs no mask the size of the table.
        any_nan = len(matrix) and np.isnan(matrix.min())
        return np.isnan(matrix.min(axis=0)) if any_nan else np.zeros(matrix.shape[1], bool)
    # CuPy would reduce the columns in one or two blocks of threads, so rows are folded together.
    xp, step = namespace(matrix), max(1, _CELLS_AT_ONCE // matrix.shape[1])
    seen = xp.isnan(matrix[:step])
    for first in range(step, len(matrix), step):
        own = seen[: len(matrix) - first]
        own |= xp.isnan(matrix[first : first + step])
    while seen.size > _FEW_CELLS and (half := len(seen) // 2):
        seen, folded, rest = seen[:-half], seen[:half], seen[-half:]
        folded |= rest
    return to_host(seen).sum(axis=0) > 0


def count_gaps(matrix: Array, incomplete: np.ndarray) -> np.ndarray:
    """The NaNs in each column, given its `incomplete_columns`."""
    counts, columns = np.zeros(matrix.shape[1], np.int64), np.flatnonzero(incomplete).tolist()
    if on_device(matrix) or matrix.strides[0] <= matrix.strides[1]:
        counts[columns] = [int(namespace(matrix).isnan(matrix[:, j]).sum()) for j in columns]
    elif columns:  # stored by row, so each column alone would read the whole table
        step = max(1, _CELLS_AT_ONCE // matrix.shape[1])
        for first in range(0, len(matrix), step):
            counts += np.isnan(matrix[first : first + step]).sum(axis=0)
    return counts
