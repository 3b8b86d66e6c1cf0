"""Drawing columns in each node, and growing several trees at once."""

from dataclasses import replace

import numpy as np
import pytest

from gpucart import CARTClassifier, CARTRegressor
from gpucart.cart.growing import make_plan
from gpucart.engine import draws
from gpucart.engine.arithmetic import GINI, SQUARED_ERROR
from gpucart.engine.base import Job, Recipe, no_report
from gpucart.engine.choice import choose_engine
from gpucart.engine.cpu.subtree_space import MOST_MEMBERS
from gpucart.targets.reading import read_training
from gpucart.tree.records import cut_out
from tests import emulator
from tests.support.engines import random_sizes, tally_all_columns, tuned
from tests.support.growing import assert_same_trees, grow, sample_of
from tests.support.tables import awkward_analysis, friedman


def forest(device, estimator, X, y, weights, max_features, together, n_trees=3):
    """Trees on bootstrap samples, as bytes with their pools in a standard order."""
    kind = estimator._target
    sample, schema = read_training(X, y, weights, None, kind, estimator.categorical_features)
    plan = make_plan(estimator, schema)
    engine, everywhere = choose_engine(device, 2, sample.X, 0, True), np.ones(X.shape[1], bool)
    recipe = plan.recipe._replace(max_features=max_features)
    with engine.running():
        placed, jobs = sample.moved(engine.place), []
        for seed in range(n_trees):
            w = np.random.default_rng(seed).poisson(1, len(y)) + (seed == 0) + 0.0
            w[np.argmax(np.ones(len(y)) if sample.w is None else sample.w)] = 1
            w *= 1 if sample.w is None else sample.w
            rows = np.flatnonzero(w).astype(np.int32)
            job = Job(recipe, rows, placed.y, None, plan.column_factor, everywhere, np.empty(0))
            jobs.append(replace(job, weight=engine.place(w), seed=seed))
        grower = engine.grower(placed)
        trees = grower.grow_all(jobs) if together else (grower.grow(j, no_report) for j in jobs)
        return [cut_out(tree, slice(None)) for tree in trees]


@pytest.mark.parametrize(
    ("device", "seed"), [("cpu", s) for s in range(120)] + [("cuda", s) for s in range(24)]
)
def test_every_engine_draws_alike(device, seed, monkeypatch):
    classify, arguments, settings = awkward_analysis(seed, 200 if device == "cpu" else 100)
    if not classify:
        settings["criterion"] = "squared_error"
    if seed % 2:
        settings["max_surrogates"] = 0
        monkeypatch.setattr("gpucart.engine.cpu.subtree_space.SORTING_COST", 1)
    if seed // 2 % 2:
        tally_all_columns(monkeypatch)
    estimator = (CARTClassifier if classify else CARTRegressor)(**settings)
    table = estimator, arguments["X"], arguments["y"], arguments["sample_weight"], seed % 3 + 1
    expected = forest("numpy", *table, together=False)
    sizes = random_sizes(seed) | {"forest_rows": [1, 2, 9][seed // 3 % 3] * len(arguments["y"])}
    sizes |= {"subtree_rows": 16 + seed % 20} if device == "cuda" else {}
    with emulator.configure(seed=seed):
        assert_same_trees(forest(device, *table, together=True), expected)
        with tuned(device, **sizes):
            assert_same_trees(forest(device, *table, together=True), expected)


def test_columns_are_drawn_evenly_and_without_repeats():
    keys = draws.node_key(draws.seed_key(1) + np.arange(60_000, dtype=np.uint64), 3)
    order = draws.drawn_columns(keys, 6, 0, 6)
    assert (np.sort(order, axis=1) == np.arange(6)).all()
    pairs = np.bincount(6 * order[:, 0] + order[:, 1], minlength=36).reshape(6, 6)
    assert np.abs(pairs[~np.eye(6, dtype=bool)] - 2000).max() < 4 * np.sqrt(2000)
    np.testing.assert_array_equal(draws.drawn_columns(keys, 6, 4, 4), order[:, 4:])


def test_a_node_draws_until_a_column_can_split_it():
    X = np.zeros((64, 12))
    X[:, 7] = np.arange(64)
    estimator = CARTRegressor(min_samples_split=2)
    (tree,) = forest("numpy", estimator, X, X[:, 7], None, 1, together=False, n_trees=1)
    assert len(tree.nodes) == 127


def test_equal_columns_share_the_splits():
    X, y = friedman(400)
    X = np.repeat(X[:, :1], 4, axis=1)
    estimator = CARTRegressor(min_samples_split=2, max_surrogates=0)
    (tree,) = forest("numpy", estimator, X, y, None, 3, together=False, n_trees=1)
    assert np.bincount(tree.nodes["feature"] + 1)[1:].min() > 70


def test_trees_share_launches(emulated):
    X, y = friedman(300)
    launches = []
    for n_trees in (1, 4):
        emulated.counters.reset()
        with tuned("cuda", subtree_rows=32):
            forest("cuda", CARTRegressor(max_depth=2), X, y, None, 3, True, n_trees)
        launches.append(emulated.counters.launches["partition_rows"])
    assert launches == [2, 2]


@pytest.mark.parametrize("n_classes", [0, 3])
def test_the_largest_subtree_numbers_all_its_members(n_classes):
    """Ranks and members fill their 16 bits, in a list, a tally of values and one of levels."""
    rng, n = np.random.default_rng(0), MOST_MEMBERS
    X = np.column_stack([rng.random(n), rng.integers(0, 3000, n), rng.permutation(n)])
    y = X[:, 0] + X[:, 1] / 3000 + rng.random(n)
    X[::9, :2] = np.nan
    sample = sample_of(X, y // 1 if n_classes else y, n_classes=n_classes, categories=[2])
    recipe = Recipe(GINI if n_classes else SQUARED_ERROR, 2, 2, 1, max_features=1)
    for column, factor in enumerate(np.eye(3)):
        expected, leaves = grow(sample, recipe, factor=factor)
        found, found_leaves = grow(sample, recipe, "cpu", factor=factor)
        assert set(expected.nodes["feature"]) == {-1, column}
        assert_same_trees([found], [expected])
        assert found_leaves.tolist() == leaves.tolist()
