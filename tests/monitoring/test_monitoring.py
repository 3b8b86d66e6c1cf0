"""Monitoring, against figures worked out from the rows themselves."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from sklearn.metrics import brier_score_loss, roc_auc_score

from gpucart import (
    BoostingClassifier,
    BoostingRegressor,
    CARTClassifier,
    CARTRegressor,
    ForestRegressor,
    InputError,
    load,
)
from gpucart.cli import commands
from gpucart.targets.class_accuracy import area_under_roc
from gpucart.targets.score_bins import ScoreBins, odds
from tests.support.tables import DATA, awkward_analysis, read

pytestmark = pytest.mark.filterwarnings("ignore::gpucart.UnseenLevelWarning")
SMALL = {"device": "numpy", "cv": None, "max_depth": 3, "max_competitors": 0}


def loans(n, seed, shift=0.0, gaps=0.1):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"debt": rng.normal(shift, 1, n), "job": rng.choice(["a", "b", "c"], n)})
    risk = 1 / (1 + np.exp(1.5 - X["debt"] - (X["job"] == "a")))
    X.loc[rng.random(n) < gaps, "debt"] = np.nan
    return X, pd.Series(np.where(rng.random(n) < risk, "bad", "good")), risk


OLD, OLD_Y, OLD_RISK = loans(800, 0)
NEW, NEW_Y, NEW_RISK = loans(600, 1, shift=0.7, gaps=0.3)
NEW.loc[:29, "job"], NEW.loc[30:41, "job"] = "gig", None


@pytest.fixture(scope="module")
def tree():
    return CARTClassifier(**SMALL, prune_by="impurity").fit(OLD, OLD_Y)


@pytest.fixture(scope="module")
def boosted():
    return BoostingClassifier(n_estimators=8, max_depth=2, device="numpy").fit(OLD, OLD_Y)


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(command, model, frame, *options):
        model.save("m.cart")
        frame.to_csv("new.csv", index=False)
        line = [command, "m.cart", "new.csv", "--device", "numpy", *options]
        return CliRunner().invoke(commands, line, catch_exceptions=False)

    return invoke


def psi(p, q):
    return ((q - p) * np.log(q / p)).sum()


def shares(model, X, weights=None):
    totals = np.bincount(model.apply(X), weights)[1:]
    return totals / totals.sum()


def test_shares_and_gaps_need_no_labels(tree):
    drift = tree.monitor(NEW)
    assert drift.leaves["share_then"] == pytest.approx(shares(tree, OLD))
    assert drift.leaves["share"] == pytest.approx(shares(tree, NEW))
    assert drift.psi == pytest.approx(psi(shares(tree, OLD), shares(tree, NEW)))
    assert drift.columns["gaps_then"].tolist() == OLD.isna().mean().tolist()
    assert drift.columns["gaps"].tolist() == NEW.isna().mean().tolist()
    assert drift.columns["unseen"].tolist() == [0, 0.05]
    assert drift.columns["unseen_examples"].tolist() == [[], ["gig"]]
    assert "actual" not in drift.leaves
    assert np.isnan(drift.auc)
    assert tree.monitor(OLD).psi == 0


def test_an_unchanged_population_seldom_exceeds_chance():
    rng = np.random.default_rng(0)
    exceeded = 0
    for _ in range(100):
        x = rng.integers(0, 6, (500, 1))
        drift = CARTRegressor(**SMALL).fit(x[:300], x[:300, 0]).monitor(x[300:])
        exceeded += drift.psi > drift.psi_by_chance
    assert 1 <= exceeded <= 11


def test_an_empty_leaf_counts_as_half_a_row():
    x = np.arange(100)[:, None] % 2
    drift = CARTRegressor(**SMALL).fit(x, x[:, 0]).monitor(np.zeros((50, 1)))
    assert drift.psi == pytest.approx(psi(np.array([0.5, 0.5]), np.array([1, 0.01])))


@pytest.mark.parametrize("name", ["tree", "boosted"])
def test_labelled_rows_are_judged_as_scikit_learn_would(name, request):
    model, w = request.getfixturevalue(name), np.arange(600) % 4
    drift = model.monitor(NEW, NEW_Y.where(np.arange(600) < 500), w)
    bad, p, w = NEW_Y[:500] == "bad", model.predict_proba(NEW)[:500, 0], w[:500]
    assert (drift.label, drift.n_rows, drift.n_labelled) == ("bad", 600, 375)
    assert drift.auc == pytest.approx(roc_auc_score(bad, p, sample_weight=w))
    assert drift.brier == pytest.approx(brier_score_loss(bad, p, sample_weight=w))
    assert drift.overall["expected"] == pytest.approx(np.average(p, weights=w))
    assert drift.overall["actual"] == pytest.approx(np.average(bad, weights=w))
    ranked = np.argsort(p[w > 0], kind="stable")
    bands = np.split(ranked, drift.bands["n_labelled"].cumsum()[:-1])
    actual = [np.average(bad[w > 0].iloc[rows], weights=w[w > 0][rows]) for rows in bands]
    assert drift.bands["actual"] == pytest.approx(actual)
    assert 4 < len(bands) <= 10


def test_under_priors_the_expected_rate_is_the_one_observed():
    model = CARTClassifier(**SMALL, priors="equal").fit(OLD, OLD_Y)
    leaves = model.monitor(OLD, OLD_Y, label="good").leaves
    assert leaves["expected"] == pytest.approx(leaves["actual"])
    for leaf, good in (OLD_Y == "good").groupby(model.apply(OLD)):
        interval = stats.binomtest(good.sum(), len(good)).proportion_ci(method="wilson")
        assert (leaves["low"][leaf - 1], leaves["high"][leaf - 1]) == pytest.approx(interval)


def test_means_and_rates_have_their_intervals():
    model = CARTRegressor(**SMALL).fit(OLD, 1e9 + OLD_RISK)
    leaves = model.monitor(NEW, 1e9 + NEW_RISK).leaves
    for leaf, rows in NEW_RISK.groupby(model.apply(NEW)):
        ends = leaves["low"][leaf - 1] - 1e9, leaves["high"][leaf - 1] - 1e9
        assert ends == pytest.approx(stats.ttest_1samp(rows, 0).confidence_interval(), abs=1e-5)
    years = 1.0 + np.arange(800) % 5
    model = CARTRegressor(**SMALL, criterion="poisson").fit(OLD, OLD_Y == "bad", exposure=years)
    claims, years = 1 * (NEW_Y == "bad"), years[:600]
    overall = model.monitor(NEW, claims, exposure=years).overall
    assert overall["expected"] == pytest.approx(np.average(model.predict(NEW), weights=years))
    assert overall["actual"] == pytest.approx(claims.sum() / years.sum())
    with pytest.raises(InputError, match="exposure is required"):
        model.monitor(NEW, claims)


def test_weights_are_set_beside_weights_and_rows_beside_rows():
    w = 1 + 9 * (OLD_Y == "bad")
    model = CARTClassifier(**SMALL).fit(OLD, OLD_Y, w)
    assert model.monitor(OLD, sample_weight=w).leaves["share"] == pytest.approx(
        shares(model, OLD, w)
    )
    assert model.monitor(OLD, sample_weight=w).psi == pytest.approx(0)
    assert model.monitor(OLD).psi == 0


@pytest.mark.parametrize("name", ["tree", "boosted"])
def test_a_stream_gives_what_the_whole_table_does(name, request):
    model = request.getfixturevalue(name)
    whole = model.monitor(NEW, NEW_Y, baseline=OLD)
    batches = ((NEW[i : i + 70], NEW_Y[i : i + 70]) for i in range(0, 600, 70))
    streamed = model.monitor(batches, baseline=iter([OLD[:5], OLD[5:]]))
    assert (streamed.psi, streamed.auc) == pytest.approx((whole.psi, whole.auc))
    for table in ("bands", "columns"):
        pd.testing.assert_frame_equal(*(getattr(d, table).to_pandas() for d in (whole, streamed)))


def test_an_ensembles_index_is_over_the_tenths_of_a_baseline():
    forest = ForestRegressor(n_estimators=4, max_depth=6, device="numpy").fit(OLD, OLD_RISK)
    assert np.isnan(forest.monitor(NEW).psi)
    assert "needs a baseline" in forest.monitor(NEW).notes[0]
    drift, before = forest.monitor(NEW, baseline=OLD), np.sort(forest.predict(OLD))
    assert drift.bands["share_then"] == pytest.approx(0.1, abs=0.04)
    starts = before[drift.bands["n_then"].cumsum()[:-1]]
    now = np.bincount(np.searchsorted(starts, forest.predict(NEW), side="right")) / 600
    assert drift.psi == pytest.approx(psi(drift.bands["share_then"], now))


def test_bins_stay_few_and_the_area_close_whatever_the_batches():
    rng = np.random.default_rng(0)
    p = 1 / (1 + np.exp(rng.normal(-6, 3, 200_000)))
    y = rng.random(len(p)) < p
    whole, parts = ScoreBins(2), ScoreBins(2)
    whole.add(odds(p), [y, ~y])
    for rows in np.array_split(np.arange(len(p)), 7):
        parts.add(odds(p[rows]), [y[rows], ~y[rows]])
    assert 30_000 < len(parts.keys) <= 65_536
    assert parts.sums.tolist() == whole.sums.tolist()
    assert area_under_roc(*parts.sums) == pytest.approx(roc_auc_score(y, p), abs=1e-5)


def test_bins_ascend_through_negative_scores():
    bins, scores = ScoreBins(1), np.array([3, -0.0, -2, 0, -1e-300, -np.inf, 1e-300])
    bins.add(scores, [scores])
    assert bins.sums[0].tolist() == [-np.inf, -2, -1e-300, 0, 1e-300, 3]


def test_an_older_file_says_what_it_cannot_tell():
    model, rows = load(DATA / "models" / "regression-1.cart"), read(DATA / "models" / "rows.csv")
    drift = model.monitor(rows)
    assert np.isnan(drift.columns["gaps_then"]).all()
    assert "too old" in drift.notes[0]
    assert drift.psi > 0
    assert model.monitor(rows, baseline=rows).notes == ()


def test_bad_input_is_named(tree):
    with pytest.raises(InputError, match="has no rows"):
        tree.monitor(iter([]))
    with pytest.raises(InputError, match="none of the labels is a class of the model"):
        tree.monitor(NEW, np.ones(600))
    with pytest.raises(InputError, match=r"weight is negative.* 602"):
        tree.monitor(iter([NEW, (NEW[:2], None, [1, -1])]))


@pytest.mark.parametrize("seed", range(10))
def test_awkward_trees_are_stable_on_their_own_rows(seed):
    classify, fit, settings = awkward_analysis(seed, 60)
    settings |= {"cv": None, "cv_repeats": 1, "test_fraction": None, "device": "numpy"}
    fit = {name: value for name, value in fit.items() if name not in ("test", "groups")}
    model = (CARTClassifier if classify else CARTRegressor)(**settings).fit(**fit)
    drift = model.monitor(**fit)
    assert drift.psi == pytest.approx(0, abs=1e-9)
    assert drift.leaves["n"].tolist() == drift.leaves["n_then"].tolist()


def test_every_engine_monitors_alike(tree, engine):
    expected = tree.monitor(NEW, NEW_Y)
    found = tree.prune(select="largest").set_params(**engine).monitor(NEW, NEW_Y)
    assert (found.psi, found.auc) == (expected.psi, expected.auc)


@pytest.mark.parametrize("name", ["tree", "boosted"])
def test_the_command_agrees_with_python(name, request, run):
    model, y = request.getfixturevalue(name), NEW_Y.where(np.arange(600) % 9 > 0)
    frame = NEW.assign(y=y, w=np.arange(600) % 3, id=np.arange(600))
    frame = pd.concat([frame[:9], pd.DataFrame({"y": [None]}), frame[9:]])  # an empty row
    OLD.assign(w=1).to_csv("old.csv", index=False)
    options = ["--target", "y", "--weight", "w", "--baseline", "old.csv", "--class", "good"]
    found = json.loads(run("monitor", model, frame, *options, "--json").stdout)
    drift = model.monitor(NEW, y, np.arange(600) % 3, label="good", baseline=OLD)
    assert (found["class"], found["n_rows"]) == ("good", 600)
    for figure in ("psi", "auc", "brier", "overall"):
        assert found[figure] == pytest.approx(getattr(drift, figure))
    for table in ("bands", "columns"):
        pd.testing.assert_frame_equal(pd.DataFrame(found[table]), getattr(drift, table).to_pandas())
    text = " ".join(run("monitor", model, frame, *options).stdout.split())
    assert f"Population stability index: {drift.psi:.3f}" in text
    assert "job 0.0% 2.0% 5.0% gig" in text
    assert "moved by 5 points or more in debt, job" in text
    assert f"ROC AUC {drift.auc:.4f}" in text
    assert run("monitor", model, NEW, "--csv").stdout.startswith(('"leaf","rule"', '"band","n"'))


@pytest.mark.parametrize("name", ["tree", "boosted"])
def test_score_gives_the_area_and_the_brier_score(name, request, run):
    model = request.getfixturevalue(name)
    bad, p = NEW_Y == "bad", model.predict_proba(NEW)[:, 0]
    text = run("score", model, NEW.assign(y=NEW_Y), "--target", "y", "--out", "s.csv").stdout
    expected = f"ROC AUC {roc_auc_score(bad, p):.4f} Brier score {brier_score_loss(bad, p):.4f}"
    assert expected in " ".join(text.split())


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("kind", ["tree", "boosting"])
def test_every_report_prints_the_same_brier_score(kind, n_classes, run):
    old, new = (
        y.mask((X["job"] == "c") & (n_classes > 2), "fair") for X, y in ((OLD, OLD_Y), (NEW, NEW_Y))
    )
    model = CARTClassifier(**SMALL)
    if kind == "boosting":
        model = BoostingClassifier(n_estimators=2, device="numpy")
    model.fit(OLD, old, test=(NEW, new))
    errors = model.predict_proba(NEW) - (new.to_numpy()[:, None] == model.classes_)
    expected = (errors[:, 1:] ** 2 if n_classes == 2 else errors**2).sum(axis=1).mean()
    assert model.monitor(NEW, new).brier == pytest.approx(expected)
    texts = [model.summary(), run("evaluate", model, NEW.assign(y=new), "--target", "y").stdout]
    for text in texts:
        assert f"Test Brier score {expected:.4f}" in " ".join(text.split())


def test_amounts_over_an_exposure_have_the_interval_of_a_mean():
    model = BoostingRegressor(loss="gamma", n_estimators=1, max_depth=0, device="numpy")
    model.fit(OLD, OLD_RISK, exposure=np.full(800, 2.0))
    overall = model.monitor(NEW, NEW_RISK, exposure=np.full(600, 2.0)).overall
    ends = stats.ttest_1samp(NEW_RISK / 2, 0).confidence_interval()
    assert (overall["low"], overall["high"]) == pytest.approx(ends)


@pytest.mark.parametrize("class_weight", ["balanced", {"bad": 20}])
def test_class_weights_do_not_change_which_class_is_rare(class_weight, tmp_path):
    model = BoostingClassifier(n_estimators=1, device="numpy", class_weight=class_weight)
    for labels in (OLD_Y, OLD_Y.replace("good", "able")):
        model.fit(OLD, labels).save(tmp_path / "m.cart")
        drift = load(tmp_path / "m.cart").monitor(NEW)
        assert drift.label == "bad"
        assert "has class weights" in drift.notes[0]


def test_a_long_list_of_levels_leaves_room_for_the_rest_of_a_rule(run):
    X = OLD.assign(job=[f"job {i % 100}" for i in range(800)])
    model = CARTRegressor(**SMALL | {"max_depth": 2}).fit(X, np.arange(800) % 2 + OLD_RISK)
    assert "(50 levels) and debt" in run("monitor", model, X).stdout
    assert all(rule in run("monitor", model, X, "--full").stdout for rule in model.rules()["rule"])
