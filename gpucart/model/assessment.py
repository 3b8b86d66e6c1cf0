"""How well a model does: on its training rows, on held-out rows, and on new labelled data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from gpucart.errors import InputError
from gpucart.model.model import Model, Testing
from gpucart.model.tables import depth_table, sequence_table
from gpucart.sequence.classification import class_sums
from gpucart.sequence.held_out import TestedFold, Tester
from gpucart.sequence.objective import HeldOutRows
from gpucart.table.arrays import device_of, to_host
from gpucart.table.sample import read_held_out
from gpucart.tree.results import ResultTable


@dataclass(frozen=True)
class ClassReport:
    classes: np.ndarray
    confusion: np.ndarray  # weight by [true, predicted]; a row held out twice counts half each time
    class_error: np.ndarray  # the share of each class that is misclassified; NaN if it is absent
    roc_auc: float  # for more than two classes, the mean of each against the rest


@dataclass(frozen=True)
class Evaluation:
    """A model's errors on new labelled data."""

    sequence: ResultTable  # as `sequence_`, with the test columns from this data
    depths: ResultTable  # likewise for `depth_table_`
    leaves: ResultTable  # of the chosen tree
    error: float  # the chosen tree's loss, relative to the root's
    mean_loss: float  # the same per unit of weight
    classes: ClassReport | None
    tested: Model  # the same choice of tree, with this data as its test sample


def held_out_predictions(model: Model) -> ResultTable:
    """One line for each time that a row was held out, by row and then by fold."""
    stops = list(_stops(model))
    row = np.concatenate([fold.rows for fold, _ in stops]).astype(np.int64)
    number = np.repeat(np.arange(1, len(stops) + 1), [len(fold.rows) for fold, _ in stops])
    order = np.argsort(row, kind="stable")
    predicted = np.concatenate([fold.predictions[at] for fold, at in stops])[order]
    table = ResultTable(
        row=row[order], fold=number[order], prediction=model.labelled(predicted[:, 0])
    )
    if model.schema.classes is not None:
        for label, shares in zip(model.schema.classes.tolist(), predicted[:, 1:].T, strict=True):
            table[f"probability_{label}"] = shares.copy()
    return table


def _stops(model: Model) -> Iterator[tuple[TestedFold, np.ndarray]]:
    """Each fold, and the node at which its stand-in for the chosen tree leaves each row."""
    if model.testing is None:
        raise InputError(
            "the model has no held-out rows: it was not tested, or was saved and loaded"
        )
    for fold in model.testing.folds:
        if model.choice.collapsed and fold.shape.size is not model.sequence.largest.shape.size:
            raise InputError(
                "a tree collapsed by hand has no counterpart in the folds; use evaluate"
            )
        kept = model.choice.kept(fold.shape, fold.collapses_at)
        yield fold, fold.shape.leaves_under(kept, fold.leaves)


def class_report(model: Model, held_out: bool) -> ClassReport:
    classes = model.schema.classes
    assert classes is not None
    if held_out:
        predictions, weights = _held_out_by_leaf(model)
    else:
        leaves = model.tree.shape.size == 1
        predictions = model.objective.predictions(model.tree)[leaves]
        weights = model.tree.class_weight[leaves]

    predicted = predictions[:, 0].astype(int)
    confusion = np.array(
        [np.bincount(predicted, w, len(classes)) for w in weights.T[: len(classes)]]
    )
    totals = confusion.sum(axis=1)
    mistakes = np.where(np.eye(len(classes), dtype=bool), 0, confusion).sum(axis=1)
    everyone = weights.sum(axis=1)
    areas = [
        _area_under_roc(predictions[:, 1 + k], weights[:, k], everyone - weights[:, k])
        for k in np.flatnonzero(
            (totals > 0) & (weights[:, : len(classes)] < everyone[:, None]).any(0)
        )
    ]
    return ClassReport(
        classes,
        model.schema.units.weight(confusion),
        mistakes / np.where(totals > 0, totals, np.nan),
        float(np.mean(areas)) if areas else np.nan,
    )


def _held_out_by_leaf(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """The predictions of every fold's leaves, and their held-out weight by class."""
    predictions, weights, rows = [], [], []
    for fold, at in _stops(model):
        assert model.testing is not None
        assert model.testing.labels is not None
        reached = np.unique(at)
        predictions.append(fold.predictions[reached])
        sums = class_sums(fold.shape, at, model.testing.labels, fold.rows)
        weights.append(sums[reached])
        rows.append(fold.rows)
    times = np.bincount(np.concatenate(rows))
    return np.concatenate(predictions), np.concatenate(weights) / (
        times.sum() / np.count_nonzero(times)
    )


def _area_under_roc(score: np.ndarray, positive: np.ndarray, negative: np.ndarray) -> float:
    """The chance that a positive row scores above a negative one, with ties counting half."""
    _, tied = np.unique(score, return_inverse=True)
    positive, negative = (np.bincount(tied, w / w.sum()) for w in (positive, negative))
    return float((positive * (np.cumsum(negative) - negative / 2)).sum())


def evaluate(
    model: Model, X: Any, y: Any, weights: Any, exposure: Any, device: str, n_jobs: int | None
) -> Evaluation:
    schema, largest = model.schema, model.sequence.largest
    with device_of(X):
        sample = read_held_out(schema, X, y, weights, exposure)
    engine = model.engine_for(sample.X, device, n_jobs)
    with engine.running():
        sample = sample.moved(engine.place)
        rows = sample.all_if_none(sample.counted_rows())
        tester = Tester(engine, model.objective, model.sequence, schema.units)
        leaves = engine.route(largest, sample.X, rows)
        losses = tester.add_test_sample(HeldOutRows(sample, rows, leaves, rows))[:, 0]
        tester.end_repeat()
        errors = tester.errors(f"a test sample of {len(rows):,} rows")
        testing = Testing(tester.folds, sample.labels if sample.n_classes else None)
        tested = replace(model, errors=errors, testing=testing)

        is_leaf = model.tree.shape.size == 1
        stops = np.flatnonzero(largest.shape.of_parent(model.kept, True))[is_leaf]
        node = np.searchsorted(stops, to_host(leaves), side="right") - 1
        w = np.ones(len(rows)) if sample.w is None else to_host(sample.w)[rows]
        weight, loss = np.bincount(node, w, len(stops)), losses[stops]
        per_weight = 1 / np.where(weight > 0, weight, np.nan)
        trained = model.tree.nodes[is_leaf]
        table = ResultTable(
            leaf=np.arange(1, len(stops) + 1),
            n=np.bincount(node, minlength=len(stops)),
            weight=schema.units.weight(weight),
            value=model.labelled(trained["value"]),
            mean_loss=schema.units.mean_loss(loss * per_weight),
            train_n=trained["n"].astype(np.int64),
            train_mean_loss=schema.units.mean_loss(trained["risk"] / trained["weight"]),
        )
        if schema.classes is None:
            base = w if sample.exposure is None else w * to_host(sample.exposure)[rows]
            total = np.bincount(node, w * to_host(sample.y)[rows], len(stops))
            base = np.where(weight > 0, np.bincount(node, base, len(stops)), np.nan)
            table["mean_target"] = schema.units.value(total / base)

    mean_loss = float(loss.sum() / weight.sum())
    return Evaluation(
        sequence_table(tested),
        depth_table(tested),
        table,
        mean_loss / errors.root_loss if errors.root_loss else (np.inf if mean_loss else 1.0),
        float(schema.units.mean_loss(mean_loss)),
        None if schema.classes is None else class_report(tested, held_out=True),
        tested,
    )
