"""The CPU's two ways of adding trees give the NumPy engine's bits, on trees made at random."""

import gc
from dataclasses import replace

import numpy as np
import pytest

from gpucart.engine.cpu.engine import CpuEngine
from gpucart.engine.ensemble import cpu_scoring, cpu_sweep, cpu_walk
from gpucart.engine.ensemble.reference import NumpyLoops
from gpucart.tree.packed import STEP, Packed
from gpucart.tree.records import ABOVE, BELOW, SUBSET, UNDECIDED, encode_subset
from gpucart.tree.sweep import MOST_STEPS, can_be_swept

LEVELS = {3: 2, 4: 14, 5: 15, 6: 40, 7: 3000}  # by column; the first three hold numbers
EXTREMES = [-np.inf, -1e30, -0.0, 0.0, 5e-324, 1e30, np.inf]
N_OUTPUTS = 3


def table(rng, n, cuts):
    X = rng.choice([*cuts, *np.nextafter(cuts, np.inf), *EXTREMES], (n, 8))
    for column, count in LEVELS.items():
        X[:, column] = rng.integers(count, size=n) * (rng.random(n) < 0.8)
    return np.where(rng.random(X.shape) < 0.1, np.nan, X)


def subsets(rng):
    """A pool, and by column the offsets of its subsets, which know few levels or many."""
    pool, offsets = [], {column: [] for column in LEVELS}
    for column, count in LEVELS.items():
        for _ in range(40):
            known = np.unique(rng.integers(count, size=int(count ** rng.uniform(0, 1.2))))
            offsets[column].append(len(pool))
            pool += encode_subset(known, rng.integers(2, size=len(known))).tolist()
    return np.array(pool, np.int32), offsets


def random_trees(rng, n_trees, depth, cuts, is_plain):
    """Trees that are not plain have surrogates, and leaves of several entries."""
    (levels, offsets), starts, steps, outputs = subsets(rng), [(0, 0)], [], []

    def grow(depth, output):
        first_step, first_entry = starts[-1]
        if depth == 0 or rng.random() < 0.1:
            more = [] if is_plain else (~np.arange(output))[rng.random(output) < 0.5].tolist()
            outputs.extend([*more, output])
            return ~(len(outputs) - first_entry - len(more) - 1)
        here, n_rules = len(steps), 1 if is_plain else rng.integers(1, 4)
        steps.extend([None] * n_rules)
        children = grow(depth - 1, output), grow(depth - 1, output)
        for rank, column in enumerate(rng.integers(8, size=n_rules).tolist()):
            choices = offsets.get(column, cuts)
            kind = SUBSET if column in LEVELS else ABOVE if rank % 2 else BELOW
            fallback = rng.integers(2) if rank == n_rules - 1 else UNDECIDED
            cut = choices[rng.integers(len(choices))]
            steps[here + rank] = cut, column, *children, kind, fallback
        return here - first_step

    for _ in range(n_trees):
        grow(depth, rng.integers(N_OUTPUTS))
        starts.append((len(steps), len(outputs)))
    entries = rng.normal(size=len(outputs)), np.array(outputs, np.int32)
    return Packed(np.array(starts), np.array(steps, STEP), *entries, levels)


def assert_same_scores(trees, X, rows=None):
    found, expected = np.ones((2, N_OUTPUTS, len(X))) / 3
    engine = CpuEngine(2)
    with engine.running():
        engine.loops.add_trees(trees, X, rows, found)
    NumpyLoops().add_trees(trees, X, rows, expected)
    assert found.tobytes() == expected.tobytes()
    assert (found != 1 / 3).any()


@pytest.mark.parametrize("is_plain", [True, False])
@pytest.mark.parametrize("n_cuts", [1, 14, 15, 16, 255, 256])
def test_every_kind_of_step_and_table(n_cuts, is_plain):
    rng = np.random.default_rng(n_cuts)
    cuts = np.append(rng.normal(size=n_cuts - 1), rng.choice([0.0, np.inf]))
    trees, X = random_trees(rng, 40 + n_cuts, 5, cuts, is_plain), table(rng, 600, cuts)
    assert can_be_swept(trees) == is_plain
    assert_same_scores(trees, X)
    assert_same_scores(trees, X[:1])
    assert_same_scores(trees, np.asfortranarray(X, np.float32)[::-2])
    assert_same_scores(trees, X, rng.permutation(600)[:300].astype(np.int32))


def test_more_steps_than_one_sweep_holds():
    rng = np.random.default_rng(0)
    cuts = rng.normal(size=20_000)
    trees = random_trees(rng, 1000, 6, cuts, is_plain=True)
    trees.steps["feature"][trees.steps["kind"] == BELOW] = 0  # for a ladder of four rungs
    assert can_be_swept(trees)
    assert len(trees.steps) > MOST_STEPS
    assert_same_scores(trees, table(rng, 100, cuts))


@pytest.mark.parametrize("n_trees", [1, 20])
def test_trees_with_no_split(n_trees):
    rng = np.random.default_rng(0)
    assert_same_scores(random_trees(rng, n_trees, 0, [0.0], is_plain=True), table(rng, 5, [0.0]))


@pytest.mark.parametrize("is_plain", [True, False])
def test_a_layout_is_made_once_and_goes_with_its_trees(is_plain):
    rng = np.random.default_rng(0)
    trees, X = random_trees(rng, 20, 3, [0.0], is_plain), table(rng, 5, [0.0])
    assert_same_scores(trees, X)
    layout = cpu_scoring._layouts[trees]
    assert_same_scores(trees.part(0, 20), X)
    assert cpu_scoring._layouts[trees] is layout
    gc.collect()
    n_layouts = len(cpu_scoring._layouts)
    del trees
    assert len(cpu_scoring._layouts) == n_layouts - 1


@pytest.mark.parametrize("is_plain", [True, False])
def test_read_only_trees_need_no_other_code(is_plain):
    rng = np.random.default_rng(0)
    trees, X = random_trees(rng, 20, 3, [0.0], is_plain), table(rng, 5, [0.0])
    assert_same_scores(trees, X)
    for array in vars(trees).values():
        array.flags.writeable = False
    assert_same_scores(replace(trees), X)
    assert len((cpu_sweep.sweep_rows if is_plain else cpu_walk.walk).signatures) == 1
