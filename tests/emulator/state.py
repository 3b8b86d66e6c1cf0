"""The emulated device's settings and counters."""

import random
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple


class Gpu(NamedTuple):
    name: str
    capability: tuple[int, int]
    multiprocessors: int
    block_shared_bytes: int  # after opting in
    multiprocessor_shared_bytes: int


# The limits of sm_75, the oldest target, with so few multiprocessors that full grids stay cheap.
SMALL_GPU = Gpu("Emulated GPU", (7, 5), 2, 64 << 10, 64 << 10)
H100 = Gpu("Emulated H100", (9, 0), 132, 227 << 10, 228 << 10)


@dataclass
class Settings:
    orders: random.Random = field(default_factory=lambda: random.Random(0))  # a seed per launch
    junk: int = 0xDB
    check_races: bool = False
    total_memory: int = 4 << 30
    gpu: Gpu = SMALL_GPU


@dataclass
class Counters:
    launches: Counter = field(default_factory=Counter)  # by kernel name
    synchronisations: int = 0
    bytes_uploaded: int = 0
    bytes_downloaded: int = 0
    bytes_in_use: int = 0
    peak_bytes: int = 0

    def reset(self):
        """Start counting afresh. Arrays that are alive stay in use."""
        self.launches.clear()
        self.synchronisations = self.bytes_uploaded = self.bytes_downloaded = 0
        self.peak_bytes = self.bytes_in_use


settings = Settings()
counters = Counters()


@contextmanager
def configure(*, seed=None, check_races=None, free_memory=None, gpu=None):
    """Change the given settings inside a `with` block.

    `seed` fixes the order of blocks and threads, and the junk in fresh memory: a huge negative
    number for even seeds and a huge positive one for odd seeds, since either can pass for the
    start of a maximum or a minimum. `free_memory` is how many more bytes can be allocated.
    """
    saved = vars(settings).copy()
    if seed is not None:
        settings.orders = random.Random(seed)
        settings.junk = 0x7B if seed % 2 else 0xDB
    if check_races is not None:
        settings.check_races = check_races
    if gpu is not None:
        settings.gpu = gpu
    if free_memory is not None:
        settings.total_memory = counters.bytes_in_use + free_memory
    try:
        yield
    finally:
        vars(settings).update(saved)
