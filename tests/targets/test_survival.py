"""Survival trees: concordance, weights and ties, the model file, and both front ends."""

import json
import sqlite3

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.model_selection import cross_val_score

import gpucart
from gpucart import CARTRegressor, CARTSurvival, InputError, load
from gpucart.cli import commands
from gpucart.storage import survival as stored_survival
from gpucart.storage.archive import read_archive, write_archive
from gpucart.targets.concordance import Pairs, concordance
from tests.support.engines import assert_same_table
from tests.support.mixed import assert_same_model, mixed

SMALL = {"device": "numpy", "cv": 3, "max_depth": 3, "max_competitors": 1, "max_surrogates": 1}


def patients(n, seed=0, decimals=1):
    """With ties, times of 0, gaps and categories."""
    rng, (X, effect) = np.random.default_rng(seed), mixed(n, seed)
    happens, leaves = rng.exponential(np.exp(-effect / effect.std())), rng.exponential(2, n)
    return X, np.minimum(happens, leaves).round(decimals), happens <= leaves


X, TIME, EVENT = patients(200)


@pytest.fixture(scope="module")
def model():
    return CARTSurvival(**SMALL).fit(X, TIME, event=EVENT).prune(4)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.cart"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X.assign(t=TIME, died=EVENT).to_csv("rows.csv", index=False)
    return lambda line: CliRunner().invoke(commands, line.split(), catch_exceptions=False)


def kaplan_meier(time, event, at):
    steps = np.unique(time[event & (time <= at)])
    return np.prod([1 - (event & (time == t)).sum() / (time >= t).sum() for t in steps])


