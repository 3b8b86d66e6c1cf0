"""`gpucart show`, and the rules of leaves."""

import csv
import io
import json
import re

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from gpucart import CARTClassifier, CARTRegressor
from gpucart.cli import commands
from gpucart.report.leaf_rules import leaf_rules
from gpucart.report.rule_text import drawn_phrasing
from tests.support.tables import DATA, awkward_analysis, boston, read


@pytest.fixture(scope="module")
def houses():
    return CARTRegressor(device="numpy", cv=2, max_depth=5).fit(*boston())


@pytest.fixture
def show(tmp_path):
    def run(model, *arguments):
        model.save(tmp_path / "m.cart")
        line = ["show", str(tmp_path / "m.cart"), *map(str, arguments)]
        return CliRunner().invoke(commands, line, catch_exceptions=False)

    return run


def grown(X, y, kind=CARTRegressor, **settings):
    return kind(device="numpy", cv=None, min_samples_split=2, **settings).fit(X, y)


def strict_json(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_the_default_is_the_report_of_the_fit(houses, show):
    assert show(houses).stdout == houses.summary() + "\n"
    assert show(houses, "--leaves", 8, "--full").stdout == houses.prune(8).summary(True) + "\n"


def test_parts_are_whole_and_alone(houses, show):
    sequence = show(houses, "--sequence").stdout
    assert "..." not in sequence
    assert "all rows" not in sequence
    assert "all rows" in show(houses, "--tree").stdout
    assert all(name in show(houses, "--importance").stdout for name in houses.feature_names_in_)


def test_only_the_abridged_report_shortens_a_cut(houses, show):
    assert "DIS <= 1.38485… " in show(houses, "--leaves", 8).stdout
    assert "DIS <= 1.3848500000000001 " in show(houses, "--leaves", 8, "--tree").stdout


def test_node_details(houses, show):
    X, y = boston()
    text = " ".join(show(houses, "--leaves", 8, "--node", "l", "--node", 6).stdout.split())
    left = y[X["RM"] <= 6.941]
    assert f"Rows 430 (85.0%) Mean 19.934 Standard deviation {left.std(ddof=0):.3f}" in text
    assert "NODE 6, at RLL Rule 6.941 < RM < 7.437 and CRIM <= 7.393425 Rows 43" in text
    rival, stand_in = (
        t.to_pandas().query("node == 1").iloc[0]
        for t in (houses.competitors(), houses.surrogates())
    )
    assert f"Competitor {rival.gain:.7g} {rival.feature_name} <= {rival.threshold:.15g}" in text
    assert f"{stand_in.agreement:.1%} {stand_in.association:.3f} {stand_in.feature_name}" in text
    assert "A row that lacks LSTAT follows the first surrogate" in text
    every = show(houses, "--leaves", 8, "--node", "all").stdout
    assert len(re.findall(r"(?m)^(NODE \d, at|The split at)", every)) == 15
    assert show(houses, "--leaves", 8, "--node", "RL").stdout.split("\n\n")[1] in every


def test_a_nodes_error_follows_the_priors_as_its_shares_do(show):
    model = grown(
        [[0]] * 4 + [[1]] * 4, list("aaaaaaab"), CARTClassifier, priors="equal", textbook=True
    )
    text = " ".join(show(model, "--node", 2).stdout.split())
    assert "Misclassification rate 30.00% Class shares b 70.0%, a 30.0%" in text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--node 9", "no NODE 9: the leaves are 1 to 8"),
        ("--node RRL", "RR is a leaf"),
        ("--node left", "is not a leaf's number"),
        ("--csv", "just one of"),
        ("--csv --tree", "just one of"),
        ("--json --csv --rules", "cannot be combined"),
    ],
)
def test_bad_requests(houses, show, arguments, message):
    result = show(houses, "--leaves", 8, *arguments.split())
    assert result.exit_code == 1
    assert message in result.stderr


