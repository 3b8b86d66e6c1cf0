"""The navigator as a whole, in a real headless Chromium."""

import itertools
import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

from gpucart import CARTClassifier, CARTRegressor, InputError
from gpucart.cli import commands
from gpucart.export import translate
from gpucart.navigator import document, inline_html, to_html
from gpucart.report.leaf_rules import leaf_rules
from tests.support.tables import DATA, awkward_analysis, friedman, read

_CARDS = """[...document.querySelectorAll('#tree .card .box')]
    .map((box) => box.getBoundingClientRect().toJSON())"""


@pytest.fixture
def visit(chromium_tab, tmp_path):
    """Opens a page. Any console message, error, dialog or request fails the test."""
    chromium_tab.faults.clear()
    numbers = itertools.count()

    def open_page(source, **options):
        html = source if isinstance(source, str) else to_html(source._model, **options)
        path = tmp_path / f"{next(numbers)}.html"
        path.write_text(html, encoding="utf-8")
        return chromium_tab.open(path.as_uri(), (1360, 1000)).page

    yield open_page
    assert chromium_tab.faults == []


def grown(frame, kind=CARTRegressor, target="y", **settings):
    model = kind(**{"device": "numpy", "cv": None, "min_samples_split": 2} | settings)
    return model.fit(frame.drop(columns=target), frame[target])


def words(page, selector):
    return " ".join(page.inner_text(selector).split())


def cells(page, selector):
    texts = "(rows) => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
    return page.eval_on_selector_all(f"{selector} tbody tr", texts)


def goes_left(split, is_reversed):
    printed = round(split.threshold, 8)
    below, above = "<≥" if printed > split.threshold else "≤>"
    return f"{split.feature_name} {above if is_reversed else below} {printed:.15g}"


def embedded(html):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', html)[1])


def test_every_way_to_pick_a_tree(houses, visit):
    page = visit(houses)
    assert words(page, "#leaf-count") == f"{houses.get_n_leaves()} leaves"
    left, right = (page.locator("#curve line.grid").first.get_attribute(x) for x in ("x1", "x2"))
    x = float(left) + (float(right) - float(left)) * np.log(8) / np.log(103)
    page.click("#curve", position={"x": x, "y": 50})
    assert page.locator("#tree .leaf").count() == len(cells(page, ".segments")) == 8
    assert "Training R² 0.839" in words(page, "#fit")
    assert f"Test R² {1 - houses.sequence_['test_error'][-8]:.3f}" in words(page, "#fit")
    page.keyboard.press("ArrowLeft")
    assert words(page, "#leaf-count") == "7 leaves"
    for key, expected in (("Home", "1 leaf"), ("ArrowRight", "2 leaves"), ("End", "103 leaves")):
        page.press("#slider", key)
        assert words(page, "#leaf-count") == expected
    page.click("#smaller")
    assert page.locator("#tree .leaf").count() == houses.sequence_["leaves"][1]
    page.click("[data-mark=oneSe]")
    assert words(page, "#leaf-count") == f"{houses.prune(select='1se').get_n_leaves()} leaves"


def test_details_match_the_tables(houses, visit):
    small = houses.prune(8)
    page = visit(small)
    rivals, stand_ins = small.competitors().to_pandas(), small.surrogates().to_pandas()
    for i, node in small.nodes().to_pandas().iterrows():
        page.locator("#tree .node").nth(i).click()
        text, spread = words(page, "#details"), np.sqrt(node.risk / node.weight)
        assert f"Rows {node.n} ({node.n / 506:.1%}) Mean {node.value:.3f}" in text
        assert float(re.search(r"deviation (\S+)", text)[1]) == pytest.approx(spread, abs=5e-4)
        if node.leaf:
            rule = leaf_rules(small._model)["rule"][node.leaf - 1]
            rule = (
                rule.replace("<=", "≤").replace(">=", "≥").replace("1.3848500000000001", "1.38485")
            )
            assert text.startswith(f"NODE {node.leaf} ")
            assert words(page, ".rule").replace("Rows where", "if") == rule
            continue
        assert [[rule, float(gain.replace(",", ""))] for rule, gain in cells(page, ".contest")] == [
            [goes_left(split, False), pytest.approx(split.gain, rel=1e-3)]
            for split in [node, *rivals[rivals.node == i].itertuples()]
        ]
        assert cells(page, ".surrogates") == [
            [
                goes_left(s, s.reversed),
                f"{s.agreement:.1%}",
                f"{s.association:.3f}",
            ]
            for s in stand_ins[stand_ins.node == i].itertuples()
        ]


