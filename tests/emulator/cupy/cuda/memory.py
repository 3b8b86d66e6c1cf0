"""Stands in for `cupy.cuda.memory`."""

import gc

from ...runtime import library
from ...state import counters, settings

_POOL_UNIT = 512  # CuPy rounds every allocation up to this


class OutOfMemoryError(MemoryError):
    def __init__(self, size, total, limit=0):
        super().__init__(
            f"Out of memory allocating {size:,} bytes (allocated so far: {total:,} bytes)."
        )


class Memory:
    """A junk-filled allocation that ends at a guard page. As in CuPy, an empty one is null."""

    ptr = 0

    def __init__(self, size):
        if size == 0:
            return
        self._charge = -(-size // _POOL_UNIT) * _POOL_UNIT
        if not self._fits():
            gc.collect()
        self.ptr = self._fits() and library().emulator_allocate(size, settings.junk)
        if not self.ptr:
            raise OutOfMemoryError(self._charge, counters.bytes_in_use)
        counters.bytes_in_use += self._charge
        counters.peak_bytes = max(counters.peak_bytes, counters.bytes_in_use)

    def _fits(self):
        return counters.bytes_in_use + self._charge <= settings.total_memory

    # The defaults keep these names alive while the interpreter shuts down.
    def __del__(self, library=library, counters=counters):
        if self.ptr:
            library().emulator_release(self.ptr)
            counters.bytes_in_use -= self._charge


class MemoryPool:
    """A pool that never holds anything back: freed memory shows in `mem_info` at once."""

    def free_bytes(self):
        return 0

    def used_bytes(self):
        return counters.bytes_in_use

    def free_all_blocks(self):
        pass


def get_default_memory_pool():
    return MemoryPool()
