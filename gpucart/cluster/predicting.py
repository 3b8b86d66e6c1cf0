"""Lazy predictions: each partition goes down the tree where it lies."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.cluster.partitions import whole_rows
from gpucart.table.arrays import to_host
from gpucart.table.levels import OnUnseen

LookUp = Callable[[Any], Any]


def look_up_lazily(
    model: TreeModel, by_node: np.ndarray, X: Any, device: str, on_unseen: OnUnseen
) -> Any:
    """As `TreeModel.look_up`, with a thread to a partition.

    It gives an array for an array. For a frame it gives a series, or a column for each class.
    """
    X, empty, classes = whole_rows(X), by_node[:0], model.schema.classes
    bare = replace(model, held_out=None)
    look_up = partial(bare.look_up, by_node, device=device, n_jobs=1, on_unseen=on_unseen)
    shared = dask.delayed(look_up, traverse=False, pure=False)  # one copy for all partitions
    if isinstance(X, da.Array):
        shape = {"drop_axis": 1} if empty.ndim == 1 else {"chunks": (X.chunks[0], empty.shape[1:])}
        return da.map_blocks(_entries, X, shared, empty, meta=empty, **shape)
    meta = _labelled(X._meta, shared, empty, classes)
    return X.map_partitions(_labelled, shared, empty, classes, meta=meta, enforce_metadata=False)


def _entries(X: Any, look_up: LookUp, empty: np.ndarray) -> np.ndarray:
    return to_host(look_up(X)) if len(X) else empty


def _labelled(X: Any, look_up: LookUp, empty: np.ndarray, classes: Any) -> Any:
    import pandas as pd

    entries = _entries(X, look_up, empty)
    if entries.ndim == 1:
        return pd.Series(entries, X.index, object if entries.dtype.kind in "OU" else None)
    return pd.DataFrame(entries, X.index, classes)
