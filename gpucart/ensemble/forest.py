"""Random forests (Breiman 2001), with bootstrap samples as row weights."""

import functools
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpucart.engine.base import Job, Report
from gpucart.ensemble.growth import EnsembleGrowth
from gpucart.ensemble.model import Ensemble, History, Root, first_scores
from gpucart.ensemble.sampling import RowDraws, WeightedBootstrap, bootstrap
from gpucart.model.memory import check_memory
from gpucart.settings.ensembles import ForestSettings, amount_of
from gpucart.table.arrays import Array, namespace, to_host
from gpucart.targets.accuracy import TestErrors
from gpucart.tree.packed import Packed
from gpucart.tree.packing import join, pack
from gpucart.validation.metrics import HeldOutTargets

OUT_OF_BAG = "out-of-bag rows"
_PACKED_AT_ONCE = 8
_FEW_LEVELS = 20


def grow_forest(growth: EnsembleGrowth, rows: np.ndarray | None, report: Report) -> Ensemble:
    settings, sample, root = growth.settings, growth.weighted(growth.given), growth.root(rows)
    assert isinstance(settings, ForestSettings)
    n_trees, n_columns = int(settings.n_estimators), sample.X.shape[1]
    expected = amount_of("max_samples", settings.max_samples, root.n_rows, "training rows")
    draws = bootstrap(growth.engine, sample, rows, growth.seed, expected, growth.groups)
    out_of_bag = _OutOfBag(growth, rows, root, draws) if settings.oob_score else None

    def jobs() -> Iterator[Job]:
        for number in range(n_trees):
            drawn, weight = draws.draw(number) if settings.bootstrap else (rows, sample.w)
            if out_of_bag:
                out_of_bag.expect(weight)
            if sample.exposure is not None:
                weight = sample.exposure if weight is None else weight * sample.exposure
            yield growth.job(number, drawn, weight=weight)

    trees: list[Packed] = []
    gains = np.zeros(n_columns)
    packing, grown = functools.partial(pack, n_columns=n_columns), growth.grower.grow_all(jobs())
    for tree, more in growth.engine.threads.behind(packing, grown, _PACKED_AT_ONCE):
        if not trees:
            needed = n_trees * (int(tree.tree_bytes[0]) + tree.levels.nbytes)
            check_memory(needed, f"{n_trees:,} trees", "raise min_samples_leaf, or grow fewer")
        trees.append(tree)
        gains += more
        if out_of_bag:
            out_of_bag.add(tree, len(trees), is_last=len(trees) == n_trees)
        report(len(trees) / n_trees)

    found = out_of_bag.findings() if out_of_bag else {"history": _history({})}
    forest = growth.ensemble(join(trees), gains, root, **found)
    if settings.level_penalty:
        return forest
    return replace(forest, notes=forest.notes + _level_notes(forest))


def _level_notes(forest: Ensemble) -> tuple[str, ...]:
    """Nothing is pruned, so a category of many levels leads whether or not it predicts."""
    columns, leader = forest.schema.columns, int(forest.gains.argmax())
    n_levels = int(columns.n_levels[leader])
    if not forest.gains.any() or n_levels <= max(_FEW_LEVELS, forest.root.n_rows**0.5):
        return ()
    return (
        f"{columns.name(leader)!r} leads in importance, but with {n_levels:,} levels it could do "
        "so by fitting noise. Test whether a level_penalty of 1 predicts better.",
    )


class _OutOfBag:
    """Scores each training row with the trees that did not draw it."""

    def __init__(
        self, growth: EnsembleGrowth, rows: np.ndarray | None, root: Root, draws: RowDraws
    ) -> None:
        self._growth, self._root, self._draws, X = growth, root, draws, growth.sample.X
        self._rows = growth.engine.place(growth.sample.all_if_none(rows))
        self._scores = first_scores(growth.engine, np.zeros(len(root.estimate)), X)
        self._times = namespace(X).zeros(len(X))
        self._left_out: deque[Array] = deque()  # the engine takes jobs ahead of their trees
        self._tests: dict[int, TestErrors] = {}

    def expect(self, weight: Array) -> None:
        self._left_out.append(self._rows[weight[self._rows] == 0])

    def add(self, tree: Packed, n_trees: int, is_last: bool) -> None:
        rows, sample = self._left_out.popleft(), self._growth.given
        self._growth.loops.add_trees(tree, sample.X, rows, self._scores)
        self._times[rows] += 1
        if is_last or is_round_number(n_trees):
            scored = np.flatnonzero(to_host(self._times))
            if len(scored):
                truth, estimates = (
                    HeldOutTargets.of(self._growth.schema.target, sample, scored),
                    self._estimates()[:, scored],
                )
                if isinstance(self._draws, WeightedBootstrap):  # heavy rows go unscored more often
                    truth = truth._replace(w=truth.w / self._draws.chance_left_out(n_trees)[scored])
                self._tests[n_trees] = truth.errors(OUT_OF_BAG, estimates, self._root.estimate)

    def _estimates(self) -> np.ndarray:
        with np.errstate(invalid="ignore"):  # NaN for a row that every tree drew
            return to_host(self._scores) / to_host(self._times)

    def findings(self) -> dict[str, object]:
        notes = []
        if unscored := self._root.n_rows - np.count_nonzero(to_host(self._times)):
            notes.append(
                f"The out-of-bag error leaves out {unscored:,} of the {self._root.n_rows:,} rows, "
                "which every tree drew; more trees would help."
            )
        return {
            "history": _history(self._tests),
            "tests": tuple(self._tests.values())[-1:],
            "notes": tuple(notes),
            "out_of_bag": self._estimates(),
        }


def is_round_number(count: int) -> bool:
    """1, 2, 5, 10, 20, 50 and so on."""
    return str(count).rstrip("0") in ("1", "2", "5")


def _history(tests: dict[int, TestErrors]) -> History:
    errors = np.array([test.error for test in tests.values()], float)
    return History(np.array(list(tests), np.int64), np.full(len(tests), np.nan), errors)
