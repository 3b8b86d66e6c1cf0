"""What a survival tree adds to a model file: its pooled hazard, and its rows' follow-up."""

from dataclasses import replace

import numpy as np

from gpucart.cart.follow_up import FollowUp
from gpucart.cart.model import TreeModel
from gpucart.storage.archive import Archive, require
from gpucart.targets.survival import Baseline, Survival

# Entries of follow-up: this many for each leaf of the largest tree, and some to spare.
_ENTRIES_PER_LEAF, _SPARE_ENTRIES = 32, 50_000


def put_survival(archive: Archive, model: TreeModel) -> None:
    if not isinstance(target := model.schema.target, Survival):
        return
    assert target.baseline is not None
    assert model.follow_up is not None
    room = _ENTRIES_PER_LEAF * model.sequence.largest.shape.n_leaves + _SPARE_ENTRIES
    ended = model.follow_up.within(room)
    archive.header.update(zero_time=target.baseline.zero, has_exact_times=ended.is_exact)
    archive.arrays.update(
        hazard_start=target.baseline.starts,
        hazard_rate=target.baseline.rates,
        ended_leaf=ended.leaf,
        ended_time=ended.time,
        ended_in_event=ended.is_event,
        ended_weight=ended.weight,
    )


def with_survival(archive: Archive, model: TreeModel) -> TreeModel:
    if not isinstance(model.schema.target, Survival):
        return model

    def amounts(name: str, count: int | None) -> np.ndarray:
        values = archive.array(name, "<f8", count)
        require(np.isfinite(values) & (values >= 0), name)
        return values

    starts, zero = amounts("hazard_start", None), archive.entry("zero_time", float)
    require(len(starts) > 0 and starts[0] == 0 and (np.diff(starts) > 0).all(), "hazard_start")
    require(0 < zero < np.inf, "zero_time")
    target = Survival(baseline=Baseline(starts, amounts("hazard_rate", len(starts)), zero))

    leaf = archive.array("ended_leaf", "<i4", None)
    leaves = np.flatnonzero(model.sequence.largest.shape.size == 1)
    require(np.array_equal(np.unique(leaf), leaves) and (np.diff(leaf) >= 0).all(), "ended_leaf")
    ended = FollowUp(
        leaf,
        amounts("ended_time", len(leaf)),
        archive.array("ended_in_event", "?", len(leaf)),
        amounts("ended_weight", len(leaf)),
        archive.entry("has_exact_times", bool),
    )
    require(ended.weight > 0, "ended_weight")
    return replace(model, schema=replace(model.schema, target=target), follow_up=ended)
