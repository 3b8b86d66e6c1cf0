"""Score with trees of any shape: a few hundred rows step down each tree together.

A step takes no branch, since half would be mispredicted. It works out an *outcome* (left, right or
neither) and looks up where that leads, so gaps and surrogates cost nothing extra. It is made in
several short loops over the rows, which is up to twice as fast as one long one: their loads
overlap, and their arithmetic runs on vectors.
"""

from typing import Any, NamedTuple

import numpy as np

from gpucart.compiling import inlined, kernel
from gpucart.engine.cpu.common import Matrix, address_of
from gpucart.engine.cpu.machine import pointer, read_float
from gpucart.engine.cpu.threads import claim
from gpucart.tree.packed import Packed
from gpucart.tree.records import ABOVE, LEFT, SUBSET, UNDECIDED

WALKERS = 256

# A step becomes a fork of six int32: two for its test, its column times 4 plus the kind of test,
# and where each outcome leads.
_FORK, _COLUMN, _ONWARD = 6, 2, 3
_NEITHER = 2  # after LEFT and RIGHT
# A test is a cut; or the start and last place of a table of outcomes, with two bits for each level
# and then for all others; or the start and count of entries to search.
_CUT, _TABLE, _SEARCH = 0, 1, 2
_OWN_OUTCOMES = 0b100100  # the first byte of all tables, in which a cut's outcome finds itself
_ALL_NEITHER = 0b10101010
_PAST_ALL_LEVELS = 2.0**24
_LOW = 2**32 - 1


class Forks(NamedTuple):
    """A `Packed`, laid out for the walk."""

    starts: np.ndarray
    amounts: np.ndarray
    outputs: np.ndarray
    levels: np.ndarray
    forks: np.ndarray
    tests: np.ndarray  # the forks as int64
    tables: np.ndarray


def forks_of(trees: Packed) -> Forks:
    starts, steps, levels = trees.starts, trees.steps, trees.levels
    forks, places = np.empty(_FORK * len(steps), np.int32), np.zeros(len(levels), np.int32)
    tables = np.full(_make_forks(starts, steps, levels, places, forks), _ALL_NEITHER, np.uint8)
    _fill_tables(levels, places, tables)
    return Forks(starts, trees.amounts, trees.outputs, levels, forks, forks.view(np.int64), tables)


@kernel
def _make_forks(
    starts: np.ndarray, steps: np.ndarray, levels: np.ndarray, places: np.ndarray, forks: np.ndarray
) -> int:
    """Returns the size of the tables. Where a subset gets one, `places` has its start."""
    size = 1
    for tree in range(len(starts) - 1):
        for here in range(starts[tree + 1, 0] - starts[tree, 0]):
            step, fork = (
                steps[starts[tree, 0] + here],
                pointer(forks, _FORK * (starts[tree, 0] + here)),
            )
            kind, test = _CUT, np.float64(step["cut"]).view(np.int64)
            if step["kind"] == SUBSET:
                subset = np.int64(step["cut"])
                count = np.int64(levels[subset])
                last = (levels[subset + count] >> 1) + 1
                # A few levels out of thousands are searched, so that tables stay in proportion.
                if not places[subset] and last < 256 + 32 * count and size < 2**30:
                    places[subset], size = size, size + (last >> 2) + 1
                kind, test = _TABLE, (last << 32) | places[subset]
                if not places[subset]:
                    kind, test = _SEARCH, (subset << 24) | count
            fork[0], fork[1], fork[_COLUMN] = test, test >> 32, 4 * step["feature"] + kind
            left = np.int64(step["kind"] == ABOVE)
            fork[_ONWARD + left], fork[_ONWARD + 1 - left] = step["left"], step["right"]
            fallback = step["left"] if step["fallback"] == LEFT else step["right"]
            fork[_ONWARD + _NEITHER] = here + 1 if step["fallback"] == UNDECIDED else fallback
    return size


@kernel
def _fill_tables(levels: np.ndarray, places: np.ndarray, tables: np.ndarray) -> None:
    tables[0] = _OWN_OUTCOMES
    for subset in range(len(levels)):
        if places[subset]:
            table, entries = pointer(tables, places[subset]), pointer(levels, subset + 1)
            for i in range(levels[subset]):
                level, side = entries[i] >> 1, entries[i] & 1
                table[level >> 2] ^= (side ^ _NEITHER) << (2 * (level & 3))


@inlined
def _level(value: float) -> np.int64:
    """Of a category; past them all for a gap; and of a number, anything but an overflow."""
    return np.int64(np.int32(abs(value) if abs(value) < _PAST_ALL_LEVELS else _PAST_ALL_LEVELS))


