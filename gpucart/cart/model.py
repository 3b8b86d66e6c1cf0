"""A fitted model: the whole sequence, and the tree chosen from it. It lives on the host."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpucart.cart.held_out import HeldOutErrors, TestedFold
from gpucart.cart.pruning import Sequence
from gpucart.checks import check_choice, check_count, check_number
from gpucart.engine.base import Engine
from gpucart.engine.choice import ROUTING, choose_engine, routing_work
from gpucart.errors import InputError
from gpucart.settings.tree import SELECTIONS
from gpucart.table.arrays import Array, device_of, namespace, on_device, to_host
from gpucart.table.dlpack import like
from gpucart.table.levels import OnUnseen
from gpucart.table.predictors import read_predictors
from gpucart.table.sample import ClassCodes, Schema
from gpucart.targets.classification import Classification
from gpucart.targets.objective import Objective
from gpucart.tree.shape import Shape
from gpucart.tree.tree import Tree


@dataclass(frozen=True)
class HeldOutFolds:
    """What held-out predictions need. It holds something of every row, so it is never saved."""

    folds: list[TestedFold]
    labels: ClassCodes | None


@dataclass(frozen=True)
class Choice:
    """A tree of the sequence, or the largest one cut at a depth; less any splits undone by hand."""

    index: int = 0
    depth: int | None = None
    collapsed: tuple[int, ...] = ()  # nodes of the largest tree

    def kept(self, shape: Shape, collapses_at: np.ndarray) -> np.ndarray:
        kept = collapses_at > self.index
        if self.depth is not None:
            kept &= shape.depth[shape.inner] < self.depth
        for node in self.collapsed:
            kept &= (shape.inner < node) | (shape.inner >= node + shape.size[node])
        return kept


@dataclass(frozen=True)
class Model:
    schema: Schema
    objective: Objective
    sequence: Sequence
    engine_name: str
    errors: HeldOutErrors | None = None
    held_out: HeldOutFolds | None = None
    choice: Choice = Choice()
    notes: tuple[str, ...] = ()
    settings: dict[str, Any] = field(default_factory=dict)  # of the fit, from `plain_settings`
    roles: dict[str, str] = field(default_factory=dict)  # as in the file that it came from

    @cached_property
    def kept(self) -> np.ndarray:
        """Which splits of the largest tree the chosen one makes."""
        if self.choice == Choice():
            return np.ones(len(self.sequence.largest.nodes) // 2, bool)
        return self.choice.kept(self.sequence.largest.shape, self.sequence.collapses_at)

    @cached_property
    def tree(self) -> Tree:
        return self.sequence.largest.with_splits(self.kept)

    @property
    def classification(self) -> Classification:
        assert isinstance(self.objective, Classification)
        return self.objective

    def pruned(
        self,
        leaves: int | None = None,
        select: str | None = None,
        alpha: float | None = None,
        depth: int | None = None,
    ) -> "Model":
        if sum(value is not None for value in (leaves, select, alpha, depth)) != 1:
            raise InputError("prune takes exactly one of leaves, select, alpha and depth")
        deepest = self.sequence.largest.shape.max_depth
        if leaves is not None:
            check_count("leaves", leaves, 1)
            choice = Choice(self.sequence.at_most(leaves))
        elif alpha is not None:
            check_number("alpha", alpha, 0)
            choice = Choice(self.sequence.best_at(self.schema.units.scaled_risk(float(alpha))))
        elif depth is not None:
            check_count("depth", depth, 0)
            choice = Choice(depth=min(int(depth), deepest))
        else:
            check_choice("select", select, SELECTIONS)
            if select == "largest":
                choice = Choice()
            elif self.errors is None:
                raise InputError(f"select={select!r} needs cross-validation or a test sample")
            elif select == "depth":
                choice = Choice(depth=deepest - self.errors.by_depth.optimal)
            else:
                curve = self.errors.by_tree
                choice = Choice(curve.optimal if select == "optimal" else curve.one_se)
        return replace(self, choice=choice)

    def collapsed(self, nodes: Any) -> "Model":
        """Make leaves of these nodes, numbered by their place in the chosen tree's preorder."""
        in_largest = np.flatnonzero(self.sequence.largest.shape.of_parent(self.kept, True))
        added = []
        for node in np.ravel(nodes).tolist():
            check_count("the node to collapse", node, 0, len(in_largest) - 1)
            if self.tree.shape.size[node] == 1:
                raise InputError(f"node {node} is a leaf already")
            added.append(int(in_largest[node]))
        outermost: list[int] = []
        size = self.sequence.largest.shape.size
        for node in sorted({*self.choice.collapsed, *added}):
            if not outermost or node >= outermost[-1] + size[outermost[-1]]:
                outermost.append(node)
        return replace(self, choice=replace(self.choice, collapsed=tuple(outermost)))

    def test_error(self) -> tuple[float, float] | None:
        """The chosen tree's relative error and standard error, if it was among those tested."""
        if self.errors is None or self.choice.collapsed:
            return None
        curve, index = self.errors.by_tree, self.choice.index
        if self.choice.depth is not None:
            curve, index = self.errors.by_depth, -1 - self.choice.depth
        return float(curve.error[index]), float(curve.se[index])

    def labelled(self, values: np.ndarray) -> np.ndarray:
        """Node values as users see them: in their units, or as class labels."""
        classes = self.schema.classes
        return self.schema.units.value(values) if classes is None else classes[values.astype(int)]

    def engine_for(self, X: Array, device: str, n_jobs: int | None) -> Engine:
        work = routing_work(X, self.sequence.largest.shape.max_depth)
        return choose_engine(device, n_jobs, X, work, may_copy=False, kernel=ROUTING)

    def look_up(
        self,
        by_node: np.ndarray,
        X: Any,
        device: str,
        n_jobs: int | None,
        on_unseen: OnUnseen | None = None,
    ) -> Array:
        """The entry of each row's leaf. Numbers come back where `X` lies, in its kind of array."""
        with device_of(X):
            matrix, _ = read_predictors(X, self.schema.columns, on_unseen=on_unseen)
        engine = self.engine_for(matrix, device, n_jobs)
        with engine.running():
            leaves = engine.route(self.tree, engine.place(matrix))
        if not on_device(matrix) or by_node.dtype.kind not in "biuf":
            return like(X, by_node.take(to_host(leaves), axis=0))
        with device_of(matrix):
            xp = namespace(matrix)
            return like(X, xp.asarray(by_node)[xp.asarray(leaves)])
