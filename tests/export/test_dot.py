"""Exported DOT, drawn by Graphviz."""

from xml.etree import ElementTree

import numpy as np
import pytest

from gpucart.text import literal
from tests.export.cases import HOSTILE, case
from tests.export.runners import run
from tests.support.programs import program


def drawn(name):
    """The lines of text in each node and on each edge, by its name."""
    svg = ElementTree.fromstring(run(program("dot"), "-Tsvg", input=case(name).code("dot")))
    groups = [g for g in svg.iterfind(".//{*}g") if g.get("class") in ("node", "edge")]
    return {g.findtext("{*}title"): [t.text for t in g.iterfind("{*}text")] for g in groups}


@pytest.mark.parametrize("name", ["boston", "root_only", "adjacent_doubles", "doubles", "costs"])
def test_draws_the_tree(name):
    texts, nodes = drawn(name), case(name).model.nodes()
    assert len(texts) == 2 * len(nodes["leaf"]) - 1
    for i, leaf in enumerate(nodes["leaf"]):
        if leaf:
            assert texts[f"n{i}"][0] == f"NODE {leaf}"
            continue
        assert texts[f"n{i}->n{nodes['left'][i]}"] == [" yes"]
        assert texts[f"n{i}->n{nodes['right'][i]}"] == [" no"]
        assert (
            texts[f"n{i}"][-2] == f"if missing: {'yes' if nodes['default'][i] == i + 1 else 'no'}"
        )
        if abs(cut := nodes["threshold"][i]) < float("inf"):
            feature, sign, printed = texts[f"n{i}"][0].rsplit(" ", 2)
            bound = {"<=": cut, "<": np.nextafter(cut, np.inf)}[sign]
            assert (feature, float(printed)) == (nodes["feature_name"][i], bound)


@pytest.mark.parametrize(("name", "count"), [("hostile_names", 12), ("hostile_levels", 11)])
def test_users_text_is_shown_as_it_is(name, count):
    """The last level is lost where a long list is abridged."""
    shown = "\n".join(line for lines in drawn(name).values() for line in lines)
    assert [text for text in HOSTILE[:count] if literal(text) not in shown] == []


def test_dates_are_shown_as_dates():
    assert drawn("dates")["n0"][0].startswith(("day <= 1969-12-", "day <= 1970-01-"))