@inlined
def _search(
    levels: Any, n: int, columns: Any, tests: Any, values: Any, found: Any, own: Any
) -> None:
    """The outcomes of the rows whose tests are searches, which are all halved together."""
    n_own = longest = 0
    for i in range(n):
        own[n_own] = i
        n_own += (columns[i] & _SEARCH) >> 1
    for j in range(n_own):
        longest = max(longest, tests[own[j]] & 0xFFFFFF)
    while longest > 1:
        for j in range(n_own):
            test = tests[own[j]]
            half = (test & 0xFFFFFF) >> 1
            is_past = (_level(values[own[j]]) - (levels[(test >> 24) + 1 + half] >> 1)) >> 63
            tests[own[j]] = test + ((half & ~is_past) << 24) - half
        longest -= longest >> 1
    for j in range(n_own):
        entry = levels[(tests[own[j]] >> 24) + 1]
        found[own[j]] = entry & 1 if entry >> 1 == _level(values[own[j]]) else _NEITHER


@inlined
def _step(
    trees: Forks, first_step: int, X: Matrix, n: int, walking: Any, space: Any, values: Any
) -> None:
    """Move each of these rows one step down."""
    columns, tests = pointer(space, 0), pointer(space, WALKERS)
    found, spare = pointer(space, 2 * WALKERS), pointer(space, 3 * WALKERS)
    forks, all_tests = (
        pointer(trees.forks, _FORK * first_step),
        pointer(trees.tests, 3 * first_step),
    )
    for i in range(n):
        at = walking[i] >> 32
        columns[i], tests[i] = forks[_FORK * at + _COLUMN], all_tests[3 * at]
    for i in range(n):
        spare[i] = address_of(X, walking[i] & _LOW, columns[i] >> 2)
    for i in range(n if X.is_double else 0):
        values[i] = read_float(spare[i], np.float64)
    for i in range(0 if X.is_double else n):
        values[i] = read_float(spare[i], np.float32)
    for i in range(n):
        cut = np.int64(tests[i]).view(np.float64)
        found[i] = np.int64(not values[i] <= cut) + np.int64(np.isnan(values[i]))
    if len(trees.levels):
        kinds = 0
        for i in range(n):
            place = 4 * (tests[i] & _LOW) + min(_level(values[i]), tests[i] >> 32)
            found[i] ^= (found[i] ^ place) & -(columns[i] & _TABLE)
            kinds |= columns[i]
        for i in range(n):
            found[i] = (pointer(trees.tables, found[i] >> 2)[0] >> (2 * (found[i] & 3))) & 3
        if kinds & _SEARCH:
            _search(pointer(trees.levels, 0), n, columns, tests, values, found, spare)
    for i in range(n):
        onward = np.int64(forks[_FORK * (walking[i] >> 32) + _ONWARD + found[i]])
        walking[i] = (onward << 32) | (walking[i] & _LOW)


@inlined
def _set_aside(n: int, walking: Any, arrived: Any) -> int:
    """Move out the rows that are at leaves, and return how many others there are."""
    signs = n_still = 0
    for i in range(n):
        signs |= walking[i]
    if signs >= 0:
        return n
    for i in range(n):
        walker = walking[i]
        walking[n_still] = arrived[i - n_still] = walker
        n_still += walker >= 0
    return n_still


@inlined
def _add_leaves(n: int, arrived: Any, amounts: Any, outputs: Any, totals: Any, width: int) -> None:
    while n:  # one entry of every leaf at a time
        n_still = 0
        for i in range(n):
            row, entry = arrived[i] & _LOW, ~(arrived[i] >> 32)
            output: Any = np.int64(outputs[entry])
            totals[(output ^ (output >> 63)) * width + row] += amounts[entry]
            arrived[n_still] = arrived[i] - (1 << 32)
            n_still += output < 0
        n = n_still


@kernel
def walk(
    queue: np.ndarray,
    trees: Forks,
    X: Matrix,
    rows: np.ndarray,
    n_rows: int,
    n_tasks: int,
    scores: np.ndarray,
) -> None:
    """A task is a stretch of the given rows, or of all rows if none are given.

    A walker is its place in the tree, as in `STEP`, times 2^32, plus its row.
    """
    starts, space, floats = trees.starts, np.empty(6 * WALKERS, np.int64), np.empty(WALKERS)
    for task in claim(queue, n_tasks):
        walking, arrived = pointer(space, 4 * WALKERS), pointer(space, 5 * WALKERS)
        begin, end = n_rows * task // n_tasks, n_rows * (task + 1) // n_tasks
        for tree in range(len(starts) - 1):
            first_step, first_entry = starts[tree, 0], starts[tree, 1]
            root = 0 if starts[tree + 1, 0] > first_step else ~0
            amounts, outputs = (
                pointer(trees.amounts, first_entry),
                pointer(trees.outputs, first_entry),
            )
            for first in range(begin, end, WALKERS):
                count = n = min(WALKERS, end - first)
                for i in range(count):
                    walking[i] = (root << 32) | (
                        pointer(rows, first)[i] if len(rows) else first + i
                    )
                while n:
                    n = _set_aside(n, walking, pointer(arrived, count - n))
                    _step(trees, first_step, X, n, walking, pointer(space, 0), pointer(floats, 0))
                _add_leaves(count, arrived, amounts, outputs, pointer(scores, 0), scores.shape[1])