def test_json_holds_the_tables(houses, show, monkeypatch):
    monkeypatch.setattr("gpucart.report.data._BLOCK", 4)
    data, small = strict_json(show(houses, "--leaves", 8, "--json").stdout), houses.prune(8)
    assert data["chosen"]["train_error"] == data["sequence"][-8]["train_error"]
    assert [row["leaves"] for row in data["sequence"]] == houses.sequence_["leaves"].tolist()
    assert [row["value"] for row in data["nodes"]] == small.nodes()["value"].tolist()
    listed = [rule["agreement"] for row in data["nodes"] for rule in row["surrogates"]]
    assert listed == small.surrogates()["agreement"].tolist()
    assert [row["share"] for row in data["importance"]] == small.feature_importances_.tolist()
    one = strict_json(show(houses, "--leaves", 8, "--json", "--node", 8).stdout)
    assert (one["nodes"], "sequence" in one) == (data["nodes"][-1:], False)


@pytest.mark.parametrize("seed", range(25))
def test_a_row_that_meets_a_rule_reaches_its_leaf(seed, show):
    classify, fit, settings = awkward_analysis(seed, 80)
    kind = CARTClassifier if classify else CARTRegressor
    model = kind(**settings | {"cv": None, "device": "numpy"}).fit(**fit)
    X, leaves = fit["X"].astype(float), model.apply(fit["X"])
    counted = np.ones(len(X), bool) if fit["sample_weight"] is None else fit["sample_weight"] > 0
    for rule in strict_json(show(model, "--json").stdout)["rules"]:
        meets, names = np.ones(len(X), bool), [c["feature_name"] for c in rule["conditions"]]
        assert len(set(names)) == len(names)
        for condition in rule["conditions"]:
            x = X[:, int(condition["feature_name"][1:])]
            holds = ~np.isnan(x)
            if "levels" in condition:
                holds &= np.isin(x, condition["levels"])
            if condition.get("above") is not None:
                holds &= x > float(condition["above"])
            if condition.get("at_most") is not None:
                holds &= x <= float(condition["at_most"])
            meets &= holds | (np.isnan(x) & condition.get("or_missing", False))
        assert (leaves[meets] == rule["leaf"]).all()
        assert (meets & counted).sum() == rule["n"] or rule["missing"]


def test_rules_name_what_rows_lacked(show):
    frame = read(DATA / "oracle" / "pima.csv")
    model = grown(frame.drop(columns="diabetes"), frame["diabetes"], CARTClassifier, max_depth=1)
    table = leaf_rules(model._model)
    assert table["rule"].tolist() == ["if glucose <= 127.5", "if glucose > 127.5"]
    assert set(table["missing"]) == {"rows may lack glucose"}
    assert table["probability"][0] == model.predict_proba(frame[frame["glucose"] < 99]).max()
    assert "meets no rule" in " ".join(show(model, "--rules").stdout.split())
    assert leaf_rules(model.prune(1)._model)["rule"].tolist() == ["always"]


def test_a_deep_chain_has_short_rules():
    frame = read(DATA / "hard" / "deep_chain.csv")
    rules = leaf_rules(grown(frame.drop(columns="y"), frame["y"], CARTClassifier)._model)["rule"]
    assert len(rules) == 1200
    assert not any(" and " in rule for rule in rules)


@pytest.mark.parametrize(
    ("step", "zone", "cut", "in_json"),
    [
        ("D", None, "2024-01-02", "2024-01-02"),
        ("h", None, "2024-01-01 01:30:00", "2024-01-01T01:30:00.000000"),
        ("h", "UTC", "2024-01-01 01:30:00 UTC", "2024-01-01T01:30:00.000000Z"),
    ],
)
def test_dates_print_as_dates(show, step, zone, cut, in_json):
    when = pd.Series(pd.date_range("2024-01-01", periods=4, freq=step, tz=zone))
    model = grown(pd.DataFrame({"when": when.dt.date if step == "D" else when}), [0, 0, 1, 1])
    for part in ("--tree", "--rules", "--node=root"):
        assert f"when <= {cut}" in show(model, part).stdout
    data = strict_json(show(model, "--json").stdout)
    assert data["nodes"][0]["threshold"] == data["rules"][1]["conditions"][0]["above"] == in_json


