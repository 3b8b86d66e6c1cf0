"""The host's threads. The work they are given spends its time in NumPy or in compiled kernels,
which release the GIL."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any, TypeVar

import numpy as np

Item = TypeVar("Item")
Result = TypeVar("Result")

ALL_CLAIMED = 2**62


class Threads:
    """Plain threads, because Numba's own pool is not safe across forks or concurrent fits.

    The caller is one of them. It never waits for work that has not started, so calls may nest.
    """

    def __init__(self, count: int) -> None:
        self.count = count
        # It starts threads on demand, but even making it is felt in a request of one row.
        self._pool: Any = ThreadPoolExecutor(count - 1, "gpucart") if count > 1 else None

    def run(self, n_tasks: int, work: Callable[..., object], *args: Any) -> None:
        """Call `work(queue, *args)` on up to `n_tasks` threads.

        A kernel takes its share with `for task in claim(queue, n_tasks)`.
        """
        queue = np.zeros(1, np.int64)
        try:
            others = [
                self._offer([work, queue, *args]) for _ in range(min(self.count, n_tasks) - 1)
            ]
            work(queue, *args)
            for other in others:
                if not other.cancel():
                    other.result()
        finally:
            queue[0] = ALL_CLAIMED  # after Ctrl-C, the others stop at their next claim

    def _offer(self, call: list[Any]) -> Future[Any]:
        """`call` is a function and its arguments. Perhaps no thread will ever take it."""
        future: Future[Any] = Future()
        with suppress(RuntimeError):  # the main thread has ended, or the system has no more threads
            self._pool.submit(self._work, call, future)
        return future

    def _work(self, call: list[Any], future: Future[Any]) -> None:
        """A method, so that its thread holds whatever a subclass pins."""
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(_make(call))
            except BaseException as error:
                future.set_exception(error)

    def each(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        tickets, results = itertools.count(), {}

        def work(stop: np.ndarray) -> None:
            while not stop[0] and (ticket := next(tickets)) < len(items):
                results[ticket] = function(items[ticket])

        self.run(len(items), work)
        return [results[ticket] for ticket in range(len(items))]

    def behind(
        self,
        function: Callable[[Item], Result],
        items: Iterable[Item],
        at_once: int,
        helping: bool = False,
    ) -> Iterator[Result]:
        """Like `map`, but others work on up to `at_once` items while the caller makes the next.

        If they are all busy, the caller waits; or with `helping`, it takes on an item itself.
        """
        at_once = min(at_once, self.count - 1)
        if at_once == 0:
            yield from map(function, items)
            return
        offered: deque[tuple[list[Any], Future[Result]]] = deque()

        def oldest() -> Result:
            call, future = offered.popleft()
            return _make(call) if future.cancel() else future.result()

        for item in items:
            call = [function, item]
            del item
            if len(offered) == at_once and not helping:
                yield oldest()
            offered.append((call, self._offer(call)))
            if len(offered) > at_once + 1:
                _help(offered)
            while offered and (offered[0][1].done() or len(offered) > at_once + 3):
                yield oldest()
        while offered:
            yield oldest()

    def close(self) -> None:
        if self._pool:
            self._pool.shutdown(wait=False)


def _make(call: list[Any]) -> Any:
    """The call is emptied, so that its arguments do not last while its result waits."""
    function, *args = call
    call.clear()
    return function(*args)


def _help(offered: deque[tuple[list[Any], Future[Any]]]) -> None:
    """Make the first call that no other thread has begun."""
    for place, (call, future) in enumerate(offered):
        if future.cancel():
            made: Future[Any] = Future()
            made.set_result(_make(call))
            offered[place] = call, made
            return
