"""How threads share out numbered tasks inside a kernel."""

from typing import Any

import numpy as np
from numba import types
from numba.core import imputils
from numba.extending import lower_builtin, models, register_model

from gpucart.compiling import intrinsic
from gpucart.engine.cpu.common import Matrix, matrix_of
from gpucart.engine.threads import Threads


class KernelThreads(Threads):
    def __init__(self, count: int) -> None:
        super().__init__(count)
        self._pinned: list[np.ndarray] = []

    def pin(self, X: np.ndarray) -> Matrix:
        """X by address. It stays alive while any thread works, even after Ctrl-C."""
        self._pinned.append(X)
        return matrix_of(X)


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
