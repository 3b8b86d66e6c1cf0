"""Segments, against the rows themselves and against SciPy's intervals."""

import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from gpucart import CARTClassifier, CARTRegressor, InputError
from gpucart.report.segment_text import segment_lines
from tests.support.tables import awkward_analysis, boston

SMALL = {"device": "numpy", "cv": None, "max_depth": 3, "max_surrogates": 0, "max_competitors": 0}


def table(model, label=None):
    return model.segments(label).to_pandas().set_index("leaf")


def lateness(n, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 4, (n, 2)).astype(float)
    return X, np.where(rng.random(n) < 0.05 + 0.12 * X[:, 0], "late", "on time")


def test_rates_are_observed_even_under_priors():
    X, y = lateness(2000)
    model = CARTClassifier(**SMALL, priors="equal", prune_by="impurity").fit(X, y)
    found, late = table(model), pd.Series(y == "late").groupby(model.apply(X))
    assert len(found) > 4
    assert found["rate"].is_monotonic_decreasing
    for leaf, rows in late:
        interval = stats.binomtest(rows.sum(), len(rows)).proportion_ci(method="wilson")
        expected = [len(rows) / 2000, rows.mean(), *interval, rows.mean() / (y == "late").mean()]
        columns = ["share", "rate", "low", "high", "lift"]
        assert found.loc[leaf, columns].tolist() == pytest.approx(expected)
    caught = late.sum()[found.index].cumsum() / (y == "late").sum()
    assert found["cumulative_gain"].tolist() == pytest.approx(caught.tolist())
    assert table(model, "on time")["rate"][found.index].tolist() == pytest.approx(1 - found["rate"])
    with pytest.raises(InputError, match="no class 'early'; the classes are late, on time"):
        table(model, "early")


def test_means_have_students_interval():
    X, y = boston()
    model = CARTRegressor(**SMALL).fit(X, y)
    found = table(model)
    for leaf, rows in y.groupby(model.apply(X)):
        ends = stats.ttest_1samp(rows, 0).confidence_interval() if len(rows) > 1 else [np.nan] * 2
        expected = pytest.approx([rows.mean(), *ends], nan_ok=True)
        assert found.loc[leaf, ["mean", "low", "high"]].tolist() == expected
    assert found["cumulative_gain"].iloc[-1] == pytest.approx(1)
    assert table(CARTRegressor(**SMALL).fit(X, y - y.mean()))["lift"].isna().all()


@pytest.mark.parametrize("shrink", [0, 1, 0.2])
@pytest.mark.parametrize("exposed", [False, True])
def test_poisson_rates_are_events_over_exposure(shrink, exposed):
    rng = np.random.default_rng(1)
    X, weight = rng.random((600, 2)), rng.integers(1, 6, 600)
    exposure = 10 ** rng.uniform(-1, 1, 600) if exposed else np.ones(600)
    y = rng.poisson(X[:, 0] ** 3 * exposure)
    model = CARTRegressor(**SMALL | {"max_depth": 6}, criterion="poisson", poisson_shrink=shrink)
    model.fit(X, y, sample_weight=weight, exposure=exposure if exposed else None)
    for tree in (model, model.prune(1)):
        found = table(tree).sort_index()
        events, time = (np.bincount(tree.apply(X), v * weight)[1:] for v in (y, exposure))
        assert found["rate"].tolist() == pytest.approx(events / time)
        assert found["high"].tolist() == pytest.approx(
            stats.chi2.ppf(0.975, 2 * events + 2) / 2 / time
        )
        assert ((found["low"] == 0) == (events == 0)).all()


@pytest.mark.parametrize("kind", [CARTClassifier, CARTRegressor])
def test_in_the_textbook_a_weight_counts_as_repeated_rows(kind):
    X, y = lateness(400)
    y, weight = 1 * (y == "late"), np.arange(400) % 7 + 1
    weighted = table(kind(textbook=True, **SMALL).fit(X, y, sample_weight=weight))
    repeated = table(kind(textbook=True, **SMALL).fit(X.repeat(weight, axis=0), y.repeat(weight)))
    pd.testing.assert_frame_equal(weighted.drop(columns="n"), repeated.drop(columns="n"))


