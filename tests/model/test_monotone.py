"""Monotone constraints hold for the fitted function, whatever else a row has or lacks."""

import itertools
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize

import gpucart
from gpucart import (
    BoostingClassifier,
    BoostingRegressor,
    CARTClassifier,
    CARTRegressor,
    CARTSurvival,
    ForestClassifier,
    ForestRegressor,
)
from gpucart.cli import commands
from gpucart.engine.arithmetic import SQUARED_ERROR
from gpucart.engine.base import Recipe
from gpucart.errors import InputError
from gpucart.tree.tree import Tree
from tests.support.ensembles import assert_same_ensemble, estimates
from tests.support.growing import grow, sample_of
from tests.support.mixed import as_classes, as_counts, assert_same_model, mixed

DIRECTIONS = {"debt": -1, "grade": 1, "since": 1}
FEW = {"n_estimators": 4, "min_samples_leaf": 2}
TREES = {
    "means": (CARTRegressor, {}),
    "shrunk": (CARTRegressor, {"shrink": "cv"}),
    "textbook": (CARTRegressor, {"textbook": True}),
    "forced": (CARTRegressor, {"forced_splits": {"": "shop", "L": "debt", "R": ("age", 0.5)}}),
    "rates": (CARTRegressor, {"criterion": "poisson"}),
    "survival": (CARTSurvival, {}),
    "classes": (CARTClassifier, {}),
    "costs": (CARTClassifier, {"priors": [0.3, 0.7], "costs": [[0, 3], [1, 0]]}),
    "entropy": (CARTClassifier, {"criterion": "entropy", "textbook": True, "prune_by": "impurity"}),
}
ENSEMBLES = {
    "forest": (ForestRegressor, FEW),
    "plain forest": (ForestClassifier, FEW | {"leaf_shrink": 0}),
    "forest of classes": (ForestClassifier, FEW | {"class_weight": {"p": 1, "q": 3}}),
    "forest of rates": (ForestRegressor, FEW | {"criterion": "poisson"}),
    "exact boosting": (BoostingRegressor, FEW | {"textbook": True, "learning_rate": 0.6}),
    "log_loss": (BoostingClassifier, FEW | {"learning_rate": 1.0}),
} | {
    loss: (BoostingRegressor, FEW | {"loss": loss, "learning_rate": 0.6})
    for loss in ("squared_error", "poisson", "gamma", "tweedie", "absolute_error", "quantile")
}


