"""Search a small node's columns of few values, and its categories, without keeping them sorted.

The node's rows are added up by their rank in the column. That *tally* is a histogram with a bin
for every value, so a scan of it is exact. A column that the node did not draw costs nothing.
"""

from typing import Any

import numpy as np

from gpucart.compiling import helper, inlined
from gpucart.engine.cpu.cuts import best_cut
from gpucart.engine.cpu.gains import Judge
from gpucart.engine.cpu.machine import (
    FLAG_LANES,
    add_four,
    add_pair,
    count_bits,
    lowest_bit,
    pointer,
    raised_flags,
    take_four,
)
from gpucart.engine.cpu.subsets import best_subset
from gpucart.engine.cpu.subtree_space import Space
from gpucart.tree.records import SUBSET


@helper
def tally(space: Space, n_sums: int, columns: Any, count: int) -> None:
    """Add up the node in each of `count` columns, which take a lane each.

    The columns share one pass over the rows, unless there are more than two sums.
    """
    n, terms = space.facts[0]["n"], pointer(space.terms, 0)
    members = pointer(space.local.row, space.facts[0]["begin"])
    if n_sums > 2:
        for lane in range(count):
            ranks, cells, seen = _lane(space, columns, lane)
            for i in range(n):
                rank, term = np.int64(ranks[members[i]]), pointer(terms, 4 * i)
                cell = pointer(cells, rank * (2 + n_sums))
                add_pair(cell, term[0], term[1])
                cell[2 + term[3]] += term[2]
                seen[rank] = True
        return
    a, b = _lane(space, columns, 0), _lane(space, columns, min(1, count - 1))
    c, d = _lane(space, columns, min(2, count - 1)), _lane(space, columns, count - 1)
    for i in range(n):
        member, term = members[i], pointer(terms, 4 * i)
        _add(a, member, term)
        if count > 1:
            _add(b, member, term)
        if count > 2:
            _add(c, member, term)
        if count > 3:
            _add(d, member, term)


@inlined
def _lane(space: Space, columns: Any, lane: int) -> tuple[Any, Any, Any]:
    ranks = pointer(space.ranks, columns[lane] * space.ranks.shape[1])
    cells = pointer(space.tallies, lane * space.tallies.shape[1])
    return ranks, cells, pointer(space.seen, lane * space.seen.shape[1])


@inlined
def _add(lane: tuple[Any, Any, Any], member: int, term: Any) -> None:
    ranks, cells, seen = lane
    rank = np.int64(ranks[member])
    add_four(pointer(cells, 4 * rank), term)
    seen[rank] = True


@helper
def search_tally(
    space: Space, judge: Judge, columns: Any, lane: int, bar: float
) -> tuple[float, float]:
    """The best gain and score of the column in this lane, if that score reaches the bar.

    The lane is left empty.
    """
    column, facts = columns[lane], space.facts[0]
    found, present = space.columns[column], pointer(space.present, column * space.present.shape[1])
    n_levels = _collect(space, judge.n_sums, columns, lane, present)
    if n_levels == 1:
        found["constant_until"] = space.node_end[0]
        return -1.0, -1.0
    has_gaps = present[n_levels - 1] == found["n_ranks"]
    n_levels -= has_gaps
    if not found["is_category"]:
        node = space.recipe, facts, pointer(space.sums, 0)
        cut = best_cut(judge, found["direction"], *node, space.levels, n_levels, has_gaps, bar)
        found["n_levels"], found["place"] = n_levels, cut.place
        found["kind"], found["gap_side"] = cut.kind, cut.gap_side
        return cut.gain, cut.score

    if pointer(space.sums, 0)[0] < facts["n"]:
        n_levels = _drop_uncounted(pointer(space.levels.table, 0), present, n_levels)
    gain, score, found["gap_side"] = best_subset(
        judge, space.recipe, facts, space.local.n_classes, space.levels, n_levels, has_gaps
    )
    for level in range(n_levels if score >= max(bar, 0.0) else 0):
        present[level] |= np.int32(pointer(space.levels.best_sides, level)[0]) << 16
    found["n_levels"], found["kind"] = n_levels, SUBSET
    return gain, score


@inlined
def _collect(space: Space, n_sums: int, columns: Any, lane: int, present: Any) -> int:
    """Move the cells that have rows to the table of levels, and list their ranks."""
    _, cells, seen = _lane(space, columns, lane)
    words, n_words, n_levels = pointer(space.words, 0), 0, 0
    for first in range(0, space.columns[np.uint64(columns[lane])]["n_ranks"] + 1, FLAG_LANES):
        word = raised_flags(pointer(seen, first))
        words[n_words], words[n_words + 1] = word, first
        n_words, n_levels = n_words + 2 * (word != 0), n_levels + count_bits(word)
    table, width, word, at = pointer(space.levels.table, 0), 2 + n_sums, words[0], 0
    for level in range(n_levels):  # one loop, since the end of an inner one would be mispredicted
        rank = present[level] = words[at + 1] + lowest_bit(word)
        word &= word - 1
        is_spent = -np.int64(word == 0)
        word, at = word | (words[at + 2] & is_spent), at + (2 & is_spent)
        seen[rank] = False
        if n_sums <= 2:
            take_four(pointer(table, level * width), pointer(cells, 4 * rank))
            continue
        for field in range(width):
            table[level * width + field] = cells[rank * width + field]
            cells[rank * width + field] = 0
    return n_levels


@inlined
def _drop_uncounted(table: Any, present: Any, n_levels: int) -> int:
    """A surrogate knows only the levels of the rows that the split placed."""
    kept = 0
    for level in range(n_levels):
        present[kept] = present[level]
        for field in range(4):
            table[4 * kept + field] = table[4 * level + field]
        kept += table[4 * level] > 0
    return kept