def test_a_test_sample_gives_each_leafs_own_rate():
    (X, y), (new_X, new_y) = lateness(900), lateness(300, seed=1)
    model = CARTClassifier(**SMALL, priors="equal", prune_by="impurity")
    model = model.fit(X, y, test=(new_X, new_y)).prune(6).collapse(1)
    late, found = pd.Series(new_y == "late").groupby(model.apply(new_X)), table(model).sort_index()
    assert found["held_out_rate"].tolist() == pytest.approx(late.mean().tolist())
    assert found["held_out_weight"].tolist() == late.size().tolist()


def test_cross_validation_confirms_real_segments_and_exposes_noise():
    X, y = lateness(4000)
    settings = SMALL | {"cv": 4, "cv_repeats": 2, "prune_by": "impurity", "priors": "equal"}
    found = table(CARTClassifier(**settings).fit(X[:, :1], y).prune(4))
    assert found["held_out_rate"].tolist() == pytest.approx(found["rate"].tolist())
    assert found["held_out_weight"].tolist() == found["n"].tolist()
    noise = np.random.default_rng(0).random((600, 3))
    grown = CARTClassifier(**settings | {"max_depth": 6}).fit(noise, y[:600])
    top = table(grown.prune(select="largest")).iloc[0]
    assert top["rate"] > 0.8
    assert top["held_out_rate"] < 0.45


@pytest.mark.parametrize("seed", range(12))
def test_awkward_models_have_segments(seed):
    classify, fit, settings = awkward_analysis(seed, 60)
    model = (CARTClassifier if classify else CARTRegressor)(**settings, device="numpy").fit(**fit)
    found = table(model.prune(select="largest"))
    value = found["rate" if "rate" in found else "mean"]
    assert not ((found["low"] > value) | (found["high"] < value)).any()
    assert found["cumulative_share"].iloc[-1] == pytest.approx(1)


def test_a_tiny_pure_segment_does_not_borrow_a_large_ones_held_out_rate():
    x = np.arange(400.0)
    y = (x >= 300) | (x == 100)
    model = CARTClassifier(**SMALL | {"cv": 4}).fit(x[:, None], y).prune(select="largest")
    pure = table(model).query("rate == 1").set_index("n")["held_out_rate"]
    assert pure[100] > 0.95
    assert not pure[1] > 0.5  # it may have none


def meets(condition, X):
    """A printed condition on one of the numbers a, b and c."""
    column = X[re.search(r"\b[abc]\b", condition)[0]]
    if " is " in condition:
        return column.isna() == (" is missing" in condition)
    plain = condition.removesuffix(" (or missing)")
    return X.eval(plain) | (column.isna() & (plain != condition))


def test_a_rule_selects_its_segments_rows_or_says_what_they_lack():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.integers(0, 9, (600, 3)), columns=list("abc")).eval("b = a + b // 4")
    gaps = rng.random(X.shape) < 0.2
    y = X["a"] + np.where(gaps[:, 2], 9, X["c"] // 2) + rng.normal(size=600)
    X = X.mask(gaps)
    model = CARTRegressor(device="numpy", cv=None, max_depth=4).fit(X, y)
    found, lines = table(model), segment_lines(model._model)[2:]
    assert found["rule"].str.contains("missing").any()
    assert {"rows may lack a", "rows may lack a, b"} <= set(found["missing"])
    for (leaf, segment), line in zip(found.iterrows(), lines, strict=False):
        conditions = re.split(" and (?!sent)", segment["rule"].removeprefix("if "))
        selected = np.all([meets(condition, X) for condition in conditions], axis=0)
        lacked = X[re.findall(r"\b[abc]\b", segment["missing"])].isna().any(axis=1)
        assert (selected == (model.apply(X) == leaf))[~lacked].all()
        assert line.endswith(f"({segment['missing']})" if segment["missing"] else segment["rule"])
