"""Binned trees: the same bits on every engine, and the exact trees where bins lose nothing."""

from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

from gpucart.engine import binned
from gpucart.engine.arithmetic import ALWAYS_LEARN, SQUARED_ERROR
from gpucart.engine.base import Job, Recipe, no_report
from gpucart.engine.choice import choose_engine
from gpucart.engine.reference.engine import NumpyEngine
from gpucart.table.arrays import to_host
from gpucart.table.sample import Sample
from gpucart.tree.records import cut_out
from tests import gpu_traffic
from tests.support.engines import tuned


def table_of(X, y, w=None, n_levels=None):
    n_levels = np.zeros(X.shape[1], np.int64) if n_levels is None else n_levels
    return Sample(X, y, w, None, 0, n_levels, np.isnan(X).any(axis=0))


def job_for(sample, recipe):
    everywhere = np.ones(sample.X.shape[1])
    return Job(recipe, None, sample.y, sample.w, everywhere, everywhere == 0, np.empty(0))


def random_case(seed, most_columns):
    rng = np.random.default_rng(seed)
    n, p = int(rng.choice([3, 40, 700])), int(rng.integers(1, most_columns))
    n_levels = rng.choice([0, 0, 0, 2, 9, 255], p)
    X = np.round(rng.normal(size=(n, p)) * rng.choice([0.0, 1, 9, 1e5], p, p=[0.1, 0.3, 0.3, 0.3]))
    X[rng.random(X.shape) < 0.02] = np.inf
    X = np.where(n_levels, np.floor(rng.random(X.shape) * n_levels), X)
    y = np.round(
        (np.tanh(X[:, 0]) + rng.normal(size=n) * rng.choice([0, 1])) * rng.choice([1, 1e6])
    )
    X[rng.random(X.shape) < rng.choice([0, 0.3, 1], p, p=[0.5, 0.45, 0.05])] = np.nan
    w = rng.random(n) + 0.01 if seed % 2 else None
    sample = table_of(X.astype(rng.choice([np.float32, np.float64])), y, w, n_levels)
    recipe = Recipe(
        SQUARED_ERROR,
        *(int(rng.integers(1, top)) for top in (6, 12, 5)),
        min_weight=float(rng.choice([0, 3])),
        level_penalty=float(rng.choice([0, 1])),
        max_features=int(rng.integers(0, p + 1)),
        gap_rule=seed % 3,
        level_charge=float(rng.choice([0, 0.5])),
        side_charge=float(rng.choice([0, 1])),
    )
    directions = tuple(rng.integers(-1, 2, p) * (n_levels == 0)) if seed % 4 == 0 else ()
    factors = rng.choice([1, 1, 1, 0.5, 0], p)
    job = replace(job_for(sample, recipe), column_factor=factors, constraints=directions)
    drawn = (rng.random(n) < 0.7) | (np.arange(n) == 0)
    return sample, job, [(y, None, 1), (y - 0.3, drawn, 2**62 + seed)]


def grown_on(device, sample, job, trees):
    engine = choose_engine(device, 3, sample.X, 0.0, True)
    with engine.running():
        placed = sample.moved(engine.place)
        edges = binned.cutting_edges(placed, None)
        grower = engine.binned_grower(placed, edges, replace(job, weight=placed.w))
        for y, drawn, seed in trees:
            drawn = None if drawn is None else engine.place(drawn)
            tree, leaves = grower.grow(engine.place(y), drawn, seed)
            tree = cut_out(tree, slice(None))
            yield tree.nodes.tobytes(), tree.levels.tolist(), to_host(leaves).tolist()


@pytest.mark.parametrize("cells_per_thread", [1, 10**6])
def test_the_cpu_gives_the_reference_s_bits(cells_per_thread):
    with mock.patch("gpucart.engine.cpu.binned_space._CELLS_PER_THREAD", cells_per_thread):
        for seed in range(60):
            case = random_case(seed, 20)
            assert list(grown_on("cpu", *case)) == list(grown_on("numpy", *case)), seed


def test_columns_that_share_bytes_give_the_same_bits(monkeypatch):
    monkeypatch.setattr("gpucart.engine.cpu.binned_space._ROWS_PER_CODE", 1e-6)
    monkeypatch.setattr("gpucart.engine.cpu.binned_space._CELLS_PER_THREAD", 1)
    for seed in range(60, 90):
        case = random_case(seed, 30)
        assert list(grown_on("cpu", *case)) == list(grown_on("numpy", *case)), seed


