"""Stands in for `cupy.cuda`."""

from types import SimpleNamespace

from ...errors import StrictnessError
from ...state import counters, settings
from . import memory, runtime

__all__ = ["Device", "Stream", "get_current_stream", "memory", "nvrtc", "runtime"]

nvrtc = SimpleNamespace(getVersion=lambda: (13, 0))


class Device:
    def __init__(self, device=None):
        self.id = 0 if device is None else int(device)

    def __int__(self):
        return self.id

    def __eq__(self, other):
        return isinstance(other, Device) and self.id == other.id

    def __hash__(self):
        return self.id

    def __enter__(self):
        runtime.require_device(self.id)
        return self

    def __exit__(self, *exception):
        pass

    @property
    def mem_info(self):
        runtime.require_device(self.id)
        return max(settings.total_memory - counters.bytes_in_use, 0), settings.total_memory

    @property
    def attributes(self):
        runtime.require_device(self.id)
        return {
            "MaxSharedMemoryPerBlock": runtime.SHARED_BYTES,
            "MaxSharedMemoryPerBlockOptin": settings.gpu.block_shared_bytes,
            "MaxSharedMemoryPerMultiprocessor": settings.gpu.multiprocessor_shared_bytes,
            "MultiProcessorCount": settings.gpu.multiprocessors,
        }

    def synchronize(self):
        runtime.require_device(self.id)
        counters.synchronisations += 1


class Stream:
    """Work is done as soon as it is asked for, so a stream has none to order."""

    def __init__(self, *, non_blocking=False):
        if non_blocking:
            raise StrictnessError("a stream that ignores the default one is not emulated")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        pass

    def synchronize(self):
        counters.synchronisations += 1


def get_current_stream():
    return Stream()