def table(n, seed):
    """The target goes with the constraints only on the whole, and its gaps say something."""
    X, y = mixed(n, seed)
    days = np.random.default_rng(seed).integers(0, 50, n)
    X["since"] = pd.Series(pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D"))
    return X, y + np.sin(4 * X["debt"].fillna(0.4).to_numpy()) + np.sin(days / 4) + days / 30


def fitted(case, seed, n=240, **more):
    (kind, settings), (X, y) = case, table(n, seed)
    given = {"sample_weight": np.random.default_rng(seed).uniform(0.2, 3, n)} if seed % 2 else {}
    target = settings.get("criterion", settings.get("loss"))
    if kind is CARTSurvival:
        y, given["event"] = np.exp(-y), np.arange(n) % 4 > 0
    if target in ("poisson", "tweedie"):
        y, given["exposure"] = as_counts(y / 2, seed)
    y = (
        as_classes(y, 2)
        if hasattr(kind, "predict_proba")
        else np.exp(y)
        if target == "gamma"
        else y
    )
    settings = {"monotonic_cst": DIRECTIONS, "device": "numpy"} | settings | more
    return kind(**settings).fit(X, y, **given)


def probes(seed):
    """By constrained column: new rows with many gaps, each with a rising run of its values."""
    rows, found = table(40, seed + 100)[0], {}
    rows = rows.mask(np.random.default_rng(seed).random(rows.shape) < 0.25)
    runs = {
        "debt": np.r_[-np.inf, np.linspace(-3, 3, 60), np.inf],
        "grade": pd.Categorical(["low", "mid", "high"], dtype=rows["grade"].dtype),
        "since": pd.date_range("2019-12-30", periods=55),
    }
    for name, run in runs.items():
        repeated = rows.loc[rows.index.repeat(len(run))].reset_index(drop=True)
        found[name] = repeated.assign(**{name: run[np.tile(np.arange(len(run)), len(rows))]})
    return found


def steps(model, probed):
    """Each change from one value to the next, with the sign that its constraint asks for."""
    found = []
    for name, X in probed.items():
        figures = [model.predict(X)]
        if hasattr(model, "predict_proba"):
            figures = [figures[0] == "q", model.predict_proba(X)[:, 1]]
        found += [DIRECTIONS[name] * np.diff(1.0 * f.reshape(40, -1)).ravel() for f in figures]
    return np.concatenate(found)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", TREES)
def test_every_tree_that_can_be_chosen_is_monotone(name, seed):
    model, probed = fitted(TREES[name], seed, cv=2, select="largest"), probes(seed)
    assert steps(model, probed).max() > 0
    leaves, inner = model.sequence_["leaves"], np.flatnonzero(model.nodes()["leaf"] == 0)
    choices = [model.prune(leaves=int(k)) for k in leaves[:: 1 + len(leaves) // 6]]
    choices += [model.prune(depth=3), model.collapse(inner[2::3])]
    for chosen in choices:
        assert steps(chosen, probed).min() >= 0


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("name", ENSEMBLES)
def test_ensembles_are_monotone(name, seed):
    found = steps(fitted(ENSEMBLES[name], seed), probes(seed))
    assert found.min() >= 0
    assert found.max() > 0


@pytest.mark.parametrize("case", [TREES["means"], ENSEMBLES["forest"], ENSEMBLES["log_loss"]])
def test_without_constraints_the_probes_find_a_fall(case):
    untested = {"cv": None, "monotonic_cst": None}
    assert steps(fitted(case, 0, **untested), probes(0)).min() < 0


def test_every_engine_gives_the_same_bits(engine):
    tree = {"cv": 2, "max_depth": 4}
    assert_same_model(*(fitted(TREES["costs"], 1, 120, **tree, **own) for own in (engine, {})))
    for case in (ENSEMBLES["forest"], ENSEMBLES["log_loss"]):
        few = {"n_estimators": 2, "max_depth": 4}
        assert_same_ensemble(*(fitted(case, 0, 120, **few, **own) for own in (engine, {})))


@pytest.mark.parametrize("name", ["means", "shrunk", "rates", "classes", "forest", "log_loss"])
def test_a_saved_model_keeps_its_constraints(name, tmp_path):
    given = pd.Series(DIRECTIONS) if name == "means" else DIRECTIONS
    model, X = fitted((TREES | ENSEMBLES)[name], 1, cv=2, monotonic_cst=given), probes(0)["debt"]
    model.save(tmp_path / "model.cart")
    loaded = gpucart.load(tmp_path / "model.cart")
    assert_array_equal(estimates(loaded, X), estimates(model, X))
    assert loaded.monotonic_cst == DIRECTIONS
    assert loaded.summary() == model.summary()
    assert ": increasing in grade, since; decreasing in debt" in loaded.summary()
    if name in TREES:
        pd.testing.assert_frame_equal(loaded.segments().to_pandas(), model.segments().to_pandas())


@pytest.mark.parametrize("name", ["means", "rates", "classes"])
def test_a_trees_figures_are_those_of_its_function_and_its_rows(name):
    (kind, settings), (X, y) = TREES[name], table(300, 0)
    given = {}
    if name == "rates":
        y, given["exposure"] = as_counts(y / 2)
    y = as_classes(y, 2) if name == "classes" else y
    settings = settings | ({"textbook": True, "prune_by": "impurity"} if name == "classes" else {})
    model = kind(monotonic_cst=DIRECTIONS, cv=None, **settings).fit(X, y, **given)
    judged = model.evaluate(X, y, **given).sequence
    assert_allclose(model.sequence_["train_error"], judged["test_error"], rtol=1e-9)
    assert (np.diff(model.sequence_["train_error"]) > 0).all()

    y, segments = (
        (y == "q") if name == "classes" else y,
        model.segments(*["q"][: name == "classes"]),
    )
    leaves, exposure = model.apply(X), given.get("exposure", np.ones(len(y)))
    observed = (np.bincount(leaves, y)[1:] / np.bincount(leaves, exposure)[1:])[
        segments["leaf"] - 1
    ]
    assert_allclose(segments["mean" if name == "means" else "rate"], observed, atol=1e-6)


def test_held_out_probabilities_are_the_folds_own(tmp_path):
    (X, y), folds = table(200, 0), np.arange(200) % 2
    y, settings = as_classes(y, 2), {"monotonic_cst": DIRECTIONS, "max_depth": 5}
    model = CARTClassifier(cv=folds, select="largest", **settings).fit(X, y)
    alone = CARTClassifier(cv=None, **settings).fit(X[folds == 0], y[folds == 0])
    tested = CARTClassifier(select="largest", **settings)
    tested.fit(X[folds == 0], y[folds == 0], test=(X[folds == 1], y[folds == 1]))
    expected = alone.predict_proba(X[folds == 1])[:, 1]
    assert_array_equal(tested.held_out_predictions()["probability_q"], expected)
    for own in (model, tested):
        own.save(tmp_path / "model.cart")
        loaded = gpucart.load(tmp_path / "model.cart")
        assert loaded.class_report(held_out=True).roc_auc == own.class_report(held_out=True).roc_auc


@pytest.mark.parametrize("gap_target", [-5, 5])
def test_a_gap_may_mean_more_or_less_than_any_value(gap_target):
    x = np.r_[np.arange(60.0), [np.nan] * 30][:, None]
    y = np.where(np.isnan(x[:, 0]), gap_target, x[:, 0] >= 30)
    model = CARTRegressor(monotonic_cst=[1], cv=None).fit(x, y)
    assert_array_equal(model.predict(x), y)


def random_tree(seed):
    rng = np.random.default_rng(seed)
    X = rng.random((60, 3))
    y = X @ [1, -1, 1] + rng.normal(size=60)
    grown, _ = grow(sample_of(X, y), Recipe(SQUARED_ERROR, 4, 2, 1))
    tree = Tree(grown.nodes, grown.class_weight, constraints=(1, -1, 0))
    return tree, tree.order


def pairs_in_order(tree, order):
    """The leaves, by their place, of which the first may not exceed the second."""
    place, size = np.cumsum(order.size == 1) - 1, order.size
    for node, right in zip(tree.shape.inner, tree.shape.right, strict=True):
        sides = [
            [place[i] for i in range(c, c + size[c]) if size[i] == 1] for c in (node + 1, right)
        ]
        if order.direction[node]:
            yield from itertools.product(*sides[:: order.direction[node]])


@pytest.mark.parametrize("seed", range(8))
def test_clipped_nodes_are_in_order_however_the_tree_is_cut(seed):
    tree, order = random_tree(seed)
    values = order.values(tree.nodes["value"])
    for depth in range(1, 5):
        kept = tree.shape.depth[tree.shape.inner] < depth
        top, own = tree.with_splits(kept), values[tree.shape.of_parent(kept, True)]
        assert_array_equal(top.order.values(top.nodes["value"]), own)
        leaves = own[top.shape.size == 1]
        assert all(leaves[low] <= leaves[high] for low, high in pairs_in_order(top, top.order))


@pytest.mark.parametrize("seed", range(8))
def test_pooled_leaves_are_the_nearest_in_order(seed):
    tree, order = random_tree(seed)
    given, weights = (tree.nodes[name][order.size == 1] for name in ("value", "weight"))
    low, high = np.array(list(pairs_in_order(tree, order))).T
    found = order.leaf_values(given, weights)
    assert (found[low] <= found[high]).all()
    rises = np.eye(len(given))[high] - np.eye(len(given))[low]
    limits = {"type": "ineq", "fun": lambda v: rises @ v, "jac": lambda v: rises}
    best = minimize(lambda v: weights @ (v - given) ** 2, 0 * given, constraints=limits, tol=1e-10)
    assert_allclose(found, best.x, atol=1e-4)


def test_constraints_of_zero_change_nothing():
    pair = (fitted(TREES["means"], 0, cv=2, monotonic_cst=own) for own in ([0] * 5, None))
    assert_same_model(*pair)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotonic_cst": {"shop": 1}}, "'shop' cannot have a monotone constraint, since its lev"),
        ({"monotonic_cst": {"dept": 1}}, "monotonic_cst names 'dept'.*did you mean 'debt'"),
        ({"monotonic_cst": {"debt": 2}}, r"'debt' must be 1 \(increasing\), -1 .* not 2"),
        ({"monotonic_cst": [1, 0]}, "one entry for each of the 5 columns"),
        ({"monotonic_cst": "debts"}, "must be a dict by column"),
        ({"criterion": "absolute_error"}, "absolute error takes no monotone constraints"),
        (
            {"monotonic_cst": {"debt": 1}, "forced_splits": ("debt", 0.0)},
            "goes against monotonic_cst",
        ),
    ],
)
def test_what_cannot_be_constrained_is_named(settings, message):
    with pytest.raises(InputError, match=message):
        fitted((CARTRegressor, settings), 0)


@pytest.mark.parametrize("kind", [CARTClassifier, ForestClassifier, BoostingClassifier])
def test_three_classes_are_refused(kind):
    X, y = table(60, 0)
    with pytest.raises(InputError, match="a numeric target or two classes, not 3 classes"):
        kind(monotonic_cst=DIRECTIONS).fit(X, as_classes(y, 3))


def test_the_command_line_names_the_columns(tmp_path, monkeypatch):
    def run(options):
        line = f"fit data.csv --target y --features age,debt,shop --max-depth 3 {options}"
        return CliRunner().invoke(commands, shlex.split(line), catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    X, y = table(120, 0)
    X.assign(y=as_classes(y, 2)).to_csv("data.csv", index=False)
    for more in ("--cv 2", "--model boosting --n-estimators 2"):
        report = run(f"--increasing age --decreasing debt --out m.cart {more}").stdout
        assert "Monotone (probability of q): increasing in age; decreasing in debt" in report
        assert gpucart.load("m.cart").monotonic_cst == {"age": 1, "debt": -1}
    assert "'age' cannot be both" in run("--increasing age --decreasing debt,age").stderr
    assert "--increasing names 'aeg', which is not a predictor" in run("--increasing aeg").stderr
