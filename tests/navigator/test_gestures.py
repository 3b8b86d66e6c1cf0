"""Pointers, fingers and keys, in both browsers."""

import pytest

from tests.support.browsers import PHONE, stroke

ZOOM = "view.zoom"


def test_a_selection_dragged_into_the_curve_leaves_the_tree(houses, browse):
    tab = browse(houses.prune(8))
    x, y = tab.middle("#curve")
    tab.drag(stroke(tab.middle("h1"), (x + 200, y)))
    assert tab.text("#leaf-count") == "8 leaves"
    tab.drag(stroke((x, y), (20, y)))
    assert tab.text("#leaf-count") == "1 leaf"


def test_scrolling_from_the_curve_leaves_the_tree(houses, browse):
    tab = browse(houses.prune(8), PHONE)
    x, y = tab.middle("#curve")
    tab.touch(stroke((x + 100, y + 40), (x + 104, y - 100)))
    assert tab.text("#leaf-count") == "8 leaves"
    tab = browse(houses.prune(8), PHONE)
    tab.touch(stroke((x + 100, y), (30, y)))
    assert tab.text("#leaf-count") == "1 leaf"


def test_a_double_click_near_the_edge_folds_that_split(houses, browse):
    tab = browse(houses.prune(24))
    for _ in range(3):
        tab.click("#zoom-in")
    tab.show("#tree")
    canvas = tab.box("#tree")
    tab.run("(view.left += placeOf(nodes[1]).x - 25, drawTree())")
    x, y = tab.middle("#node-1 .box")
    assert x < canvas["left"] + 30
    tab.click_at((x, y), 2)
    assert tab.each("#tree .stub", "e.id") == ["node-1"]


@pytest.mark.parametrize("size", [(1280, 560), PHONE])
def test_a_clicked_row_shows_its_details_from_the_top(houses, browse, size):
    tab = browse(houses.prune(8), size)
    leaf = tab.text(".segments tbody tr:nth-child(6) button")
    tab.click(".segments tbody tr:nth-child(6) button")
    tab.settle()
    assert tab.text("#details h2") == f"NODE {leaf}"
    assert 0 <= tab.box("#details h2")["top"] < size[1] / 2
    if size != PHONE:
        tab.key("Home")
        assert tab.each("#details", "(e.scrollTop = 90, e.scrollTop)")[0] > 0
        tab.run("scrollBy(0, 60)")
        tab.settle()
        tab.click_at(tab.middle("#node-2 .box"))
        assert tab.text("#details h2") == "Split at LL"
        assert tab.box("#details h2")["top"] >= 0


def test_arrows_move_the_selection_after_a_zoom_button(houses, browse):
    tab = browse(houses.prune(24))
    tab.run("pickNode(nodes[0].children[1])")
    tab.click("#zoom-in")
    zoom = tab.run(ZOOM)
    tab.key("ArrowLeft")
    assert (tab.text("#details h2"), tab.text("#leaf-count")) == ("Split at L", "24 leaves")
    assert tab.run(ZOOM) == zoom > 1


def test_a_pinch_zooms_and_the_rule_is_on_a_phones_screen(houses, browse):
    tab = browse(houses.prune(24), PHONE)
    tab.show("#tree")
    x, y = tab.middle("#tree")
    tab.touch(
        stroke((x - 20, y - 20), (x - 60, y - 60)), stroke((x + 20, y + 20), (x + 60, y + 60))
    )
    assert tab.run(ZOOM) == pytest.approx(3, rel=0.25)
    assert tab.run("visualViewport.scale") == 1
    assert max(tab.each(".segments td.wordy", "e.getBoundingClientRect().right")) <= PHONE[0]
    assert tab.run("document.documentElement.scrollWidth") <= PHONE[0]


@pytest.mark.parametrize("browse", ["chromium"], indirect=True)  # Firefox's touches never scroll
def test_a_finger_scrolls_past_a_zoomed_tree(houses, browse):
    tab = browse(houses.prune(24), PHONE)
    for _ in range(3):
        tab.click("#zoom-in")
    tab.show("#tree")
    (x, y), before = tab.middle("#tree"), tab.run("scrollY")
    tab.touch(stroke((x, y + 100), (x, y - 100)))
    tab.wait_for(f"scrollY > {before + 100}")
