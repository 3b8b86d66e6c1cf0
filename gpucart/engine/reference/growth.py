"""Grow a tree one node at a time, in preorder."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpucart.engine import arithmetic, draws
from gpucart.engine.arithmetic import fixed_scale, fixed_weight
from gpucart.engine.base import Grower, Job, Report
from gpucart.engine.reference.problem import Problem, fixed_point
from gpucart.engine.reference.routing import sides_by
from gpucart.engine.reference.search import Candidate, best_splits
from gpucart.table.sample import Sample
from gpucart.tree.records import LEFT, NODE, RIGHT, RULE, UNDECIDED, Grown, set_sizes


class Measured(NamedTuple):
    problem: Problem
    weight_scale: float
    amount_scale: float
    value: float
    risk: float
    class_weight: np.ndarray


class _Pools:
    """The rules and subsets of the tree so far."""

    def __init__(self) -> None:
        self.rules: list[tuple[int, int, int, bool, float, float, float]] = []
        self.levels: list[int] = []

    def cut_of(self, candidate: Candidate) -> float:
        if not isinstance(candidate.cut, np.ndarray):
            return candidate.cut
        self.levels += candidate.cut.tolist()
        return len(self.levels) - len(candidate.cut)

    def add(self, candidate: Candidate, merit: float, association: float = 0.0) -> None:
        cut, side = self.cut_of(candidate), candidate.gap_side
        gaps = max(side, 0), side != UNDECIDED
        self.rules.append((candidate.feature, candidate.kind, *gaps, cut, merit, association))


@dataclass(frozen=True)
class NumpyGrower(Grower):
    sample: Sample

    def grow(self, job: Job, report: Report) -> Grown:
        recipe = job.recipe.trimmed_to(self.sample)
        job = replace(job, recipe=recipe)
        all_rows = np.arange(len(self.sample.X)) if job.rows is None else job.rows
        records, class_weights, pools = [], [], _Pools()
        pending, rows_done = [(all_rows, 0)], 0
        while pending:
            rows, depth = pending.pop()
            y = job.target[rows]
            measured = self.measure(
                job, y, np.ones(len(y)) if job.weight is None else job.weight[rows]
            )
            node = np.zeros((), NODE)
            node["feature"], node["size"], node["n"], node["depth"] = -1, 1, len(rows), depth
            node["weight"] = measured.problem.statistics[1].sum() / measured.weight_scale
            node["value"], node["risk"] = measured.value, measured.risk
            records.append(node)
            class_weights.append(measured.class_weight)

            ranked = []
            if len(rows) >= recipe.min_split and depth < recipe.max_depth and y.min() < y.max():
                key = draws.node_key(draws.seed_key(job.seed) + np.uint64(rows_done), depth)
                ranked = self._ranked(job, measured.problem, rows, key)
            if ranked:
                sides = self._split(job, rows, measured, ranked, node, pools)
                pending += [(rows[sides == side], depth + 1) for side in (RIGHT, LEFT)]
            else:
                rows_done += len(rows)
                report(rows_done / len(all_rows))

        nodes = np.frombuffer(bytearray(b"".join(node.tobytes() for node in records)), NODE)
        set_sizes(nodes, np.flatnonzero(nodes["feature"] >= 0))
        rules, levels = np.array(pools.rules, RULE), np.array(pools.levels, np.int32)
        return Grown(nodes, np.array(class_weights), rules, levels)

    def _ranked(
        self, job: Job, problem: Problem, rows: np.ndarray, key: np.ndarray
    ) -> list[Candidate]:
        recipe, n_columns = job.recipe, len(job.column_factor)
        search = job.column_factor, job.directions, recipe, 1 + recipe.max_competitors
        if not (count := recipe.max_features):
            return best_splits(problem, self.sample, rows, np.arange(n_columns), *search)
        for first in range(0, n_columns, count):
            columns = draws.drawn_columns(key, n_columns, first, count)[0]
            if ranked := best_splits(problem, self.sample, rows, columns, *search):
                return ranked
        return []

    def measure(self, job: Job, y: np.ndarray, w: np.ndarray) -> Measured:
        recipe, n_classes = job.recipe, self.sample.n_classes
        weight_scale = amount_scale = fixed_scale(w.max(), len(w))
        weights = fixed_weight(w, weight_scale)
        value, risk, class_weight, class_unit = 0.0, 0.0, np.zeros(n_classes), job.class_unit
        if n_classes:
            present = np.unique(y).astype(int)  # an absent class would add exactly 0 to any gain
            amounts = weights * (y == present[:, None])
            class_weight[present] = amounts.sum(axis=1) / weight_scale
            class_unit = class_unit[present] if len(class_unit) else class_unit
        else:
            centre = y[w == w.max()].min() if arithmetic.is_centred(recipe.criterion) else 0.0
            amounts, amount_scale = fixed_point(w * (y - centre))
            scales = weight_scale, amount_scale
            value = arithmetic.node_mean(centre, amounts.sum(), weights.sum(), *scales)
            if recipe.criterion == arithmetic.SQUARED_ERROR:
                squares, square_scale = fixed_point(w * ((y - value) * (y - value)))
                risk = squares.sum() / square_scale
        statistics = np.vstack([np.ones(len(y), np.int64), weights, amounts])
        limits = recipe.min_leaf, recipe.min_weight * float(weight_scale), class_unit
        problem = Problem(recipe.criterion, statistics, *limits, n_classes)
        return Measured(problem, weight_scale, amount_scale, value, risk, class_weight)

    def own_weight_scale(self, w: np.ndarray) -> float:
        """For the sample's own weights in a node, which surrogates and default sides go by."""
        return fixed_scale(w.max(), len(w))

    def _split(
        self,
        job: Job,
        rows: np.ndarray,
        measured: Measured,
        ranked: list[Candidate],
        node: np.ndarray,
        pools: _Pools,
    ) -> np.ndarray:
        """Record the split, its competitors and its surrogates. Returns each row's side."""
        primary, *competitors = ranked
        scales = measured.weight_scale, measured.amount_scale
        gains = [arithmetic.unscaled_gain(job.recipe.criterion, c.gain, *scales) for c in ranked]
        node["feature"], node["kind"], node["gain"] = primary.feature, primary.kind, gains[0]
        node["cut"], node["first_rule"] = pools.cut_of(primary), len(pools.rules)
        node["n_competitors"] = len(competitors)
        for competitor, gain in zip(competitors, gains[1:], strict=True):
            pools.add(competitor, gain)

        sides = self._sides(primary, rows)
        w = np.ones(len(rows)) if self.sample.w is None else self.sample.w[rows]
        went = fixed_weight(w, self.own_weight_scale(w)) * (sides == [[LEFT], [RIGHT]])
        went_left, went_right = went.sum(axis=1)
        node["n_missing"] = np.count_nonzero(sides == UNDECIDED)
        node["default_side"] = LEFT if went_left >= went_right else RIGHT

        if primary.gap_side != UNDECIDED:
            node["default_side"], node["is_learnt"] = primary.gap_side, True
        elif job.recipe.max_surrogates and job.wants_surrogates[primary.feature]:
            statistics = np.vstack([sides != UNDECIDED, went.sum(axis=0), went])
            problem = Problem(arithmetic.AGREEMENT, statistics, 2, 0.0, np.empty(0), 2)
            others = np.delete(np.arange(len(job.column_factor)), primary.feature)
            search = job.surrogate_factor, job.directions, job.recipe, job.recipe.max_surrogates
            for found in best_splits(problem, self.sample, rows, others, *search):
                association = arithmetic.association(found.gain, went_left, went_right)
                if association > arithmetic.LEAST_ASSOCIATION:
                    pools.add(found, found.gain / float(went_left + went_right), association)
                    node["n_surrogates"] += 1
                    if len(undecided := np.flatnonzero(sides == UNDECIDED)):
                        sides[undecided] = self._sides(found, rows[undecided])
        return np.where(sides == UNDECIDED, node["default_side"], sides)

    def _sides(self, candidate: Candidate, rows: np.ndarray) -> np.ndarray:
        alone = _Pools()
        alone.add(candidate, 0.0)
        rules = np.broadcast_to(np.array(alone.rules, RULE), len(rows))
        return sides_by(rules, np.array(alone.levels, np.int32), self.sample.X, rows)
