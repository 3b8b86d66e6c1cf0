"""Ways to test a sequence and choose from it, each against refitting or plain scoring."""

import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.special import xlogy
from sklearn.model_selection import PredefinedSplit, StratifiedKFold

from gpucart import CARTClassifier, CARTRegressor, InputError
from tests.support.engines import assert_same_bits, assert_same_table
from tests.support.mixed import as_classes, as_counts, assert_same_model, mixed

X, Y = mixed(150)
W = np.random.default_rng(0).uniform(0.2, 3, 150)
FOLDS = np.arange(150) % 3
LOSSES = {
    "squared_error": lambda y, predicted: (y - predicted) ** 2,
    "absolute_error": lambda y, predicted: np.abs(y - predicted),
    "poisson": lambda y, mean: 2 * (xlogy(y, y) - xlogy(y, mean) - (y - mean)),
}


def refitted(y, **settings):
    """Each fold's held-out rows, its share of the weight, and its own model."""
    for fold in range(3):
        train = fold != FOLDS
        model = CARTRegressor(cv=None, **settings).fit(X[train], y[train], W[train])
        yield ~train, W[train].sum() / W.sum(), model


@pytest.mark.parametrize("criterion", LOSSES)
@pytest.mark.parametrize("forced", [None, {"": ("debt", 0), "L": "shop"}])
def test_held_out_predictions_equal_refitting(criterion, forced, engine):
    y, loss = as_counts(Y)[0] if criterion == "poisson" else Y, LOSSES[criterion]
    settings = {"criterion": criterion, "forced_splits": forced, "max_depth": 4}
    model = CARTRegressor(cv=FOLDS, **settings, **engine).fit(X, y, W)
    sequence, folds = model.sequence_, list(refitted(y, **settings))
    typical = np.append(np.sqrt(sequence["alpha"][:-1] * sequence["alpha"][1:]), np.inf)
    root_loss = W @ loss(y, model.nodes()["value"][0])
    for leaves, alpha, error in zip(
        sequence["leaves"], typical, sequence["test_error"], strict=True
    ):
        expected = np.empty(150)
        for held, share, fold in folds:
            expected[held] = fold.prune(alpha=alpha * share).predict(X[held])
        found = model.prune(leaves=leaves).held_out_predictions()
        np.testing.assert_allclose(found["prediction"], expected)
        assert error == pytest.approx(W @ loss(y, expected) / root_loss)
    assert found["row"].tolist() == list(range(150))
    assert found["fold"].tolist() == (FOLDS + 1).tolist()


def test_depth_table_equals_refitting():
    model = CARTRegressor(cv=FOLDS, select="depth").fit(X, Y, W)
    table, root_loss = model.depth_table_, W @ (Y - np.average(Y, weights=W)) ** 2
    for depth in table["depth"]:
        expected = np.empty(150)
        for held, _, fold in refitted(Y, max_depth=depth):
            expected[held] = fold.predict(X[held])
        found = model.prune(depth=depth).held_out_predictions()
        np.testing.assert_allclose(found["prediction"], expected)
        assert table["test_error"][depth] == pytest.approx(W @ (Y - expected) ** 2 / root_loss)
        whole = CARTRegressor(cv=None, max_depth=depth).fit(X, Y, W)
        assert table["leaves"][depth] == whole.get_n_leaves()
        assert table["train_error"][depth] == pytest.approx(1 - whole.score(X, Y, W))
    assert model.get_depth() == table["test_error"].argmin()


def test_repeats_pool_their_errors_and_count_their_choices():
    model = CARTRegressor(cv=3, cv_repeats=4).fit(X, Y)
    by_repeat = model.held_out_predictions()["fold"].reshape(150, 4).T
    assert len({tuple(folds % 3) for folds in by_repeat}) == 4
    alone = [CARTRegressor(cv=folds).fit(X, Y) for folds in by_repeat]
    errors = [one.sequence_["test_error"] for one in alone]
    np.testing.assert_allclose(model.sequence_["test_error"], np.mean(errors, axis=0))
    for column, select in (("optimal", "optimal"), ("one_se", "1se")):
        chosen = np.repeat(model.choices_["leaves"], model.choices_[column])
        assert sorted(chosen) == sorted(one.prune(select=select).get_n_leaves() for one in alone)


@pytest.mark.parametrize(
    "labels",
    [FOLDS.tolist(), FOLDS / 2, np.array(list("abc"))[FOLDS], pd.Series(FOLDS).astype(str)],
)
def test_fold_labels(labels):
    assert_same_bits(*(CARTRegressor(cv=cv).fit(X, Y) for cv in (labels, PredefinedSplit(FOLDS))))


def test_a_splitter_sees_the_target_as_given():
    y, cv = np.round(Y).clip(-1, 1), StratifiedKFold(3)
    assert_same_bits(*(CARTRegressor(cv=k).fit(X, y) for k in (cv, list(cv.split(X, y)))))


def test_a_test_fraction_keeps_class_shares(engine):
    y = np.repeat(list("pqr"), [100, 40, 10])[Y.argsort().argsort()]
    model = CARTClassifier(test_fraction=0.3, priors="equal", **engine).fit(X, y)
    held = np.isin(np.arange(150), model.held_out_predictions()["row"])
    assert np.unique(y[held], return_counts=True)[1].tolist() == [30, 12, 3]
    expected = CARTClassifier(priors="equal").fit(X[~held], y[~held], test=(X[held], y[held]))
    assert_same_model(model, expected)


