"""The mean cost of the chosen tree's classes and of the root's, whatever it was pruned by."""

import numpy as np

from gpucart.cart.assessment.predictions import held_out_stops
from gpucart.cart.model import TreeModel


def training_costs(model: TreeModel) -> tuple[float, float]:
    objective, tree = model.classification, model.tree

    def cost(nodes: np.ndarray) -> float:
        predicted = tree.nodes["value"][nodes].astype(np.intp)
        total = objective.cost_of(objective.masses(tree, nodes), predicted).sum()
        return float(total / tree.nodes["weight"][0])

    return cost(np.flatnonzero(tree.shape.size == 1)), cost(np.array([0]))


def held_out_costs(model: TreeModel, test_error: float) -> tuple[float, float] | None:
    """`test_error` is the chosen tree's. None if that is of impurity, and the rows are gone."""
    objective, root = model.classification, model.tree.nodes[0]
    assert model.errors is not None
    if not objective.by_impurity and model.errors.root_loss > 0:
        return test_error * model.errors.root_loss, model.errors.root_loss
    if not (model.has_held_out_classes and model.held_out and (labels := model.held_out.labels)):
        return None
    stops = list(held_out_stops(model))
    rows = np.concatenate([fold.rows for fold, _ in stops])
    predicted = np.concatenate([fold.values[at] for fold, at in stops]).astype(np.intp)
    true, w = labels.y[rows], np.ones(len(rows)) if labels.w is None else labels.w[rows]
    population = model.tree.class_weight[0]
    if model.held_out.folds[0].is_test_sample:
        population = np.bincount(true, w, labels.n_classes + 1)[:-1]
    mass = w * np.append(objective.emphasis(population), 1)[true] / w.sum()
    tree_cost, root_cost = (
        float((mass * objective.prices(true, classes)).sum())
        for classes in (predicted, np.array(root["value"], np.intp))
    )
    return tree_cost, root_cost
