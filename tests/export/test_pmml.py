"""Exported PMML, scored by pypmml."""

import json
from xml.etree import ElementTree

import pypmml
import pytest

from tests.export.cases import CASES, HOSTILE, case
from tests.export.runners import columns_of, plain_rows
from tests.support.programs import program


@pytest.fixture(scope="module")
def load():
    pypmml.PMMLContext.getOrCreate(java_path=program("java"), java_opts=["-XX:TieredStopAtLevel=1"])
    yield pypmml.Model.fromString
    pypmml.Model.close()


@pytest.mark.parametrize("name", CASES)
def test_equals_predict(name, load):
    """Rows go as JSON, because pypmml rounds a frame's numbers to 10 decimals."""
    example = case(name)
    flags = [column.kind == "boolean" for column in columns_of(example)]
    rows = [
        [bool(v) if flag and v is not None else v for v, flag in zip(row, flags, strict=True)]
        for row in plain_rows(example)
    ]
    data = json.dumps(rows).replace("Infinity", "1e999")
    table = f'{{"columns": {json.dumps(list(example.rows))}, "data": {data}}}'
    scored = json.loads(load(example.code("pmml")).predict(table))["data"]
    if not example.classifies:  # JSON may write a whole double as an integer
        scored = [(float(prediction), node) for prediction, node in scored]
    example.check([(prediction, int(node), *shares) for prediction, node, *shares in scored])


def test_names_stay_text():
    document = ElementTree.fromstring(case("hostile_names").code("pmml"))
    assert [f.get("name") for f in document.iterfind(".//{*}DataField")] == [*HOSTILE, "target"]
