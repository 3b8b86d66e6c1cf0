"""Split a level of large nodes: choose the splits, find their surrogates, and move the rows."""

from dataclasses import dataclass, replace

import numpy as np

from gpucart.engine import arithmetic, draws
from gpucart.engine.base import Job, Recipe
from gpucart.engine.grown import LEFT, RIGHT, RULE, SUBSET, Grown
from gpucart.engine.staged.facts import Level
from gpucart.engine.staged.search import Question, best_splits, rank_within
from gpucart.engine.staged.stages import CUT, Stages, make_tiles
from gpucart.engine.timing import timed
from gpucart.table.sample import Sample

_FOR_SURROGATES = Recipe(arithmetic.AGREEMENT, max_depth=1, min_split=4, min_leaf=2)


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

        rules = self._as_rules(facts, found, np.zeros(len(parents), bool))
        scales = facts["weight_scale"][found["node"]], facts["amount_scale"][found["node"]]
        rules["merit"] = arithmetic.unscaled_gain(recipe.criterion, found["gain"], *scales)
        for name, source in (
            ("feature", "feature"),
            ("kind", "kind"),
            ("cut", "cut"),
            ("gain", "merit"),
        ):
            nodes[name] = rules[source][is_primary]
        owners, rules = found["node"][~is_primary], rules[~is_primary]
        nodes["n_competitors"] = np.bincount(owners, minlength=len(nodes))

        host_tiles, first = make_tiles(facts, stages.tuning.tile_rows)
        tiles = stages.upload(host_tiles)
        with timed("sides", stages.wait):
            cuts = _cuts(found[is_primary])
            marked = stages.mark_sides(tiles, *map(stages.upload, (nodes, cuts, levels)))
            went = np.add.reduceat(marked[:, :2], first).astype(np.int64)
            nodes["n_missing"] = nodes["n"] - went.sum(axis=1)
            by_side = facts.copy()
            by_side["weight_scale"] = 1.0
            if sample.w is not None:
                heaviest = np.maximum.reduceat(marked[:, 2], first)
                by_side["weight_scale"] = arithmetic.fixed_scale(heaviest, facts["n"])
                went = np.add.reduceat(stages.side_weights(tiles, stages.upload(by_side)), first)
            nodes["default_side"] = np.where(went[:, LEFT] >= went[:, RIGHT], LEFT, RIGHT)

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
            n_left = stages.partition(tiles, stages.upload(facts), *splits, shift)
        level.as_leaves.nodes[parents] = nodes
        return (
            Grown(level.as_leaves.nodes, level.as_leaves.class_weight, rules, levels),
            parents,
            n_left,
        )

    def _candidates(self, facts: np.ndarray, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """As from `best_splits`. A node draws more columns until some can split it."""
        sample, job, n_columns = self.sample, self.job, len(self.sample.n_levels)
        columns = sample.n_levels, job.column_factor, 1 + job.recipe.max_competitors
        question = Question(job.recipe, sample.n_classes, job.weight is not None, *columns)
        if not (count := job.recipe.max_features):
            return best_splits(self.stages, question, facts)
        rounds, levels, waiting = [], np.empty(0, np.int32), np.arange(len(facts))
        for first in range(0, n_columns, count):
            drawn = draws.drawn_columns(keys[waiting], n_columns, first, count)
            asked = replace(question, drawn=drawn), facts[waiting]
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
        asked = np.flatnonzero(self.job.wants_surrogates[nodes["feature"]])
        # The split's own column is searched with the rest, so one more is asked for.
        columns = sample.n_levels, np.ones(len(sample.n_levels)), wanted + 1
        beyond_heavier = np.nextafter(went[asked].max(axis=1).astype(float), np.inf)
        question = Question(_FOR_SURROGATES, 2, sample.w is not None, *columns, beyond_heavier)
        found, levels = best_splits(self.stages, question, facts[asked])

        node = found["node"] = asked[found["node"]]
        association = arithmetic.association(found["gain"], went[node, LEFT], went[node, RIGHT])
        useful = np.flatnonzero(
            (found["column"] != nodes["feature"][node])
            & (association > arithmetic.LEAST_ASSOCIATION)
        )
        useful = useful[rank_within(node[useful]) < wanted]
        found = found[useful]
        rules = self._as_rules(facts, found, nodes["n_missing"] > 0)
        rules["merit"] = found["gain"] / went[found["node"]].sum(axis=1).astype(float)
        rules["association"] = association[useful]
        return found["node"], rules, levels

    def _as_rules(self, facts: np.ndarray, found: np.ndarray, left_out: np.ndarray) -> np.ndarray:
        """Give the candidates thresholds. `left_out` says in which nodes the search skipped rows,
        one of which may hold the next value above a cut."""
        numeric, partly = found["kind"] != SUBSET, left_out[found["node"]]
        at_edge = numeric & (found["upper"] == np.inf)
        with timed("thresholds", self.stages.wait):
            self._find_neighbours(facts, found, at_edge & partly, decided=True)
            self._find_neighbours(facts, found, at_edge | (numeric & partly), decided=False)
        rules = np.zeros(len(found), RULE)
        rules["feature"], rules["kind"], rules["cut"] = (
            found["column"],
            found["kind"],
            found["lower"],
        )
        around = found["lower"][numeric].tolist(), found["upper"][numeric].tolist()
        rules["cut"][numeric] = list(map(arithmetic.threshold_between, *around))
        return rules

    def _find_neighbours(
        self, facts: np.ndarray, found: np.ndarray, wanted: np.ndarray, decided: bool
    ) -> None:
        if not wanted.any():
            return
        stages = self.stages
        nodes, node = np.unique(found["node"][wanted], return_inverse=True)
        rank = rank_within(node)
        cuts = np.zeros((len(nodes), rank.max() + 1), CUT)
        cuts["column"], cuts[node, rank] = -1, _cuts(found[wanted])
        tiles, first = make_tiles(facts[nodes], stages.tuning.tile_rows)
        uploaded = stages.upload(tiles), stages.upload(cuts.ravel())
        values = stages.neighbours(*uploaded, cuts.shape[1], decided)
        found["lower"][wanted] = np.maximum.reduceat(values[:, :, 0], first)[node, rank]
        found["upper"][wanted] = np.minimum.reduceat(values[:, :, 1], first)[node, rank]


def _cuts(found: np.ndarray) -> np.ndarray:
    cuts = np.empty(len(found), CUT)
    cuts["column"], cuts["bin"], cuts["value"] = found["column"], found["bin"], found["lower"]
    return cuts
