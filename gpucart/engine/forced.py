"""Trees whose first splits the analyst chose, pieced together from ordinary jobs."""

from dataclasses import dataclass, replace

import numpy as np

from gpucart.engine.base import Engine, Grower, Job, Report, no_report
from gpucart.errors import InputError
from gpucart.table.arrays import to_host
from gpucart.table.sample import Sample
from gpucart.tree.records import (
    BELOW,
    LEFT,
    NODE,
    RIGHT,
    RULE,
    SUBSET,
    Grown,
    join,
    join_pools,
    set_sizes,
)


@dataclass(frozen=True)
class ForcedSplit:
    column: int
    name: str
    cut: float | np.ndarray | None  # a threshold, an encoded subset, or None for the best cut


@dataclass(frozen=True)
class ForcingGrower(Grower):
    engine: Engine
    sample: Sample
    grower: Grower
    forced: dict[str, ForcedSplit]  # by path from the root, in the letters L and R
    strict: bool  # whether a split that cannot be made is an error; a fold just does without

    def grow(self, job: Job, report: Report) -> Grown:
        all_rows = np.arange(len(self.sample.X), dtype=np.int32) if job.rows is None else job.rows
        parts: list[Grown] = []
        tops, pending = [], [("", to_host(all_rows))]
        while pending:
            path, rows = pending.pop()
            levels_left = job.recipe.max_depth - len(path)
            here = replace(job, rows=rows, recipe=job.recipe._replace(max_depth=levels_left))
            stump = self._stump(here, path) if path in self.forced else None
            if stump is None:
                parts.append(self.grower.grow(here, report))
            else:
                goes_left = to_host(self.engine.route(stump, self.sample.X, rows)) == 1
                pending += [(path + "R", rows[~goes_left]), (path + "L", rows[goes_left])]
                tops.append(sum(len(part.nodes) for part in parts))
                parts.append(
                    replace(stump, nodes=stump.nodes[:1], class_weight=stump.class_weight[:1])
                )
            parts[-1].nodes["depth"] += len(path)
        tree = join(parts)
        set_sizes(tree.nodes, np.array(tops, int))
        return tree

    def _stump(self, job: Job, path: str) -> Grown | None:
        split = self.forced[path]
        job = replace(job, recipe=job.recipe._replace(max_depth=min(1, job.recipe.max_depth)))
        only = 1.0 * (np.arange(len(job.column_factor)) == split.column)
        own = replace(job, column_factor=only, recipe=job.recipe._replace(level_charge=0.0))
        stump = self.grower.grow(own, no_report) if split.cut is None else self._at_cut(own, split)
        if len(stump.nodes) == 1:
            if self.strict:
                raise InputError(
                    f"the forced split on {split.name!r} at {repr(path) if path else 'the root'} "
                    "cannot be made: the node is pure, or the cut is outside its values or limits"
                    + (", or goes against monotonic_cst" if job.directions[split.column] else "")
                )
            return None

        fixed, rival = _one_split(split), self._rival(job, split)
        pool, levels = join_pools([stump, rival, fixed])
        root, best = stump.nodes[0], rival.nodes[0]
        competitors = np.empty(0, RULE)
        if best["feature"] >= 0:
            side = best["default_side"] * best["is_learnt"]
            rule = best["feature"], best["kind"], side, best["is_learnt"], best["cut"], best["gain"]
            first = np.array([(*rule, 0)], RULE)
            competitors = np.concatenate(
                [first, pool[best["first_rule"] :][: best["n_competitors"]]]
            )
        surrogates = pool[root["first_rule"] + root["n_competitors"] :][: root["n_surrogates"]]
        root["first_rule"], root["n_competitors"] = 0, len(competitors)
        if split.cut is not None:
            root["kind"], root["cut"] = fixed.nodes[0]["kind"], fixed.nodes[0]["cut"]
        rules = np.concatenate([competitors, surrogates])
        return Grown(stump.nodes, stump.class_weight, rules, levels)

    def _rival(self, job: Job, split: ForcedSplit) -> Grown:
        """The best split on another column. It and its competitors become the forced one's."""
        wanted = job.recipe.max_competitors
        recipe = job.recipe._replace(
            max_depth=min(wanted, 1), max_competitors=max(wanted - 1, 0), max_surrogates=0
        )
        others = job.column_factor.copy()
        others[split.column] = 0
        return self.grower.grow(replace(job, recipe=recipe, column_factor=others), no_report)

    def _at_cut(self, job: Job, split: ForcedSplit) -> Grown:
        """The stump of a copy of the table in which the column holds just each row's leaf."""
        X, leaves = self.sample.X, []
        for default in (LEFT, RIGHT):
            rule = _one_split(split)
            rule.nodes["default_side"][0] = default
            leaves.append(to_host(self.engine.route(rule, X)))
        X, n_levels, incomplete = (
            X.copy(),
            self.sample.n_levels.copy(),
            self.sample.incomplete.copy(),
        )
        is_placed = leaves[0] == leaves[1]
        n_levels[split.column], incomplete[split.column] = 0, not is_placed.all()
        sample = replace(self.sample, X=X, n_levels=n_levels, incomplete=incomplete)

        def grow(values: np.ndarray) -> Grown:
            X[:, split.column] = self.engine.place(values.astype(X.dtype))
            return self.engine.grower(sample).grow(job, no_report)

        stump = grow(np.where(is_placed, leaves[0], np.nan))
        if stump.nodes["cut"][0] < np.inf:
            return stump
        # That parts missing from present. The given cut must stay, so they join their better side.
        n_missing, by_side = stump.nodes["n_missing"][0], [grow(own) for own in leaves]
        side = max(
            (RIGHT, LEFT), key=lambda s: (len(by_side[s].nodes), by_side[s].nodes["gain"][0])
        )
        root = by_side[side].nodes[0]
        root["n_missing"], root["n_surrogates"] = n_missing, 0
        root["default_side"], root["is_learnt"] = side, True
        return by_side[side]


def _one_split(split: ForcedSplit) -> Grown:
    nodes, levels = np.zeros(3, NODE), np.empty(0, np.int32)
    nodes["feature"], nodes["size"] = (split.column, -1, -1), (3, 1, 1)
    if isinstance(split.cut, np.ndarray):
        nodes["kind"][0], levels = SUBSET, split.cut
    else:
        nodes["kind"][0], nodes["cut"][0] = BELOW, split.cut or 0.0
    return Grown(nodes, np.empty((3, 0)), levels=levels)