def test_keys_folding_zooming_and_panning(houses, visit):
    page = visit(houses.prune(8))
    for key in ("ArrowDown", "ArrowRight", "Enter"):
        page.press("#tree", key)
    assert words(page, "#details h2") == "Split at R"
    assert (words(page, "#leaf-count"), page.locator("#tree .leaf").count()) == ("8 leaves", 5)
    assert "3 leaves" in page.text_content("#tree .stub")
    page.dblclick("#tree .stub")
    assert page.locator("#tree .leaf").count() == 8

    page.press("#slider", "End")
    page.press("#tree", "Home")
    cards, fitted = page.locator("#tree .card").count(), page.locator("#node-0").bounding_box()
    page.click("#zoom-in", click_count=3)
    assert page.locator("#tree .node").count() < 205
    assert page.locator("#tree .dot").count() < (205 - cards) / 4
    before = page.locator("#node-0").bounding_box()
    page.mouse.move(before["x"] + 9, before["y"] + 9)
    page.mouse.down()
    page.mouse.move(before["x"] - 91, before["y"] + 9)
    page.mouse.up()
    assert page.locator("#node-0").bounding_box()["x"] == pytest.approx(before["x"] - 100, abs=1)
    page.click("#zoom-fit")
    assert page.locator("#node-0").bounding_box()["width"] == pytest.approx(fitted["width"])


def test_panels_follow_the_tree(houses, visit):
    small = houses.prune(8)
    page = visit(small)
    page.click(".segments th:has-text('Mean') button")
    means = [row[3] for row in cells(page, ".segments")]
    assert means == [f"{mean:.3f}" for mean in np.sort(leaf_rules(small._model)["value"])]
    page.click(".segments tbody tr >> nth=0")
    assert words(page, "#details h2") == "NODE 5"
    page.press("#tab-0", "ArrowRight")
    assert cells(page, ".importance")[0] == ["RM", "", "32.3%", "32.3%"]
    page.click("#tab-2")
    assert page.text_content("#sql") == translate(small._model, "sql")
    page.click("#larger")
    assert words(page, "#command") == 'model.prune(leaves=9).translate("sql")'


def test_nineteen_classes(visit):
    frame = read(DATA / "oracle" / "soybean.csv")
    model = grown(frame, CARTClassifier, "Class", cv=2, min_samples_split=20, max_surrogates=1)
    page = visit(model)
    page.click("role=tab[name='Confusion']")
    rows = cells(page, ".confusion")
    for held_out, matrix in ((False, rows[:19]), (True, rows[19:])):
        shown = [[float(cell or 0) for cell in row[1:-1]] for row in matrix]
        assert shown == model.class_report(held_out).confusion.tolist()
    mistakes = model.class_report(False).confusion * (1 - np.eye(19))
    true, taken = np.unravel_index(mistakes.argmax(), mistakes.shape)
    worst = [*model.classes_[[true, taken]], f"{mistakes.max():.0f}"]
    assert cells(page, ".mistakes")[0][:3] == worst
    page.click("role=tab[name='Gains and ROC']")
    page.select_option("#sought", label="brown-spot")
    scores = model.predict_proba(frame)[:, model.classes_ == "brown-spot"]
    assert f"AUC {roc_auc_score(frame['Class'] == 'brown-spot', scores):.3f}" in words(
        page, "#panel"
    )
    for width in (1360, 390):
        page.set_viewport_size({"width": width, "height": 900})
        page.click("#zoom-fit")
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        cards = sorted(
            page.evaluate(_CARDS), key=lambda c: (round(c["y"] + c["height"] / 2), c["x"])
        )
        assert all(
            a["right"] <= b["left"] or a["bottom"] <= b["top"] for a, b in itertools.pairwise(cards)
        )


def test_leaves_are_in_order_and_parents_centred(houses, visit):
    page, nodes = visit(houses), houses.nodes()
    places = "(marks) => marks.map((mark) => mark.transform.baseVal[0].matrix.e)"
    x, inner = np.array(page.eval_on_selector_all("#tree .node", places)), nodes["leaf"] == 0
    assert (np.diff(x[~inner]) > 0).all()
    assert x[inner] == pytest.approx((x[nodes["left"]] + x[nodes["right"]])[inner] / 2, abs=0.01)


def test_awkward_names_appear_literally(visit):
    model = grown(read(DATA / "hard" / "awkward_names.csv"))
    page = visit(model)
    assert all(name in page.text_content(".segments") for name in model.feature_names_in_)
    page.click("#tab-1")
    assert {row[0] for row in cells(page, ".importance")} == set(model.feature_names_in_)
    assert page.locator("b").count() == 0


