"""The exact best splits of large nodes, with histograms as a filter.

Gains at the ends of bins give a floor for each column's best gain. A bound on the cuts inside
each bin then rules out most bins, and only the rows of the rest are sorted and scanned. For a
category, the histogram is all there is to know.

Where a side may be learnt for the missing, all that follows the histograms is done for each
placement of them.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from gpucart.engine.arithmetic import GAPS_LEFT, GAPS_LEFT_OUT
from gpucart.engine.base import Recipe
from gpucart.engine.staged.stages import (
    MISSING_BIN,
    N_BINS,
    Batch,
    Bounds,
    Stages,
    Survivors,
    batches,
    histogram_shape,
    make_tiles,
)
from gpucart.engine.timing import timed
from gpucart.table.arrays import Array, namespace, to_host
from gpucart.tree.records import LEFT, RIGHT, SUBSET, UNDECIDED, pick_subsets

_MAX_COLUMNS_AT_ONCE = 4096  # keeps launches far inside CUDA's grid limits
_SLACK = 1 - 1e-12  # lowers a bar by more than the rounding in working it out
_GAP_SIDES = UNDECIDED, RIGHT, LEFT  # by placement

# For a subset, `lower` is its offset among the levels.
CANDIDATE = np.dtype(
    [(name, np.int64) for name in ("node", "column", "bin", "kind", "placement", "gap_side")]
    + [(name, np.float64) for name in ("gain", "score", "lower", "upper")]
)


@dataclass(frozen=True)
class SplitQuery:
    """What to search for."""

    recipe: Recipe
    n_classes: int
    weighted: bool
    n_levels: np.ndarray  # by column
    incomplete: np.ndarray  # by column
    factor: np.ndarray  # by column, as in Job
    count: int  # how many columns to rank in each node
    at_least: np.ndarray | None = None  # by node: lower scores may be left out
    drawn: np.ndarray | None = None  # (nodes, some): the only columns to search, by precedence


def best_splits(
    stages: Stages, query: SplitQuery, facts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's best candidates in order, and their subsets."""
    search = _Search(stages, query, facts)
    n_placements = GAPS_LEFT + 1 if query.recipe.gap_rule else 1
    cell = histogram_shape(query.n_classes, query.weighted)
    n_sums, n_columns = max(1, query.n_classes), len(query.n_levels)
    slot_bytes = 8 * (cell[0] * cell[1] + n_placements * (n_sums + 6))  # with the later stages'
    slots_in_budget = stages.tuning.histogram_bytes // slot_bytes
    width = max(1, min(slots_in_budget // N_BINS, n_columns, _MAX_COLUMNS_AT_ONCE))
    wide = np.flatnonzero((query.n_levels > MISSING_BIN) & (query.factor > 0))
    groups = [(column, 1, int(query.n_levels[column]) + 1) for column in wide.tolist()]
    groups += [
        (first, min(width, n_columns - first), N_BINS) for first in range(0, n_columns, width)
    ]

    floors = stages.xp.full((n_placements, len(facts), n_columns), -1.0)
    is_drawn = None
    if query.drawn is not None:
        is_drawn = np.zeros(floors.shape[1:], bool)
        np.put_along_axis(is_drawn, query.drawn, True, axis=1)
    for first_column, n_batch_columns, n_bins in groups:
        step = max(1, slots_in_budget // (n_batch_columns * n_bins))
        for first in range(0, len(facts), step):
            nodes = slice(first, first + step)
            searched = None
            if is_drawn is not None:
                own = is_drawn[nodes, first_column : first_column + n_batch_columns]
                if not own.any():
                    continue
                searched = stages.upload(np.ascontiguousarray(own))
            tiles, _ = make_tiles(facts[nodes], stages.tuning.tile_rows)
            batch = Batch(
                recipe=query.recipe,
                tiles=stages.upload(tiles),
                facts=stages.upload(facts[nodes]),
                floors=floors[GAPS_LEFT_OUT, nodes],
                searched=searched,
                n_nodes=len(facts[nodes]),
                most_rows=int(facts["n"][nodes].max()),
                n_sums=n_sums,
                cell=cell,
                first_column=first_column,
                n_columns=n_batch_columns,
                n_bins=n_bins,
            )
            search.run(batch, floors[:, nodes], first)
    return search.ranked()


class _Search:
    """Collects, batch by batch, each column's best split if it can be among the winners."""

    def __init__(self, stages: Stages, query: SplitQuery, facts: np.ndarray) -> None:
        self._stages, self._query = stages, query
        self._side_charges = facts["noise"] * query.recipe.side_charge
        self._at_least = None if query.at_least is None else stages.upload(query.at_least)
        self._factors, factor = None, query.factor
        if (factor != 1).any():
            # A barred column's bar is NaN, which nothing reaches.
            per_factor = _SLACK / np.where(factor, factor, np.nan)
            self._factors = stages.upload(np.stack([factor, per_factor]))
        self._found = [np.empty(0, CANDIDATE)]
        self._levels = [np.empty(0, np.int32)]

    def run(self, batch: Batch, floors: Array, first_node: int) -> None:
        """`floors` are the batch's by placement."""
        stages, own = self._stages, slice(batch.first_column, batch.first_column + batch.n_columns)
        n_levels = self._query.n_levels[own]
        categories = np.flatnonzero((n_levels > 0) & (n_levels < batch.n_bins))
        with timed("histograms", stages.wait):
            histograms = stages.histograms(batch)
        if len(categories):
            with timed("subsets", stages.wait):
                subsets = stages.subsets(batch, histograms, stages.upload(categories))
        placed = [batch] if (n_levels == 0).any() else []
        if len(floors) > 1 and self._query.incomplete[own][n_levels == 0].any():
            placed += [replace(batch, floors=floors[p], placement=p) for p in range(1, len(floors))]
        with timed("bounds", stages.wait):
            by_placement = [(each, stages.bounds(each, histograms)) for each in placed]
            del histograms
            bars = self._bars(floors, first_node, own)
        with timed("finer bounds", stages.wait):
            for each, bounds in by_placement:
                if stages.refine(each, bounds, bars[each.placement]):
                    bars = self._bars(floors, first_node, own)
        if len(categories):
            self._add_subsets(batch, first_node, categories, bars[GAPS_LEFT_OUT], *subsets)
        for each, bounds in by_placement:
            for survivors in self._survivors(bounds, bars[each.placement]):
                with timed("gather", stages.wait):
                    cells = stages.gather(each, survivors)
                with timed("scan", stages.wait):
                    cuts = stages.scan(each, bounds, survivors, cells)
                    del cells
                    self._add_cuts(each, first_node, cuts)

    def _bars(self, floors: Array, first_node: int, columns: slice) -> list[Array]:
        """By placement, the gain that a split must reach to be its column's best, and a winner."""
        xp, count, nodes = (
            self._stages.xp,
            self._query.count,
            slice(first_node, first_node + floors.shape[1]),
        )
        best, learnt = floors[GAPS_LEFT_OUT], [floors[p] for p in range(1, len(floors))]
        if learnt:
            charge = self._stages.upload(self._side_charges[nodes])[:, None]
            best = xp.maximum(best, xp.maximum(*learnt) - charge)
        scores = best if self._factors is None else best * self._factors[0]
        last = scores.max(axis=1) if count == 1 else xp.sort(scores, axis=1)[:, -count]
        last = xp.maximum(last, 0.0 if self._at_least is None else self._at_least[nodes])[:, None]
        bar = xp.maximum(best, last if self._factors is None else last * self._factors[1])[
            :, columns
        ]
        return [bar, *(xp.maximum(own[:, columns], (bar + charge) * _SLACK) for own in learnt)]

    def _survivors(self, bounds: Bounds, bar: Array) -> Iterator[Survivors]:
        """The bins that reach the bar, in groups that fit the memory for gathering."""
        budget = self._stages.tuning.gather_cells
        with timed("bounds", self._stages.wait):
            found = self._stages.survivors(bounds, bar)
        if found.n_cells > budget:
            sizes = to_host(found.counts)
            for run in batches(sizes, budget):
                yield Survivors.of(found.slots[run], found.counts[run], int(sizes[run].sum()), bar)
        elif len(found.slots):
            yield found

    def _add_cuts(self, batch: Batch, first_node: int, cuts: np.ndarray) -> None:
        task, bins = np.divmod(cuts[:, 4].astype(np.int64), N_BINS)
        found = self._new(
            first_node + task // batch.n_columns, batch.first_column + task % batch.n_columns
        )
        found["gain"], found["kind"], found["lower"], found["upper"] = cuts[:, :4].T
        found["bin"], found["placement"] = bins, batch.placement
        found["gap_side"] = _GAP_SIDES[batch.placement]
        # As in `arithmetic.split_score`.
        charge = self._side_charges[found["node"]] * (batch.placement != GAPS_LEFT_OUT)
        found["score"] = np.where(
            (charge > 0) & (found["gain"] <= charge), -1, found["gain"] - charge
        )

    def _add_subsets(
        self,
        batch: Batch,
        first_node: int,
        columns: np.ndarray,
        bar: Array,
        gains: Array,
        sides: Array,
    ) -> None:
        stages = self._stages
        listed = stages.upload(columns)
        own = batch.floors[:, batch.first_column :][:, listed], bar[:, listed], gains
        scores, bar, gains = (array.ravel() for array in stages.fetch(*own))
        leading = np.flatnonzero(scores >= bar)
        node, column = np.divmod(leading, len(columns))
        found = self._new(first_node + node, batch.first_column + columns[column])
        found["gain"], found["score"] = gains[leading], scores[leading]

        sides = sides.reshape(-1, batch.n_bins)[stages.upload(leading)].ravel()
        if batch.n_bins == N_BINS:  # otherwise most levels are absent, and not worth fetching
            sides = to_host(sides)
        known = namespace(sides).flatnonzero(sides != UNDECIDED)
        known, sides = to_host(known), to_host(sides[known])
        owner, level = np.divmod(known, batch.n_bins)
        is_gap, found["gap_side"] = level == batch.n_bins - 1, UNDECIDED
        found["gap_side"][owner[is_gap]] = sides[is_gap]
        owner, level, sides = owner[~is_gap], level[~is_gap], sides[~is_gap]
        counts = np.bincount(owner, minlength=len(found))
        starts = np.cumsum(counts) - counts
        found["kind"] = SUBSET
        found["lower"] = sum(map(len, self._levels)) + starts + np.arange(len(found))
        entries = 2 * level + sides
        self._levels.append(np.insert(entries, starts, counts).astype(np.int32))

    def _new(self, node: np.ndarray, column: np.ndarray) -> np.ndarray:
        found = np.zeros(len(node), CANDIDATE)
        found["node"], found["column"] = node, column
        self._found.append(found)
        return found

    def ranked(self) -> tuple[np.ndarray, np.ndarray]:
        """Ties: in a column, the first placement and the lowest cut; then the first column."""
        found = np.concatenate(self._found)
        found = found[found["score"] >= 0]
        within = found["bin"], -found["gain"], found["placement"], -found["score"]
        found = found[np.lexsort((*within, found["column"], found["node"]))]
        found = found[rank_within(found["node"] * len(self._query.factor) + found["column"]) == 0]
        score = found["score"] * self._query.factor[found["column"]]
        turn, drawn = found["column"], self._query.drawn
        if drawn is not None:
            turn = (drawn[found["node"]] == turn[:, None]).argmax(axis=1)
        found = found[np.lexsort((turn, -score, found["node"]))]
        found = found[rank_within(found["node"]) < self._query.count]
        if not (subsets := found["kind"] == SUBSET).any():
            return found, self._levels[0]
        levels, found["lower"][subsets] = pick_subsets(
            np.concatenate(self._levels), found["lower"][subsets]
        )
        return found, levels


def rank_within(groups: np.ndarray) -> np.ndarray:
    """Each item's place among the equal ones of an ascending array."""
    return np.arange(len(groups)) - np.searchsorted(groups, groups)
