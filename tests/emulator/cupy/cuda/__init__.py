"""Stands in for `cupy.cuda`."""

from ...state import counters, settings
from . import memory, runtime

__all__ = ["Device", "memory", "runtime"]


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
            "MaxSharedMemoryPerBlockOptin": runtime.SHARED_BYTES_OPT_IN,
            "MultiProcessorCount": runtime.MULTIPROCESSORS,
        }

    def synchronize(self):
        runtime.require_device(self.id)
        counters.synchronisations += 1
