"""Time per stage, for benchmarks and tuning. It costs nothing unless asked for."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_seconds: ContextVar[dict[str, float] | None] = ContextVar("seconds", default=None)


@contextmanager
def stage_times() -> Iterator[dict[str, float]]:
    """Collect the seconds that fits in this context spend in each stage."""
    seconds: dict[str, float] = {}
    token = _seconds.set(seconds)
    try:
        yield seconds
    finally:
        _seconds.reset(token)


@contextmanager
def timed(stage: str, wait: Callable[[], object] = lambda: None) -> Iterator[None]:
    """Charge the enclosed work to `stage`; `wait` returns once a device has finished it."""
    seconds = _seconds.get()
    started = time.perf_counter()
    yield
    if seconds is not None:
        wait()
        seconds[stage] = seconds.get(stage, 0.0) + time.perf_counter() - started
