"""The plots, and `gpucart plot`."""

import io
import sys
from itertools import combinations

import matplotlib
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.exceptions import NotFittedError

from gpucart import CARTClassifier, CARTRegressor, InputError
from gpucart.cli import commands
from gpucart.plots import plot_depths, plot_errors, plot_importance, plot_partition, plot_tree
from gpucart.plots.regions import Axis, regions
from tests.support.tables import DATA, awkward_analysis, boston, read

matplotlib.use("agg")
HITTERS = DATA / "oracle" / "hitters.csv"
OF_THE_MODEL = plot_tree, plot_errors, plot_depths, plot_importance


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def players():
    frame = read(HITTERS)
    X = frame[["Years", "Hits"]]
    return CARTRegressor(device="numpy", cv=3).fit(X, frame["LogSalary"]), X


def texts(ax):
    return [text.get_text() for text in ax.texts]


def test_the_hitters_tree_is_the_textbooks(players):
    ax = plot_tree(players[0].prune(3))
    assert texts(ax) == [
        *("Years ≤ 4.5", "NODE 1\n5.107\n90 rows", "Hits ≤ 117.5"),
        *("NODE 2\n5.998\n90 rows", "NODE 3\n6.740\n83 rows", "yes", "no"),
    ]
    years, first, hits, second, third = (text.get_position()[0] for text in ax.texts[:5])
    assert first < second < third
    assert (years, hits) == pytest.approx(((first + hits) / 2, (second + third) / 2))


def test_a_leaf_shows_its_observed_rate_or_a_rounded_value():
    X, y = [[0]] * 10 + [[1]] * 10, ["late"] * 4 + ["on time"] * 15 + ["late"]
    model = CARTClassifier(device="numpy", cv=None, priors="equal").fit(X, y)
    assert texts(plot_tree(model))[1] == "NODE 1\nlate\n40.0% late\n10 rows"
    model = CARTRegressor(device="numpy", cv=None).fit(X, [307_312] * 10 + [999_700] * 10)
    assert [text.split()[2] for text in texts(plot_tree(model))[1:3]] == ["307k", "1.00M"]
    model = CARTRegressor(device="numpy", cv=None).fit(X, [1e9 + 0.25] * 10 + [1e9 + 2] * 10)
    assert texts(plot_tree(model))[1].split()[2] == "1,000,000,000.25"


def test_errors_off_the_scale_are_marked():
    x, y = np.arange(20.0)[:, None], np.repeat([-9, 9], 10)
    model = CARTRegressor(device="numpy").fit(x, y, test=(x, -y / 2))
    ax = plot_errors(model)
    assert ax.lines[-1].get_label() == "Off the scale"
    assert ax.lines[-1].get_xydata().tolist() == [[2, ax.get_ylim()[1]]]


def test_the_hitters_partition_is_the_textbooks(players):
    model, X = players
    ax = plot_partition(model.prune(3), X)
    points, areas = ax.collections
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    assert [tuple(path.get_extents().extents) for path in areas.get_paths()] == [
        (left, bottom, 4.5, top),
        (4.5, bottom, right, 117.5),
        (4.5, 117.5, right, top),
    ]
    assert points.get_offsets().tolist() == X.to_numpy().tolist()
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("Years", "Hits")
    assert texts(ax) == ["NODE 1\n5.107", "NODE 2\n5.998", "NODE 3\n6.740"]


def test_curves_and_bars_hold_the_tables(players):
    model = players[0]
    for plot, table, x, select in (
        (plot_errors, model.sequence_, "leaves", "optimal"),
        (plot_depths, model.depth_table_, "depth", "depth"),
    ):
        train, test, optimal, *_ = plot(model).lines
        assert np.array_equal(train.get_xydata().T, [table[x], table["train_error"]])
        assert np.array_equal(test.get_ydata(), table["test_error"])
        best = model.prune(select=select)
        size = best.get_n_leaves() if x == "leaves" else best.get_depth()
        assert optimal.get_xydata().tolist() == [[size, table["test_error"].min()]]
    ends = [bar.get_x() + bar.get_width() for bar in plot_importance(model).containers[1]]
    assert ends == pytest.approx(sorted(model.feature_importances_, reverse=True))


