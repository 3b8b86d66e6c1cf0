"""What the page says, in both browsers."""

import re

import numpy as np
import pandas as pd
import pytest

from gpucart import CARTClassifier, CARTRegressor
from gpucart.report.segments import segments
from tests.support.tables import boston

QUICK = {"device": "numpy", "cv": None, "min_samples_split": 2}


def test_segments_are_the_librarys_and_rank_by_risk(trips, browse):
    model, _ = trips
    tab = browse(model)
    for label in model.classes_:
        assert [row[:9] for row in tab.cells(".segments")] == [
            [
                *(str(s.leaf), f"{s.n:,}", f"{s.share:.1%}", f"{s.rate:.1%}"),
                f"{s.low:.1%} to {s.high:.1%}",
                "-" if np.isnan(s.held_out_rate) else f"{s.held_out_rate:.1%}",
                *(f"{s.lift:.2f}", f"{s.cumulative_share:.1%}", f"{s.cumulative_gain:.1%}"),
            ]
            for s in segments(model._model, label).to_pandas().itertuples()
        ]
        tab.each("#sought", "(e.value = 1, e.dispatchEvent(new Event('change')))")
    rates = segments(model._model).to_pandas().sort_values("leaf")["rate"]
    drawn = [text for text in tab.texts("#tree .leaf text") if "%" in text]
    assert drawn == [f"{rate:.1%} =late" for rate in rates]


def test_a_deep_leafs_rule_shows_whole_and_copies_whole(browse):
    X = np.eye(17, 16)
    tab = browse(CARTRegressor(**QUICK).fit(X, 3.0 ** np.arange(17, 0, -1)))
    tab.click(".segments tbody tr:last-child button")
    assert tab.each(".rule", "e.scrollHeight <= e.clientHeight && e.clientHeight > 200") == [True]
    copied = tab.each(".rule", "(getSelection().selectAllChildren(e), String(getSelection()))")[0]
    assert " ".join(copied.split()) == "Rows where " + " and ".join(
        f"x{j} ≤ 0.5" for j in range(16)
    )


def test_millions_are_rounded_and_never_cut_short(browse):
    X, y = boston()
    tab = browse(CARTRegressor(**QUICK, max_depth=1).fit([[0], [1]], [307_312, 1_497_000]))
    assert tab.texts("#tree .leaf .strong") == ["307k", "1.50M"]
    tab = browse(CARTRegressor(**QUICK, max_depth=6).fit(X, y * 41234.5).prune(20))
    drawn = tab.texts("#tree text")
    assert sum(bool(re.fullmatch(r"\d\.\d\dM|\d{3}k", text)) for text in drawn) > 12
    assert not [text for text in drawn if re.search(r"\d…", text)]


def test_gains_share_a_notation_and_cuts_are_short(browse):
    X = pd.DataFrame({"depth": [17.3, 17.3, 17.6, 17.6], "size": [1, 3, 2, 4]})
    model = CARTRegressor(**QUICK, max_depth=1).fit(X, [0, 0, 4000, 4000])
    assert model.nodes()["threshold"][0] == 17.450000000000003
    tab = browse(model)
    assert tab.cells(".contest") == [["depth ≤ 17.45", "16,000,000"], ["size ≤ 1.5", "5,333,333"]]
    assert tab.texts(".segments td.wordy") == ["depth > 17.45", "depth ≤ 17.45"]


@pytest.mark.parametrize("browse", ["chromium"], indirect=True)
def test_short_cuts_select_the_same_training_rows(houses, browse):
    largest, (X, _) = houses.prune(select="largest"), boston()
    rules, leaves = browse(largest).run("ends().map(ruleText)"), largest.apply(X)
    assert not [rule for rule in rules if re.search(r"0000000\d|9999999", rule)]
    for leaf, rule in enumerate(rules, 1):
        selected = X.eval(rule[3:].replace("≤", "<=").replace("≥", ">="))
        assert (selected == (leaves == leaf)).all()


