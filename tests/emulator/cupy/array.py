"""The device array: a wrapper, so that NumPy cannot mistake it for one of its own."""

import math
import operator
from types import SimpleNamespace

import numpy as np

from ..errors import StrictnessError
from ..runtime import arena
from ..state import counters
from .cuda import Device
from .cuda.memory import Memory

SCALARS = (int, float, np.number, np.bool_)
CUDA_DEVICE = (2, 0)  # to DLPack
_SERIAL_CELLS = 1000


def allocate(shape, dtype, order="C"):
    """Return a device array full of junk."""
    dtype = np.dtype(dtype)
    if dtype.kind not in "biuf":
        raise StrictnessError(f"a device array cannot hold {dtype}")
    shape = tuple(map(operator.index, shape if isinstance(shape, tuple | list) else [shape]))
    if min(shape, default=0) < 0:
        raise ValueError("negative dimensions are not allowed")
    memory = Memory(math.prod(shape) * dtype.itemsize)
    return ndarray(view_of_address(memory.ptr, shape, dtype, order=order), memory)


def view_of_address(address, shape, dtype, **layout):
    if 0 in shape:
        return np.empty(shape, dtype)
    start, buffer = arena()
    return np.ndarray(shape, dtype, buffer, address - start, **layout)


def wrap(values, order="C"):
    """Copy a NumPy result into a new device array. Scalars become 0-d arrays."""
    values = np.asarray(values)
    if order == "K":
        order = "F" if values.flags.fnc else "C"
    result = allocate(values.shape, values.dtype, order)
    result._values[...] = values
    return result


def unwrap(array):
    """Return the NumPy view of a device array. It is valid only while that array is alive."""
    if not isinstance(array, ndarray):
        raise StrictnessError(f"expected a device array, not {type(array).__name__}")
    return array._values


def operand(value):
    """Return a scalar, or a device array as CuPy's arithmetic sees it."""
    return _flush(value if isinstance(value, SCALARS) else unwrap(value))


def elementwise(function, *operands):
    with np.errstate(all="ignore"):
        return wrap(_flush(function(*map(operand, operands))))


def require_exact_sum(array, dtype):
    if np.dtype(unwrap(array).dtype if dtype is None else dtype).kind == "f":
        raise StrictnessError("a float sum depends on the order in which the GPU adds")


def _flush(values):
    """CuPy compiles its own kernels with -ftz=true, so float32 subnormals count as zero."""
    if getattr(values, "dtype", None) != np.float32:
        return values
    is_subnormal = np.abs(values) < np.finfo(np.float32).tiny
    return np.where(is_subnormal, np.copysign(np.float32(0), values), values)


def _convert(values, dtype):
    dtype = np.dtype(dtype)
    if values.dtype == dtype:
        return values
    if values.dtype.kind == "f" and dtype.kind in "iu":
        whole, limits = np.trunc(values.astype(np.float64)), np.iinfo(dtype)
        if not np.all((whole >= float(limits.min)) & (whole < float(limits.max + 1))):
            raise StrictnessError(f"a GPU casts floats outside the range of {dtype} differently")
    with np.errstate(all="ignore"):
        return _flush(_flush(values).astype(dtype))


def _host_key(key):
    """Return an index as NumPy takes it, and whether it holds arrays."""
    parts, has_arrays = [], False
    for part in key if isinstance(key, tuple) else (key,):
        if isinstance(part, ndarray):
            part, has_arrays = part._values, True
            if part.dtype == bool:
                counters.synchronisations += 1  # the host needs the number of hits
        elif not (part is None or part is ... or isinstance(part, int | np.integer | slice)):
            raise StrictnessError(f"a device array cannot be indexed by {type(part).__name__}")
        parts.append(part)
    if not any(part is ... for part in parts):
        parts.append(...)  # makes a single element a 0-d view, as in CuPy
    return tuple(parts), has_arrays


def _forwarded(name):
    return property(operator.attrgetter(f"_values.{name}"))


def _require_parallel(values, axis):
    """CuPy reduces along contiguous memory in many blocks, and otherwise in one or two."""
    is_along = values.flags.c_contiguous and axis in (None, -1, values.ndim - 1)
    if values.size > _SERIAL_CELLS and not (is_along or (values.flags.forc and axis is None)):
        raise StrictnessError("a GPU would make this strided reduction almost serially")


def _reduction(function):
    def method(self, axis=None, *, keepdims=False):
        _require_parallel(self._values, axis)
        return wrap(function(operand(self), axis=axis, keepdims=keepdims))

    return method


def _operator(ufunc):
    return lambda *operands: elementwise(ufunc, *operands)


def _operators(ufunc):
    """Return the plain, reflected and in-place methods of a binary operator."""

    def in_place(self, other):
        with np.errstate(all="ignore"):
            ufunc(operand(self), operand(other), out=self._values)
        return self

    return _operator(ufunc), lambda self, other: elementwise(ufunc, other, self), in_place


