"""On a worker: its cells in the surviving bins, which stay there until few of them matter."""

import numpy as np

from gpucart.cluster.spans import HeldCells, PartSums, bin_cells, find_spans
from gpucart.engine.cpu.common import Rows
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


def bin_spans(
    cells: HeldCells,
    n_threads: int,
    spans: np.ndarray,
    facts: np.ndarray,
    shape: tuple[int, int, int],
) -> PartSums:
    histograms = np.zeros((len(spans), *shape), np.int64)
    lowest, highest = (np.full(histograms.shape[:2], key) for key in (_INT64.max, _INT64.min))
    threads, out = Threads(n_threads), PartSums(histograms, lowest, highest)
    threads.run(len(spans), bin_cells, cells, facts, _span_of(cells, threads, spans), spans, out)
    return out


def cells_within(cells: HeldCells, n_threads: int, spans: np.ndarray) -> tuple[np.ndarray, ...]:
    """The span, key and target of each cell in these spans, and any weight."""
    span_of, rows = _span_of(cells, Threads(n_threads), spans), cells.rows
    inside = np.flatnonzero(span_of >= 0)
    arrays = span_of, cells.keys, rows.target, *([rows.weight] if rows.weighted else [])
    return tuple(array[inside] for array in arrays)


def _span_of(cells: HeldCells, threads: Threads, spans: np.ndarray) -> np.ndarray:
    span_of = np.full(len(cells.keys), -1, np.int32)
    first_span = np.searchsorted(spans["survivor"], np.arange(len(cells.first_cell)))
    threads.run(len(spans), find_spans, cells, first_span, spans, span_of)
    return span_of