def test_figures_round_as_pythons_do(houses, browse):
    tab = browse(houses.prune(2))
    values = [0.0445, 0.04450001, 0.0625, 0.1875, 1.0005, 2.5, 1234567.8915, 1e-9]
    assert tab.run(f"{values}.map((x) => fixed(x, 3))") == [f"{x:,.3f}" for x in values]
    errors = houses.sequence_.to_pandas().iloc[::-1].itertuples()
    assert tab.run("trees.map((tree) => tree.errors)") == [
        f"training {e.train_error:.3f}, test {e.test_error:.3f} ± {e.test_se:.3f}" for e in errors
    ]


def test_errors_above_three_are_marked_as_cut_off(houses, browse):
    x = np.arange(8.0)[:, None]
    y = np.array([-9, -5, 9, 5] * 2)
    model = CARTRegressor(**QUICK).fit(x, y, test=(x, -y / 2))
    tab = browse(model.prune(select="largest"))
    errors = model.sequence_["test_error"]
    assert len(tab.texts("#curve .cut-off")) == (errors > 3).sum() > 0
    assert tab.box("#cut-off")["width"] > 0
    assert f"test {errors[0]:.3f}" in tab.text("#fit")
    assert min(tab.each("#curve .line:not(.train)", "e.getBBox().y")) < 0  # it leaves the chart
    assert browse(houses.prune(2)).box("#cut-off")["width"] == 0


def test_many_levels_expand(trips, browse):
    model, _ = trips
    tab, nodes = browse(model), model.nodes().to_pandas()
    splits = pd.concat([nodes[:1], model.competitors().to_pandas().query("node == 0")])
    left, right = splits.query("feature_name == 'port'").iloc[0][["left_levels", "right_levels"]]
    assert f"({len(left)} levels)" in tab.text(".contest")
    tab.click(".contest .expand")
    assert f"port in {{{', '.join(left)}}}" in tab.text(".contest")
    assert f"Right: port in {{{', '.join(right)}}}" in tab.text("#details details")


def test_charts_give_numbers_and_the_size_stays_in_view(trips, browse):
    model, _ = trips
    tab, ranked = browse(model), segments(model._model).to_pandas()
    tab.click("#tab-3")
    rows = tab.cells(".gains")
    rows, held_out = rows[: len(rows) // 2], rows[len(rows) // 2 :]
    assert [row[1] for row in held_out] == [row[1] for row in rows]
    assert f"AUC {model.class_report(held_out=True).roc_auc:.3f}" in tab.texts("figcaption")[-1]
    assert [row[1:3] for row in rows] == [
        [f"{s.cumulative_share:.1%}", f"{s.cumulative_gain:.1%}"] for s in ranked.itertuples()
    ]
    tab.show(".chart")
    chart, (_, taken, found, _, lift) = tab.box(".chart svg"), rows[1]
    across, up = (2.5 * float(share[:-1]) for share in (taken, found))
    tab.hover((round(chart["x"] + 58 + across), round(chart["y"] + 260 - up)))
    assert tab.text(".reading") == f"2 leaves: {taken} of rows, {found} of the class, lift {lift}"
    for number in range(5):
        tab.click(f"#tab-{number}")
        tab.run("scrollTo(0, 1e5)")
        assert 0 <= tab.box("#tabs-size")["top"] < 700
    assert tab.text("#tabs-size") == f"{model.get_n_leaves()} leaves"


@pytest.mark.parametrize("browse", ["chromium"], indirect=True)
def test_the_page_says_what_shaped_it(houses, browse):
    X, y = boston()
    steering = {"forced_splits": "RM", "penalties": {"NOX": 0.5}, "max_depth": 2}
    model = CARTClassifier(**QUICK, **steering, priors="equal", costs=[[0, 2], [1, 0]])
    tab = browse(model.fit(X, y > 30, sample_weight=X["CHAS"] + 1))
    expected = "Shaped by priors, costs, weights, forced splits, and penalties"
    assert tab.text("#caveats summary") == expected
    assert "Some splits were forced" in tab.text("#details")
    assert "Rates and counts are as observed" in tab.text("#panel")
    assert browse(houses.prune(2)).texts("#caveats") == []
    x = np.arange(40)[:, None]
    tab = browse(CARTClassifier(device="numpy", cv=None).fit(x, x[:, 0] == 0))
    assert tab.text("#caveats summary") == "Shaped by smoothing"
    assert "may predict a class that few of its own rows have" in tab.text("#panel")
