"""The files, the address and the printout of the picked tree, in both browsers."""

import base64
import io
import sqlite3
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from gpucart import CARTRegressor
from gpucart.report.segments import segments

_CATCH_FILE = """new Promise((done) => {
    URL.createObjectURL = (blob) => {
        const reader = new FileReader();
        reader.onload = () => done(reader.result.split(",")[1]);
        reader.readAsDataURL(blob);
        return "blob:";
    };
    HTMLAnchorElement.prototype.click = () => {};
    [...document.querySelectorAll("[role=tab]")].at(-1).click();
    document.getElementById("save-%s").click();
})"""
_EVERY_SQL = "trees.map((tree, i) => (pickTree(i), [tree.leaves, treeSql()]))"


def saved(tab, suffix):
    return base64.b64decode(tab.run(_CATCH_FILE % suffix))


def test_every_trees_sql_is_what_translate_gives(trips, houses, browse):
    model, _ = trips
    tab = browse(model)
    assert saved(tab, "sql").decode() == tab.text("#sql") == model.translate("sql")
    for leaves, sql in tab.run(_EVERY_SQL):
        assert sql == model.prune(leaves).translate("sql")
    cut = houses.prune(depth=3).collapse(1)
    assert browse(cut).run("treeSql()") == cut.translate("sql")
    assert browse(houses, max_nodes=9).run("treeSql()") is None


def test_the_sql_of_a_tree_too_deep_to_nest_runs_in_sqlite(browse):
    X = pd.DataFrame({"x": np.arange(40.0)})
    model = CARTRegressor(device="numpy", cv=None, min_samples_split=2).fit(X, 4 ** X["x"])
    X.loc[40] = np.nan
    database = sqlite3.connect(":memory:")
    X.to_sql("data", database)
    queries = browse(model).run(_EVERY_SQL)
    assert "WHEN NOT" in queries[-1][1]
    for leaves, sql in queries:
        *_, predictions, nodes = zip(*database.execute(sql), strict=True)
        assert predictions == pytest.approx(model.prune(leaves).predict(X), rel=1e-15)
        assert list(nodes) == model.prune(leaves).apply(X).tolist()
    database.close()


def test_segments_and_rules_as_files(trips, browse):
    model, _ = trips
    tab, expected = browse(model), segments(model._model).to_pandas()
    tab_rules = tab.texts(".segments td.wordy")
    table = pd.read_csv(io.BytesIO(saved(tab, "csv"))).fillna({"missing": ""})
    figures = [name for name in expected if "weight" not in name and name != "rule"]
    pd.testing.assert_frame_equal(table[figures], expected[figures], rtol=1e-7)
    rules = expected["rule"].str.replace("<=", "≤").str.replace(">=", "≥").tolist()
    assert table["rule"].tolist() == rules
    assert (set(table["class"]), set(table["prediction"])) == ({"'=late"}, {"'=late", 'on "time"'})
    text = saved(tab, "txt").decode()
    assert all(f" rows\n  {rule}\n" in text for rule in rules)
    assert "(rows may lack hour)" in text
    is_noted = [cell.endswith("(rows may lack hour)") for cell in tab_rules]
    assert is_noted == (expected["missing"] != "").tolist()


def test_the_drawing_is_whole_at_any_zoom(houses, browse):
    tab = browse(houses.prune(24))
    tab.run("zoomOnSelection(5)")
    root = ElementTree.fromstring(saved(tab, "svg"))
    texts = root.findall(".//{*}text")
    names = [text.text for text in texts if text.text.startswith("NODE")]
    assert names == [f"NODE {i + 1}" for i in range(24)]
    assert all(text.get("fill").startswith("rgb") for text in texts)
    image = imread(io.BytesIO(saved(tab, "png")))
    assert image.shape[:2] == (2 * int(root.get("height")), 2 * int(root.get("width")))
    assert 0.02 < (image[..., :3] < 0.9).any(axis=2).mean() < 0.5


def test_the_address_holds_the_picked_tree(houses, browse):
    tab = browse(houses, address="#leaves=8")
    assert tab.text("#leaf-count") == "8 leaves"
    tab.click("#smaller")
    tab.wait_for("location.hash === '#leaves=7'")
    tab.run("location.hash = '#leaves=3'")
    tab.wait_for("state.tree.leaves === 3")
    assert browse(houses.prune(5), address="#leaves=<b>").text("#leaf-count") == "5 leaves"


@pytest.mark.parametrize("browse", ["chromium"], indirect=True)
def test_it_prints_whole(houses, browse):
    tab = browse(houses.prune(select="largest"))
    tab.run("(zoomOnSelection(5), dispatchEvent(new Event('beforeprint')))")
    tab.resize((740, 1000))
    tab.page.emulate_media(media="print")
    try:
        assert len(tab.texts("#printed .leaf.card")) == len(tab.cells("#printed .segments")) == 103
        assert not any(tab.each("#printed .scroll", "e.scrollHeight > e.clientHeight + 1"))
        assert tab.run("document.documentElement.scrollWidth") <= 740
        assert tab.box("#tree")["height"] == 0
    finally:
        tab.page.emulate_media(media="null")
