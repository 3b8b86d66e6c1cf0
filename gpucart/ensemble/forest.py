"""Random forests (Breiman 2001), with bootstrap samples as row weights."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from gpucart.engine.base import Job, Report
from gpucart.ensemble.growth import EnsembleGrowth
from gpucart.ensemble.model import Ensemble, Root
from gpucart.ensemble.monotone import ordered_again, ordered_tree
from gpucart.ensemble.out_of_bag import Jury, Verdict, forest_history, tested_out_of_bag
from gpucart.ensemble.sampling import RowDraws, bootstrap
from gpucart.ensemble.shrinkage import Outline, shrunk
from gpucart.model.memory import check_memory
from gpucart.settings.ensembles import ForestSettings, amount_of
from gpucart.table.arrays import Array
from gpucart.targets import Target
from gpucart.tree.packed import Packed
from gpucart.tree.packing import Member, join, pack
from gpucart.tree.records import Grown

_PACKED_AT_ONCE = 8
_STRENGTHS = np.array([0.0, 1, 3, 10, 30, 100, 300, 1000, 3000])
_MOST_SHRUNK_CLASSES = 8  # a shrunk leaf holds every class, where most others hold one or two
_ENTRY_BYTES = 20


# A tree before the whole forest has chosen how to shrink it.
Sapling = tuple[Member, Outline, Verdict | None]


class ForestPlan(NamedTuple):
    """The same wherever it is made, so machines can share out the trees."""

    growth: EnsembleGrowth
    settings: ForestSettings
    rows: np.ndarray | None
    root: Root
    draws: RowDraws
    strengths: np.ndarray
    jury: Jury | None


def grow_forest(growth: EnsembleGrowth, rows: np.ndarray | None, report: Report) -> Ensemble:
    plan = plan_forest(growth, rows)
    return gather_forest(plan, grow_saplings(plan, range(plan.settings.n_estimators)), report)


def plan_forest(growth: EnsembleGrowth, rows: np.ndarray | None) -> ForestPlan:
    settings, sample, root = growth.settings, growth.weighted(growth.given), growth.root(rows)
    assert isinstance(settings, ForestSettings)
    expected = amount_of("max_samples", settings.max_samples, root.n_rows, "training rows")
    draws = bootstrap(growth.engine, sample, rows, growth.seed, expected, growth.groups)
    strengths = _strengths(settings, growth.schema.target)
    jury = None
    if settings.bootstrap:
        jury = Jury(growth, rows, draws, strengths if len(strengths) > 1 else strengths[:0])
    return ForestPlan(growth, settings, rows, root, draws, strengths, jury)


def grow_saplings(plan: ForestPlan, numbers: Iterable[int]) -> Iterator[Sapling]:
    growth, _, rows, _, draws, _, jury = plan
    sample, n_columns = growth.weighted(growth.given), growth.schema.columns.count
    left_out: deque[Array] = deque()  # the engine takes jobs ahead of their trees

    def jobs() -> Iterator[Job]:
        for number in numbers:
            drawn, weight = draws.draw(number) if jury else (rows, sample.w)
            if jury:
                left_out.append(jury.left_out(weight))
            if sample.exposure is not None:
                weight = sample.exposure if weight is None else weight * sample.exposure
            yield growth.job(number, drawn, weight=weight)

    def digested(given: tuple[Grown, Array | None]) -> Sapling:
        tree = ordered_tree(given[0], growth.constraints)
        outline = Outline.of(tree, growth.constraints)
        verdict = jury.verdict(tree, outline, given[1]) if jury else None
        return pack(tree, n_columns), outline, verdict

    grown = (
        (tree, left_out.popleft() if jury else None) for tree in growth.grower.grow_all(jobs())
    )
    return growth.engine.threads.behind(digested, grown, _PACKED_AT_ONCE, helping=True)


def gather_forest(plan: ForestPlan, saplings: Iterable[Sapling], report: Report) -> Ensemble:
    """From all its trees in order. They are spent, and so is the plan's jury."""
    growth, settings, rows, root, draws, strengths, jury = plan
    n_trees, n_columns = int(settings.n_estimators), growth.schema.columns.count
    constraints = growth.constraints
    may_shrink = bool(strengths.any() or constraints)  # by 0 at least, for `ordered_again`
    trees: list[Packed] = []
    outlines: dict[int, Outline] = {}
    gains, n_outputs = np.zeros(n_columns), len(root.estimate)
    for member, outline, verdict in saplings:
        if not trees:
            _check_room(member.tree, n_trees, n_outputs if may_shrink else 0)
        trees.append(member.tree)
        gains += (verdict or member).gains
        if may_shrink:
            outlines[len(trees) - 1] = outline
        if jury and verdict:
            jury.add(verdict)
        report(len(trees) / n_trees)

    strength = jury.best_strength() if jury and len(strengths) > 1 else float(strengths[0])

    def shrink(number: int) -> None:
        """In place, so that no tree lies in memory twice."""
        outline = outlines.pop(number)
        trees[number] = shrunk(trees[number], outline, strength, n_outputs)
        if outline.order:
            trees[number] = ordered_again(trees[number], outline.order, n_outputs)

    if strength or constraints:
        growth.engine.threads.each(shrink, list(outlines))
    outlines.clear()
    whole, found = join(trees), {"history": forest_history({})}
    if settings.oob_score:
        found = tested_out_of_bag(growth, rows, root, draws, whole)
    return growth.ensemble(
        whole, gains, root, are_gains_unseen=bool(jury), shrink=strength, **found
    )


def _strengths(settings: ForestSettings, target: Target) -> np.ndarray:
    """Those to choose among."""
    if settings.leaf_shrink != "oob":
        return np.array([float(settings.leaf_shrink)])
    if not settings.bootstrap or target.n_classes > _MOST_SHRUNK_CLASSES:
        return _STRENGTHS[:1]
    # A rate or a probability of exactly 0 is never right. Only many classes make that dear.
    may_be_zero = target.is_least_squares or target.n_classes > 2
    return _STRENGTHS if may_be_zero else _STRENGTHS[1:]


def _check_room(first: Packed, n_trees: int, entries_per_leaf: int) -> None:
    entries = max(len(first.amounts), entries_per_leaf * int((first.outputs >= 0).sum()))
    needed = n_trees * (first.steps.nbytes + entries * _ENTRY_BYTES + first.levels.nbytes)
    check_memory(needed, f"{n_trees:,} trees", "raise min_samples_leaf, or grow fewer")
