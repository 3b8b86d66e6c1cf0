"""On a worker: its cells in the surviving bins, which stay there until few of them matter."""

from dataclasses import dataclass

import numpy as np

from gpucart.engine.cpu.common import Rows
from gpucart.engine.cpu.spans import bin_cells, find_spans
from gpucart.engine.threads import Threads

_INT64 = np.iinfo(np.int64)


def sort_keys(values: np.ndarray) -> np.ndarray:
    """As from `sort_key`."""
    return _flipped((values + 0.0).view(np.int64))


def key_values(keys: np.ndarray) -> np.ndarray:
    return _flipped(keys).view(np.float64)


def _flipped(bits: np.ndarray) -> np.ndarray:
    return bits ^ ((bits >> 63) & _INT64.max)


def as_rows(target: np.ndarray, weight: np.ndarray | None, n_classes: int) -> Rows:
    """Cells as the kernels take positions. For surrogates, the classes are the sides."""
    weights = np.empty(0) if weight is None else weight
    unused = np.empty(0, np.int32), np.empty(0, np.int8)
    return Rows(unused[0], target, weights, unused[1], weight is not None, False, n_classes)


@dataclass(frozen=True)
class Cells:
    keys: np.ndarray
    first_cell: np.ndarray  # by survivor, and one past
    rows: Rows

    @classmethod
    def of(
        cls,
        values: np.ndarray,
        first_cell: np.ndarray,
        target: np.ndarray,
        weight: np.ndarray | None,
        n_classes: int,
    ) -> "Cells":
        keys = sort_keys(values) if values.dtype.kind == "f" else values
        return cls(keys, first_cell, as_rows(target, weight, n_classes))

    def __sizeof__(self) -> int:
        return self.keys.nbytes + self.rows.target.nbytes + self.rows.weight.nbytes

    def binned(
        self, n_threads: int, spans: np.ndarray, facts: np.ndarray, shape: tuple[int, int, int]
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """By span and part: histograms, and the lowest and highest keys."""
        histograms = np.zeros((len(spans), *shape), np.int64)
        lowest, highest = (np.full(histograms.shape[:2], key) for key in (_INT64.max, _INT64.min))
        threads = Threads(n_threads)
        cells = self.rows, facts, self.keys, self.first_cell, self._span_of(threads, spans)
        threads.run(len(spans), bin_cells, *cells, spans, histograms, lowest, highest)
        return histograms, lowest, highest

    def within(self, n_threads: int, spans: np.ndarray) -> tuple[np.ndarray, ...]:
        """The span, key and target of each cell in these spans, and any weight."""
        span_of, rows = self._span_of(Threads(n_threads), spans), self.rows
        inside = np.flatnonzero(span_of >= 0)
        arrays = span_of, self.keys, rows.target, *[rows.weight] * rows.weighted
        return tuple(array[inside] for array in arrays)

    def _span_of(self, threads: Threads, spans: np.ndarray) -> np.ndarray:
        span_of = np.full(len(self.keys), -1, np.int32)
        first_span = np.searchsorted(spans["survivor"], np.arange(len(self.first_cell)))
        threads.run(len(spans), find_spans, self.keys, self.first_cell, first_span, spans, span_of)
        return span_of
