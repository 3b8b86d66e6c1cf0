"""A fitted tree: the whole sequence, and the tree chosen from it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from gpucart.cart.follow_up import FollowUp
from gpucart.cart.held_out import HeldOutErrors, TestedFold, Tester
from gpucart.cart.pruning import Sequence
from gpucart.checks import check_choice, check_count, check_number
from gpucart.engine.choice import ROUTING, routing_work
from gpucart.engine.reference.routing import FEW_WALKS
from gpucart.errors import InputError
from gpucart.model.fitted import FittedModel, SumOfLeaves
from gpucart.model.scoring import NODE, PREDICTION, Scorer, probability_names
from gpucart.settings.tree import SELECTIONS
from gpucart.table.arrays import Array, device_of, namespace, on_device, to_host
from gpucart.table.dlpack import like
from gpucart.table.levels import OnUnseen
from gpucart.table.sample import ClassCodes
from gpucart.targets.classification import Classification
from gpucart.targets.objective import HeldOutRows, Objective
from gpucart.targets.rows import RowSource
from gpucart.text import counted
from gpucart.tree.narrowing import with_narrow_subsets
from gpucart.tree.packing import pack
from gpucart.tree.shape import Shape
from gpucart.tree.tree import Tree


@dataclass(frozen=True)
class HeldOutFolds:
    """What held-out predictions need. A model file keeps only the sums of `held_out_counts`."""

    folds: list[TestedFold]
    labels: ClassCodes | None
    repeats: float  # how often a row was held out, on average
    is_by_row: bool = True  # or else a weighted row stands for all of its class in a leaf
    first_tree: int = 0  # of those in the sequence that the folds can stand in for
    deepest: int | None = None  # likewise, of the depths

    def stand_in_for(self, choice: "Choice") -> bool:
        if self.folds[0].is_test_sample:
            return True
        is_shallow = choice.depth is not None and choice.depth <= (self.deepest or 0)
        return not choice.collapsed and (choice.index >= self.first_tree or is_shallow)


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
class TreeModel(FittedModel):
    scoring_kernels, is_worth_copying_to_gpu = (ROUTING,), False

    objective: Objective
    sequence: Sequence
    errors: HeldOutErrors | None = None
    held_out: HeldOutFolds | None = None
    choice: Choice = Choice()
    is_textbook: bool = False
    follow_up: FollowUp | None = None  # of a survival tree
    # By node of the largest tree: how many rows of equal weight would be as sure of its mean.
    effective_rows: np.ndarray | None = None  # None if a weight counts as repeated rows
    kind: str = field(default="tree", kw_only=True)

    @cached_property
    def kept(self) -> np.ndarray:
        """Which splits of the largest tree the chosen one makes."""
        if self.choice == Choice():
            return np.ones(len(self.sequence.largest.nodes) // 2, bool)
        return self.choice.kept(self.sequence.largest.shape, self.sequence.collapses_at)

    @cached_property
    def tree(self) -> Tree:
        tree = self.sequence.largest.with_splits(self.kept)
        return tree if self.is_textbook else with_narrow_subsets(tree)

    @cached_property
    def places(self) -> np.ndarray:
        """Where the chosen tree's nodes lie in the largest."""
        return np.flatnonzero(self.sequence.largest.shape.of_parent(self.kept, True))

    @property
    def classification(self) -> Classification:
        assert isinstance(self.objective, Classification)
        return self.objective

    @property
    def has_held_out_classes(self) -> bool:
        held = self.held_out
        return held is not None and held.labels is not None and held.stand_in_for(self.choice)

    def tester(self) -> Tester:
        return Tester(self.objective, self.sequence, self.schema.units, self.is_textbook)

    def with_errors(self, tester: Tester, method: str, source: RowSource) -> "TreeModel":
        folds = tester.folds
        held_out = HeldOutFolds(folds, source.labels, tester.repeats) if folds else None
        return replace(self, errors=tester.errors(method), held_out=held_out)

    def with_test_sample(self, held: HeldOutRows) -> tuple["TreeModel", np.ndarray]:
        """For rows that were sent down the largest tree. Also its nodes' total losses."""
        tester = self.tester()
        assessed, losses = tester.assess_test_sample(held)
        tester.add(assessed)
        tester.end_repeat()
        method = counted(len(held.population), "held-out row")
        return self.with_errors(tester, method, held.source), losses[:, 0]

    def pruned(
        self,
        leaves: int | None = None,
        select: str | None = None,
        alpha: float | None = None,
        depth: int | None = None,
    ) -> "TreeModel":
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
                if select == "optimal" and self._is_saved_by_depth():
                    return self.pruned(select="depth")
        return replace(self, choice=choice)

    def _is_saved_by_depth(self) -> bool:
        """With a rare class, a few rows that look alike by chance can outlast the true splits.

        Then no tree of the sequence beats the root, though the first levels of the largest do.
        """
        if self.is_textbook or self.errors is None or self.errors.costs is None:
            return False
        by_tree, by_depth = self.errors.by_tree, self.errors.by_depth
        is_bare = by_tree.optimal == len(by_tree.error) - 1
        return is_bare and by_depth.optimal < len(by_depth.error) - 1

    def collapsed(self, nodes: Any) -> "TreeModel":
        """Make leaves of these nodes, numbered by their place in the chosen tree's preorder."""
        added = []
        for node in np.ravel(nodes).tolist():
            check_count("the node to collapse", node, 0, len(self.places) - 1)
            if self.tree.shape.size[node] == 1:
                raise InputError(f"node {node} is a leaf already")
            added.append(int(self.places[node]))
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
        return self.schema.labelled(values)

    def probabilities(self, nodes: slice | np.ndarray = slice(None)) -> np.ndarray:
        """The chosen tree's nodes × classes, given the priors. In regression it has no columns."""
        return self.objective.probabilities(self.tree, nodes)

    def gains_by_column(self) -> tuple[np.ndarray, np.ndarray]:
        """A column earns the gain of its splits, and as a surrogate that times its association."""
        tree, n_columns = self.tree, self.schema.columns.count
        gain, inner = tree.nodes["gain"], tree.shape.inner
        node, _, rules = tree.surrogates()
        primary = np.bincount(tree.nodes["feature"][inner], gain[inner], n_columns).astype(float)
        as_surrogate = np.bincount(rules["feature"], gain[node] * rules["association"], n_columns)
        return primary + as_surrogate, primary

    def sums_of_leaves(self) -> list[SumOfLeaves]:
        tree, shares = self.tree, self.probabilities().T
        figures = (
            shares[len(shares) == 2 :] if len(shares) else [self.labelled(tree.nodes["value"])]
        )
        bare = pack(replace(tree, class_weight=tree.class_weight[:, :0]), self.schema.columns.count)
        is_leaf = tree.shape.size == 1
        return [SumOfLeaves(replace(bare.tree, amounts=f[is_leaf]), 0, 0.0) for f in figures]

    def scoring_work(self, matrix: Array) -> float:
        return routing_work(matrix, self.tree.shape.max_depth) if len(matrix) > FEW_WALKS else 0.0

    @cached_property
    def predictions_by_node(self) -> np.ndarray:
        return np.ascontiguousarray(self.labelled(self.tree.nodes["value"]))

    @cached_property
    def probabilities_by_node(self) -> np.ndarray:
        return self.probabilities()

    @cached_property
    def columns_by_node(self) -> dict[str, np.ndarray]:
        """The scored columns of a row that stops at each node."""
        shares = np.ascontiguousarray(self.probabilities().T)
        return {
            PREDICTION: self.predictions_by_node,
            NODE: self.tree.shape.leaf_numbers.astype(np.int32),
            **dict(zip(probability_names(self.schema.classes), shares, strict=True)),
        }

    def scored_columns(self, scorer: Scorer, matrix: Array) -> dict[str, np.ndarray]:
        leaves = to_host(self._leaves(scorer, matrix)).astype(np.intp)
        return {name: values.take(leaves) for name, values in self.columns_by_node.items()}

    def _leaves(self, scorer: Scorer, matrix: Array) -> Array:
        engine = scorer.engine_for(matrix)
        with engine.running():
            return engine.route(self.tree, engine.place(matrix))

    def look_up(
        self,
        by_node: np.ndarray,
        X: Any,
        device: str,
        n_jobs: int | None,
        on_unseen: OnUnseen | None = None,
    ) -> Array:
        """The entry of each row's leaf. Numbers come back where `X` lies, in its kind of array."""
        scorer = Scorer(self, device, n_jobs, on_unseen)
        leaves = self._leaves(scorer, matrix := scorer.read(X))
        if not on_device(matrix) or by_node.dtype.kind not in "biuf":
            return like(X, by_node.take(to_host(leaves), axis=0))
        with device_of(matrix):
            xp = namespace(matrix)
            return like(X, xp.asarray(by_node)[xp.asarray(leaves)])
