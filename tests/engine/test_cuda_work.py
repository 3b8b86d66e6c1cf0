"""How much the CUDA engine asks of a GPU and of the host, counted in the emulator."""

import threading

import numpy as np
import pytest

from gpucart import CARTClassifier, CARTRegressor, ForestRegressor
from gpucart.engine.cuda import engine as cuda_engine
from gpucart.engine.cuda import stages, subtrees
from gpucart.table.sample import Sample
from gpucart.tree.records import NODE
from tests import emulator
from tests.gpu_traffic import BARE, per_level, sorted_cells
from tests.support.engines import assert_same_bits, tuned
from tests.support.tables import friedman

pytestmark = pytest.mark.gpu


@pytest.fixture
def h100(emulated):
    with emulated.configure(gpu=emulated.H100, check_races=False):
        yield


@pytest.fixture
def launches(monkeypatch):
    """The last launch of each kernel: its blocks, its threads, its arguments and its options."""
    last, launch = {}, stages.launch

    def recording(name, blocks, threads, *args, **options):
        last[name] = blocks, threads, args, options
        launch(name, blocks, threads, *args, **options)

    for module in (stages, subtrees):
        monkeypatch.setattr(module, "launch", recording)
    return last


def outline(n_rows, n_columns, n_classes=0):
    X, no_levels = np.broadcast_to(np.float32(0), (n_rows, n_columns)), np.zeros(n_columns, int)
    return Sample(X, X[:, 0], None, None, n_classes, no_levels, no_levels > 0)


@pytest.mark.parametrize("weighted", [False, True])
def test_the_sizes_of_a_large_table_on_an_h100(weighted):
    X, y = friedman(4000, columns=28)
    X[::13, 3] = np.nan
    given = X, y, X[:, 5].copy() if weighted else None
    with emulator.configure(gpu=emulator.H100), tuned("cuda", subtree_rows=1024, refined_rows=8):
        found = CARTRegressor(device="cuda", cv=None, min_samples_split=100).fit(*given)
    assert_same_bits(found, CARTRegressor(device="cpu", cv=None, min_samples_split=100).fit(*given))


@pytest.mark.usefixtures("h100")
@pytest.mark.parametrize("n_classes", [0, 10])
@pytest.mark.parametrize("n_columns", [5, 28, 64, 65, 100, 300])
def test_subtrees_keep_their_size_and_their_warps_as_columns_are_added(n_columns, n_classes):
    sample = outline(10_000_000, n_columns, n_classes)
    assert cuda_engine.default_tuning(sample, 70 << 30).subtree_rows == 1024
    shared_bytes = subtrees.layout(sample, 1024, weighted=True, n_rules=9).shared_bytes
    assert 12 * (shared_bytes + 1024 + 64) <= emulator.H100.multiprocessor_shared_bytes


@pytest.mark.usefixtures("h100")
def test_a_subtree_sorts_only_the_columns_that_it_draws(launches):
    forest = ForestRegressor(n_estimators=1, max_features=3, max_depth=1, max_surrogates=0)
    forest.set_params(device="cuda", oob_score=False).fit(*friedman(200, columns=40))
    layout, memory = launches["grow_subtrees"][2][10:12]
    lists = memory.get()[layout["lists"][0] :].view(np.uint16)[: 50 * 40].reshape(50, 40)
    assert (lists != lists[0, -1]).any(axis=0).sum() == 3  # the others hold their junk


@pytest.mark.usefixtures("h100")
def test_histograms_take_one_pass_and_fill_the_card(launches):
    CARTRegressor(device="cuda", cv=None, max_depth=1, **BARE).fit(*friedman(3000, columns=28))
    (_, passes), threads, _, options = launches["build_histograms"]
    assert (passes, threads, options) == (1, 1024, {"shared_bytes": 192 << 10})
    tile_rows = cuda_engine.default_tuning(outline(1_000_000, 28), 70 << 30).tile_rows
    assert -(-1_000_000 // tile_rows) == 2 * emulator.H100.multiprocessors


@pytest.mark.usefixtures("emulated")
@pytest.mark.parametrize("weights", [None, 1 + np.arange(20_000) % 3])
def test_a_level_asks_little_of_the_host(weights):
    counts = per_level(weights=weights, **BARE)
    limits = {"kernel launches": 22, "CuPy operations": 16, "uploads": 12, "waits": 4}
    assert all(0 < counts[what] <= limit for what, limit in limits.items()), counts


@pytest.mark.usefixtures("emulated")
@pytest.mark.parametrize("settings", [{}, BARE | {"noise": True}])
def test_finer_bounds_spare_most_of_the_sorting(settings):
    with tuned("cuda", refined_rows=10**9):
        without = sorted_cells(60_000, 1, **settings)
    assert 0 < sorted_cells(60_000, 1, **settings) < without / 4


def test_a_tree_comes_down_once(emulated):
    with emulated.configure(check_races=False):
        model = CARTRegressor(device="cuda", cv=None, min_samples_split=2, **BARE)
        model.fit(*friedman(6000, columns=4))
    tree_bytes = (2 * model.get_n_leaves() - 1) * NODE.itemsize
    assert tree_bytes < emulated.counters.bytes_downloaded < 1.1 * tree_bytes


@pytest.mark.parametrize("grouped", [False, True])
@pytest.mark.parametrize("estimator", [CARTRegressor, CARTClassifier])
def test_folds_are_dealt_on_the_device_and_overlap(estimator, grouped, monkeypatch):
    X, y = friedman(300)
    given = X, y // 8, np.arange(300) % 7
    more = {"groups": np.arange(300) // 4} if grouped else {}
    all_three, load = threading.Barrier(3, timeout=30), stages.CudaStages.load
    fold_rows = []

    def load_together(self, jobs):
        if threading.current_thread() is not threading.main_thread():
            fold_rows.append(jobs[0].rows)
            all_three.wait()
        return load(self, jobs)

    def on_threads(self, function, items, at_once):
        """Unlike the real one, it never takes a task back that no thread has started yet."""
        return self._pool.map(function, items)

    monkeypatch.setattr(stages.CudaStages, "load", load_together)
    monkeypatch.setattr(cuda_engine.Threads, "behind", on_threads)
    settings = {"cv": 3, "cv_repeats": 2, "max_depth": 4}
    with tuned("cuda", subtree_rows=64):
        found = estimator(device="cuda", n_jobs=4, **settings).fit(*given, **more)
    monkeypatch.undo()
    assert [hasattr(rows, "__cuda_array_interface__") for rows in fold_rows] == [True] * 6
    expected = estimator(device="numpy", **settings).fit(*given, **more)
    assert_same_bits(found, expected)
