"""Where the bins end. Bins only steer the filter, so any choice gives the same tree."""

from typing import NamedTuple

import numpy as np

from gpucart.engine.staged.stages import MISSING_BIN, N_BINS
from gpucart.table.arrays import Array, namespace, to_host

_SAMPLE_ROWS = (4 * N_BINS, 32 * N_BINS)  # with the most, bin sizes vary by about a fifth
_COLUMNS_AT_ONCE = 256
_N_CUTS = N_BINS - 2  # the last bin is for missing values


class Edges(NamedTuple):
    """Bin b of a column holds the values in (upper[b - 1], upper[b]]."""

    upper: np.ndarray  # float64 (columns, N_BINS), ascending, padded with infinity
    single: np.ndarray  # bool (columns, N_BINS): the bin can hold only one value


def rows_to_draw(n_rows: int) -> int:
    return min(n_rows, int(np.clip(n_rows // 16, *_SAMPLE_ROWS)))


def choose_edges(X: Array, n_levels: np.ndarray, n_drawn: int | None = None) -> Edges:
    """Edges at the quantiles of a sample. A frequent value gets a bin to itself.

    A level's bin is its code. Categories with more levels than bins are all in the last bin.
    """
    n_rows, n_columns = X.shape
    n_drawn = n_drawn or rows_to_draw(n_rows)
    drawn_rows = np.random.default_rng(0).choice(n_rows, n_drawn, replace=False)
    rows = namespace(X).asarray(np.sort(drawn_rows))
    upper = np.full((n_columns, N_BINS), np.inf)
    for first in range(0, n_columns, _COLUMNS_AT_ONCE):
        columns = slice(first, first + _COLUMNS_AT_ONCE)
        drawn = np.sort(np.ascontiguousarray(to_host(X[:, columns][rows]).T), axis=1)
        present = np.count_nonzero(drawn == drawn, axis=1, keepdims=True)
        ranks = np.arange(1, _N_CUTS + 1) * present // (_N_CUTS + 1)
        upper[columns, :_N_CUTS] = np.take_along_axis(drawn, ranks, axis=1)
    upper[np.isnan(upper)] = np.inf

    _set_values_apart(upper[:, :_N_CUTS])
    single = upper == -np.inf
    single[:, 1:] |= upper[:, :-1] >= _just_below(upper[:, 1:])
    upper[n_levels > 0] = np.arange(N_BINS)
    upper[n_levels > MISSING_BIN] = -np.inf
    return Edges(upper, single)


def _set_values_apart(cuts: np.ndarray) -> None:
    """A cut that repeats is spare. It goes just below its own value, and further ones below others.

    Such a value then has a bin to itself, which never needs sorting.
    """
    repeats = np.zeros((len(cuts), _N_CUTS + 1), bool)
    repeats[:, 1:-1] = cuts[:, :-1] == cuts[:, 1:]
    if not repeats.any():
        return
    follows, precedes, below = repeats[:, :-1], repeats[:, 1:], _just_below(cuts)
    is_spare, is_alone = follows & precedes, ~follows & ~precedes
    n_moved = np.minimum(is_spare.sum(axis=1), is_alone.sum(axis=1))[:, None]
    moved, targets = (own & (own.cumsum(axis=1) <= n_moved) for own in (is_spare, is_alone))
    cuts[precedes], cuts[moved] = below[precedes], below[targets]
    cuts.sort(axis=1)


def _just_below(values: np.ndarray) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.nextafter(values, -np.inf)


def part_scales(upper: np.ndarray, n_parts: int) -> np.ndarray:
    """For cutting bins in parts of equal width: where each one starts, and its parts per unit.

    The outermost bins have no end, so they borrow their neighbours' width.
    """
    lower = np.column_stack([np.full(len(upper), -np.inf), upper[:, :-1]])
    with np.errstate(all="ignore"):
        width = upper - lower
        width[:, 0], lower[:, 0] = width[:, 1], upper[:, 0] - width[:, 1]
        width[:, 1:] = np.where(upper[:, 1:] < np.inf, width[:, 1:], width[:, :-1])
        scale = n_parts / width
    usable = np.isfinite(scale) & (scale > 0) & np.isfinite(lower)
    return np.stack([np.where(usable, lower, 0.0), np.where(usable, scale, 0.0)], axis=-1)