@pytest.mark.parametrize("size", [None, (4, 3)])
def test_no_labels_overlap_and_hidden_leaves_are_counted(size):
    model = CARTRegressor(device="numpy", cv=None, max_depth=6).fit(*boston())
    ax = plot_tree(model, max_leaves=14, ax=size and plt.subplots(figsize=size, dpi=300)[1])
    ax.figure.draw_without_rendering()
    boxes = [text.get_window_extent() for text in ax.texts]
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())
    ends, passed = [text.split() for text in texts(ax) if "row" in text], 0
    for first, second, *_ in ends:
        assert first != "NODE" or int(second) == passed + 1
        passed += 1 if first == "NODE" else int(first)
    assert (len(ends), passed) == (14, model.get_n_leaves())


@pytest.mark.parametrize("seed", range(5))
def test_a_region_holds_what_the_model_sends_there(seed):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.integers(0, 6, 300), rng.normal(size=(300, 2))])
    y = rng.normal(size=6)[X[:, 0].astype(int)] + X[:, 1] + X[:, 2]
    model = CARTRegressor(device="numpy", cv=None, max_depth=4, categorical_features=[0]).fit(X, y)
    axes = [Axis.of(model._model, j, X[:, j]) for j in (0, 1)]
    found = list(regions(model._model, *axes, {2: 0.25}))
    assert len(found) > 3
    for node, boxes in found:
        for (x0, x1), (y0, y1) in boxes:
            corners = [[x, y, 0.25] for x in (x0 + 0.5, x1 - 0.5) for y in (y0 + 1e-9, y1)]
            assert set(model.apply(corners)) == {model.nodes()["leaf"][node]}


def test_other_predictors_are_named():
    X, y = boston()
    model = CARTRegressor(device="numpy", cv=None).fit(X, y).prune(5)
    ax = plot_partition(model, X, y)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("RM", "LSTAT")
    assert f"for DIS = {X['DIS'].quantile(0.5, 'lower')}," in texts(ax)[-1]


