"""Threads that share out numbered tasks."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from numba import types
from numba.core import imputils
from numba.extending import lower_builtin, models, register_model

from gpucart.compiling import intrinsic
from gpucart.engine.cpu.common import Matrix, matrix_of

_ALL_CLAIMED = 2**62


class Threads:
    """Plain threads, because Numba's own pool is not safe across forks or concurrent fits."""

    def __init__(self, count: int) -> None:
        self.count = count
        self._pool = ThreadPoolExecutor(max(1, count - 1), "gpucart")  # starts threads on demand
        self._pinned: list[np.ndarray] = []

    def pin(self, X: np.ndarray) -> Matrix:
        """X by address. It stays alive while any thread works, even after Ctrl-C."""
        self._pinned.append(X)
        return matrix_of(X)

    def run(self, n_tasks: int, work: Callable[..., object], *args: Any) -> None:
        """Call `work(queue, *args)` on up to `n_tasks` threads, this one among them.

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
                other.result()
        finally:
            queue[0] = _ALL_CLAIMED  # after Ctrl-C, the others stop at their next claim

    def _work(self, work: Callable[..., object], *args: Any) -> None:
        work(*args)  # a method, so that its thread holds the pinned arrays

    def close(self) -> None:
        self._pool.shutdown(wait=False)


class _Claims(types.SimpleIteratorType):
    def __init__(self) -> None:
        super().__init__("gpucart_claims", types.int64)


@register_model(_Claims)
class _ClaimsModel(models.StructModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        members = [("counter", types.CPointer(types.int64)), ("count", types.int64)]
        super().__init__(manager, kind, members)


@intrinsic
def claim(_: Any, queue: Any, count: Any) -> Any:
    """Iterate over the task numbers below `count` that this thread is first to draw."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        claims = context.make_helper(builder, signature.return_type)
        claims.counter = context.make_array(queue)(context, builder, args[0]).data
        claims.count = args[1]
        return claims._getvalue()

    return _Claims()(queue, types.int64), generate


@lower_builtin("iternext", _Claims)
@imputils.iternext_impl(imputils.RefType.UNTRACKED)
def _next_claim(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    claims = context.make_helper(builder, signature.args[0], args[0])
    task = builder.atomic_rmw("add", claims.counter, claims.count.type(1), "monotonic")
    result.set_valid(builder.icmp_signed("<", task, claims.count))
    result.yield_(task)
