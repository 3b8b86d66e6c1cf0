"""The CUDA engine's host side: device arrays, launches and memory."""

from types import SimpleNamespace

import cupy
import numpy as np
import pytest

from gpucart import BoostingClassifier, CARTClassifier, CARTRegressor, DeviceError
from gpucart.engine.arithmetic import ALWAYS_LEARN
from gpucart.engine.base import Recipe
from gpucart.engine.cuda import sources
from gpucart.engine.cuda.engine import CudaEngine
from gpucart.engine.cuda.launch import launch, matrix_struct
from gpucart.table.arrays import incomplete_columns
from tests.conftest import REAL_GPU
from tests.support.engines import assert_same_bits, tuned
from tests.support.growing import every_recipe_with
from tests.support.tables import friedman

pytestmark = pytest.mark.gpu


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize("device", ["auto", "cuda:0", "cpu", "numpy"])
def test_device_arrays_in_and_out(device, dtype):
    X, y = friedman(200)
    X, y, w = (X * 50).astype(dtype), y.astype(np.float32), X[:, 5].copy()
    expected = CARTRegressor(device="numpy", cv=2).fit(X, y, w)
    on_gpu = cupy.asarray(np.repeat(X, 2, axis=1))[:, ::2]
    model = CARTRegressor(device=device, cv=2).fit(on_gpu, cupy.asarray(y), cupy.asarray(w))
    assert model.device_ == (device if device in ("cpu", "numpy") else "cuda")
    assert_same_bits(model, expected)
    assert model.predict(on_gpu).get().tolist() == expected.predict(X).tolist()
    assert model.predict(X).tolist() == expected.predict(X).tolist()


