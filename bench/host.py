"""What a GPU would wait for: the host's own time in a tree, with the CPU engine standing in.

The CPU engine takes the sizes that the CUDA engine has on an H100, and the time in its loops is
left out. So are the checks of the input, which run on the GPU when the table lies there.
"""

import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest import mock

import click

from bench.tables import make_table
from bench.tuning import tuned
from gpucart import CARTRegressor
from gpucart.engine.cpu.stages import CpuStages
from gpucart.engine.threads import Threads
from gpucart.validation import study

_H100_SIZES: dict[str, Any] = {
    "subtree_rows": 1024,
    "tile_rows": lambda rows: -(-rows // 264),
    "histogram_bytes": 2 << 30,
    "gather_cells": 1 << 27,
    "subtree_batch_rows": 1 << 24,
}
# These have array work of their own around their threads.
_STAGES = "load", "histograms", "bounds", "refine", "survivors", "gather", "scan", "finish"
_LEFT_OUT = [(Threads, "run"), (study, "read_training"), *((CpuStages, s) for s in _STAGES)]


class _Stopwatch:
    """Adds up the time in some functions, which may call one another."""

    seconds, _depth = 0.0, 0

    def around(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*args: Any, **named: Any) -> Any:
            self._depth, started = self._depth + 1, time.perf_counter()
            try:
                return function(*args, **named)
            finally:
                self._depth -= 1
                self.seconds += (time.perf_counter() - started) * (self._depth == 0)

        return timed


def host_seconds(X: Any, y: Any, depth: int | None) -> float:
    model = CARTRegressor(
        device="cpu", cv=None, max_depth=depth, max_surrogates=0, max_competitors=0
    )
    left_out = _Stopwatch()
    with ExitStack() as stack:
        stack.enter_context(tuned("cpu", **_H100_SIZES))
        for owner, name in _LEFT_OUT:
            stack.enter_context(
                mock.patch.object(owner, name, left_out.around(getattr(owner, name)))
            )
        started = time.perf_counter()
        model.fit(X, y)
        return time.perf_counter() - started - left_out.seconds


@click.command(help=__doc__)
@click.option("--rows", default=10_000_000, show_default=True)
@click.option("--repeats", default=3, show_default=True)
def main(rows: int, repeats: int) -> None:
    table = make_table("friedman", rows, 28)
    for name, depth in (("depth 8", 8), ("unlimited depth", None)):
        times = sorted(host_seconds(table.X, table.y, depth) for _ in range(repeats))
        click.echo(f"{name}: {', '.join(f'{1000 * seconds:.1f}' for seconds in times)} ms")


if __name__ == "__main__":
    main()