def test_users_text_is_not_mathtext():
    bad = r"$\nope{$"
    frame = pd.DataFrame({bad: [bad, "b"] * 10, f"_{bad}": np.arange(20) // 4})
    labels = np.where((frame[bad] == bad) & (frame[f"_{bad}"] > 1), f"_{bad}", "y")
    classes = CARTClassifier(device="numpy", cv=None, min_samples_split=2).fit(frame, labels)
    numbers = CARTRegressor(device="numpy", cv=None).fit(frame, range(20))
    drawn = [plot_tree(classes), plot_importance(classes), plot_partition(classes, frame, labels)]
    for ax in [*drawn, plot_partition(numbers, frame, range(20), target=bad)]:
        with matplotlib.rc_context({"svg.fonttype": "none"}):
            ax.figure.savefig(svg := io.StringIO(), format="svg")
        assert f"_{bad}</text>" in svg.getvalue() or f"_{bad} ≤" in svg.getvalue()


def test_dates_are_on_a_date_axis():
    frame = pd.DataFrame({"when": pd.date_range("2024-01-01", periods=20, freq="h"), "x": 1})
    model = CARTRegressor(device="numpy", cv=None).fit(frame, np.arange(20) > 9)
    ax = plot_partition(model, frame)
    cut = matplotlib.dates.num2date(ax.collections[1].get_paths()[0].get_extents().x1)
    assert f"{cut:%Y-%m-%d %H}" == "2024-01-01 09"
    assert "06:00" in [label.get_text() for label in ax.get_xticklabels()]


@pytest.mark.parametrize("seed", range(4))
def test_awkward_models_can_be_drawn(seed):
    classify, fit, settings = awkward_analysis(seed, 60)
    model = (CARTClassifier if classify else CARTRegressor)(**settings, device="numpy").fit(**fit)
    for plot in OF_THE_MODEL:
        ax = plot(model.prune(1 if seed == 0 else 6))
        ax.figure.draw_without_rendering()
        assert np.isfinite([*ax.get_xlim(), *ax.get_ylim()]).all()


def test_bad_requests(players):
    model, X = players
    for features, message in (("Hits", "two different"), (["Hits", "Yeers"], "mean 'Years'")):
        with pytest.raises(InputError, match=message):
            plot_partition(model, X, features=features)
    with pytest.raises(InputError, match="no row has both"):
        plot_partition(model, X.assign(Hits=np.nan))
    with pytest.raises(InputError, match="not DataFrame"):
        plot_tree(X)
    with pytest.raises(NotFittedError):
        plot_tree(CARTRegressor())
    assert plt.get_fignums() == []


@pytest.fixture
def plot_command(players, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    players[0].save("m.cart")

    def run(line):
        arguments = [str(HITTERS) if word == "DATA" else word for word in line.split()]
        return CliRunner().invoke(commands, ["plot", "m.cart", *arguments], catch_exceptions=False)

    return run


@pytest.mark.parametrize(
    ("options", "name", "expected"),
    [
        ("--leaves 3", "t.svg", "Hits ≤ 117.5</text>".encode()),
        ("--kind errors", "t.PNG", b"\x89PNG"),
        ("--kind depths", "t.pdf", b"%PDF"),
        ("--kind importance --max-variables 1", "t.svg", b"the top 1 of 2"),
        ("--kind partition --data DATA --leaves 3 --x Hits --y Years", "t.svg", b">117.5<"),
        ("--kind partition --data DATA --target LogSalary", "t.svg", b">LogSalary<"),
    ],
)
def test_the_command_writes_each_kind(plot_command, tmp_path, options, name, expected):
    assert plot_command(f"{options} --out {name}").output == ""
    assert expected in (tmp_path / name).read_bytes()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--out t.gif", "name a .png, .svg or .pdf file"),
        ("--out t.png --kind partition", "add --data"),
        ("--out t.png --data DATA", "--data goes with --kind partition"),
        ("--out t.png --kind partition --data DATA --x Hits", "both --x and --y"),
        ("--out t.png --kind partition --data DATA --x Hits --y Yaers", "--y names 'Yaers'"),
        ("--out t.png --select largest --max-leaves 99 --dpi 1200", "would be too large"),
    ],
)
def test_the_command_refuses_and_writes_nothing(plot_command, tmp_path, options, message):
    assert message in plot_command(options).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["m.cart"]


def test_without_matplotlib_it_says_what_to_install(plot_command, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "gpucart.plots")
    monkeypatch.delattr("gpucart.plots")
    assert "pip install matplotlib" in plot_command("--out t.png").stderr


@pytest.mark.parametrize("first", ["0001-01-01", "2020-01-01", "9999-12-28"])
def test_a_partition_reaches_the_ends_of_the_calendar(first):
    X = pd.DataFrame({"until": np.array([first, "9999-12-31"], "M8[s]"), "x": [1, 2]})
    model = CARTRegressor(cv=None, min_samples_split=2).fit(X, [1, 5])
    ax = plot_partition(model, X)
    ax.figure.canvas.draw()
    assert [text.get_text() for text in ax.texts] == ["NODE 1\n1.000", "NODE 2\n5.000"]


def test_a_default_partition_passes_over_a_category_too_large_for_an_axis():
    rng = np.random.default_rng(0)
    code, (u, v) = rng.integers(0, 150, 900), rng.random((2, 900))
    X = pd.DataFrame({"code": code.astype(str), "u": u, "v": v})
    model = CARTRegressor(device="numpy", cv=None, max_depth=3).fit(X, 9 * (code % 2) + u + v)
    ax = plot_partition(model, X)
    assert {ax.get_xlabel(), ax.get_ylabel()} == {"u", "v"}
