"""`RawModule` and its kernels, which refuse the launches that a GPU would fail or misread."""

import ctypes
import operator

from .. import runtime
from ..compiler import build_module
from ..errors import StrictnessError
from ..state import counters, settings
from .arguments import pack_arguments
from .cuda.runtime import SHARED_BYTES

_IMPLIED_OPTIONS = ("--fmad=false", "--std=c++17", "-std=c++17")
_MAX_GRID = (2**31 - 1, 65_535, 1)  # z is not emulated


class RawModule:
    def __init__(self, *, code, options=()):
        if not isinstance(options, tuple):
            raise StrictnessError("options must be a tuple")
        self._code = code
        self._options = [option for option in options if option not in _IMPLIED_OPTIONS]
        for option in self._options:
            if not option.startswith(("-I", "-D")):
                raise StrictnessError(f"the option {option} is not emulated")
        self._libraries = {}  # by whether they check races

    def compile(self):
        self._library()

    def get_function(self, name):
        return RawKernel(self, name)

    def _library(self):
        check_races = settings.check_races
        if check_races not in self._libraries:
            path = build_module(self._code, self._options, check_races)
            self._libraries[check_races] = ctypes.PyDLL(str(path))
        return self._libraries[check_races]


class RawKernel:
    def __init__(self, module, name):
        self.name = name
        self._module = module
        self._max_shared_bytes = SHARED_BYTES
        kernel = self._native()
        self.max_threads_per_block = min(kernel.max_threads, 1024)
        self._parameters = [
            (parameter.kind.decode(), parameter.size, parameter.is_pointer)
            for parameter in kernel.parameters[: kernel.n_parameters]
        ]

    @property
    def max_dynamic_shared_size_bytes(self):
        return self._max_shared_bytes

    @max_dynamic_shared_size_bytes.setter
    def max_dynamic_shared_size_bytes(self, size):
        if not 0 <= size <= (most := settings.gpu.block_shared_bytes):
            self._refuse(f"the device has {most} bytes of shared memory, not {size}")
        self._max_shared_bytes = size

    def __call__(self, grid, block, args, *, shared_mem=0):
        grid = self._dimensions("grid", grid, _MAX_GRID)
        block = self._dimensions("block", block, (self.max_threads_per_block, 1, 1))
        if not 0 <= shared_mem <= self._max_shared_bytes:
            self._refuse(f"{shared_mem} bytes of shared memory, over {self._max_shared_bytes}")
        arguments = pack_arguments(self.name, self._parameters, args)
        counters.launches[self.name] += 1
        runtime.launch(self.name, self._native(), grid[:2], block[0], shared_mem, arguments)

    def _native(self):
        library = self._module._library()
        try:
            return runtime.Kernel.in_dll(library, f"emulator_kernel_{self.name}")
        except ValueError:
            self._refuse('the module has no `extern "C" __global__ void` function of this name')

    def _dimensions(self, what, sizes, limits):
        if not isinstance(sizes, tuple) or not 1 <= len(sizes) <= 3:
            self._refuse(f"the {what} must be a tuple of one to three sizes")
        sizes = tuple(map(operator.index, sizes)) + (1,) * (3 - len(sizes))
        if not all(1 <= size <= limit for size, limit in zip(sizes, limits, strict=True)):
            self._refuse(f"the {what} {sizes} is not between (1, 1, 1) and {limits}")
        return sizes

    def _refuse(self, problem):
        raise StrictnessError(f"{self.name}: {problem}")
