"""Every engine gives the NumPy engine's bits, however its work is divided."""

from unittest import mock

import numpy as np
import pytest

from gpucart import CARTClassifier, CARTRegressor, ForestRegressor
from gpucart.engine.cpu import refine
from tests import emulator
from tests.support.engines import FORCED, assert_same_bits, random_sizes, tally_all_columns, tuned
from tests.support.tables import awkward_analysis, awkward_table, friedman


def fitter(X, y, weights, classify, settings):
    estimator = CARTClassifier if classify else CARTRegressor
    return lambda device, **more: estimator(device=device, **settings, **more).fit(X, y, weights)


@pytest.mark.parametrize("seed", range(200))
def test_cpu_on_awkward_tables(seed):
    fit = fitter(*awkward_table(seed))
    expected = fit("numpy")
    assert_same_bits(fit("cpu", n_jobs=2), expected)
    with tuned("cpu", **random_sizes(seed)):
        assert_same_bits(fit("cpu", n_jobs=1 + seed % 2), expected)


@pytest.mark.parametrize("seed", range(72))
@pytest.mark.gpu
def test_cuda_on_awkward_tables(seed):
    table = awkward_table(seed, max_rows=200)
    fit = fitter(*table)
    expected = fit("numpy")
    with emulator.configure(seed=seed):
        assert_same_bits(fit("cuda"), expected)
        with tuned("cuda", **random_sizes(seed) | {"subtree_rows": 16 + seed % 40}):
            found = fit("cuda")
        assert_same_bits(found, expected)
        np.testing.assert_array_equal(found.apply(table[0]), expected.apply(table[0]))


@pytest.mark.parametrize(
    ("device", "seed"), [("cpu", s) for s in range(1000, 1080)] + [("cuda", s) for s in range(16)]
)
def test_bins_that_hold_many_values(device, seed):
    """With many more rows than bins, the bounds inside bins decide what is scanned."""
    X, y, weights, classify, settings = awkward_table(seed, max_rows=12_000)
    fit = fitter(X, y, weights, classify, settings | {"max_depth": 4, "cv": None})
    expected = fit("numpy")
    with tuned(device, subtree_rows=256, tile_rows=1500, refined_rows=2 + seed % 3 * 20):
        for n_jobs in (1, 2) if device == "cpu" else (1,):
            assert_same_bits(fit(device, n_jobs=n_jobs), expected)