def test_a_byte_holds_as_many_columns_as_fit():
    from gpucart.engine.cpu.binned_bundles import bundle

    n_values = np.array([2, 128, 256, 4, 2, 2, 2, 2, 3])
    last_bins = (n_values - 1).astype(np.uint8)[:, None]
    assert bundle(last_bins, n_values, 256).codes[0, 0].tolist() == [191, 255, 255, 0, 0, 0, 0, 0]
    assert bundle(last_bins, n_values, 3).n_bundles == len(n_values)


@pytest.mark.gpu
def test_the_gpu_gives_the_reference_s_bits():
    with tuned("cuda", tile_rows=150):
        for seed in range(12):
            case = random_case(seed, 5)
            assert list(grown_on("cuda", *case)) == list(grown_on("numpy", *case)), seed


def test_a_full_slice_of_the_largest_terms_does_not_overflow():
    X = (np.arange(2 * 65_535) > 70_000)[:, None] * 1.0
    y, w = np.where(X[:, 0], 1, -1) * (1 - 2.0**-53), np.full(len(X), 1 - 2.0**-53)
    sample = table_of(X, y, w)
    case = sample, job_for(sample, Recipe(SQUARED_ERROR, 1, 2, 1)), [(y, None, 0)]
    with mock.patch("gpucart.engine.cpu.binned_space._CELLS_PER_THREAD", 10**6):
        assert list(grown_on("cpu", *case)) == list(grown_on("numpy", *case))


def test_more_cores_take_no_more_memory_for_a_short_wide_table(monkeypatch):
    from gpucart.engine.cpu import binned_space, threads

    monkeypatch.setattr(binned_space, "_CELLS_PER_THREAD", 1)
    monkeypatch.setattr(binned_space, "_SMALL_BYTES", 1 << 20)
    X = np.random.default_rng(0).normal(size=(300, 16))
    sample = table_of(X, X[:, 0] * X[:, 1])
    job = job_for(sample, Recipe(SQUARED_ERROR, 6, 2, 1))
    edges = binned.cutting_edges(sample, None)
    space = binned_space.make_space(sample, edges, job, threads.KernelThreads(64))
    assert space.packed.nbytes <= 1 << 20
    case = sample, job, [(sample.y, None, 0)]  # with fewer slices than threads
    assert list(grown_on("cpu", *case)) == list(grown_on("numpy", *case))


def test_with_few_values_the_tree_is_the_exact_one():
    rng, engine = np.random.default_rng(0), NumpyEngine()
    X = rng.integers(0, 200, (2000, 3)).astype(float)
    y = np.sin(X[:, 0] / 30) * X[:, 1] + rng.normal(size=len(X))
    X[::7, 0] = np.nan
    sample = table_of(X, y)
    job = job_for(sample, Recipe(SQUARED_ERROR, 4, 2, 20, gap_rule=ALWAYS_LEARN))
    grower = engine.binned_grower(sample, binned.cutting_edges(sample, None), job)
    (tree, leaves), exact = grower.grow(y, None, 0), engine.grower(sample).grow(job, no_report)
    assert leaves.tolist() == engine.route(exact, X).tolist()
    assert tree.nodes["value"] == pytest.approx(exact.nodes["value"], abs=1e-6)


def test_rare_values_get_bins_and_a_frequent_one_leaves_enough():
    rng = np.random.default_rng(0)
    flag, mostly_zero = np.arange(5000) == 7, rng.random(5000) * (rng.random(5000) < 0.2)
    edges = binned.cutting_edges(table_of(np.column_stack([flag, mostly_zero]), None), None)
    assert edges[0, :2].tolist() == [0.5, np.inf]
    assert 240 < np.isfinite(edges[1]).sum() < 255
    assert edges[1, 0] < np.sort(mostly_zero[mostly_zero > 0])[0]


@pytest.mark.gpu
def test_a_round_waits_for_the_gpu_no_more_often_for_being_deep(emulated):
    shallow, deep = (gpu_traffic.per_round(depth, 300) for depth in (1, 3))
    assert deep["waits"] == shallow["waits"]
    assert deep["kernel launches"] > shallow["kernel launches"]