def test_a_test_fraction_takes_whole_groups():
    group = np.random.default_rng(0).integers(0, 20, 150)
    model = CARTRegressor(test_fraction=0.25).fit(X, Y, groups=group)
    held = np.isin(np.arange(150), model.held_out_predictions()["row"])
    assert abs(held.sum() - 37.5) <= np.bincount(group).mean() / 2
    assert not set(group[held]) & set(group[~held])


@pytest.mark.parametrize("criterion", LOSSES)
def test_evaluate_equals_scoring(criterion, engine):
    (X_new, y_new), y, w = mixed(90, seed=1), Y, np.arange(90) % 4 * 1000.0
    exposure = new_exposure = None
    if criterion == "poisson":
        (y, exposure), (y_new, new_exposure) = as_counts(Y), as_counts(y_new)
    model = CARTRegressor(criterion=criterion, **engine)
    model.fit(X, y, exposure=exposure, test=(X_new, y_new, w, new_exposure))
    chosen = model.prune(leaves=8).collapse(1)
    found = chosen.evaluate(X_new, y_new, w, exposure=new_exposure)
    assert_same_table(found.sequence, model.sequence_)
    assert_same_table(found.depths, model.depth_table_)

    base, leaf = np.ones(90) if exposure is None else new_exposure, chosen.apply(X_new)
    loss = LOSSES[criterion](y_new, chosen.predict(X_new) * base)
    root_loss = LOSSES[criterion](y_new, model.nodes()["value"][0] * base)
    assert found.mean_loss == pytest.approx(np.average(loss, weights=w))
    assert found.error == pytest.approx(w @ loss / (w @ root_loss))
    for line in found.leaves.to_pandas().itertuples():
        inside = w * (leaf == line.leaf)
        assert (line.n, line.weight) == (np.count_nonzero(inside), inside.sum())
        if line.n:
            assert line.mean_loss == pytest.approx(np.average(loss, weights=inside))
            assert line.mean_target == pytest.approx(inside @ y_new / (inside @ base))


def test_poisson_rates_shrink_towards_the_roots(engine):
    y, exposure = as_counts(Y)
    model = CARTRegressor(criterion="poisson", poisson_shrink=0.5, cv=None, max_depth=2, **engine)
    leaf = model.fit(X, y, 10 * W, exposure=exposure).apply(X) - 1
    events, time = np.bincount(leaf, 10 * W * y), np.bincount(leaf, 10 * W * exposure)
    rates = (events + 4) / (time + 4 * time.sum() / events.sum())
    np.testing.assert_allclose(model.predict(X), rates[leaf])


def test_an_event_at_a_rate_of_zero_rules_a_tree_out(engine):
    x, y = np.arange(12.0)[:, None], np.repeat([0, 2, 9], 4)
    seen = np.where(np.arange(12) == 0, 1, y)
    model = CARTRegressor(criterion="poisson", poisson_shrink=0, min_samples_split=2, **engine)
    sequence = model.fit(x, y, test=(x, seen)).sequence_
    assert sequence["leaves"].tolist() == [3, 2, 1]
    loss = [LOSSES["poisson"](seen, rate).sum() for rate in (np.repeat([1, 1, 9], 4), y.mean())]
    np.testing.assert_allclose(sequence["test_error"], [np.inf, loss[0] / loss[1], 1])
    assert model.get_n_leaves() == model.prune(select="1se").get_n_leaves() == 2
    assert model.prune(select="largest").evaluate(x, seen).error == np.inf


def test_no_events_at_all():
    model = CARTRegressor(criterion="poisson").fit(X, np.zeros(150))
    assert model.nodes()["value"].tolist() == [0]
    assert model.evaluate(X, np.ones(150)).error == 1


def test_pickle_and_joblib_keep_the_held_out_rows(tmp_path):
    y = as_classes(Y, 3)
    model = CARTClassifier(test_fraction=0.3, select="largest").fit(X, y).collapse(1)
    joblib.dump(model, tmp_path / "model")
    for copy in (pickle.loads(pickle.dumps(model)), joblib.load(tmp_path / "model")):
        assert_same_model(copy, model)
        held = copy.held_out_predictions()
        assert held["prediction"].tolist() == model.predict(X.iloc[held["row"]]).tolist()


def test_no_held_out_rows_to_predict():
    with pytest.raises(InputError, match="no held-out rows"):
        CARTRegressor(cv=None).fit(X, Y).held_out_predictions()
    with pytest.raises(InputError, match="collapsed by hand"):
        CARTRegressor(cv=2).fit(X, Y).collapse(0).held_out_predictions()


@pytest.mark.parametrize("seed", range(4))
def test_a_test_fraction_of_uneven_groups_counts_rows(seed):
    group = np.repeat(np.arange(32), [60, 60, *[1] * 30])
    model = CARTRegressor(test_fraction=0.2, random_state=seed).fit(X, Y, groups=group)
    assert len(model.held_out_predictions()["row"]) == 30
