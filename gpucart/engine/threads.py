"""The host's threads. The work they are given spends its time in NumPy or in compiled kernels,
which release the GIL."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

_ALL_CLAIMED = 2**62


class Threads:
    """Plain threads, because Numba's own pool is not safe across forks or concurrent fits.

    The caller is one of them. It never waits for work that has not started, so calls may nest.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(max(1, count - 1), "gpucart")  # starts threads on demand

    def run(self, n_tasks: int, work: Callable[..., object], *args: Any) -> None:
        """Call `work(queue, *args)` on up to `n_tasks` threads.

        A kernel takes its share with `for task in claim(queue, n_tasks)`.
        """
        queue = np.zeros(1, np.int64)
        try:
            others = [
                self._pool.submit(self._work, work, queue, *args)
                for _ in range(min(self.count, n_tasks) - 1)
            ]
            work(queue, *args)
            for other in others:
                if not other.cancel():
                    other.result()
        finally:
            queue[0] = _ALL_CLAIMED  # after Ctrl-C, the others stop at their next claim

    def _work(self, work: Callable[..., Result], *args: Any) -> Result:
        return work(*args)  # a method, so that its thread holds whatever a subclass pins

    def each(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        tickets, results = itertools.count(), {}

        def work(stop: np.ndarray) -> None:
            while not stop[0] and (ticket := next(tickets)) < len(items):
                results[ticket] = function(items[ticket])

        self.run(len(items), work)
        return [results[ticket] for ticket in range(len(items))]

    def behind(
        self, function: Callable[[Item], Result], items: Iterable[Item], at_once: int
    ) -> Iterator[Result]:
        """Like `map`, but others work on up to `at_once` items while the caller makes the next."""
        at_once = min(at_once, self.count - 1)
        if at_once == 0:
            yield from map(function, items)
            return
        running: deque[Future[Result]] = deque()
        for item in items:
            if len(running) == at_once:
                yield running.popleft().result()
            running.append(self._pool.submit(self._work, function, item))
            del item
        while running:
            yield running.popleft().result()

    def close(self) -> None:
        self._pool.shutdown(wait=False)
