"""Split a level of large nodes: choose the splits, find their surrogates, and move the rows."""

from dataclasses import dataclass, replace

import numpy as np

from gpucart.engine import arithmetic, draws
from gpucart.engine.base import Job
from gpucart.engine.staged.facts import Level
from gpucart.engine.staged.search import SplitQuery, best_splits, rank_within
from gpucart.engine.staged.stages import CUT, LAST_BIN, Stages, make_tiles
from gpucart.engine.timing import timed
from gpucart.table.sample import Sample
from gpucart.tree.records import LEFT, RIGHT, RULE, SUBSET, UNDECIDED, Grown


@dataclass(frozen=True)
class Splitter:
    stages: Stages
    sample: Sample
    job: Job

    def split(
        self, level: Level, tried: np.ndarray, keys: np.ndarray, shift: int
    ) -> tuple[Grown, np.ndarray, np.ndarray]:
        """Returns the level's nodes, which of them were split, and their rows on the left.

        `keys` draw the columns of the nodes that are `tried`.
        """
        stages, sample, recipe = self.stages, self.sample, self.job.recipe
        found, levels = self._candidates(level.facts[tried], keys)
        is_primary = rank_within(found["node"]) == 0
        parents = tried[found["node"][is_primary]]
        if len(parents) == 0:
            return level.as_leaves, parents, parents
        found["node"] = np.cumsum(is_primary) - 1  # from here on, nodes count the parents only
        facts, nodes = level.facts[parents], level.as_leaves.nodes[parents]

        # The value below a cut divides the rows as its threshold will, which is not yet known.
        primary = found[is_primary]
        nodes["feature"], nodes["kind"] = primary["column"], primary["kind"]
        nodes["cut"] = primary["lower"]
        host_tiles, first = make_tiles(facts, stages.tuning.tile_rows)
        tiles, placed_facts = stages.upload(host_tiles), stages.upload(facts)
        with timed("thresholds", stages.wait):
            at_edge = _Neighbours(stages, facts, found, _is_at_edge(found), decided=False)
        with timed("sides", stages.wait):
            marked = stages.mark_sides(tiles, *map(stages.upload, (nodes, _cuts(primary), levels)))
            has_scales = sample.w is not None and self.job.weight is sample.w
            weighed = stages.side_weights(tiles, placed_facts) if has_scales else None
            marked, weighed, around = stages.fetch(marked, weighed, at_edge.values)
            at_edge.fill_in(around)
            counted = went = np.add.reduceat(marked[:, :2], first).astype(np.int64)
            by_side = facts.copy()
            by_side["weight_scale"] = 1.0
            if sample.w is not None:
                heaviest = np.maximum.reduceat(marked[:, 2], first)
                by_side["weight_scale"] = arithmetic.fixed_scale(heaviest, facts["n"])
                if not has_scales:
                    (weighed,) = stages.fetch(stages.side_weights(tiles, stages.upload(by_side)))
                went = np.add.reduceat(weighed, first)
        n_missing = nodes["n_missing"] = nodes["n"] - counted.sum(axis=1)
        nodes["is_learnt"] = primary["gap_side"] != UNDECIDED
        heavier = np.where(went[:, LEFT] >= went[:, RIGHT], LEFT, RIGHT)
        nodes["default_side"] = np.where(nodes["is_learnt"], primary["gap_side"], heavier)

        rules = _as_rules(found)
        scales = facts["weight_scale"][found["node"]], facts["amount_scale"][found["node"]]
        rules["merit"] = arithmetic.unscaled_gain(recipe.criterion, found["gain"], *scales)
        nodes["cut"], nodes["gain"] = rules["cut"][is_primary], rules["merit"][is_primary]
        owners, rules = found["node"][~is_primary], rules[~is_primary]
        nodes["n_competitors"] = np.bincount(owners, minlength=len(nodes))

        if recipe.max_surrogates:
            more_owners, surrogates, more_levels = self._surrogates(by_side, nodes, went)
            surrogates["cut"][surrogates["kind"] == SUBSET] += len(levels)
            nodes["n_surrogates"] = np.bincount(more_owners, minlength=len(nodes))
            by_node = np.argsort(np.concatenate([owners, more_owners]), kind="stable")
            rules = np.concatenate([rules, surrogates])[by_node]
            levels = np.concatenate([levels, more_levels])
        counts = nodes["n_competitors"].astype(np.int64) + nodes["n_surrogates"]
        nodes["first_rule"] = np.cumsum(counts) - counts

        with timed("partition", stages.wait):
            splits = stages.upload(nodes), stages.upload(rules), stages.upload(levels)
            moved_left = stages.partition(tiles, placed_facts, *splits, shift)
        n_left = counted[:, LEFT] + n_missing * (nodes["default_side"] == LEFT)
        if (n_missing * nodes["n_surrogates"]).any():  # surrogates may send rows either way
            n_left = stages.fetch(moved_left)[0].astype(np.int64)
        level.as_leaves.nodes[parents] = nodes
        return (
            Grown(level.as_leaves.nodes, level.as_leaves.class_weight, rules, levels),
            parents,
            n_left,
        )

    def _candidates(self, facts: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As from `best_splits`. A node draws more columns until some can split it."""
        sample, job, n_columns = self.sample, self.job, len(self.sample.n_levels)
        columns = (
            sample.n_levels,
            sample.incomplete,
            job.column_factor,
            1 + job.recipe.max_competitors,
        )
        query = SplitQuery(job.recipe, sample.n_classes, job.weight is not None, *columns)
        if not (count := job.recipe.max_features):
            return best_splits(self.stages, query, facts)
        rounds, levels, waiting = [], np.empty(0, np.int32), np.arange(len(facts))
        for first in range(0, n_columns, count):
            drawn = draws.drawn_columns(keys[waiting], n_columns, first, count)
            asked = replace(query, drawn=drawn), facts[waiting]
            found, more_levels = best_splits(self.stages, *asked)
            found["lower"][found["kind"] == SUBSET] += len(levels)
            found["node"], waiting = waiting[found["node"]], np.delete(waiting, found["node"])
            rounds.append(found)
            levels = np.concatenate([levels, more_levels])
            if len(waiting) == 0:
                break
        found = np.concatenate(rounds)
        return found[np.argsort(found["node"], kind="stable")], levels

    def _surrogates(
        self, facts: np.ndarray, nodes: np.ndarray, went: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each surrogate's node, its rule, and their subsets."""
        sample, wanted = self.sample, self.job.recipe.max_surrogates
        asked = np.flatnonzero(self.job.wants_surrogates[nodes["feature"]] & ~nodes["is_learnt"])
        # The split's own column is searched with the rest, so one more is asked for.
        columns = sample.n_levels, sample.incomplete, self.job.surrogate_factor, wanted + 1
        beyond_heavier = np.nextafter(went[asked].max(axis=1).astype(float), np.inf)
        recipe = self.job.recipe._replace(
            criterion=arithmetic.AGREEMENT,
            min_leaf=2,
            min_weight=0.0,
            gap_rule=arithmetic.FOLLOW_SURROGATES,
        )
        query = SplitQuery(recipe, 2, sample.w is not None, *columns, beyond_heavier)
        found, levels = best_splits(self.stages, query, facts[asked])

        node = found["node"] = asked[found["node"]]
        association = arithmetic.association(found["gain"], went[node, LEFT], went[node, RIGHT])
        useful = np.flatnonzero(
            (found["column"] != nodes["feature"][node])
            & (association > arithmetic.LEAST_ASSOCIATION)
        )
        useful = useful[rank_within(node[useful]) < wanted]
        found = found[useful]
        # A row that the search left out may hold the next value above a cut.
        at_edge, partly = _is_at_edge(found), nodes["n_missing"][found["node"]] > 0
        unsettled = at_edge | (partly & (found["kind"] != SUBSET))
        with timed("thresholds", self.stages.wait):
            for which, decided in ((at_edge & partly, True), (unsettled, False)):
                if which.any():
                    neighbours = _Neighbours(self.stages, facts, found, which, decided)
                    neighbours.fill_in(*self.stages.fetch(neighbours.values))
        rules = _as_rules(found)
        rules["merit"] = found["gain"] / went[found["node"]].sum(axis=1).astype(float)
        rules["association"] = association[useful]
        return found["node"], rules, levels


class _Neighbours:
    """Asks for the values on both sides of some candidates' cuts."""

    def __init__(
        self, stages: Stages, facts: np.ndarray, found: np.ndarray, which: np.ndarray, decided: bool
    ) -> None:
        self.values, self._found, self._which = None, found, which
        if not which.any():
            return
        nodes, node = np.unique(found["node"][which], return_inverse=True)
        self._places = node, rank_within(node)
        cuts = np.zeros((len(nodes), self._places[1].max() + 1), CUT)
        cuts["column"], cuts[self._places] = -1, _cuts(found[which])
        tiles, self._first = make_tiles(facts[nodes], stages.tuning.tile_rows)
        uploaded = stages.upload(tiles), stages.upload(cuts.ravel())
        self.values = stages.neighbours(*uploaded, cuts.shape[1], decided)

    def fill_in(self, fetched: np.ndarray | None) -> None:
        if fetched is not None:
            for side, (name, nearest) in enumerate((("lower", np.maximum), ("upper", np.minimum))):
                by_node = nearest.reduceat(fetched[:, :, side], self._first)
                self._found[name][self._which] = by_node[self._places]


def _is_at_edge(found: np.ndarray) -> np.ndarray:
    """Whether the values around a cut are still to be found."""
    parts_off_gaps = (found["bin"] == LAST_BIN) & (found["lower"] == np.inf)
    return (found["kind"] != SUBSET) & (found["upper"] == np.inf) & ~parts_off_gaps


def _as_rules(found: np.ndarray) -> np.ndarray:
    rules, numeric = np.zeros(len(found), RULE), found["kind"] != SUBSET
    rules["feature"], rules["kind"], rules["cut"] = found["column"], found["kind"], found["lower"]
    rules["is_learnt"] = found["gap_side"] != UNDECIDED
    rules["default_side"] = found["gap_side"] == RIGHT
    around = found["lower"][numeric].tolist(), found["upper"][numeric].tolist()
    rules["cut"][numeric] = list(map(arithmetic.threshold_between, *around))
    return rules


def _cuts(found: np.ndarray) -> np.ndarray:
    cuts = np.empty(len(found), CUT)
    cuts["column"], cuts["bin"], cuts["value"] = found["column"], found["bin"], found["lower"]
    return cuts
