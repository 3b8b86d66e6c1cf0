"""Trees grown by rpart, and their textbook sequences. tests/data/README.md has the format."""

import json

import numpy as np
import pandas as pd
import pytest

from gpucart import CARTClassifier, CARTRegressor
from tests import emulator
from tests.support.tables import BOSTON, DATA

CASES = sorted(path.stem for path in (DATA / "oracle").glob("*.json"))
CRITERIA = {
    "anova": "squared_error",
    "poisson": "poisson",
    "gini": "gini",
    "information": "entropy",
}


def load_case(name):
    case = json.loads((DATA / "oracle" / f"{name}.json").read_text())
    path = BOSTON if case["data"] == "boston.csv" else DATA / "oracle" / case["data"]
    frame = pd.read_csv(path, dtype=str, keep_default_na=False, na_values=[""])
    X = pd.DataFrame(
        {
            name: pd.Categorical(frame[name], levels, ordered=name in case["ordered"])
            if (levels := (case["categorical"] | case["ordered"]).get(name))
            else frame[name].map(float)
            for name in case["predictors"]
        }
    )
    # Ties between classes go to the first, in the case's order.
    y = frame[case["target"]].map(case["classes"].index if case["classes"] else float)
    return case, X, y, frame[case["exposure"]].map(float) if case["exposure"] else None


def fit_case(case, X, y, exposure, engine):
    settings = case["settings"]
    shared = {
        "textbook": True,
        "criterion": CRITERIA[settings.get("split", settings["method"])],
        "max_depth": settings["maxdepth"],
        "min_samples_split": settings["minsplit"],
        "min_samples_leaf": settings["minbucket"],
        "cv": case["folds"],
        "select": "largest",
    }
    if case["classes"]:
        own = {
            "priors": settings["prior"] or "data",
            "costs": settings["loss"],
            "prune_by": "error",
        }
        return CARTClassifier(**shared, **own, **engine).fit(X, y, case["weights"])
    model = CARTRegressor(poisson_shrink=settings.get("shrink", 1), **shared, **engine)
    return model.fit(X, y, case["weights"], exposure=exposure)


@pytest.mark.parametrize("name", CASES)
def test_case(name, engine):
    case, X, y, exposure = load_case(name)
    with emulator.configure(check_races=False):  # tests/engine looks for those, on smaller tables
        model = fit_case(case, X, y, exposure, engine)
    textbook = {key: np.array(column[::-1], float) for key, column in case["textbook"].items()}
    sequence = model.sequence_
    if name == "cu_summary_missing":
        # At one split both sides weigh the same. We send undecided rows left, and rpart keeps
        # them in the parent, so the splits are the same but the risks are not.
        gains = [node["split"]["gain"] for node in case["rpart"]["nodes"] if "split" in node]
        assert sorted(model.nodes()["gain"])[-len(gains) :] == pytest.approx(
            sorted(gains), rel=1e-8
        )
        return
    assert sequence["leaves"].tolist() == textbook["leaves"].tolist()
    np.testing.assert_allclose(sequence["alpha"], textbook["alpha"], rtol=1e-8)
    np.testing.assert_allclose(sequence["train_error"], textbook["rel_error"], rtol=1e-8)
    if name != "boston_figure4":  # there rpart's rounding decides ties in small nodes
        np.testing.assert_allclose(sequence["test_error"], textbook["cv_rel_error"], rtol=1e-8)
        np.testing.assert_allclose(sequence["test_se"], textbook["se_ratio"], rtol=1e-8, atol=1e-12)
    if case["tie_free"]:
        assert_same_tree(model, X, case)


def rows_of(table, node):
    return [
        {name: column[i] for name, column in table.items()}
        for i in np.flatnonzero(table["node"] == node)
    ]


def assert_same_tree(model, X, case):
    theirs = {node["id"]: node for node in case["rpart"]["nodes"]}
    nodes, competitors, surrogates = model.nodes(), model.competitors(), model.surrogates()
    pending, leaf_ids, kept_more = [1], {}, False
    for i in range(len(nodes["n"])):
        node = theirs.pop(pending.pop())
        assert nodes["n"][i] == node["n"]
        assert nodes["weight"][i] == pytest.approx(node["weight"], rel=1e-8)
        assert nodes["risk"][i] == pytest.approx(node["risk"], rel=1e-8, abs=1e-12)
        if case["classes"]:
            assert case["classes"][nodes["value"][i]] == node["prediction"]
        else:
            assert nodes["value"][i] == pytest.approx(node["prediction"], rel=1e-8)
        split = node.get("split")
        if not split:
            leaf_ids[nodes["leaf"][i]] = node["id"]
            continue
        assert nodes["feature_name"][i] == split["var"]
        assert nodes["gain"][i] == pytest.approx(split["gain"], rel=1e-8)
        assert nodes["n"][i] - nodes["n_missing"][i] == split["present"]
        if nodes["left_levels"][i] is None:
            assert nodes["threshold"][i] == pytest.approx(split["threshold"], rel=1e-12)
            straight = split["below"] == "left"
        else:
            ours = set(nodes["left_levels"][i]), set(nodes["right_levels"][i])
            straight = set(split["left"]) <= ours[0]
            left, right = ours if straight else ours[::-1]
            if split["var"] in case["categorical"]:
                assert (left, right) == (set(split["left"]), set(split["right"]))
        pending += [2 * node["id"] + side for side in ((1, 0) if straight else (0, 1))]

        expected = [c["gain"] for c in node["competitors"]]
        found = [c["gain"] for c in rows_of(competitors, i) if c["gain"] > 1e-9]
        assert found == pytest.approx([gain for gain in expected if gain > 1e-9], rel=1e-8)
        kept_more |= assert_same_surrogates(rows_of(surrogates, i), node, case)

    assert not theirs
    assert [leaf_ids[leaf] for leaf in model.apply(X)] == case["rpart"]["leaf"]
    if case["classes"]:
        by_id = {node["id"]: node["proba"] for node in case["rpart"]["nodes"]}
        expected = [by_id[leaf] for leaf in case["rpart"]["leaf"]]
        np.testing.assert_allclose(model.predict_proba(X), expected, rtol=1e-8)
    if case["tie_free_importance"] and not kept_more:
        table = model.importances()
        found = {k: v for k, v in zip(table["feature_name"], table["importance"], strict=True) if v}
        assert found == pytest.approx(case["rpart"]["importance"], rel=1e-8)


def assert_same_surrogates(ours, node, case):
    """Returns whether we kept a near-perfect categorical surrogate, which rpart drops."""
    theirs = {s["var"]: s for s in node["surrogates"]}
    weakest = min((s["agreement"] for s in theirs.values()), default=0) if len(theirs) == 5 else 0
    extra = [s for s in ours if s["feature_name"] not in theirs and s["agreement"] > weakest + 1e-9]
    assert all(s["feature_name"] in case["categorical"] for s in extra)
    assert not extra or case["name"].split("_")[0] in ("bikeshare", "stagec", "wage")
    shared = [s for s in ours if s not in extra]
    for measure in ("agreement", "association"):
        expected = [s[measure] for s in node["surrogates"]][: 5 - len(extra)]
        assert [s[measure] for s in shared] == pytest.approx(expected, rel=1e-8)
    return bool(extra)
