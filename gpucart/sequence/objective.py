"""What a tree is for: how its nodes predict, what risk they carry, and what a held-out row costs.

The engines know only how to split. `regression` and `classification` supply the rest.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from gpucart.engine.base import Engine
from gpucart.table.arrays import Array
from gpucart.table.sample import Sample
from gpucart.tree.tree import Tree


@dataclass(frozen=True)
class HeldOutRows:
    sample: Sample
    rows: np.ndarray
    leaves: Array  # in the tree that is being tested; it lies with the engine
    # The rows that stand for the population. Class priors are relative to their class shares.
    population: np.ndarray | None


class Objective(Protocol):
    def scored(self, tree: Tree) -> Tree:
        """The tree with `value` and `risk` filled in."""

    def improvements(self, tree: Tree) -> np.ndarray:
        """By how much each split of a scored tree lowers the risk; exactly 0 if not at all."""

    def node_losses(self, engine: Engine, tree: Tree, root: Tree, held: HeldOutRows) -> np.ndarray:
        """Per node, the sums of w·e, w·e² and w·e·e0, where e0 is the loss under `root`."""

    def predictions(self, tree: Tree) -> np.ndarray:
        """Per node, what to remember of a fold's tree: the value, then any probabilities."""
