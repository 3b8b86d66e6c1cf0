"""Exported PMML, scored by JPMML, the reference scorer."""

from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from tests.export.cases import HOSTILE, TREES, case
from tests.export.runners import columns_of, plain_rows
from tests.support.programs import package, program


@pytest.fixture(scope="module")
def score():
    """In a process of its own, since a JVM in this one would take over its signals."""
    jpmml, backends = package("jpmml_evaluator"), package("jpmml_evaluator.py4j")
    program("java")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JAVA_TOOL_OPTIONS", "-XX:TieredStopAtLevel=1")
        backend = backends.Py4JBackend()

    def score(example, rows):
        builder = jpmml.LoadingModelEvaluatorBuilder(backend).loadString(example.code("pmml"))
        table = pd.DataFrame(rows, columns=example.rows.columns, dtype=object)
        return builder.build().verify().evaluateAll(table, nan_as_missing=False, parallelism=1)

    yield score
    backend.destroyGateway()


@pytest.mark.parametrize("name", TREES)
def test_equals_predict(name, score):
    """A missing number is NaN in every other row, as Java's and Spark's callers pass it."""

    def cell(value, column, keep_nan):
        if column.kind == "boolean":
            return value if value is None else bool(value)
        return np.nan if value is None and column.fits_double and keep_nan else value

    example = case(name)
    columns = columns_of(example)
    rows = [
        [cell(value, column, i % 2) for value, column in zip(row, columns, strict=True)]
        for i, row in enumerate(plain_rows(example))
    ]
    scored = score(example, rows)
    assert "errors" not in scored, scored["errors"].dropna().iloc[0]
    whole = ["NODE_2" if "NODE" in example.rows else "NODE"] + ["PREDICTION"] * ("integer" in name)
    results = scored.drop(columns="target").astype(dict.fromkeys(whole, "int64"))
    # JPMML divides the probabilities by their sum, which may be a rounding away from 1.
    example.check(list(results.itertuples(index=False)), probabilities_within=1e-15)


@pytest.mark.parametrize("text", ["13.5%", "$1,618.50", "10:30"])
def test_text_among_numbers_is_an_error_that_names_the_column(score, text):
    example = case("boston")
    assert '"RM"' in score(example, example.rows[:1].assign(RM=text))["errors"][0]


def test_names_stay_text():
    document = ElementTree.fromstring(case("hostile_names").code("pmml"))
    assert [f.get("name") for f in document.iterfind(".//{*}DataField")] == [*HOSTILE, "target"]
