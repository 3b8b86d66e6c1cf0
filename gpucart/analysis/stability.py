"""How often bootstrap samples of the training rows would choose each of a tree's top splits."""

from collections import deque
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpucart.cart.growing import LocalGrowth, fitting_engine, make_plan
from gpucart.cart.model import TreeModel
from gpucart.checks import check_count
from gpucart.engine.base import Job
from gpucart.ensemble.sampling import RowDraws
from gpucart.errors import InputError
from gpucart.progress import Progress
from gpucart.settings.common import draw_seed
from gpucart.settings.tree import TreeSettings
from gpucart.table.arrays import to_host
from gpucart.table.sample import Sample
from gpucart.tree.paths import ROOT, walk
from gpucart.tree.records import SUBSET, Grown
from gpucart.tree.results import ResultTable
from gpucart.validation.study import Study

LEVELS = 3
MAX_SAMPLES = 100_000
_OTHER_ROWS = "stability needs the same table and settings that the tree was fitted with"
_CUT_RANGE = 0.05, 0.95
_DISTINCT_SHARE = 0.632  # of the rows, that a bootstrap sample draws at least once
_COLUMNS: dict[str, type] = {
    "node": np.int64,
    "path": object,
    "same_variable": float,
    "with_ancestors": float,
    "same_split": float,
    "cut_low": float,
    "cut_high": float,
    "rival": object,
    "rival_share": float,
}


class _Resampler(LocalGrowth):
    """Searches a node as the tree's own fit did, with its criterion, priors and penalties."""

    def stumps(
        self, study: Study[Sample], members: list[np.ndarray], count: int, seed: int
    ) -> Iterator[tuple[int, int, Grown]]:
        """Each node's stump in each bootstrap sample that draws any of its `members`."""
        rows = study.train_rows
        job, n_rows = self._job(rows, for_fold=True), len(self._sample.all_if_none(rows))
        # The engine counts a row once, so the tree's own limits would forbid the tree's own split.
        min_leaf = round(job.recipe.min_leaf * _DISTINCT_SHARE)
        recipe = job.recipe._replace(max_depth=1, max_surrogates=0, min_split=2, min_leaf=min_leaf)
        weighted = replace(self._sample, w=job.weight)
        draws = RowDraws(self._engine, weighted, rows, seed, n_rows, study.groups)
        places: deque[tuple[int, int]] = deque()  # the engine takes jobs ahead of their trees

        def jobs() -> Iterator[Job]:
            for number in range(count):
                drawn, weight = draws.draw(number)
                for place, is_member in enumerate(members):
                    if len(inside := drawn[is_member[drawn]]):
                        places.append((place, number))
                        yield replace(job, recipe=recipe, rows=inside, weight=weight)

        grades, _, grower = self._graded(job)
        return ((*places.popleft(), grades.in_tree(stump)) for stump in grower.grow_all(jobs()))


def stability(
    model: TreeModel, study: Study[Sample], settings: TreeSettings, n_samples: int
) -> ResultTable:
    """`study` and `settings` must be those that `model` was fitted with."""
    check_count("the number of bootstrap samples", n_samples, 1, MAX_SAMPLES)
    ours, theirs = (
        [None if labels is None else labels.tolist() for labels in schema.columns.levels]
        for schema in (model.schema, study.schema)
    )
    if ours != theirs:
        raise InputError(_OTHER_ROWS)
    tree, plan = model.tree, make_plan(settings, study.schema)
    top = [entry for entry in walk(tree.shape, LEVELS - 1) if tree.shape.size[entry[0]] > 1]
    plan = replace(plan, recipe=plan.recipe._replace(max_depth=LEVELS))
    engine = fitting_engine(settings, plan, study.train, n_samples)
    chosen = np.full((len(top), n_samples), -1)
    agreeing: list[list[Grown]] = [[] for _ in top]
    with engine.running(), Progress() as progress:
        sample, seed = study.train.moved(engine.place), draw_seed(settings.random_state)
        leaves, resampler = to_host(engine.route(tree, sample.X)), _Resampler(engine, sample, plan)
        reached = np.bincount(
            leaves[sample.all_if_none(study.train_rows)], minlength=len(tree.nodes)
        )
        if (tree.shape.add_up(reached) != tree.nodes["n"]).any():
            raise InputError(_OTHER_ROWS)
        members = [(leaves >= node) & (leaves < node + tree.shape.size[node]) for node, _, _ in top]
        for place, number, stump in resampler.stumps(study, members, n_samples, seed):
            progress.update("Resampling the top splits", number / n_samples)
            chosen[place, number] = stump.nodes["feature"][0]
            if chosen[place, number] == tree.nodes["feature"][top[place][0]]:
                agreeing[place].append(stump)

    lines, unbroken = [], {0: np.ones(n_samples, bool)}
    for (node, parent, path), columns, stumps in zip(top, chosen, agreeing, strict=True):
        same = columns == tree.nodes["feature"][node]
        unbroken[node] = unbroken[parent] & same
        shares = same.mean(), unbroken[node].mean(), *_cuts(model, node, stumps, n_samples)
        lines.append((node, path or ROOT, *shares, *_rival(model, columns[~same], n_samples)))
    return ResultTable(
        (name, np.array([line[i] for line in lines], kind))
        for i, (name, kind) in enumerate(_COLUMNS.items())
    )


def _cuts(model: TreeModel, node: int, stumps: list[Grown], n_samples: int) -> tuple[float, ...]:
    """The share that group the levels alike, or the range that most cuts on a number fall in."""
    split = model.tree.nodes[node]
    cuts = np.array([stump.nodes["cut"][0] for stump in stumps])
    if split["kind"] == SUBSET:
        side_of = dict(zip(*model.tree.subset(split["cut"]), strict=True))
        groupings = (
            zip(*stump.subset(cut), strict=True) for stump, cut in zip(stumps, cuts, strict=True)
        )
        # Which group is called left is of no account.
        flips = (
            {side_of[level] ^ side for level, side in g if level in side_of} for g in groupings
        )
        alike = sum(len(own) == 1 for own in flips)
        return alike / n_samples, np.nan, np.nan
    if model.schema.columns.levels[split["feature"]] is not None:  # an ordered category
        return np.sum(np.floor(cuts) == np.floor(split["cut"])) / n_samples, np.nan, np.nan
    return np.nan, *(np.quantile(cuts, _CUT_RANGE, method="nearest") if stumps else [np.nan] * 2)


def _rival(model: TreeModel, others: np.ndarray, n_samples: int) -> tuple[str | None, float]:
    if not len(counts := np.bincount(others[others >= 0])):
        return None, 0.0
    return model.schema.columns.name(int(counts.argmax())), counts.max() / n_samples
