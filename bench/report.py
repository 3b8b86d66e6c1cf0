"""Format the run's heading, and a block of results for each table and workload."""

import textwrap
from collections.abc import Iterator
from typing import Any

from bench.contenders import CONTENDERS
from bench.jobs import DEPTHS, Result

WIDTH = 100
LEGEND = (
    "Seconds are the best of the repeats and include all preparation. Ratio is seconds over the "
    "fastest gpucart row's. Extra MB is peak host memory beyond the loaded input and the warm-up; "
    "device memory is not counted. Loss is on the training rows."
)


def heading(facts: dict[str, Any]) -> Iterator[str]:
    yield f"Hardware: {facts['hardware']}"
    for key in ("versions", "settings"):
        pairs = ", ".join(f"{name}={value}" for name, value in facts[key].items())
        yield _wrap(f"{key.capitalize()}: {pairs}")
    yield from (f"Skipped {name}: {why}" for name, why in facts["skipped"].items())
    yield f"\n{textwrap.fill(LEGEND, WIDTH)}\n"
    yield from (_wrap(f"{name}: {note}") for name, note in facts["notes"].items())


def _wrap(text: str) -> str:
    return textwrap.fill(text, WIDTH, subsequent_indent="  ")


def block(results: list[Result], workload: str, classes: int) -> Iterator[str]:
    finished = [result for result in results if not result.failure]
    ours = [result for result in finished if CONTENDERS[result.contender].library == "gpucart"]
    peers = [result for result in finished if result not in ours]
    best = min((result.seconds for result in ours), default=None)

    yield (
        f"  {'':<28}{'splits':<7}{'seconds':>10}{'ratio':>9}{'extra MB':>10}{'leaves':>10}"
        f"{'misclassified' if classes else 'mean squared error':>20}"
    )
    for result in results:
        start = f"  {label(result.contender, workload):<28}{CONTENDERS[result.contender].splits:<7}"
        if result.failure:
            yield f"{start}  {result.failure}"
            continue
        ratio = f"{result.seconds / best:.2f}" if best else "-"
        yield (
            f"{start}{result.seconds:>10.4f}{ratio:>9}{result.extra_bytes / 1e6:>10,.0f}"
            f"{result.leaves:>10,}{result.loss:>#20.10g}"
        )
        for stage, seconds in result.stages.items():
            floor = f"  memory floor {result.floors[stage]:.4f}" if stage in result.floors else ""
            yield f"      {stage:<31}{seconds:>10.4f}{floor}"

    for result in ours:
        for splits in ("exact", "binned"):
            if rivals := [peer for peer in peers if CONTENDERS[peer.contender].splits == splits]:
                rival = min(rivals, key=lambda peer: peer.seconds)
                yield (
                    f"  {result.contender} runs at {rival.seconds / result.seconds:.2f}× the speed "
                    f"of the fastest {splits} peer, {label(rival.contender, workload)}"
                )


def label(contender: str, workload: str) -> str:
    cap = CONTENDERS[contender].depth_cap
    return f"{contender} (depth {cap})" if cap and workload not in DEPTHS else contender
