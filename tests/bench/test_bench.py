"""The benchmark reports the right losses and survives its contenders. Nothing here is timed."""

import json
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.tree import DecisionTreeRegressor

if sys.platform != "linux":
    pytest.skip("the benchmark reads /proc", allow_module_level=True)

from bench import floors, report
from bench.__main__ import main
from bench.child import memory_floors
from bench.jobs import Result
from bench.tables import make_table
from gpucart import CARTRegressor
from gpucart.tree.records import NODE

TINY = "--tables weighted --rows 500 --columns 5 --workloads depth-8 --contenders scikit-learn"


def run_tiny(*options, status=0):
    outcome = CliRunner().invoke(main, [*TINY.split(), *options], catch_exceptions=False)
    assert outcome.exit_code == status, outcome.output
    return outcome.output


def test_loss_and_leaves_are_those_of_the_fitted_tree(tmp_path):
    table = make_table("weighted", 500, 5)
    tree = DecisionTreeRegressor(max_depth=8, min_samples_split=10, random_state=0)
    tree.fit(table.X, table.y, sample_weight=table.weights)
    loss = np.average((tree.predict(table.X) - table.y) ** 2, weights=table.weights)

    output = run_tiny("--json", str(tmp_path / "run.json"))

    [block] = json.loads((tmp_path / "run.json").read_text())["blocks"]
    [result] = block["results"]
    assert result["leaves"] == tree.get_n_leaves()
    assert result["loss"] == pytest.approx(loss, rel=1e-12)
    assert f"{loss:.10g}" in output


@pytest.mark.parametrize(
    ("option", "row"),
    [
        ("--memory-cap", "stopped at the memory cap of 0.01 GB"),
        ("--time-limit", "stopped at the time limit of 0.01 s"),
    ],
)
def test_a_child_past_a_limit_is_stopped_and_reported(option, row):
    assert row in run_tiny(option, "0.01", status=1)


def test_ratios_are_against_the_fastest_peer_of_each_kind_that_finished():
    seconds = {"gpucart": 2.0, "scikit-learn": 20.0, "ydf": 6.0, "lightgbm": 1.0}
    results = [Result(name, times=[time], loss=0.0) for name, time in seconds.items()]

    *_, exact, binned = report.block([*results, Result("xgboost", "failed")], "unlimited", 0)

    assert exact.endswith("3.00× the speed of the fastest exact peer, ydf")
    assert binned.endswith("0.50× the speed of the fastest binned peer, lightgbm (depth 20)")


def test_memory_floors_count_each_pass_over_a_large_node(emulated):
    n, is_split = np.array([5000, 3000, 1000, 2000, 2000]), np.array([1, 1, 0, 0, 0], bool)
    moved = floors.stage_bytes(n, is_split, 10, 1024)
    assert (moved["binning"], moved["histograms"]) == (5000 * 10 * 5, 8000 * 22)
    assert moved["subtrees"] == 1000 * 52 + NODE.itemsize

    table = make_table("friedman", 1500, 5)
    model = CARTRegressor(cv=None, max_depth=1).fit(table.X, table.y)
    assert memory_floors(model, table, 0).keys() == moved.keys()
