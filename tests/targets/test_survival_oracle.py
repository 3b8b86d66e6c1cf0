"""Trees from rpart's method "exp", and curves from R's survival. See tests/data/README.md."""

import numpy as np
import pandas as pd
import pytest

from gpucart import CARTSurvival
from tests.support.tables import DATA

DEPTHS = {"stagec": 3, "stagec_complete": 30, "veteran": 3, "rotterdam": 4, "weighted": 2}


def stored(name):
    return pd.read_csv(DATA / "survival" / f"{name}.csv")


def fitted(name, **engine):
    """The model, the table, and rpart's number for each of the model's leaves."""
    rows, least = stored(name), 1 if name == "weighted" else 7
    X = rows.drop(columns=["time", "event", "fold", "weight", "leaf"])
    X[X.select_dtypes("number").columns] *= -1  # a held-out value at a cut then goes rpart's way
    limits = {"min_samples_split": 3 * least - 1, "min_samples_leaf": least}
    model = CARTSurvival(
        textbook=True, max_depth=DEPTHS[name], cv=rows["fold"], select="largest", **limits, **engine
    )
    model.fit(X, rows["time"], rows["weight"], event=rows["event"])
    pairs = pd.DataFrame({"ours": model.apply(X), "theirs": rows["leaf"]}).drop_duplicates()
    assert len(pairs) == model.get_n_leaves() == rows["leaf"].nunique()
    return model, rows.assign(**X), pairs.sort_values("ours")["theirs"].to_numpy()


@pytest.mark.parametrize("name", DEPTHS)
def test_the_tree_is_rparts(name):
    model, rows, theirs = fitted(name, device="numpy")
    expected, leaves = stored(f"{name}_leaves").set_index("leaf").loc[theirs], model.nodes()
    leaves = leaves.to_pandas().query("leaf > 0")
    np.testing.assert_allclose(leaves["value"], expected["hazard_ratio"], rtol=1e-9)
    np.testing.assert_allclose(leaves["risk"], expected["deviance"], rtol=1e-9)
    np.testing.assert_allclose(model.rules()["median_time"], expected["median"])
    score = model.score(rows, rows["time"], rows["weight"], event=rows["event"])
    assert score == pytest.approx(expected["concordance"].iloc[0], rel=1e-12)

    expected, sequence = stored(f"{name}_sequence")[::-1], model.sequence_
    assert sequence["leaves"].tolist() == (expected["nsplit"] + 1).tolist()
    np.testing.assert_allclose(sequence["relative_alpha"], expected["CP"], rtol=1e-9)
    np.testing.assert_allclose(sequence["train_error"], expected["rel error"], rtol=1e-9)
    np.testing.assert_allclose(sequence["test_error"], expected["xerror"], rtol=1e-9)


@pytest.mark.parametrize("name", ["stagec", "veteran", "weighted"])
def test_the_curves_are_survfits(name):
    model, _, theirs = fitted(name, device="numpy")
    expected, found = stored(f"{name}_curves").set_index("leaf").loc[theirs], model.curves()
    for column in ("time", "at_risk", "survival", "low", "high"):
        np.testing.assert_allclose(found[column], expected[column], rtol=1e-9)
