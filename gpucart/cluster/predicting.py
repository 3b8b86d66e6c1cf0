"""Lazy predictions: each partition goes down the model where it lies."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.cluster.partitions import whole_rows
from gpucart.ensemble.model import Ensemble, Finish
from gpucart.model.scoring import Scorer
from gpucart.table.arrays import to_host
from gpucart.table.levels import OnUnseen

LookUp = Callable[[Any], Any]


def look_up_lazily(
    model: TreeModel, by_node: np.ndarray, X: Any, device: str, on_unseen: OnUnseen
) -> Any:
    """As `TreeModel.look_up`."""
    bare = replace(model, held_out=None)
    look_up = partial(bare.look_up, by_node, device=device, n_jobs=1, on_unseen=on_unseen)
    return _by_partition(look_up, X, by_node[:0], model.schema.classes)


def estimate_lazily(
    model: Ensemble, finish: Finish, as_scores: bool, X: Any, device: str, on_unseen: OnUnseen
) -> Any:
    bare, empty = replace(model, out_of_bag=None), np.empty((len(model.root.estimate), 0))
    estimate = partial(_estimate, bare, finish, as_scores, device, on_unseen)
    return _by_partition(estimate, X, finish(model, empty), model.schema.classes)


def _estimate(
    model: Ensemble, finish: Finish, as_scores: bool, device: str, on_unseen: OnUnseen, X: Any
) -> np.ndarray:
    scorer = Scorer(model, device, 1, on_unseen)
    return finish(model, model.estimates(scorer, scorer.read(X), as_scores))


def _by_partition(look_up: LookUp, X: Any, empty: np.ndarray, classes: Any) -> Any:
    """With a thread to a partition. `empty` is the result for no rows.

    It gives an array for an array. For a frame it gives a series, or a column for each class.
    """
    X = whole_rows(X)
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
