"""Exported ONNX, run by onnxruntime."""

import sys

import numpy as np
import pandas as pd
import pytest

from gpucart import BoostingRegressor, InputError
from tests.export.cases import CASES, Case, case, grown
from tests.export.runners import as_rows, in_onnx, onnx_session
from tests.support.programs import package
from tests.support.tables import friedman


@pytest.mark.parametrize("name", CASES)
def test_equals_predict(name):
    case(name).check(in_onnx(case(name)))


def test_columns_without_names_are_one_matrix_of_any_length():
    X, y = friedman(1500)  # several blocks, of which the last is not full
    model = BoostingRegressor(n_estimators=50, max_depth=1, device="numpy").fit(X[:50], y[:50])
    session = onnx_session(Case(model, X))
    for rows in (X, X[:1]):
        Case(model, rows).check(as_rows(session.run(["PREDICTION"], {"X": rows.astype(float)})))
    assert session.run(None, {"X": X[:0].astype(float)})[0].shape == (0,)


def test_a_column_of_padded_text_may_be_all_gaps():
    example = Case(case("padded").model, pd.DataFrame({"wood": [None, " "]}))
    example.check(in_onnx(example))


def test_negative_zero_is_the_level_zero():
    model = grown(pd.DataFrame({"x": [0.0, 1.5, 1.5]}), [1, 5, 5], categorical_features=[0]).model
    example = Case(model, pd.DataFrame({"x": [-0.0, np.nan]}))
    example.check(in_onnx(example))


def test_results_have_names_that_no_column_has():
    names = [output.name for output in onnx_session(case("clashing_names")).get_outputs()]
    assert names == ["PREDICTION_2", "NODE_2"]
    names = [output.name for output in onnx_session(case("forest_classes")).get_outputs()]
    assert names == ["PREDICTION", "PROBABILITIES"]


def test_refusals(monkeypatch):
    package("onnx")
    with pytest.raises(InputError, match="must have a name"):
        grown(pd.DataFrame({"": [0.0, 1]}), [0, 1]).code("onnx")
    monkeypatch.setattr("gpucart.export.onnx.model._MOST_BYTES", 100)
    for name in ("boston", "forest"):
        with pytest.raises(InputError, match="a file holds 2"):
            case(name).code("onnx")


def test_without_the_package_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    monkeypatch.delitem(sys.modules, "gpucart.export.onnx.model", raising=False)
    with pytest.raises(InputError, match=r"gpucart\[onnx\]"):
        case("boston").code("onnx")
