"""Loops that are plain enough to run interpreted, which spares small jobs the wait for Numba."""

import functools
import sys
from collections import defaultdict
from collections.abc import Callable

Loop = Callable[..., None]

_spent: defaultdict[Loop, float] = defaultdict(float)


def compiled_when_due(loop: Loop, cost: float) -> Loop:
    """`cost` is the time to interpret this call, over the time to load Numba.

    The loop is compiled once its calls have cost that much, or if the CPU engine is in use.
    """
    _spent[loop] += cost
    is_due = _spent[loop] >= 1 or "gpucart.engine.cpu.engine" in sys.modules
    return _compiled(loop) if is_due else loop


@functools.cache
def _compiled(loop: Loop) -> Loop:
    from gpucart.compiling import kernel

    return kernel(loop)
