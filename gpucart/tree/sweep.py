"""Small trees, laid out so that each split is one comparison of int16, made for many rows at once.

A row is first turned into *codes*. A numeric column gives two: the value's rank among the model's
own cuts, with a gap lowest in one and highest in the other. A category gives codes whose bits say
whether its level goes right in each of its subsets.

A row then holds a *label* in each tree: 0 at the root, unchanged when it goes left, and one more
than the step's number when it goes right. So trying every step in order, on the rows that hold its
label, leaves each row with the label of its leaf.
"""

from typing import NamedTuple

import numpy as np

from gpucart.tree.packed import Packed
from gpucart.tree.records import BELOW, RIGHT, SUBSET, UNDECIDED, spans

HIGHEST_CODE = 2**15 - 1
MOST_STEPS = HIGHEST_CODE - 1  # in one sweep, so that ranks and labels fit
RUNG = 16  # cuts that are compared with a value at once
_BITS = 15
FEWEST_TREES = 8  # with fewer, making the codes costs more than it saves
_MOST_MEAN_STEPS = 128  # with more, following one path is quicker than trying every step
_MOST_TABLE_BITS = 1 << 27

# Rows with this label whose `code & mask` exceeds `above` go right.
TRIAL = np.dtype(
    [("code", "i4"), ("mask", "i2"), ("above", "i2"), ("label", "i2"), ("right", "i2")]
)

# From `start` on, a numeric column has a ladder of cuts. A category has a table for each of its
# codes, with a place for each of `n_levels` and then one for all others.
CODING = np.dtype(
    [(name, "i8") for name in ("feature", "n_codes", "start", "n_levels", "n_cuts", "n_rungs")]
)


class Sweep(NamedTuple):
    codings: np.ndarray
    cuts: np.ndarray
    tables: np.ndarray  # int16
    n_codes: int
    starts: np.ndarray  # each tree's first trial
    trials: np.ndarray
    amounts: np.ndarray  # by tree and label; each tree has one more than it has trials
    outputs: np.ndarray  # by tree


def can_be_swept(trees: Packed) -> bool:
    """Many small trees with no surrogates, each of which adds to one score."""
    steps, sizes = trees.steps, np.diff(trees.starts, axis=0)
    if len(trees) < FEWEST_TREES or len(steps) > _MOST_MEAN_STEPS * len(trees):
        return False
    outputs = trees.outputs[trees.starts[1:, 1] - 1].repeat(sizes[:, 1])
    if sizes[:, 0].max() > MOST_STEPS or (trees.outputs != outputs).any():
        return False
    subsets = steps[steps["kind"] == SUBSET]
    is_plain = (steps["fallback"] != UNDECIDED) & np.isin(steps["kind"], (BELOW, SUBSET))
    n_bits = len(np.unique(subsets["cut"])) * _count_levels(subsets, trees.levels)
    return bool(is_plain.all()) and n_bits < _MOST_TABLE_BITS


def sweep_of(trees: Packed) -> Sweep:
    """For trees that `can_be_swept`, with at most MOST_STEPS in all."""
    steps, trials = trees.steps, np.zeros(len(trees.steps), TRIAL)
    codings, cuts, tables = [], [np.empty(0)], [np.empty(0, np.int16)]
    n_codes = n_cuts = n_places = 0
    column = 2 * steps["feature"].astype(np.int64) + (steps["kind"] == SUBSET)
    order = np.argsort(column)
    for own in np.split(order, np.flatnonzero(np.diff(column[order])) + 1) if len(order) else ():
        feature, is_category = divmod(int(column[own[0]]), 2)
        if is_category:
            table, code, trials["mask"][own] = _tables(steps.take(own), trees.levels)
            codings.append((feature, len(table), n_places, table.shape[1] - 1, 0, 0))
            tables.append(table.ravel())
            n_places += table.size
        else:
            distinct, rank = np.unique(steps["cut"][own], return_inverse=True)
            code, trials["mask"][own] = steps["fallback"][own] == RIGHT, HIGHEST_CODE
            trials["above"][own] = rank + 1
            cuts += (rungs := _ladder(distinct))
            codings.append((feature, 2, n_cuts, 0, len(distinct), len(rungs)))
            n_cuts += sum(map(len, rungs))
        trials["code"][own] = n_codes + code
        n_codes += codings[-1][1]
    amounts = _label(trees, trials)
    starts, outputs = trees.starts[:, 0].copy(), trees.outputs[trees.starts[:-1, 1]]
    coded = np.array(codings, CODING), np.concatenate(cuts), np.concatenate(tables), n_codes
    return Sweep(*coded, starts, trials, amounts, outputs)


def _ladder(cuts: np.ndarray) -> list[np.ndarray]:
    """The last rung has all cuts, and any other every 16th of the next. Infinities fill them up."""
    rung = np.append(cuts, np.full(RUNG - len(cuts) % RUNG, np.inf))
    return [rung] if len(cuts) < RUNG else [*_ladder(cuts[RUNG - 1 :: RUNG]), rung]


def _count_levels(subsets: np.ndarray, levels: np.ndarray) -> int:
    first = subsets["cut"].astype(np.int64)
    return int(levels[first + levels[first]].max(initial=0) >> 1) + 1


def _tables(steps: np.ndarray, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For one category: its codes by level, and each step's code and mask."""
    keys, key_of = np.unique(2 * steps["cut"].astype("i8") + steps["fallback"], return_inverse=True)
    (first, fallback), n_places = np.divmod(keys, 2), _count_levels(steps, levels) + 1
    goes_right = np.zeros((-(-len(keys) // _BITS) * _BITS, n_places), np.uint8)
    goes_right[: len(keys)] = fallback[:, None]
    entries = levels[spans(first + 1, levels[first])]
    goes_right[np.arange(len(keys)).repeat(levels[first]), entries >> 1] = entries & 1
    bits = (1 << np.arange(_BITS)).astype(np.int16)
    if n_places <= _BITS:  # one code, with a bit for each level, serves every subset
        return bits[None, :n_places], 0 * key_of, (goes_right @ bits[:n_places])[key_of]
    tables = np.einsum("cbl,b->cl", goes_right.reshape(-1, _BITS, n_places), bits)
    return tables, key_of // _BITS, bits[key_of % _BITS]


def _label(trees: Packed, trials: np.ndarray) -> np.ndarray:
    """Give the trials their labels, and return the amounts."""
    (first_step, first_entry), n_steps = trees.starts[:-1].T, np.diff(trees.starts[:, 0])
    trials["label"], trials["right"] = -1, 1 + np.arange(len(trials)) - first_step.repeat(n_steps)
    amounts, tree = np.zeros(len(trials) + len(trees)), np.arange(len(trees))
    at, label = np.where(n_steps > 0, 0, ~0), np.zeros(len(trees), np.int64)
    while len(at):  # one depth at a time
        ends = at < 0
        amounts[(first_step[tree] + tree + label)[ends]] = trees.amounts[
            (first_entry[tree] + ~at)[ends]
        ]
        tree, at, label = tree[~ends], at[~ends], label[~ends]
        trials["label"][step := first_step[tree] + at] = label
        tree, label = np.tile(tree, 2), np.concatenate([label, at + 1])
        at = np.concatenate([trees.steps["left"][step], trees.steps["right"][step]])
    return amounts
