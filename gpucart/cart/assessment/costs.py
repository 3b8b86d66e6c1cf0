"""The mean cost of the chosen tree's classes and of the root's, whatever it was pruned by."""

import numpy as np

from gpucart.cart.model import TreeModel


def training_costs(model: TreeModel) -> tuple[float, float]:
    objective, tree = model.classification, model.tree

    def cost(nodes: np.ndarray) -> float:
        predicted = tree.nodes["value"][nodes].astype(np.intp)
        total = objective.cost_of(objective.masses(tree, nodes), predicted).sum()
        return float(total / tree.nodes["weight"][0])

    return cost(np.flatnonzero(tree.shape.size == 1)), cost(np.array([0]))


def held_out_costs(model: TreeModel, test_error: float) -> tuple[float, float] | None:
    """`test_error` is the chosen tree's. None if a file of version 1 has only its impurity."""
    assert model.errors is not None
    if not model.classification.by_impurity and model.errors.root_loss > 0:
        return test_error * model.errors.root_loss, model.errors.root_loss
    if (costs := model.errors.costs) is None:
        return None
    index, depth = model.choice.index, model.choice.depth
    chosen = costs.by_tree[index] if depth is None else costs.by_depth[-1 - depth]
    return float(chosen), float(costs.root)
