"""The best cuts inside the surviving bins, whose cells lie on the workers.

In noise most bins survive, so their cells are binned again where they lie, and bounded again,
until the spans that may still hold the best cut have few cells. Only those are fetched and sorted.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpucart.cluster.cells import as_rows, bin_spans, cells_within, key_values
from gpucart.cluster.spans import PART, SPAN, bound_spans
from gpucart.engine.cpu.common import Search
from gpucart.engine.cpu.scan import scan_survivors
from gpucart.engine.staged.search import rank_within
from gpucart.engine.staged.stages import MISSING_BIN, N_BINS, Batch, Bounds, Survivors
from gpucart.engine.threads import Threads

CELL_BYTES = 20  # to fetch one
_PART_BITS = range(2, 7)  # a span is cut in 4 to 64 parts
_SPANS_PER_COLUMN = MISSING_BIN // 2


@dataclass(frozen=True)
class CellHolders:
    """The workers that hold cells."""

    count: int
    few_cells: int
    ask: Callable[..., list[Any]]  # takes a name for the traffic, and a function of `HeldCells`


class Narrowing:
    def __init__(
        self,
        threads: Threads,
        holders: CellHolders,
        search: Search,
        batch: Batch,
        bounds: Bounds,
        bar: np.ndarray,
        slots: np.ndarray,
        keys: tuple[np.ndarray, np.ndarray],
    ) -> None:
        """`keys` are the ends of the bins in `slots`, which are the survivors here."""
        self._threads, self._holders, self._search, self._batch = threads, holders, search, batch
        self._slots, bins = slots, slots % N_BINS
        self._node, column = np.divmod(slots // N_BINS, batch.n_columns)
        self._bar, self._column = bar[self._node, column], batch.first_column + column
        self._totals = bounds.through[slots - bins + MISSING_BIN]
        self._cuts = [np.empty((0, 5))]

        # By span: its record, the sums before it and through it, and its bound.
        self._spans = spans = np.zeros(len(slots), SPAN)
        spans["survivor"], spans["node"] = np.arange(len(slots)), self._node
        spans["low"], spans["high"] = keys
        spans["direction"] = search.directions[slots // N_BINS]
        self._before = np.where(
            bins[:, None] > 0, bounds.through[slots - 1], bounds.before[slots // N_BINS]
        )
        self._after, self._bounds = bounds.through[slots], bounds.highest[slots]

    def cuts(self) -> np.ndarray:
        """As from `Stages.scan`, but with any number for each slot."""
        while len(self._spans) and (bits := self._part_bits()):
            self._bin_again(bits)
        if len(self._spans):
            self._sort_the_rest()
        return np.concatenate(self._cuts)

    def _part_bits(self) -> int:
        """0 once the cells are few, or would take fewer bytes than another round's histograms."""
        n_cells = int((self._after[:, 0] - self._before[:, 0]).sum())
        part_bytes = 8 * (self._batch.cell[0] * self._batch.cell[1] + 2) * self._holders.count
        affordable = n_cells * CELL_BYTES / (2 * part_bytes * len(self._spans))
        if n_cells <= self._holders.few_cells:
            return 0
        return max((bits for bits in _PART_BITS if 1 << bits <= affordable), default=0)

    def _least(self, survivor: np.ndarray) -> np.ndarray:
        floors = self._batch.floors[self._node[survivor], self._column[survivor]]
        return np.maximum(self._bar[survivor], floors)

    def _found(self, survivor: np.ndarray, gain: np.ndarray, *rule: np.ndarray) -> None:
        np.maximum.at(self._batch.floors, (self._node[survivor], self._column[survivor]), gain)
        leading = np.flatnonzero(gain >= self._least(survivor))
        columns = gain, *rule, self._slots[survivor]
        self._cuts.append(np.column_stack([column[leading] for column in columns]))

    def _bin_again(self, bits: int) -> None:
        spans, batch = self._spans, self._batch
        width = spans["high"].view(np.uint64) - spans["low"].view(np.uint64)
        spans["shift"] = np.maximum(np.frexp(width.astype(np.float64))[1] - bits, 0)
        request = spans, batch.facts, (1 << bits, *batch.cell)
        (histograms, lowest, highest), *others = self._holders.ask(
            "finer histograms", bin_spans, *request
        )
        for other in others:
            histograms = histograms + other.histograms
            lowest, highest = np.minimum(lowest, other.lowest), np.maximum(highest, other.highest)

        through = np.empty((len(spans), (1 << bits) + 1, self._before.shape[1]), np.int64)
        through[:, 0], parts = self._before, np.empty(lowest.shape, PART)
        search, totals = self._search, self._totals[spans["survivor"]]
        self._threads.run(
            len(spans), bound_spans, search, spans, totals, histograms, through, parts
        )

        filled = np.flatnonzero(lowest <= highest)
        span, part = np.divmod(filled, 1 << bits)
        lowest, highest, parts = (array.ravel().take(filled) for array in (lowest, highest, parts))
        survivor = spans["survivor"][span]
        inner = np.flatnonzero(span[:-1] == span[1:])  # the cut at a span's end is known already
        around = key_values(highest[inner]), key_values(lowest[inner + 1])
        self._found(survivor[inner], parts["gain"][inner], parts["kind"][inner], *around)

        alive = np.flatnonzero((lowest < highest) & (parts["bound"] >= self._least(survivor)))
        span, part = span[alive], part[alive]
        self._spans, self._bounds = spans[span], parts["bound"][alive]
        self._spans["low"], self._spans["high"] = lowest[alive], highest[alive]
        self._before, self._after = through[span, part], through[span, part + 1]

    def _sort_the_rest(self) -> None:
        """The CPU engine scans bins, so each span poses as an odd bin of a made-up column."""
        spans, search = self._spans, self._search
        fetched = self._holders.ask("cells", cells_within, spans)
        span_of, keys, target, *weight = map(np.concatenate, zip(*fetched, strict=True))
        rows = as_rows(target, weight[0] if weight else None, search.rows.n_classes)
        members = np.argsort(span_of, kind="stable")
        counts = np.bincount(span_of, minlength=len(spans)).astype(np.int32)

        survivor = spans["survivor"]
        turn = rank_within(self._slots[survivor] // N_BINS) % _SPANS_PER_COLUMN
        slots, first = (np.cumsum(turn == 0) - 1) * N_BINS + 2 * turn + 1, survivor[turn == 0]
        through = np.zeros((len(first) * N_BINS, self._before.shape[1]), np.int64)
        through[slots - 1], through[slots] = self._before, self._after
        through[MISSING_BIN::N_BINS] = self._totals[first]
        highest = np.empty(len(through))
        highest[slots] = self._bounds
        facts = search.facts[self._node[first]]
        facts["begin"] = 0

        floors = self._least(first).reshape(-1, 1).copy()
        search = search._replace(
            rows=rows,
            directions=spans["direction"][turn == 0].astype(np.int8),
            facts=facts,
            floors=floors,
            searched=np.ones(floors.shape, bool),
            first_column=0,
        )
        bounds = Bounds(np.empty((0, 0), np.int64), through, highest, np.empty(0, np.int32))
        survivors = Survivors.of(slots, counts, len(keys), floors)
        unknown, cells = np.full((1, N_BINS), np.nan), (keys[members], members.astype(np.uint32))
        cuts = scan_survivors(self._threads, search, unknown, bounds, survivors, cells)
        inner = np.flatnonzero((cuts[:, 0] >= 0) & (cuts[:, 2] < np.inf))
        self._found(survivor[inner], *cuts[inner, :4].T)
