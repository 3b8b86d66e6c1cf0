"""Checks launch arguments against a kernel's parameters, which CuPy never does."""

import sys

import numpy as np

from ..errors import StrictnessError
from .array import ndarray

_PYTHON_SCALARS = {bool: np.bool_, int: np.int64, float: np.float64}  # as CuPy passes them
_SLOT = 8  # entry.h expects each argument at a multiple of this


def pack_arguments(name, parameters, arguments):
    """Return the arguments as bytes. A parameter is (dtype kind, size, is_pointer)."""
    if not isinstance(arguments, tuple) or len(arguments) != len(parameters):
        raise StrictnessError(f"{name} takes a tuple of {len(parameters)} arguments")
    packed = bytearray()
    for position, (kind, size, is_pointer) in enumerate(parameters):
        argument = arguments[position]
        data = (_pack_pointer if is_pointer else _pack_value)(argument, kind, size)
        if data is None:
            raise StrictnessError(
                f"{name}: argument {position} must be {_describe_parameter(kind, size, is_pointer)}"
                f", not {_describe_argument(argument)}"
            )
        packed += data + bytes(-len(data) % _SLOT)
    return bytes(packed)


def _pack_pointer(argument, kind, size):
    if argument is None:
        return bytes(_SLOT)
    if not isinstance(argument, ndarray) or not argument._values.flags.forc:
        return None
    if kind == "V":
        fits = argument.dtype == np.uint8 and argument.size % size == 0
    else:
        fits = kind == "*" or (argument.dtype.kind, argument.itemsize) == (kind, size)
    return argument.data.ptr.to_bytes(_SLOT, sys.byteorder) if fits else None


def _pack_value(argument, kind, size):
    if type(argument) in _PYTHON_SCALARS:
        argument = _PYTHON_SCALARS[type(argument)](argument)
    if not isinstance(argument, np.ndarray if kind == "V" else np.generic):
        return None
    fits = (argument.dtype.kind, argument.itemsize, argument.size) == (kind, size, 1)
    return argument.tobytes() if fits else None


def _describe_parameter(kind, size, is_pointer):
    if kind == "*":
        return "a contiguous device array"
    if kind == "V" and is_pointer:
        return f"a contiguous uint8 device array of {size}-byte structs"
    if kind == "V":
        return f"a one-element structured host array of {size} bytes"
    dtype = np.dtype(f"{kind}{size}")
    return f"a contiguous {dtype} device array" if is_pointer else f"a scalar {dtype}"


def _describe_argument(argument):
    if isinstance(argument, ndarray):
        layout = "contiguous" if argument._values.flags.forc else "strided"
        return f"a {layout} {argument.dtype} device array of {argument.nbytes} bytes"
    if isinstance(argument, np.ndarray):
        return f"a host array of {argument.size} × {argument.itemsize} bytes"
    return repr(argument)
