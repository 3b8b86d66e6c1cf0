"""Bytes sent between a fit's processes, level by level. It costs nothing unless asked for."""

import pickle
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_steps: ContextVar[list[tuple[str, Counter[str]]] | None] = ContextVar("steps", default=None)


@contextmanager
def recorded() -> Iterator[list[tuple[str, Counter[str]]]]:
    """The steps of fits in this context, each with its bytes by kind, and its "round trips"."""
    steps = [("reading", Counter[str]())]
    token = _steps.set(steps)
    try:
        yield steps
    finally:
        _steps.reset(token)


def begin(step: str) -> None:
    if (steps := _steps.get()) is not None:
        steps.append((step, Counter()))


def add(kind: str, amount: int) -> None:
    if (steps := _steps.get()) is not None:
        steps[-1][1][kind] += amount


def count(kind: str, message: object) -> None:
    if _steps.get() is not None:
        buffers: list[pickle.PickleBuffer] = []
        size = len(pickle.dumps(message, 5, buffer_callback=buffers.append))
        add(kind, size + sum(memoryview(buffer).nbytes for buffer in buffers))
        add("round trips", kind != "requests")