def test_device_class_labels():
    X, y = friedman(200)
    y = (y // 8).astype(np.int64) * 10
    expected = CARTClassifier(device="numpy", cv=2).fit(X, y)
    model = CARTClassifier(cv=2).fit(cupy.asarray(X), cupy.asarray(y))
    assert_same_bits(model, expected)
    assert model.predict_proba(cupy.asarray(X)).get().tolist() == expected.predict_proba(X).tolist()


def test_float32_subnormals_on_the_device_are_not_zero():
    tiny = (np.arange(-40, 40) * 2.0**-149).astype(np.float32)
    with tuned("cuda", subtree_rows=16):
        model = CARTRegressor(cv=None, min_samples_split=2)
        model.fit(cupy.asarray(tiny[:, None]), cupy.asarray(tiny))
    assert model.predict(tiny[:, None]).tolist() == tiny.tolist()


def test_every_kernel_runs():
    from tests.emulator import counters

    counters.reset()
    X, y = friedman(700)
    w, settings = X[:, 5].astype(float), {"cv": 2, "max_depth": 5, "categorical_features": [3, 4]}
    X[:, 3:5] = np.floor(X[:, 3:5] * [6, 400])
    X[::7, 0] = X[::9, 3] = np.nan
    with tuned("cuda", subtree_rows=128, tile_rows=300, refined_rows=1):
        for estimator, target, weights in [
            (CARTRegressor, y, None),
            (CARTRegressor, y, w),
            (CARTClassifier, y // 8, None),
            (CARTClassifier, y * 2 // 1, w),
        ]:
            found, expected = (
                estimator(device=device, **settings).fit(X, target, weights)
                for device in ("cuda", "numpy")
            )
            assert_same_bits(found, expected)
        boosting = {"n_estimators": 1, "max_features": 3, "subsample": 0.8, "max_depth": 2}
        with every_recipe_with(gap_rule=ALWAYS_LEARN, side_charge=0.5):
            models = [
                BoostingClassifier(device=device, **boosting).fit(X, y // 8, w)
                for device in ("cuda", "numpy")
            ]
        for method in ("predict_proba", "contributions"):
            found, expected = (getattr(model, method)(X) for model in models)
            assert found.tobytes() == expected.tobytes()
    assert REAL_GPU or counters.launches.keys() == sources.signatures().keys()


def test_short_device_memory_means_smaller_batches(emulated):
    X, y = friedman(30_000, columns=12)
    settings = {"cv": None, "max_depth": 7}
    with (
        emulated.configure(free_memory=24 << 20, check_races=False),
        tuned("cuda", subtree_rows=64),
    ):
        model = CARTRegressor(device="cuda", **settings).fit(X, y)
    assert emulated.counters.launches["build_histograms"] > 7
    assert_same_bits(model, CARTRegressor(device="cpu", **settings).fit(X, y))


def test_a_table_that_cannot_fit_is_refused_before_starting(emulated):
    X, y = friedman(50_000)
    with (
        emulated.configure(free_memory=3 << 20),
        pytest.raises(DeviceError, match=r"has \d+ MB free, but this table needs \d+ MB"),
    ):
        CARTRegressor(device="cuda").fit(X, y)
    assert "assign_bins" not in emulated.counters.launches


def test_cuda_device_that_does_not_exist():
    with pytest.raises(DeviceError, match="there is no GPU cuda:99"):
        CARTRegressor(device="cuda:99").fit(*friedman(20))


def test_cuda_launches_are_checked_against_the_declaration():
    X = cupy.zeros((4, 1))
    matrix, routes, leaves = matrix_struct(X), cupy.zeros(16, np.uint8), cupy.zeros(8, np.int32)
    for table, count, out in [
        (matrix, 4, leaves.astype(np.int64)),
        (matrix, 4, leaves[::2]),
        (matrix, 4, leaves.get()),
        (matrix, 4.5, leaves),
        (X, 4, leaves),
    ]:
        with pytest.raises(TypeError, match="of route_rows"):
            launch("route_rows", 1, 32, table, routes, None, None, None, None, count, out, None)


def test_columns_of_one_device_array_as_target_weight_and_exposure():
    X, y = friedman(200)
    table = np.column_stack([X, np.abs(y) // 1])
    found, expected = (
        CARTRegressor(criterion="poisson", cv=2).fit(t[:, :4], t[:, 6], t[:, 4], exposure=t[:, 5])
        for t in (cupy.asarray(table), table)
    )
    assert_same_bits(found, expected)


def test_another_librarys_device_array():
    X, y = friedman(100)
    on_gpu = cupy.asarray(X)
    foreign = SimpleNamespace(__cuda_array_interface__=on_gpu.__cuda_array_interface__)
    model = CARTRegressor(cv=None).fit(foreign, y)
    assert model.device_ == "cuda"
    assert_same_bits(model, CARTRegressor(cv=None).fit(X, y))


@pytest.mark.parametrize("n_rows", [1, 5, 11_001, 40_000])
def test_gaps_are_found_in_any_row_of_any_layout(n_rows, monkeypatch):
    monkeypatch.setattr("gpucart.table.arrays._CELLS_AT_ONCE", 60_000)
    rng = np.random.default_rng(n_rows)
    X = rng.random((n_rows, 9))
    for column, row in enumerate([0, -1, n_rows // 2, *rng.integers(n_rows, size=2)]):
        X[row, 2 * column] = np.nan
    for on_gpu in (cupy.asarray(X), cupy.asarray(X.T.copy()).T):
        assert incomplete_columns(on_gpu).tolist() == [True, False] * 4 + [True]
        assert incomplete_columns(on_gpu[:, 1:-1]).tolist() == [False, True] * 3 + [False]


def test_views_with_gaps_need_no_slow_reduction():
    """The emulator refuses what CuPy would reduce in a block or two."""
    X, y = friedman(1500)
    X[::50, 3] = np.nan
    table = np.column_stack([X, y])
    found, expected = (
        CARTRegressor(cv=2, max_depth=3).fit(t[:, :5], t[:, 6], t[:, 5])
        for t in (cupy.asarray(table), table)
    )
    assert_same_bits(found, expected)


def test_a_gap_that_training_never_had_is_routed_by_surrogates():
    X, y = friedman(300)
    model = CARTRegressor(device="cuda", cv=None).fit(X, y)
    X[-1, 3] = np.nan
    found = model.apply(X).tolist()
    assert found == model.set_params(device="numpy").apply(X).tolist()


def test_a_sort_that_runs_out_of_memory_is_a_device_error(emulated):
    keys = cupy.zeros(100_000, np.int64)
    with (
        emulated.configure(free_memory=1 << 20),
        pytest.raises(DeviceError, match=r"ran out of memory .std::bad_alloc"),
        CudaEngine(0).running(),
    ):
        cupy.argsort(keys)
    with pytest.raises(MemoryError, match="of the host"), CudaEngine(0).running():
        raise MemoryError("of the host")


def test_structs_are_laid_out_from_their_declarations():
    layout = sources.struct_type("Layout")
    assert [layout.fields[name][1] for name in ("capacity", "side", "bytes")] == [0, 20, 24]
    assert sources.struct_type("Recipe").names == Recipe._fields
