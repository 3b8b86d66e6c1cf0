"""Bin the cells of surviving bins again, so that a cluster need not send them all to one place.

A span is a stretch of one surviving bin's values. It is cut in parts of equal width in sort keys,
so that every round shortens it, however the values lie. The parts that survive are the next spans.
"""

from typing import NamedTuple

import numpy as np

from gpucart.compiling import kernel
from gpucart.engine.cpu.bounds import bound_inside
from gpucart.engine.cpu.common import Rows, Search
from gpucart.engine.cpu.gains import directed, gain_of, judge_of, kind_of
from gpucart.engine.cpu.histograms import add_bin, add_to_cell, banded
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.threads import claim

# Spans ascend by survivor, and then by key.
SPAN = np.dtype(
    [
        ("survivor", np.int64),
        ("node", np.int64),
        ("direction", np.int64),  # its column's
        ("low", np.int64),  # the lowest and the highest sort key
        ("high", np.int64),
        ("shift", np.uint64),  # a key's part is (key − low) >> shift
    ]
)

PART = np.dtype([("gain", np.float64), ("kind", np.int64), ("bound", np.float64)])


class HeldCells(NamedTuple):
    """A worker's cells in the surviving bins."""

    keys: np.ndarray
    first_cell: np.ndarray  # by survivor, and one past
    rows: Rows


class PartSums(NamedTuple):
    """By span and part."""

    histograms: np.ndarray
    lowest: np.ndarray  # sort keys
    highest: np.ndarray


@kernel
def find_spans(
    queue: np.ndarray, cells: HeldCells, first_span: np.ndarray, spans: np.ndarray, out: np.ndarray
) -> None:
    """Each cell's span. `out` starts as -1. `first_span` runs as `first_cell` does."""
    keys, first_cell, _ = cells
    for s in claim(queue, len(first_cell) - 1):
        n_spans = first_span[s + 1] - first_span[s]
        for i in range(first_cell[s], first_cell[s + 1] if n_spans else 0):
            span, count = first_span[s], n_spans
            while count > 1:
                half = count >> 1
                span, count = span + half * (spans[span + half]["low"] <= keys[i]), count - half
            if spans[span]["low"] <= keys[i] <= spans[span]["high"]:
                out[i] = span


@kernel
def bin_cells(
    queue: np.ndarray,
    cells: HeldCells,
    facts: np.ndarray,
    span_of: np.ndarray,
    spans: np.ndarray,
    out: PartSums,
) -> None:
    (keys, first_cell, rows), (_, n_parts, n_bands, fields) = cells, out.histograms.shape
    low, high = pointer(out.lowest, 0), pointer(out.highest, 0)
    for s in claim(queue, len(first_cell) - 1):
        for i in range(first_cell[s], first_cell[s + 1]):
            if span_of[i] >= 0:
                span = spans[span_of[i]]
                part = np.int64((np.uint64(keys[i]) - np.uint64(span["low"])) >> span["shift"])
                part += span_of[i] * n_parts
                band, amount, weight = banded(rows, i, facts[span["node"]])
                cell = pointer(out.histograms, (part * n_bands + band) * fields)
                add_to_cell(cell, fields, amount, weight)
                low[part], high[part] = min(low[part], keys[i]), max(high[part], keys[i])


@kernel
def bound_spans(
    queue: np.ndarray,
    search: Search,
    spans: np.ndarray,
    totals: np.ndarray,
    histograms: np.ndarray,
    through: np.ndarray,
    parts: np.ndarray,
) -> None:
    """The gain at the end of each part that has rows, and a bound on those inside it.

    `through` (spans, parts + 1, sums) begins each span with the sums before it.
    """
    rows, (_, n_ends, width) = search.rows, through.shape
    for s in claim(queue, len(spans)):
        node, total = search.facts[spans[s]["node"]], pointer(totals, s * width)
        judge = directed(judge_of(search, node), spans[s]["direction"], 0)
        for p in range(n_ends - 1):
            before = pointer(through, (s * n_ends + p) * width)
            after, part = pointer(before, width), parts[s, p]
            for field in range(width):
                after[field] = before[field]
            add_bin(rows, histograms[s], p, after)
            part["gain"], part["kind"], part["bound"] = -1.0, 0, -1.0
            if after[0] > before[0]:
                part["gain"] = gain_of(judge, after, total, -1.0)
                part["kind"] = kind_of(judge.criterion, after, total)
                if after[0] > judge.min_leaf and before[0] < total[0] - judge.min_leaf:
                    cells = histograms[s, p]
                    part["bound"] = bound_inside(judge, rows, node, cells, before, after, total)
