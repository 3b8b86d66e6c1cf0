"""The objectives of regression trees: squared error, absolute error and Poisson deviance."""

from dataclasses import dataclass

import numpy as np

from gpucart.engine.arithmetic import POISSON, SQUARED_ERROR, UNIT_LOSS
from gpucart.table.sample import keeping_positive
from gpucart.targets.objective import HeldOutRows
from gpucart.targets.rows import RoutedRows
from gpucart.tree.records import Grown
from gpucart.tree.tree import Tree

# Below these shares of a node's risk, an improvement is only rounding.
_NEGLIGIBLE_GAIN = 1e-20
_NEGLIGIBLE_DIFFERENCE = 1e-11
_BLOCK_NODES = 1 << 14


@dataclass(frozen=True)
class Regression:
    criterion: int

    def scored(self, tree: Tree) -> Tree:
        return tree

    def improvements(self, tree: Tree) -> np.ndarray:
        """A block at a time, so that each record is fetched from memory once for all its fields."""
        found, n_found = np.empty(len(tree.nodes) // 2), 0
        for first in range(0, len(tree.nodes), _BLOCK_NODES):
            block = self._improvements(tree.nodes[first:])
            found[n_found:][: len(block)], n_found = block, n_found + len(block)
        return found

    def _improvements(self, nodes: np.ndarray) -> np.ndarray:
        """Of the splits in the first block of these nodes."""
        inner = np.flatnonzero(nodes["size"][:_BLOCK_NODES] > 1)
        risk = nodes["risk"][inner]
        improvement, exact = np.zeros(len(inner)), np.zeros(len(inner), bool)
        if self.criterion == SQUARED_ERROR:  # the gain has no cancellation, if it saw every row
            gain, exact = nodes["gain"][inner], nodes["n_missing"][inner] == 0
            improvement = np.where(gain > _NEGLIGIBLE_GAIN * risk, gain, 0.0)
        if not exact.all():
            right = inner + 1 + nodes["size"][inner + 1]
            drop = risk - (nodes["risk"][inner + 1] + nodes["risk"][right])
            drop[np.abs(drop) <= _NEGLIGIBLE_DIFFERENCE * risk] = 0
            improvement = np.where(exact, improvement, drop)
        return improvement

    def node_losses(self, tree: Tree, root: Tree, held: HeldOutRows) -> np.ndarray:
        sums = held.routed.losses(tree, float(root.nodes["value"][0]), self.criterion)
        if self.criterion == POISSON:  # an event where none was thought possible
            sums[(tree.nodes["value"] == 0) & (sums[:, 0] > 0)] = np.inf
        return sums

    def leaf_classes(self, tree: Tree) -> None:
        return None


def settle_rates(grown: Grown, rows: RoutedRows, weighted: bool, prior_events: float) -> None:
    """Shrink a Poisson tree's rates towards the root's, and give it deviances and own weights.

    `prior_events` is the shape of a gamma prior whose mean is the root's rate.
    """
    nodes = grown.nodes
    exposure, rate = nodes["weight"], nodes["value"]
    if prior_events and rate[0] > 0:
        nodes["value"] = (rate * exposure + prior_events) / (exposure + prior_events / rate[0])
    events = nodes["value"] * exposure
    deviance = rows.losses(grown, 1.0, POISSON)[:, 0]
    nodes["risk"] = np.where(deviance > 1e-14 * events, deviance, 0.0)  # a perfect fit's rounding
    if not weighted:
        nodes["weight"] = nodes["n"]
    else:
        weight = rows.losses(grown, 1.0, UNIT_LOSS)[:, 0]
        nodes["weight"] = keeping_positive(weight, nodes["n"])
