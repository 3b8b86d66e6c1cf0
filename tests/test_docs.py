"""The manual's examples run, and its reference lists every setting."""

import re

import pytest

from gpucart import CARTClassifier, CARTRegressor
from tests.tables import ROOT


@pytest.mark.parametrize("page", ["README.md", "docs/guide.md"])
def test_examples_run(page, tmp_path, monkeypatch):
    for folder in ("examples", "tests"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    blocks = re.findall(r"(?s)```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"))
    names = {}
    exec("\n".join(blocks), names)
    assert names["model"].sequence_["leaves"][0] == 103


def test_reference_lists_every_setting():
    page = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    first_cells = " ".join(re.findall(r"(?m)^\| (`.*?) \|", page))
    settings = CARTRegressor().get_params() | CARTClassifier().get_params()
    assert [name for name in settings if f"`{name}`" not in first_cells] == []
