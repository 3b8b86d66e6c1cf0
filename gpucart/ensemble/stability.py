"""How often bootstrap samples of the training rows would choose each of a tree's top splits."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from gpucart.engine.base import Job
from gpucart.engine.grown import SUBSET, Grown
from gpucart.ensemble.fitting import Study
from gpucart.ensemble.sampling import RowDraws
from gpucart.model.analysis import _engine_for
from gpucart.model.growing import TreeGrowth, make_plan
from gpucart.model.model import Model
from gpucart.model.settings import Settings, check_count, draw_seed
from gpucart.progress import Progress
from gpucart.report.paths import ROOT, walk
from gpucart.report.rule_text import rule_text
from gpucart.report.text import aligned, counted, literal, wrapped
from gpucart.table.arrays import to_host
from gpucart.tree.results import ResultTable

LEVELS = 3
_MAX_SAMPLES = 100_000
_CUT_RANGE = 0.05, 0.95


class _Resampler(TreeGrowth):
    """Searches a node as the tree's own fit did, with its criterion, priors and penalties."""

    def stumps(
        self, train_rows: np.ndarray | None, rows: np.ndarray, count: int, seed: int
    ) -> Iterator[Grown | None]:
        """One for each bootstrap sample of the training rows, on those of `rows` that it drew."""
        sample, job = self._sample, self._job(train_rows, for_fold=True)
        recipe = job.recipe._replace(max_depth=1, max_surrogates=0)
        n_rows = len(sample.all_if_none(train_rows))
        weighted = replace(sample, w=job.weight)
        draws = RowDraws(self._engine, weighted, train_rows, seed, n_rows, with_replacement=True)
        in_node = np.zeros(len(sample.X), bool)
        in_node[rows] = True
        numbers = []

        def jobs() -> Iterator[Job]:
            for number in range(count):
                drawn, weight = draws.draw(number)
                if len(drawn := drawn[in_node[drawn]]):
                    numbers.append(number)
                    yield replace(job, recipe=recipe, rows=drawn, weight=weight)

        by_number = {numbers[i]: stump for i, stump in enumerate(self._grower.grow_all(jobs()))}
        return map(by_number.get, range(count))


def stability(model: Model, study: Study, settings: Settings, n_samples: int) -> ResultTable:
    """`study` and `settings` must be those that `model` was fitted with."""
    check_count("the number of bootstrap samples", n_samples, 1, _MAX_SAMPLES)
    tree, plan = model.tree, make_plan(settings, study.schema)
    top = [entry for entry in walk(tree.shape, LEVELS - 1) if tree.shape.size[entry[0]] > 1]
    plan = replace(plan, recipe=plan.recipe._replace(max_depth=LEVELS))
    engine, seed = (
        _engine_for(settings, plan, study.sample, n_samples),
        draw_seed(settings.random_state),
    )
    lines: list[tuple[object, ...]] = []
    unbroken = {0: np.ones(n_samples, bool)}
    with engine.running(), Progress() as progress:
        sample = study.sample.moved(engine.place)
        resampler, rows = _Resampler(engine, sample, plan), sample.all_if_none(study.train_rows)
        leaves = to_host(engine.route(tree, sample.X, rows))
        for node, parent, path in top:
            progress.update("Resampling the top splits", len(lines) / len(top))
            inside = rows[(leaves >= node) & (leaves < node + tree.shape.size[node])]
            stumps = list(resampler.stumps(study.train_rows, inside, n_samples, seed))
            chosen = np.array([stump.nodes["feature"][0] if stump else -1 for stump in stumps])
            same = chosen == tree.nodes["feature"][node]
            unbroken[node] = unbroken[parent] & same
            agreeing = [
                stump for stump, agrees in zip(stumps, same, strict=True) if stump and agrees
            ]
            shares = same.mean(), unbroken[node].mean(), *_cuts(model, node, agreeing, n_samples)
            lines.append((node, path or ROOT, *shares, *_rival(model, chosen[~same], n_samples)))
    names = "node path same_variable with_ancestors same_split cut_low cut_high rival rival_share"
    kinds = np.int64, object, float, float, float, float, float, object, float
    return ResultTable(
        (name, np.array([line[i] for line in lines], kind))
        for i, (name, kind) in enumerate(zip(names.split(), kinds, strict=True))
    )


def _cuts(model: Model, node: int, stumps: list[Grown], n_samples: int) -> tuple[float, ...]:
    """The share that group the levels alike, or the range that most cuts on a number fall in."""
    split = model.tree.nodes[node]
    cuts = np.array([stump.nodes["cut"][0] for stump in stumps])
    if split["kind"] == SUBSET:
        side_of = dict(zip(*model.tree.subset(split["cut"]), strict=True))
        groupings = (
            zip(*stump.subset(cut), strict=True) for stump, cut in zip(stumps, cuts, strict=True)
        )
        # Which group is called left is of no account.
        alike = sum(len({side_of[level] ^ side for level, side in g}) == 1 for g in groupings)
        return alike / n_samples, np.nan, np.nan
    if model.schema.columns.levels[split["feature"]] is not None:  # an ordered category
        return np.sum(np.floor(cuts) == np.floor(split["cut"])) / n_samples, np.nan, np.nan
    return np.nan, *(np.quantile(cuts, _CUT_RANGE, method="nearest") if stumps else [np.nan] * 2)


def _rival(model: Model, others: np.ndarray, n_samples: int) -> tuple[str | None, float]:
    if not len(counts := np.bincount(others[others >= 0])):
        return None, 0.0
    return model.schema.columns.name(int(counts.argmax())), counts.max() / n_samples


def stability_lines(model: Model, table: ResultTable, n_samples: int) -> list[str]:
    if not len(table["node"]):
        return ["The chosen tree has no split, so there is no stability to report."]
    columns = model.schema.columns
    rows = [["Node", "Split", "Same variable", "All the way", "Where it cuts", "Main rival"]]
    for values in zip(*table.values(), strict=True):
        line = dict(zip(table, values, strict=True))
        split, ends = model.tree.nodes[line["node"]], (line["cut_low"], line["cut_high"])
        where = "-" if np.isnan(line["same_split"]) else f"{line['same_split']:.0%} the same"
        if not np.isnan(ends[0]) and split["feature"] in columns.time_units:
            where = " to ".join(str(columns.moment(split["feature"], end)) for end in ends)
        elif not np.isnan(ends[0]):
            where = " to ".join(f"{end:.15g}" for end in ends)
        rival = (
            "-" if line["rival"] is None else f"{literal(line['rival'])} {line['rival_share']:.0%}"
        )
        shares = (f"{line[name]:.0%}" for name in ("same_variable", "with_ancestors"))
        rows.append([line["path"], rule_text(model, split, False, False), *shares, where, rival])
    return [
        f"Stability of the top splits in {counted(n_samples, 'bootstrap sample')}",
        *aligned(rows, "<<>><<"),
        *wrapped(
            "Each node is searched again with the splits above it held fixed. 'All the way' counts "
            "samples that also chose the variables above. A range holds 90% of the cuts."
        ),
    ]