def test_cpu_on_more_columns_than_a_pass_takes():
    """All are competitors, so each one's sums count. A forest's columns do not lie together."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(1500, 71)), rng.normal(size=1500)
    fit = fitter(X, y, None, False, {"max_depth": 3, "cv": None, "max_competitors": 70})
    forest = ForestRegressor(n_estimators=3, max_depth=4, max_features=65, random_state=0)
    expected = forest.set_params(device="numpy").fit(X, y).predict(X)
    with tuned("cpu", subtree_rows=16, drawn_subtree_rows=0, tile_rows=1100):
        assert_same_bits(fit("cpu", n_jobs=2), fit("numpy"))
        assert forest.set_params(device="cpu").fit(X, y).predict(X).tolist() == expected.tolist()


def analyser(seed, max_rows, **overrides):
    classify, arguments, settings = awkward_analysis(seed, max_rows)
    estimator, settings = CARTClassifier if classify else CARTRegressor, settings | overrides
    return arguments["X"], lambda device, **more: estimator(device=device, **settings, **more).fit(
        **arguments
    )


@pytest.mark.parametrize(
    ("device", "seed"), [("cpu", s) for s in range(240)] + [("cuda", s) for s in range(72)]
)
def test_all_features_together(device, seed, monkeypatch):
    if seed % 3 == 0:
        tally_all_columns(monkeypatch)
    X, fit = analyser(seed, 400 if device == "cpu" else 160)
    expected = fit("numpy")
    with emulator.configure(seed=seed):
        assert_same_bits(fit(device, n_jobs=2 if device == "cpu" else 4), expected)
        sizes = random_sizes(seed) | ({"subtree_rows": 24 + seed % 40} if device == "cuda" else {})
        with tuned(device, **sizes):
            found = fit(device, n_jobs=1 + seed % 2)
        assert_same_bits(found, expected)
        shuffled = np.random.default_rng(seed).permuted(X, axis=0)  # meets unseen levels and gaps
        leaves = (model.prune(select="largest").apply(shuffled) for model in (found, expected))
        np.testing.assert_array_equal(*leaves)


@pytest.mark.parametrize(
    ("device", "seed"),
    [("cpu", s) for s in range(2000, 2120)] + [("cuda", s) for s in range(2000, 2024)],
)
def test_all_features_in_bins_that_hold_many_values(device, seed):
    _, fit = analyser(seed, 8000, max_depth=3, cv=None)
    with tuned(device, subtree_rows=256, tile_rows=1500, refined_rows=2 + seed % 3 * 20):
        assert_same_bits(fit(device), fit("numpy"))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_fifty_thousand_levels(device):
    rng = np.random.default_rng(0)
    code = np.concatenate([np.arange(50_000), rng.integers(0, 50_000, 10_000)])
    X, y = np.column_stack([code, rng.random(len(code))]), rng.random(50_000)[code]
    fit = fitter(X, y, None, False, {"cv": None, "max_depth": 2, "categorical_features": [0]})
    expected = fit("numpy")
    assert len(expected.nodes()["left_levels"][0] + expected.nodes()["right_levels"][0]) == 50_000
    with emulator.configure(check_races=False):
        assert_same_bits(fit(device), expected)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_subsets_beyond_the_room_first_set_aside(device, monkeypatch):
    monkeypatch.setattr("gpucart.engine.cpu.finisher.LEVELS_PER_ROW", 1)
    monkeypatch.setattr("gpucart.engine.cuda.subtrees.LEVELS_PER_CELL", 0)
    rng = np.random.default_rng(0)
    X, y = np.column_stack([rng.permutation(300) for _ in range(10)]), 1.5 ** np.arange(300)
    fit = fitter(
        X, y, None, False, {"cv": None, "categorical_features": range(10), "max_depth": 20}
    )
    assert_same_bits(fit(device), fit("numpy"))


@pytest.mark.parametrize("classify", [False, True])
@pytest.mark.gpu
def test_default_sizes_on_a_larger_table(classify):
    X, y = friedman(70_000)
    fit = fitter(X, y // 8 if classify else y, None, classify, {"cv": 2, "min_samples_split": 200})
    expected = fit("numpy")
    assert_same_bits(fit("cpu"), expected)
    with emulator.configure(check_races=False):
        assert_same_bits(fit("cuda"), expected)


@pytest.mark.parametrize(("columns", "classes"), [(70, 0), (300, 3), (2, 1100)])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_many_columns_or_classes(device, columns, classes):
    """More than a warp has lanes for, or than shared memory holds."""
    rng = np.random.default_rng(columns)
    n = max(150, classes)
    X = np.round(rng.normal(size=(n, columns)), 2)
    y = rng.permutation(n) % classes if classes else X[:, -1] + rng.normal(size=n)
    fit = fitter(X, y, rng.random(n), classes > 0, {"cv": None, "max_depth": 3})
    expected = fit("numpy")
    with emulator.configure(check_races=classes < 100):
        assert_same_bits(fit(device), expected)
        with tuned(device, subtree_rows=n // 2):
            assert_same_bits(fit(device), expected)


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("device", ["numpy", "cpu"])
def test_row_order_does_not_matter(device, seed):
    X, y, weights, classify, settings = awkward_table(seed)
    fold = np.arange(len(y)) % 2
    if weights is not None:
        weights[:2] = weights.max()

    def fit(order):
        pairs = [
            (np.flatnonzero(fold[order] != k), np.flatnonzero(fold[order] == k)) for k in (0, 1)
        ]
        shuffled = X[order], y[order], None if weights is None else weights[order]
        return fitter(*shuffled, classify, settings | {"cv": pairs})(device)

    with tuned("cpu", **FORCED):
        assert_same_bits(
            fit(np.random.default_rng(seed).permutation(len(y))), fit(np.arange(len(y)))
        )


def test_memory_layout_does_not_matter(engine):
    X, y = friedman(300)
    expected = CARTRegressor(device="numpy", cv=None).fit(X, y)
    frozen = X.copy()
    frozen.flags.writeable = False
    strided = np.repeat(X[::-1], 2, axis=1)[::-1, ::2]
    for variant in (np.asfortranarray(X), X.astype(np.float64), X.astype(">f4"), strided, frozen):
        model = CARTRegressor(cv=None, **engine).fit(variant, y)
        assert_same_bits(model, expected)
        np.testing.assert_array_equal(model.predict(variant), expected.predict(X))


@pytest.mark.parametrize("seed", range(3000, 3150))
def test_the_finer_round_of_bounds_on_the_cpu(seed):
    _, fit = analyser(seed, 8000, max_depth=3, cv=None)
    always = mock.patch.multiple(
        refine, _PASS_COST=0, _ROW_COST=0, _BIN_COST=0, _ROWS_PER_CELL_BYTE=0, PARTS_COST=0
    )
    with always, tuned("cpu", subtree_rows=256):
        assert_same_bits(fit("cpu"), fit("numpy"))


@pytest.mark.parametrize("seed", range(10))
def test_weights_that_underflow_in_fixed_point(engine, seed):
    X, y = friedman(120, seed=seed)
    exposure, weights = np.ones(120), np.ones(120)
    exposure[0], weights[1::2] = 1e25, 1e-320
    found, expected = (
        CARTRegressor(criterion="poisson", cv=None, **where).fit(
            X, np.abs(y) // 1, weights, exposure=exposure
        )
        for where in (engine, {"device": "numpy"})
    )
    assert_same_bits(found, expected)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_values_that_differ_in_their_last_bits_alone(device, seed):
    rng = np.random.default_rng(seed)
    centres = rng.choice([-3.0, -1e-310, 0.7, 1e300], (200, 2))
    X = (centres.view(np.int64) + rng.integers(0, rng.choice([5, 1 << 17]), (200, 2))).view(float)
    X[::11, 0] = np.nan
    fit = fitter(X, rng.random(200), None, False, {"cv": None, "min_samples_split": 2})
    assert_same_bits(fit(device), fit("numpy"))
