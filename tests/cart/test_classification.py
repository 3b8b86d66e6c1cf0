"""Priors, costs, pruning by impurity and the class report."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.model_selection import KFold

from gpucart import CARTClassifier, InputError
from gpucart.model import memory
from gpucart.targets import classification
from tests.support.mixed import as_classes, assert_same_model, mixed, rows_by_node

PRIORS, COSTS = np.array([0.6, 0.1, 0.3]), np.array([[0, 1, 4.0], [3, 0, 1], [1, 1, 0]])
X, SIGNAL = mixed(150)
Y = as_classes(SIGNAL, 3)
W = np.random.default_rng(0).uniform(0.2, 3, 150)


def class_weights(y, w):
    return np.array([w[y == label].sum() for label in "pqr"])


def emphasis(y, w):
    return PRIORS * w.sum() / class_weights(y, w)


def codes(y):
    return np.searchsorted(list("pqr"), y)


def test_nodes_predict_the_cheapest_class(engine):
    model = CARTClassifier(textbook=True, priors=PRIORS, costs=COSTS, cv=None, **engine).fit(
        X, Y, W
    )
    nodes, probabilities = model.nodes(), model.predict_proba(X)
    for node, rows in enumerate(rows_by_node(model, X)):
        mass = class_weights(Y[rows], W[rows]) * emphasis(Y, W)
        assert nodes["value"][node] == "pqr"[np.argmin(mass @ COSTS)]
        assert nodes["risk"][node] == pytest.approx((mass @ COSTS).min())
        assert nodes["weight"][node] == pytest.approx(W[rows].sum())
        if nodes["leaf"][node]:
            assert probabilities[rows[0]] == pytest.approx(mass / mass.sum())


def test_priors_and_costs_split_as_altered_weights_do(engine):
    complete = X[["age", "debt"]].fillna(0)
    altered = W * (emphasis(Y, W) * COSTS.sum(axis=1) / (PRIORS @ COSTS.sum(axis=1)))[codes(Y)]
    settings = {"cv": None, "max_depth": 2, "prune_by": "impurity"} | engine
    found = CARTClassifier(priors=PRIORS, costs=COSTS, **settings).fit(complete, Y, W).nodes()
    expected = CARTClassifier(**settings).fit(complete, Y, altered).nodes()
    for name in ("feature", "threshold", "gain"):
        np.testing.assert_allclose(found[name], expected[name])


@pytest.mark.parametrize(
    "form",
    [
        {"priors": {"r": 3, "p": 6, "q": 1}},
        {"priors": pd.Series({"r": 3, "p": 6, "q": 1})},
        {"costs": {"p": {"r": 4}, "q": {"p": 3}}},
        {"costs": pd.DataFrame(COSTS, list("pqr"), list("pqr")).iloc[::-1, ::-1]},
    ],
)
def test_forms_of_priors_and_costs(form):
    plain = {"priors": [6, 1, 3], "costs": COSTS.tolist(), "cv": 2}
    assert_same_model(*(CARTClassifier(**s).fit(X, Y) for s in (plain | form, plain)))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"priors": "even"}, "'data', 'equal' or one per class"),
        ({"priors": [0.5, 0.5]}, "each of the classes 'p', 'q', 'r'"),
        ({"priors": 0.5}, "each of the classes"),
        ({"priors": {"p": 1, "q": 1}}, "each of the classes"),
        ({"priors": {"p": 1, "q": 1, "z": 1}}, "names 'z'"),
        ({"priors": [1, 0, 1]}, "positive"),
        ({"priors": [1, -1, 1]}, "positive"),
        ({"priors": [1, np.nan, 1]}, "finite"),
        ({"costs": [[0, 1], [1, 0]]}, "3 × 3"),
        ({"costs": [[0, 1, 1], [1, 0], [1, 1, 0]]}, "equal length"),
        ({"costs": COSTS + 1}, "diagonal"),
        ({"costs": -COSTS}, "between 0 and"),
        ({"costs": COSTS * [[1], [0], [1]]}, "class 'q' is free"),
        ({"costs": {"p": 2}}, "must be a matrix"),
        ({"costs": {"p": {"z": 2}}}, "names 'z'"),
        ({"costs": {"p": {"q": [1, 2]}}}, "must be a matrix"),
        ({"costs": pd.Series({"p": 2})}, "must be a matrix"),
        ({"prune_by": "gini"}, "prune_by"),
    ],
)
def test_bad_priors_and_costs(setting, message):
    with pytest.raises(InputError, match=message):
        CARTClassifier(**setting).fit(X, Y)


def test_priors_undo_the_class_shares_of_a_test_sample(engine):
    X_test, signal = mixed(120, seed=1)
    y_test, w_test = as_classes(signal, 3), np.ones(120)
    errors = []
    for w in (w_test, np.where(y_test == "q", 30.0, 1)):
        model = CARTClassifier(priors=PRIORS, costs=COSTS, **engine)
        errors.append(model.fit(X, Y, test=(X_test, y_test, w)).sequence_["test_error"])

    def cost(leaves):
        predicted = model.prune(leaves=leaves).set_params(device="numpy").predict(X_test)
        return emphasis(y_test, w_test)[codes(y_test)] @ COSTS[codes(y_test), codes(predicted)]

    expected = [cost(leaves) / cost(1) for leaves in model.sequence_["leaves"]]
    np.testing.assert_allclose(errors, [expected, expected])


def test_an_unknown_class_costs_the_worst_mistake():
    model = CARTClassifier(costs=COSTS, cv=None).fit(X, Y)
    y = np.where(np.arange(150) < 20, "z", Y)
    predicted = codes(model.predict(X))
    cost = np.where(y == "z", COSTS.max(axis=0)[predicted], COSTS[codes(Y), predicted])
    assert model.evaluate(X, y).mean_loss == pytest.approx(cost.mean())
    with pytest.raises(InputError, match="none of the classes"):
        model.evaluate(X, codes(Y))


def test_a_class_absent_from_a_fold(engine):
    folds = np.where(Y == "q", 0, np.arange(150) % 3)
    model = CARTClassifier(textbook=True, priors=PRIORS, costs=COSTS, cv=folds, **engine).fit(
        X, Y, W
    )
    held = model.held_out_predictions()
    assert not held["probability_q"][folds == 0].any()
    np.testing.assert_allclose(sum(held[f"probability_{label}"] for label in "pqr"), 1)
    cost = (W * emphasis(Y, W)[codes(Y)]) @ COSTS[codes(Y), codes(held["prediction"])]
    (error,) = model.sequence_["test_error"][model.sequence_["leaves"] == model.get_n_leaves()]
    assert error == pytest.approx(cost / model.nodes()["risk"][0])


@pytest.mark.parametrize("seed", range(3))
def test_very_light_rows_keep_their_probabilities(seed, engine):
    w = 10 ** np.random.default_rng(seed).uniform(-40, 40, 150)
    settings = {"priors": PRIORS, "prune_by": "impurity", "min_samples_split": 4}
    model = CARTClassifier(textbook=True, cv=2, select="largest", **settings, **engine).fit(X, Y, w)
    assert np.isfinite(model.sequence_["test_se"]).all()
    nodes, probabilities = model.nodes(), model.predict_proba(X)
    for node, rows in enumerate(rows_by_node(model, X)):
        mass = class_weights(Y[rows], w[rows]) * emphasis(Y, w)
        np.testing.assert_allclose(nodes["weight"][node], w[rows].sum())
        if nodes["leaf"][node]:
            np.testing.assert_allclose(probabilities[rows[0]], mass / mass.sum())


@pytest.mark.parametrize("prune_by", ["error", "impurity"])
def test_a_class_of_almost_no_weight_gives_no_nan(prune_by):
    model = CARTClassifier(priors="equal", costs=COSTS * 1e12, prune_by=prune_by, cv=2)
    model.fit(X, Y, np.where(Y == "q", 1e-300, 1e300))
    assert np.isfinite([model.sequence_["test_error"], model.sequence_["test_se"]]).all()
    np.testing.assert_allclose(model.prune(select="largest").predict_proba(X).sum(axis=1), 1)


def test_a_rare_class_is_pruned_by_impurity(caplog):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 10, (2000, 2))
    y = rng.random(2000) < np.where(x[:, 0] == 9, 0.25, 0.01)
    assert CARTClassifier(textbook=True, prune_by="error").fit(x, y).get_n_leaves() == 1
    assert not caplog.text
    model = CARTClassifier(textbook=True, select="1se").fit(x, y)
    assert model.prune_by_ == "impurity"
    assert "pruned by impurity" in caplog.text
    assert model.predict_proba([[9, 0]])[0, 1] == pytest.approx(y[x[:, 0] == 9].mean())
    assert_same_model(
        model, CARTClassifier(textbook=True, select="1se", prune_by="impurity").fit(x, y)
    )
    assert CARTClassifier(textbook=True, priors="equal").fit(x, y).prune_by_ == "error"

    brier = metrics.brier_score_loss(y, model.held_out_predictions()["probability_True"])
    (error,) = model.sequence_["test_error"][model.sequence_["leaves"] == model.get_n_leaves()]
    assert error == pytest.approx(brier / y.var())


def assert_report(report, y, predicted, probabilities, w, fold=0):
    confusion = metrics.confusion_matrix(y, predicted, sample_weight=w)
    np.testing.assert_allclose(report.confusion, confusion)
    recall = metrics.recall_score(y, predicted, average=None, sample_weight=w)
    np.testing.assert_allclose(report.class_error, 1 - recall, atol=1e-12)
    areas = []
    for label, score in zip(report.classes, probabilities.T, strict=True):
        pairs = np.outer(w * (y == label), w * (y != label)) * np.equal.outer(fold, fold)
        areas.append(np.average((1 + np.sign(score[:, None] - score)) / 2, weights=pairs))
    assert report.roc_auc == pytest.approx(np.mean(areas))
    if np.isscalar(fold):
        area = metrics.roc_auc_score(y[:, None] == report.classes, probabilities, sample_weight=w)
        assert report.roc_auc == pytest.approx(area)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("priors", ["data", "equal"])
def test_class_report_equals_scikit_learns(n_classes, priors):
    y = as_classes(SIGNAL, n_classes)
    folds = [f for seed in (0, 1) for f in KFold(3, shuffle=True, random_state=seed).split(X)]
    model = CARTClassifier(priors=priors, cv=folds).fit(X, y, W).prune(leaves=6)
    for report in (model.class_report(), model.evaluate(X, y, W).classes):
        assert_report(report, y, model.predict(X), model.predict_proba(X), W)
    held = model.held_out_predictions()
    probabilities = np.column_stack([held[f"probability_{label}"] for label in model.classes_])
    rows, report = held["row"], model.class_report(held_out=True)
    assert_report(report, y[rows], held["prediction"], probabilities, W[rows] / 2, held["fold"])


def test_folds_keep_no_table_of_nodes_by_classes():
    rng = np.random.default_rng(0)
    model = CARTClassifier(cv=3, device="numpy").fit(rng.random((400, 1)), np.arange(400) % 200)
    assert len(pickle.dumps(model._model.held_out)) < 3 * 400 * 40


def test_blocks_of_nodes_change_nothing(monkeypatch):
    models = [CARTClassifier(priors=PRIORS, cv=2, prune_by=by) for by in ("error", "impurity")]
    expected = [model.fit(X, Y, W).prune(leaves=5) for model in models]
    monkeypatch.setattr(classification, "_BLOCK_CELLS", 15)
    for model, whole in zip(models, expected, strict=True):
        assert_same_model(model.fit(X, Y, W).prune(leaves=5), whole)


def test_too_many_classes_are_refused_at_once(monkeypatch):
    x = np.zeros((4002, 1))
    with pytest.raises(InputError, match=r"2,001 classes in 4,001 rows.*an ID"):
        CARTClassifier().fit(x[1:], np.arange(4001) % 2001)
    monkeypatch.setattr(memory, "physical_memory", lambda: 1e8)
    with pytest.raises(InputError, match=r"1,600 nodes.*max_depth or raise min_samples_split"):
        CARTClassifier().fit(x, np.arange(4002) % 2001)
    assert CARTClassifier(max_depth=2, cv=None).fit(x, np.arange(4002) % 2001).get_n_leaves() == 1
