"""Draw saved results: python -m bench.chart RUN.json CHART.svg"""

import json
import sys
from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bench.contenders import CONTENDERS
from bench.jobs import WORKLOADS
from bench.report import label

_COLOURS = {"gpucart (exact)": "#0072B2", "exact peer": "#8C8C8C", "binned peer": "#E69F00"}


def _kind(name: str) -> str:
    contender = CONTENDERS[name]
    return "gpucart (exact)" if contender.library == "gpucart" else f"{contender.splits} peer"


def draw(blocks: list[dict]) -> Figure:
    figure = Figure((4.6 * len(blocks), 3.2), layout="constrained")
    for axes, block in zip(figure.subplots(1, len(blocks), squeeze=False)[0], blocks, strict=True):
        timed = [(min(r["times"]), r["contender"]) for r in block["results"] if not r["failure"]]
        seconds, names = zip(*sorted(timed, reverse=True), strict=True)
        labels = [label(name, block["workload"]) for name in names]
        bars = axes.barh(labels, seconds, color=[_COLOURS[_kind(name)] for name in names])
        axes.bar_label(bars, fmt="%.2f", padding=3)
        axes.set(title=WORKLOADS[block["workload"]].capitalize(), xlabel="Seconds")
        axes.margins(x=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    patches = [Patch(color=colour, label=kind) for kind, colour in _COLOURS.items()]
    figure.legend(handles=patches, loc="outside lower center", ncols=3, frameon=False)
    return figure


if __name__ == "__main__":
    run = json.loads(Path(sys.argv[1]).read_text())
    one_tree = [block for block in run["blocks"] if block["workload"] in ("depth-8", "unlimited")]
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "gpucart"}):
        draw(one_tree).savefig(sys.argv[2], metadata={"Date": None})
