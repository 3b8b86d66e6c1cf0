"""A fitted model: the whole sequence, and the tree chosen from it. It lives on the host."""

from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from gpucart.engine.choice import choose_engine, routing_work
from gpucart.errors import InputError
from gpucart.model.settings import SELECTIONS, check_choice, check_count
from gpucart.sequence.held_out import HeldOutErrors
from gpucart.sequence.pruning import Sequence
from gpucart.table.arrays import Array, device_of, namespace, on_device, to_host
from gpucart.table.predictors import Columns, read_predictors
from gpucart.table.sample import Units
from gpucart.tree.results import ResultTable
from gpucart.tree.tree import Tree


@dataclass(frozen=True)
class Model:
    columns: Columns
    classes: np.ndarray | None
    units: Units
    sequence: Sequence
    held_out: HeldOutErrors | None
    engine_name: str
    chosen: int = 0  # the index in the sequence
    depth_limit: int | None = None  # if set, the tree is the largest one cut at this depth

    @cached_property
    def tree(self) -> Tree:
        if self.depth_limit is None:
            return self.sequence.tree(self.chosen)
        largest = self.sequence.largest
        return largest.with_splits(largest.nodes["depth"][largest.inner] < self.depth_limit)

    def pruned(
        self,
        leaves: int | None = None,
        select: str | None = None,
        alpha: float | None = None,
        depth: int | None = None,
    ) -> "Model":
        if sum(value is not None for value in (leaves, select, alpha, depth)) != 1:
            raise InputError("prune takes exactly one of leaves, select, alpha and depth")
        chosen = 0
        if leaves is not None:
            check_count("leaves", leaves, 1)
            chosen = self.sequence.at_most(leaves)
        elif alpha is not None:
            if not (isinstance(alpha, Real) and alpha >= 0):
                raise InputError(f"alpha must be a number of at least 0, not {alpha!r}")
            chosen = self.sequence.best_at(self.units.scaled_risk(float(alpha)))
        elif depth is not None:
            check_count("depth", depth, 0)
        elif select != "largest":
            check_choice("select", select, SELECTIONS)
            if self.held_out is None:
                raise InputError(f"there is no {select} tree without cv or a test sample")
            chosen = self.held_out.optimal if select == "optimal" else self.held_out.one_se
        return replace(self, chosen=chosen, depth_limit=depth)

    def node_values(self) -> np.ndarray:
        """Each node's prediction: a mean, or a class label."""
        values = self.tree.nodes["value"]
        return (
            self.units.value(values) if self.classes is None else self.classes[values.astype(int)]
        )

    def node_probabilities(self) -> np.ndarray:
        class_weight = self.tree.class_weight
        return class_weight / class_weight.sum(axis=1, keepdims=True)

    def look_up(self, by_node: np.ndarray, X: Any, device: str, n_jobs: int | None) -> Array:
        """The entry of each row's leaf. Numbers come back on the GPU if `X` lies there."""
        with device_of(X):
            matrix, _ = read_predictors(X, self.columns)
        work = routing_work(matrix, self.tree.depth)
        engine = choose_engine(device, n_jobs, matrix, work, may_copy=False)
        with engine.running():
            leaves = engine.route(self.tree.routes, engine.place(matrix))
        if not on_device(matrix) or by_node.dtype.kind not in "biuf":
            return by_node.take(to_host(leaves), axis=0)
        with device_of(matrix):
            xp = namespace(matrix)
            return xp.asarray(by_node)[xp.asarray(leaves)]

    def importances(self) -> np.ndarray:
        """Each column's share of the chosen tree's gains."""
        splits = self.tree.nodes[self.tree.inner]
        gains = np.bincount(splits["feature"], splits["gain"], self.columns.count).astype(float)
        return gains / gains.sum() if gains.any() else gains

    def sequence_table(self) -> ResultTable:
        sequence, held_out = self.sequence, self.held_out
        untested = np.full(len(sequence.alpha), np.nan)
        return ResultTable(
            leaves=sequence.leaves.copy(),
            alpha=self.units.risk(sequence.alpha),
            relative_alpha=sequence.alpha / (sequence.largest.nodes["risk"][0] or 1.0),
            train_error=sequence.train_error.copy(),
            test_error=(held_out.error if held_out else untested).copy(),
            test_se=(held_out.se if held_out else untested).copy(),
        )

    def node_table(self) -> ResultTable:
        tree, nodes = self.tree, self.tree.nodes
        left, right = np.full((2, len(nodes)), -1)
        left[tree.inner], right[tree.inner] = tree.inner + 1, tree.right
        names = np.array([*map(self.columns.name, range(self.columns.count)), None], object)
        return ResultTable(
            leaf=tree.leaf_numbers.copy(),
            depth=nodes["depth"].astype(np.int64),
            n=nodes["n"].astype(np.int64),
            weight=self.units.weight(nodes["weight"]),
            value=self.node_values(),
            risk=self.units.risk(nodes["risk"]),
            gain=self.units.risk(nodes["gain"]),
            feature=nodes["feature"].astype(np.int64),
            feature_name=names[nodes["feature"]],
            threshold=np.where(left >= 0, nodes["threshold"], np.nan),
            left=left,
            right=right,
        )
