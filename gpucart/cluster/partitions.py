"""Line up the arguments of `fit`, so that each partition of X meets its own targets."""

from functools import cache
from typing import Any

import dask
import dask.array as da
import numpy as np

from gpucart.errors import InputError
from gpucart.table.alignment import NAMES, check_row_order, index_of
from gpucart.table.arrays import is_lazy


def partitions_of(X: Any, **vectors: Any) -> list[dict[str, Any]]:
    """For each partition, its lazy parts by role. A table in memory is one partition."""
    vectors = {role: vector for role, vector in vectors.items() if vector is not None}
    if not is_lazy(X):
        return [dask.compute({"X": X, **vectors})[0]]
    X = whole_rows(X)
    parts = {"X": _delayed(X)}

    @cache
    def lengths() -> tuple[int, ...]:
        if _knows_lengths(X):
            return X.chunks[0]
        return dask.compute(*map(dask.delayed(len), parts["X"]))

    if hasattr(X, "index") and any(index_of(vector) is not None for vector in vectors.values()):
        check_row_order(X.index.compute(), **vectors)
    for role, vector in vectors.items():
        if not is_lazy(vector):
            parts[role] = _cut(vector, lengths(), role)
            continue
        if _knows_lengths(vector) and (_knows_lengths(X) or vector.numblocks[0] != X.npartitions):
            _check_length(len(vector), lengths(), role)
            vector = vector.rechunk((lengths(), *vector.shape[1:]))
        parts[role] = _delayed(vector)
        if len(parts[role]) != len(parts["X"]):
            raise InputError(
                f"X has {len(parts['X']):,} partitions, but {NAMES[role]} has "
                f"{len(parts[role]):,}; take both from one frame, or partition them alike"
            )
    return [dict(zip(parts, part, strict=True)) for part in zip(*parts.values(), strict=True)]


def computed_together(vectors: tuple[Any, ...]) -> tuple[Any, ...]:
    """The lazy ones as arrays, from one run: after a shuffle or a join, each has another order."""
    parts = dask.compute(*(_delayed(vector) if is_lazy(vector) else [] for vector in vectors))
    return tuple(
        np.concatenate([part for part in own if len(part)] or own) if own else vector
        for vector, own in zip(vectors, parts, strict=True)
    )


def whole_rows(X: Any) -> Any:
    """An array whose chunks each hold all the columns."""
    if X.ndim != 2:
        raise InputError(f"X must be a table of rows and columns, but has {X.ndim} dimensions")
    return X.rechunk({1: -1}) if isinstance(X, da.Array) and X.numblocks[1] > 1 else X


def _delayed(collection: Any) -> list[Any]:
    # Optimised apart, a frame and its column might be read twice, and cut differently.
    return list(np.ravel(collection.to_delayed(optimize_graph=False)))


def _knows_lengths(collection: Any) -> bool:
    return isinstance(collection, da.Array) and not np.isnan(collection.shape[0])


def _cut(vector: Any, lengths: tuple[int, ...], role: str) -> list[Any]:
    _check_length(len(vector) if hasattr(vector, "__len__") else 1, lengths, role)
    rows, ends = getattr(vector, "iloc", vector), np.cumsum(lengths).tolist()
    pieces = (rows[end - n : end] for end, n in zip(ends, lengths, strict=True))
    return [dask.delayed(piece, traverse=False) for piece in pieces]


def _check_length(length: int, lengths: tuple[int, ...], role: str) -> None:
    if length != sum(lengths):
        raise InputError(
            f"{NAMES[role]} needs one value for each of {sum(lengths):,} rows, but has {length:,}"
        )