def test_markup_stays_text_inside_a_notebooks_frame(visit):
    name = "</script><!--<script>console.log(1)</script>'\"&amp; $data <i>"
    frame = pd.DataFrame({name: [name, "b"] * 3, "y": [name, "z"] * 3})
    html = to_html(grown(frame, CARTClassifier)._model, target=name)
    page = visit(f'<meta charset="utf-8">{inline_html(html)}')
    inner = page.frame_locator("iframe")
    assert inner.locator("h1").text_content() == f"Classification tree for {name}"
    assert f"{name} in {{{name}}}" in inner.locator(".segments").text_content()
    for tab in inner.locator("[role=tab]").all():
        tab.click()
        assert inner.locator("i").count() == 0
    assert inner.locator("body").evaluate("() => origin") == "null"


def test_a_frame_that_starts_hidden_draws_when_it_shows(houses, visit):
    page = visit(f'<meta charset="utf-8"><div hidden>{inline_html(houses.prune(8)._model)}</div>')
    page.evaluate("document.querySelector('div').hidden = false")
    page.frame_locator("iframe").locator("#tree .leaf").nth(7).click()
    assert page.frame_locator("iframe").locator("#details h2").inner_text() == "NODE 8"


def test_a_large_tree_is_cut_short_and_says_so(visit):
    model = CARTRegressor(cv=None, device="numpy").fit(*friedman(1500, 4))
    page, total = visit(model, max_nodes=41), model.get_n_leaves()
    assert f"holds 41 of the largest tree's {2 * total - 1} nodes" in words(page, "#notes")
    for _ in range(3):
        picked = model.prune(int(words(page, "#leaf-count").split()[0]))
        rows = leaf_rules(picked._model)["n"]
        shown = cells(page, ".segments")
        assert sum(int(row[1]) for row in shown) == 1500
        for numbers, count, *_ in shown:
            ends = list(map(int, numbers.split(" to ")))
            assert rows[ends[0] - 1 : ends[-1]].sum() == int(count)
        page.click("#smaller", click_count=5)


def test_a_deep_chain_and_a_bare_root(visit):
    page = visit(grown(read(DATA / "hard" / "deep_chain.csv"), CARTClassifier))
    assert "x ≤ 0.5" in page.text_content("#node-0 text")
    page.click("#zoom-fit")
    page.click("#tree")  # its middle
    assert re.search(r"at depth (59|60)\d", words(page, "#details"))
    page = visit(grown(pd.DataFrame({"x": [1, 2], "y": [3, 3]})))
    assert "Every row has the same target" in words(page, "#details")


@pytest.mark.parametrize("seed", range(5))
def test_awkward_models_show_without_a_fault(seed, visit):
    classify, fit, settings = awkward_analysis(seed, 80)
    model = (CARTClassifier if classify else CARTRegressor)(**settings, device="numpy").fit(**fit)
    page = visit(model.prune(depth=2))
    assert page.locator("#tree .leaf").count() == model.prune(depth=2).get_n_leaves()
    page.press("#slider", "End")
    for tab in page.locator("[role=tab]").all():
        tab.dispatch_event("click")
        assert not re.search("NaN|undefined|null", page.inner_html("main").partition('id="sql"')[0])


def test_200000_leaves_fit_in_5_megabytes():
    model = CARTRegressor(cv=None, min_samples_split=2, device="cpu").fit(*friedman(200_000, 4))
    html = to_html(model._model)
    data = embedded(html)
    assert len(html.encode()) < 5_000_000
    assert len(data["nodes"]) == 3001
    assert data["trees"][-1]["leavesBelow"][0] == model.get_n_leaves() > 199_000


def test_the_page_shrinks_to_its_limit(houses, monkeypatch):
    monkeypatch.setattr(document, "MAX_BYTES", 200_000)
    html = to_html(houses._model)
    assert len(html.encode()) < 200_000
    assert 15 < len(embedded(html)["nodes"]) < 205
    monkeypatch.setattr(document, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="set max_nodes"):
        to_html(houses._model)


@pytest.mark.parametrize("choice", [[], ["--depth", "2"], ["--leaves", "5"]])
def test_the_command_on_the_page_makes_its_sql(houses, visit, tmp_path, choice):
    saved, out, run = tmp_path / "my model.cart", tmp_path / "m.html", CliRunner().invoke
    houses.prune(8).collapse(1).save(saved)
    assert run(commands, ["report", str(saved), "--out", str(out), *choice]).exit_code == 0
    page = visit(out.read_text(encoding="utf-8"))
    page.click("#tab-2")
    command = shlex.split(page.text_content("#command"))
    assert run(commands, command[1:]).stdout == page.text_content("#sql")
    assert "is an input" in run(commands, ["report", str(saved), "--out", str(saved)]).stderr
