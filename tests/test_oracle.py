"""Trees grown by rpart, and their textbook sequences. tests/data/README.md has the format."""

import json

import numpy as np
import pytest
from sklearn.model_selection import PredefinedSplit

from gpucart import CARTClassifier, CARTRegressor
from tests.tables import BOSTON, DATA, read

CASES = sorted(path.stem for path in (DATA / "oracle").glob("*.json"))


def fit_case(name, engine):
    case = json.loads((DATA / "oracle" / f"{name}.json").read_text())
    frame = read(BOSTON if case["data"] == "boston.csv" else DATA / "oracle" / case["data"])
    settings, y = case["settings"], frame[case["target"]]
    if case["classes"]:  # ties between classes go to the first in the case's order
        y = y.astype(str).map({label: k for k, label in enumerate(case["classes"])})
    model = (CARTClassifier if case["classes"] else CARTRegressor)(
        max_depth=settings["maxdepth"],
        min_samples_split=settings["minsplit"],
        min_samples_leaf=settings["minbucket"],
        cv=PredefinedSplit(case["folds"]),
        select="largest",
        **engine,
    )
    X = frame[case["predictors"]]
    return case, X, model.fit(X, y, case["weights"])


@pytest.mark.parametrize("name", CASES)
def test_case(name, engine):
    case, X, model = fit_case(name, engine)
    textbook = {key: np.array(column[::-1]) for key, column in case["textbook"].items()}
    sequence = model.sequence_
    assert sequence["leaves"].tolist() == textbook["leaves"].tolist()
    np.testing.assert_allclose(sequence["alpha"], textbook["alpha"], rtol=1e-8)
    np.testing.assert_allclose(sequence["train_error"], textbook["rel_error"], rtol=1e-8)
    if name == "boston_figure4":  # there rpart's rounding decides ties in small nodes
        return
    np.testing.assert_allclose(sequence["test_error"], textbook["cv_rel_error"], rtol=1e-8)
    np.testing.assert_allclose(sequence["test_se"], textbook["se_ratio"], rtol=1e-8, atol=1e-12)
    if case["tie_free"]:
        assert_same_tree(model, X, case)


def assert_same_tree(model, X, case):
    theirs = {node["id"]: node for node in case["rpart"]["nodes"]}
    nodes, pending, leaf_ids = model.nodes(), [1], {}
    for i in range(len(nodes["n"])):
        node = theirs.pop(pending.pop())
        assert nodes["n"][i] == node["n"]
        assert nodes["weight"][i] == pytest.approx(node["weight"], rel=1e-8)
        assert nodes["risk"][i] == pytest.approx(node["risk"], rel=1e-8)
        if case["classes"]:
            assert case["classes"][nodes["value"][i]] == node["prediction"]
        else:
            assert nodes["value"][i] == pytest.approx(node["prediction"], rel=1e-8)
        if split := node.get("split"):
            assert nodes["feature_name"][i] == split["var"]
            assert nodes["threshold"][i] == pytest.approx(split["threshold"], rel=1e-12)
            assert nodes["gain"][i] == pytest.approx(split["gain"], rel=1e-8)
            children = [2 * node["id"] + 1, 2 * node["id"]]
            pending += children if split["below"] == "left" else children[::-1]
        else:
            leaf_ids[nodes["leaf"][i]] = node["id"]
    assert not theirs
    assert [leaf_ids[leaf] for leaf in model.apply(X)] == case["rpart"]["leaf"]
