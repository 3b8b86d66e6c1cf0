"""Large categories as ordered grades."""

import numpy as np
import pandas as pd

from gpucart import BoostingRegressor, CARTRegressor
from gpucart.engine.base import Job, Recipe, no_report
from gpucart.engine.reference.engine import NumpyEngine
from gpucart.model.grades import with_running_grades
from gpucart.tree.packing import pack, unpack
from gpucart.validation.study import read_study

ENGINE = NumpyEngine()


def shops(n=1500, n_levels=300, signal=2.0, seed=0):
    rng = np.random.default_rng(seed)
    shop, x = rng.integers(0, n_levels, n), rng.normal(size=n)
    y = signal * rng.normal(size=n_levels)[shop] + x + rng.normal(size=n)
    return pd.DataFrame({"shop": pd.Categorical(shop), "x": x}), y


def sample_of(X, y):
    return read_study(CARTRegressor(cv=None), X, y).train


def running(X, y, groups=None):
    return with_running_grades(ENGINE, sample_of(X, y), None, groups, 0)


def test_running_grades_follow_the_signal_but_not_a_rows_own_target():
    X, y = shops()
    assert np.corrcoef(running(X, y)[0].X[:, 0], y)[0, 1] > 0.55
    X, y = shops(signal=0)
    assert abs(np.corrcoef(running(X, y)[0].X[:, 0], y)[0, 1]) < 0.08


def test_a_group_does_not_grade_itself():
    X, y = shops(signal=0)
    X, y = pd.concat([X] * 3, ignore_index=True), np.tile(y, 3)
    graded = running(X, y, np.tile(np.arange(1500), 3))[0].X[:, 0]
    assert (graded.reshape(3, -1) == graded[:1500]).all()
    assert abs(np.corrcoef(graded, y)[0, 1]) < 0.08


def test_boosting_finds_slopes_by_level_that_no_mean_shows():
    rng = np.random.default_rng(0)
    shop, x = rng.integers(0, 40, 5000), rng.normal(size=5000)
    X, y = pd.DataFrame({"shop": pd.Categorical(shop), "x": x}), rng.normal(size=40)[shop] * x
    y[:4000] -= pd.Series(y[:4000]).groupby(shop[:4000]).transform("mean")
    model = BoostingRegressor(n_estimators=30, learning_rate=0.3, max_features=None, device="numpy")
    assert model.fit(X[:4000], y[:4000]).score(X[4000:], y[4000:]) > 0.9


def test_boosting_keeps_grades_for_rare_events_and_for_more_levels_than_bins():
    def is_graded(n_levels, share_of_events):
        sample = sample_of(*shops(100 * n_levels, n_levels))
        given = None, None, 0, lambda y: int(len(y) * share_of_events)
        return bool(with_running_grades(ENGINE, sample, *given)[1].by_column)

    assert [is_graded(255, 1), is_graded(256, 1), is_graded(255, 0.3)] == [False, True, True]


def test_subsets_send_rows_where_their_final_grades_would_go():
    X, y = shops()
    X.loc[::9, "shop"] = np.nan
    sample, (graded, grades) = sample_of(X, y), running(X, y)
    job = Job(Recipe(0, 6, 2, 1), None, sample.y, None, np.ones(2), np.zeros(2, bool), np.empty(0))
    grown = ENGINE.grower(graded).grow(job, no_report)
    saved, _ = unpack(grades.in_ensemble(pack(grown, 2).tree))
    expected = ENGINE.route(grown, grades.applied(sample, np.asarray).X)
    assert (grown.nodes["feature"] == 0).sum() > 5
    assert np.array_equal(ENGINE.route(saved, sample.X), expected)


def test_a_graded_split_lists_only_the_levels_that_can_reach_it():
    X, y = shops()
    model = CARTRegressor(cv=None, max_depth=2, device="numpy").fit(X[["shop"]], y)
    tree, whole = model._fitted.tree, model._fitted.sequence.largest
    levels, sides = tree.subset(tree.nodes["cut"][0])
    for side, child in enumerate([1, 1 + tree.nodes["size"][1]]):
        assert len(whole.subset(whole.nodes["cut"][child])[0]) == len(levels)
        assert tree.subset(tree.nodes["cut"][child])[0].tolist() == levels[sides == side].tolist()