class ndarray:
    __slots__ = ("__weakref__", "_memory", "_values")

    __array_ufunc__ = None  # NumPy then hands `host + device` to our reflected operators
    __iter__ = None

    def __init__(self, values, memory):
        self._values = values
        self._memory = memory

    shape = _forwarded("shape")
    strides = _forwarded("strides")
    dtype = _forwarded("dtype")
    ndim = _forwarded("ndim")
    size = _forwarded("size")
    itemsize = _forwarded("itemsize")
    nbytes = _forwarded("nbytes")

    @property
    def flags(self):
        flags = self._values.flags
        return SimpleNamespace(c_contiguous=flags.c_contiguous, f_contiguous=flags.f_contiguous)

    @property
    def data(self):
        return SimpleNamespace(ptr=self._values.ctypes.data if self._memory.ptr else 0)

    @property
    def device(self):
        return Device(0)

    @property
    def __cuda_array_interface__(self):
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "strides": None if self._values.flags.c_contiguous else self.strides,
            "data": (self.data.ptr if self.size else 0, False),
            "stream": 1,
        }

    def __dlpack_device__(self):
        return CUDA_DEVICE

    def __dlpack__(self, *, stream=None, **options):
        if stream is None:  # as from NumPy, which cannot read a GPU's memory
            raise BufferError("Unsupported device in DLTensor.")
        versioned = {} if np.__version__.startswith("2.0.") else {"max_version": (1, 0)}
        return self._values.__dlpack__(**versioned)

    def __len__(self):
        return len(self._values)

    def __repr__(self):
        return f"device {self._values!r}"

    # Transfers

    def __array__(self, dtype=None, copy=None):
        # The same type as CuPy's, since libraries catch it.
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`.")

    def __reduce__(self):
        raise StrictnessError("a device array was pickled or copied by the copy module")

    def get(self, *, order="C", out=None):
        counters.synchronisations += 1
        counters.bytes_downloaded += self.nbytes
        if out is None:
            return self._values.copy(order)
        if (out.dtype, out.shape) != (self.dtype, self.shape) or not out.flags.c_contiguous:
            raise StrictnessError("get needs a contiguous NumPy array of the same shape and dtype")
        out[...] = self._values
        return out

    def set(self, arr):
        if not isinstance(arr, np.ndarray) or (arr.dtype, arr.shape) != (self.dtype, self.shape):
            raise StrictnessError("set needs a NumPy array of the same shape and dtype")
        if not self._values.flags.forc:
            raise StrictnessError("set needs a contiguous device array")
        counters.bytes_uploaded += self.nbytes
        self._values[...] = arr

    def item(self):
        return self.get().item()

    def __int__(self):
        return int(self._scalar())

    def __float__(self):
        return float(self._scalar())

    def __bool__(self):
        return bool(self.get())

    def _scalar(self):
        if self.ndim:
            raise StrictnessError("only a 0-d device array converts to a number")
        return self.item()

    # Views and copies

    @property
    def T(self):
        return ndarray(self._values.T, self._memory)

    def view(self, dtype):
        return ndarray(self._values.view(dtype), self._memory)

    def reshape(self, *shape):
        return self._view_or_copy(self._values.reshape(*shape))

    def ravel(self):
        return self._view_or_copy(self._values.ravel())

    def _view_or_copy(self, values):
        is_view = np.may_share_memory(values, self._values)
        return ndarray(values, self._memory) if is_view else wrap(values)

    def copy(self, order="C"):
        return wrap(self._values, order)

    def astype(self, dtype, order="K", *, copy=True):
        has_order = order == "K" or self._values.flags[order]
        if not copy and self.dtype == dtype and has_order:
            return self
        return wrap(_convert(self._values, dtype), order)

    # Indexing

    def __getitem__(self, key):
        host_key, has_arrays = _host_key(key)
        values = self._values[host_key]
        return wrap(values) if has_arrays else ndarray(values, self._memory)

    def __setitem__(self, key, value):
        host_key, has_arrays = _host_key(key)
        values = value if isinstance(value, SCALARS) else _convert(unwrap(value), self.dtype)
        # Repeats are harmless when every one of them stores the same scalar.
        if has_arrays and np.ndim(values):
            is_target = np.zeros(self.shape, bool)
            is_target[host_key] = True
            if np.count_nonzero(is_target) < is_target[host_key].size:
                raise StrictnessError("assignment to repeated indices has no defined winner")
        self._values[host_key] = values

    def fill(self, value):
        if not isinstance(value, SCALARS):
            raise StrictnessError(f"fill needs a scalar, not {type(value).__name__}")
        self._values.fill(value)

    # Arithmetic

    min = _reduction(np.min)
    max = _reduction(np.max)
    any = _reduction(np.any)
    all = _reduction(np.all)

    def sum(self, axis=None, dtype=None, *, keepdims=False):
        require_exact_sum(self, dtype)
        _require_parallel(self._values, axis)
        return wrap(self._values.sum(axis, dtype, keepdims=keepdims))

    __add__, __radd__, __iadd__ = _operators(np.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract)
    __mul__, __rmul__, __imul__ = _operators(np.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.true_divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__, __imod__ = _operators(np.remainder)
    __and__, __rand__, __iand__ = _operators(np.bitwise_and)
    __or__, __ror__, __ior__ = _operators(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _operators(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _operators(np.right_shift)
    __eq__ = _operator(np.equal)
    __ne__ = _operator(np.not_equal)
    __lt__ = _operator(np.less)
    __le__ = _operator(np.less_equal)
    __gt__ = _operator(np.greater)
    __ge__ = _operator(np.greater_equal)
    __neg__ = _operator(np.negative)
    __abs__ = _operator(np.absolute)
    __invert__ = _operator(np.invert)
