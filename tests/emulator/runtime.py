"""The ctypes binding to the native runtime."""

import ctypes
import re
import shutil
import subprocess
from functools import cache
from pathlib import Path

from .compiler import build_runtime
from .errors import KernelError
from .state import settings


class Parameter(ctypes.Structure):
    _fields_ = (("kind", ctypes.c_char), ("is_pointer", ctypes.c_bool), ("size", ctypes.c_int))


class Kernel(ctypes.Structure):
    _fields_ = (
        ("call", ctypes.c_void_p),
        ("touch_static_shared", ctypes.c_void_p),
        ("parameters", ctypes.POINTER(Parameter)),
        ("n_parameters", ctypes.c_int),
        ("max_threads", ctypes.c_int),
    )


class Launch(ctypes.Structure):
    _fields_ = (
        ("seed", ctypes.c_uint64),
        ("grid_x", ctypes.c_uint),
        ("grid_y", ctypes.c_uint),
        ("n_threads", ctypes.c_uint),
        ("shared_bytes", ctypes.c_uint),
        ("junk", ctypes.c_ubyte),
        ("check_races", ctypes.c_bool),
    )


@cache
def library():
    # PyDLL keeps the GIL during calls, which is the runtime's only lock.
    native = ctypes.PyDLL(str(build_runtime()))
    native.emulator_arena.restype = ctypes.c_void_p
    native.emulator_allocate.argtypes = (ctypes.c_size_t, ctypes.c_ubyte)
    native.emulator_allocate.restype = ctypes.c_void_p
    native.emulator_release.argtypes = (ctypes.c_void_p,)
    native.emulator_release.restype = None
    native.emulator_launch.argtypes = (
        ctypes.POINTER(Kernel),
        ctypes.POINTER(Launch),
        ctypes.c_char_p,
    )
    native.emulator_launch.restype = ctypes.c_char_p
    return native


@cache
def arena():
    """Return the address of all device memory, and a buffer over it."""
    size = ctypes.c_size_t()
    address = library().emulator_arena(ctypes.byref(size))
    if not address:
        raise MemoryError(f"the emulator cannot reserve {size.value} bytes of address space")
    return address, (ctypes.c_char * size.value).from_address(address)


def launch(name, kernel, grid, n_threads, shared_bytes, arguments):
    seed = settings.orders.getrandbits(64)
    request = Launch(seed, *grid, n_threads, shared_bytes, settings.junk, settings.check_races)
    fault = library().emulator_launch(kernel, request, arguments)
    if fault:
        message = re.sub(r"\{(.+?)\+(0x\w+)\}", _source_line, fault.decode())
        raise KernelError(f"{name}, {message}")


def _source_line(match):
    """Turn a place in a library into its source line and those it was inlined into."""
    path, offset = match.groups()
    if not shutil.which("addr2line"):
        return f"{Path(path).name}+{offset}"
    command = ["addr2line", "--inlines", "--basenames", "-e", path, offset]
    output = subprocess.run(command, capture_output=True, text=True).stdout
    lines = [line.split()[0] for line in output.splitlines()]
    return " from ".join(line for line in lines if not line.startswith("entry.h"))