@pytest.mark.parametrize("seed", range(20))
def test_concordance_is_that_of_every_pair(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(8, 80)
    time, risk = rng.integers(0, rng.integers(2, 40, 2)[:, None], (2, n)).astype(float)
    event, w = 1.0 * (rng.random(n) < 0.6), rng.uniform(0.1, 5, n)
    outlasts = (time[:, None] < time) | ((time[:, None] == time) & (event == 0))
    pairs = np.outer(w * event, w) * outlasts
    expected = (pairs * (np.sign(risk[:, None] - risk) + 1) / 2).sum() / pairs.sum()
    assert concordance(time, event, risk, w) == pytest.approx(expected, rel=1e-12)
    streamed = Pairs()
    for rows in np.array_split(np.arange(n), 5):
        streamed.add(time[rows], event[rows], risk[rows], w[rows])
    assert streamed.concordance() == pytest.approx(expected, rel=1e-12)


def test_concordance_needs_a_pair():
    w = np.array([0.1, 0.7, 0.3])
    assert np.isnan(concordance(np.arange(3), np.zeros(3), np.arange(3), w))
    assert np.isnan(concordance(np.ones(3), np.ones(3), np.arange(3), w))


def test_any_tree_has_its_curves_after_loading(model, path):
    model.save(path)
    loaded, times = load(path), [0, 0.35, 1, 99]
    assert type(loaded) is CARTSurvival
    assert loaded.summary(full=True) == model.summary(full=True)
    assert loaded.evaluate(X, TIME, event=EVENT).error == model.evaluate(X, TIME, event=EVENT).error
    by_hand = loaded.collapse(np.flatnonzero(loaded.nodes()["leaf"] == 0)[-1])
    for tree in (loaded.prune(1), loaded.prune(depth=2), loaded.prune(99), by_hand):
        leaf, found = tree.apply(X), tree.predict_survival(X, times)
        for number in np.unique(leaf):
            own = leaf == number
            expected = [kaplan_meier(TIME[own], EVENT[own], at) for at in times]
            assert found[own][0] == pytest.approx(expected)
        segments = tree.segments().to_pandas().sort_values("leaf")
        assert segments["events"].tolist() == np.bincount(leaf, EVENT)[1:].tolist()
        assert segments["expected"].sum() == pytest.approx(EVENT.sum())
        np.testing.assert_array_equal(
            tree.predict_median(X), segments["median_time"].iloc[leaf - 1]
        )


def test_a_large_tables_times_are_rounded_in_the_file(path, monkeypatch):
    monkeypatch.setattr(stored_survival, "_SPARE_ENTRIES", 600)
    X, time, event = patients(6000, decimals=9)
    model = CARTSurvival(**SMALL | {"cv": None, "max_depth": 1}).fit(X, time, event=event)
    model.save(path)
    assert len(read_archive(path).arrays["ended_time"]) <= 664
    loaded = load(path)
    assert "times were rounded" in loaded.summary()
    kept = np.unique(loaded.curves()["time"])[:-10]
    exact = model.predict_survival(X[:50], kept)
    assert loaded.predict_survival(X[:50], kept) == pytest.approx(exact, abs=0.003)
    assert loaded.predict_median(X) == pytest.approx(model.predict_median(X), rel=0.05)


def test_a_damaged_file_is_refused(model, path):
    model.save(path)
    archive = read_archive(path)
    for name in [n for n in archive.arrays if n.startswith(("hazard_", "ended_"))]:
        sound = archive.arrays[name]
        archive.arrays[name] = sound[1:] if sound.dtype == bool else -1 - sound
        write_archive(archive, path)
        with pytest.raises(InputError, match=f"is damaged: {name}"):
            load(path)
        archive.arrays[name] = sound


def test_every_engine_gives_the_same_bits(engine):
    w = 0.3 + np.arange(200) % 3
    expected = CARTSurvival(**SMALL).fit(X, TIME, w, event=EVENT)
    found = CARTSurvival(**SMALL | engine).fit(X, TIME, w, event=EVENT)
    assert_same_model(found, expected)
    assert_same_table(found.prune(5).curves(), expected.prune(5).curves())


@pytest.mark.gpu
def test_the_table_may_lie_on_a_gpu():
    import cupy

    arrays = X.select_dtypes("number").to_numpy(), TIME, 1.0 + np.arange(200) % 2, 1.0 * EVENT
    results = []
    for place, device in ((np.asarray, "numpy"), (cupy.asarray, "cuda")):
        *given, event = map(place, arrays)
        model = CARTSurvival(**SMALL | {"device": device, "cv": None}).fit(*given, event=event)
        drift = model.monitor(*given, event=event)
        results.append([model.score(*given, event=event), *drift.columns["gaps"], drift.figures])
    assert results[0] == results[1]


def test_the_order_of_rows_and_rows_of_no_weight_change_nothing():
    w, order = (np.arange(200) % 4) / 3, np.random.default_rng(0).permutation(200)
    order = order[w[order] > 0]
    settings = SMALL | {"cv": None}
    expected = CARTSurvival(**settings).fit(X, TIME, w, event=EVENT)
    found = CARTSurvival(**settings).fit(X.iloc[order], TIME[order], w[order], event=EVENT[order])
    assert found.predict(X).tolist() == expected.predict(X).tolist()
    assert_same_table(found.curves(), expected.curves())


def test_a_test_sample_has_no_part_in_the_pooled_hazard():
    model = CARTSurvival(**SMALL, test_fraction=0.3).fit(X, TIME, event=EVENT)
    assert model.nodes()["value"][0] == pytest.approx(1, rel=1e-12)
    assert model.curves()["at_risk"].max() <= 140
    new, time, event = patients(80, seed=1)
    tested = CARTSurvival(**SMALL).fit(X, TIME, event=EVENT, test=(new, 9 * time, None, event))
    evaluation = tested.evaluate(new, 9 * time, event=event)
    assert evaluation.sequence["test_error"].tolist() == tested.sequence_["test_error"].tolist()
    assert evaluation.concordance == tested.score(new, time, event=event)


def test_the_unit_of_time_changes_nothing(model):
    days = CARTSurvival(**SMALL).fit(X, TIME * 365, event=EVENT).prune(4)
    assert days.predict(X) == pytest.approx(model.predict(X))


def test_scikit_learn_takes_records(model):
    y = np.rec.fromarrays([EVENT, TIME], names="died,years")
    assert CARTSurvival(**SMALL).fit(X, y).prune(4).score(X, y) == model.score(X, TIME, event=EVENT)
    assert cross_val_score(CARTSurvival(**SMALL | {"cv": None}), X, y, cv=2).min() > 0.55


def test_exports_and_contributions_give_the_hazard_ratio(model):
    with sqlite3.connect(":memory:") as database:
        X.to_sql("data", database, index=False)
        found = pd.read_sql(model.translate("sql", table="data"), database)
    assert found["PREDICTION"].tolist() == model.predict(X).tolist()
    assert "It predicts the hazard ratio." in model.translate("python")
    assert model.contributions(X).sum(axis=1) == pytest.approx(model.predict(X))


@pytest.mark.parametrize(
    ("time", "event", "message"),
    [
        (np.append(TIME[1:], -2), EVENT, r"the time is negative \(-2\) in row 200"),
        (TIME, EVENT & False, "no training row has an event"),
        (TIME * 0, EVENT, "every time is 0"),
        (TIME, EVENT + 1, "the event must be 1 or true where it happened.* but is 2"),
        (TIME, None, "needs the event of each row"),
        (TIME, EVENT[1:], "the event needs one value for each of 200 rows"),
        (TIME, pd.Series(EVENT)[::-1], "event has the index labels of X in another order"),
    ],
)
def test_bad_outcomes_get_one_sentence(time, event, message):
    with pytest.raises(InputError, match=message):
        CARTSurvival(**SMALL).fit(X, time, event=event)


def test_what_cannot_be_done_is_refused_by_name(model):
    lazy = pytest.importorskip("dask.array").zeros((200, 2))
    with pytest.raises(InputError, match=r"a survival tree.* cannot be used on a cluster"):
        CARTSurvival().fit(lazy, TIME, event=EVENT)
    with pytest.raises(InputError, match="no ensembles for survival"):
        gpucart.compare_with_ensembles(model, X, np.rec.fromarrays([EVENT, TIME]))
    with pytest.raises(InputError, match="criterion must be"):
        CARTRegressor(criterion="deviance").fit(X, TIME)


def test_the_command_line_fits_scores_and_monitors(run):
    fit = "fit rows.csv --target t --event died --device numpy --max-depth 3 --leaves 4"
    report = run(f"{fit} --cv 0 --poisson-shrink 0.5 --out m.cart").stdout
    settings = {"device": "numpy", "max_depth": 3, "cv": None, "poisson_shrink": 0.5}
    rows = pd.read_csv("rows.csv")
    model = CARTSurvival(**settings).fit(rows[X.columns], TIME, event=EVENT).prune(4)
    assert load("m.cart").predict(rows).tolist() == model.predict(rows).tolist()
    assert run("show m.cart").stdout == report
    score = model.score(rows, TIME, event=EVENT)
    for line, expected in (
        ("show m.cart", f"Training concordance {score:.3f}"),
        ("score m.cart rows.csv --out s.csv", f"Concordance {score:.4f}"),
        ("evaluate m.cart rows.csv", f"Test concordance {score:.3f}"),
        ("monitor m.cart rows.csv", "the hazard ratio is 1.000"),
        ("show m.cart --curves", f"1 0 {model.rules()['n'][0]}"),
        (f"{fit} --test-fraction 0.2 --stability --stability-samples 3", "bootstrap"),
    ):
        assert expected in " ".join(run(line).stdout.split())
    curves = json.loads(run("show m.cart --json").stdout)["curves"]
    assert [point["survival"] for point in curves] == model.curves()["survival"].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--event died --model forest", "--event is for a single tree"),
        ("--event died --criterion poisson", "leave out --criterion"),
        ("--event died --workers 2", "--event cannot be used on a cluster"),
        ("--event died --compare", "--compare cannot go with --event"),
        ("--event died --priors equal", "but the task is survival"),
        ("--task survival", "needs --event"),
    ],
)
def test_contradictions_are_refused(options, message, run):
    assert message in run(f"fit rows.csv --target t {options}").stderr


def test_the_plot_draws_each_leafs_curve(model):
    plots = pytest.importorskip("gpucart.plots")
    ax = plots.plot_survival(model)
    steps = [line.get_ydata()[1:].tolist() for line in ax.lines if line.get_marker() != "|"]
    by_leaf = model.curves().to_pandas().groupby("leaf")["survival"].agg(list)
    assert sorted(steps) == sorted(by_leaf)
    assert any("median" in text.get_text() for text in plots.plot_tree(model).texts)
    plots.common.plt.close("all")
