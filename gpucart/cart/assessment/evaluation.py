"""The error of every tree, and of each leaf, on new labelled data."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpucart.cart.assessment.classes import class_report
from gpucart.cart.model import TreeModel
from gpucart.cart.tables import depth_table, sequence_table
from gpucart.engine.choice import ROUTING, TESTING
from gpucart.model.scoring import Scorer
from gpucart.table.arrays import to_host
from gpucart.table.sample import Sample
from gpucart.targets.concordance import concordance
from gpucart.targets.objective import HeldOutRows
from gpucart.tree.results import ResultTable
from gpucart.validation.local_rows import LocalRows
from gpucart.validation.metrics import ClassReport, relative
from gpucart.validation.study import read_labelled


@dataclass(frozen=True)
class Evaluation:
    """A model's errors on new labelled data."""

    sequence: ResultTable  # as `sequence_`, with the test columns from this data
    depths: ResultTable  # likewise for `depth_table_`
    leaves: ResultTable  # of the chosen tree
    error: float  # the chosen tree's loss, relative to the root's
    mean_loss: float  # the same per unit of weight
    classes: ClassReport | None
    tested: TreeModel  # the same choice of tree, with this data as its test sample
    concordance: float | None = None  # Harrell's, for a survival tree


def evaluate(
    model: TreeModel, X: Any, y: Any, weights: Any, exposure: Any, device: str, n_jobs: int | None
) -> Evaluation:
    schema, largest = model.schema, model.sequence.largest
    sample = read_labelled(schema, model.outcome_names, X, y, weights, exposure)
    # Where the chosen tree's leaves lie in the largest tree.
    stops = model.places[model.tree.shape.size == 1]

    scorer = Scorer(model.pruned(select="largest"), device, n_jobs)
    engine = scorer.engine_for(sample.X, kernels=(ROUTING, TESTING))
    with engine.running():
        sample = sample.moved(engine.place)
        rows = sample.all_if_none(sample.counted_rows())
        source = LocalRows(engine, sample)
        routed = source.routed(largest, rows)
        tested, losses = model.with_test_sample(HeldOutRows(routed, source, rows))
        losses = losses[stops]
        leaf = np.searchsorted(stops, to_host(routed.leaves), side="right") - 1
        leaves = _leaf_table(model, sample, rows, leaf, losses)
        mean_loss = float(losses.sum() / routed.weight())

    assert tested.errors is not None
    error = relative(mean_loss, tested.errors.root_loss)
    tested = replace(tested, notes=())
    return Evaluation(
        sequence_table(tested),
        depth_table(tested),
        leaves,
        error,
        float(schema.units.mean_loss(mean_loss)),
        None if schema.classes is None else class_report(tested, held_out=True),
        tested,
        _concordance(sample, rows, leaves["value"][leaf]),
    )


def _concordance(sample: Sample, rows: np.ndarray, risk: np.ndarray) -> float | None:
    if sample.time is None:
        return None
    w = np.ones(len(rows)) if sample.w is None else to_host(sample.w)[rows]
    return concordance(sample.time[rows], to_host(sample.y)[rows], risk, w)


def _leaf_table(
    model: TreeModel, sample: Sample, rows: np.ndarray, leaf: np.ndarray, losses: np.ndarray
) -> ResultTable:
    units, trained = model.schema.units, model.tree.nodes[model.tree.shape.size == 1]
    k = len(trained)
    w = np.ones(len(rows)) if sample.w is None else to_host(sample.w)[rows]
    weight = np.bincount(leaf, w, k)
    table = ResultTable(
        leaf=np.arange(1, k + 1),
        n=np.bincount(leaf, minlength=k),
        weight=units.weight(weight),
        value=model.labelled(trained["value"]),
        mean_loss=units.mean_loss(_per(losses, weight)),
        train_n=trained["n"].astype(np.int64),
        train_mean_loss=units.mean_loss(_per(trained["risk"], trained["weight"])),
    )
    if model.schema.classes is None:
        base = w if sample.exposure is None else w * to_host(sample.exposure)[rows]
        total = np.bincount(leaf, w * to_host(sample.y)[rows], k)
        table["mean_target"] = units.value(_per(total, np.bincount(leaf, base, k)))
    return table


def _per(total: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """NaN in a leaf that no row reached."""
    return total / np.where(weight > 0, weight, np.nan)