def test_no_cell_runs_as_a_formula(show):
    frame = pd.DataFrame({"=SUM(A1)": [-2, -2, 1, 1, np.nan]})
    model = grown(frame, ["@a", "@a", "+b", "+b", "+b"], CARTClassifier)
    for part in ("--rules", "--importance"):
        rows = list(csv.reader(io.StringIO(show(model, part, "--csv").stdout)))
        assert any("=SUM(A1)" in cell for cell in rows[1])
        assert not any(cell.startswith(tuple("=+-@")) for row in rows for cell in row)


@pytest.mark.parametrize(
    ("cut", "text"),
    [
        (7.393425, "7.393425"),
        (0.512345671653748, "0.512345…"),
        (-12.3456789012, "-12.3456…"),
        (1.3848500000000001, "1.38485"),  # the last digit is only rounding
        (0.30000000000000004, "0.3"),
        (120.00000000000001, "120"),
        (1500000008.5, "1500000008.5"),
        (15000000080000.0, "15000000080000"),
        (1.234567890123e-9, "1.23456…e-09"),
    ],
)
def test_drawings_mark_the_digits_that_they_drop(houses, cut, text):
    assert drawn_phrasing(houses._model, 40).cut(0, cut) == text


@pytest.mark.parametrize("seed", range(6))
def test_a_printed_rule_places_every_double_as_the_tree_does(seed):
    rng = np.random.default_rng(seed)
    x = rng.integers(0, 500, 20) / 10 if seed else 1.7e15 + rng.integers(-99, 99, 20)
    x = np.array([0.30000000000000004, 0.3000000000000001]) if seed == 1 else x
    model = grown(x[:, None], rng.normal(size=len(x)))
    rules = [rule.removeprefix("if ") for rule in leaf_rules(model._model)["rule"]]
    cuts = np.array([float(rule.split()[-1]) for rule in rules])
    for value in {*x, *cuts, *np.nextafter(cuts, np.inf), *np.nextafter(cuts, -np.inf)}:
        met = [leaf for leaf, rule in enumerate(rules, 1) if eval(rule, {"x0": value})]
        assert met == model.apply([[value]]).tolist()


def test_adjacent_cuts_stay_apart_in_drawings():
    x = 0.1 + np.spacing(0.1) * np.arange(5)
    model = grown(x[:, None], np.arange(5))._model
    splits = model.tree.nodes[model.tree.shape.inner]
    assert len(set(map(drawn_phrasing(model, 40).side, splits))) == 4


def test_a_level_cannot_pass_for_others():
    levels = ["a", "a ", 'b", "c', "d} and x in {e", "z"]
    model = grown(pd.DataFrame({"x": levels}), [0, 0, 0, 0, 1])
    assert model.rules()["rule"][0] == 'if x in {a, "a ", "b"", ""c", "d} and x in {e"}'


def test_segments_and_the_tree_follow_one_class_as_observed(show):
    x = np.arange(400)[:, None] % 4
    late = np.arange(400) // 4 < np.array([5, 10, 37, 45])[x[:, 0]]
    model = grown(x, late, CARTClassifier, priors="equal", prune_by="impurity")
    assert model.segments()["rate"].tolist() == [0.45, 0.37, 0.1, 0.05]
    assert re.search(r"3 +100 +25.0% +37.0%", show(model, "--segments").stdout)
    assert re.search(r"% True(.|\n)* 100 +True +37.0%", show(model, "--tree").stdout)
    assert "class True (63.0% False)" in show(model, "--rules", "--class", "false").stdout
    text = show(model, "--segments", "--class", "False", "--csv").stdout
    table = pd.read_csv(io.StringIO(text), dtype={"missing": str}).fillna({"missing": ""})
    pd.testing.assert_frame_equal(table, model.segments(False).to_pandas(), check_dtype=False)
    found = strict_json(show(model, "--json").stdout)
    assert (found["segment_class"], found["segments"][1]["rate"]) == (True, 0.37)
    assert "no class 'maybe'" in show(model, "--segments", "--class", "maybe").stderr
