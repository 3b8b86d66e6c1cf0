"""Arrays that offer nothing but DLPack, on the host and on the GPU."""

import sys
from functools import partial
from operator import attrgetter, methodcaller
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import StratifiedKFold

from gpucart import CARTClassifier, CARTRegressor, InputError
from gpucart.table.arrays import to_host
from gpucart.table.predictors import read_predictors
from tests.conftest import REAL_GPU
from tests.support.engines import assert_same_bits
from tests.support.tables import friedman

X, Y = friedman(60)
W = 1.0 + np.arange(60) % 3


class Foreign:
    def __init__(self, array):
        self.array, self.shape = array, array.shape

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.array.__dlpack_device__()


class Standard(Foreign):
    """As the array API has it."""

    def __array_namespace__(self):
        return SimpleNamespace(from_dlpack=Standard)


class Tensor(Foreign):
    """As PyTorch has it: `from_dlpack` is in its package, and gradients must be detached."""

    __module__ = "tensors.core"

    def __dlpack__(self, **options):
        raise BufferError("Can't export tensors that require gradient")

    def detach(self):
        return Foreign(self.array)


@pytest.fixture(params=["numpy", "cupy"])
def xp(request, monkeypatch):
    monkeypatch.setitem(sys.modules, "tensors", SimpleNamespace(from_dlpack=Tensor))
    return __import__(request.param)


@pytest.mark.parametrize("kind", [Standard, Tensor])
def test_predictions_come_back_in_kind_and_in_place(kind, xp):
    expected = CARTRegressor(cv=2, max_depth=2).fit(X, Y, W)
    given = [kind(xp.asarray(array)) for array in (X, Y, W)]
    model = CARTRegressor(cv=2, max_depth=2).fit(*given)
    assert model.device_ == ("numpy" if xp is np else "cuda")
    assert_same_bits(model, expected)
    for method in ("predict", "apply"):
        found = getattr(model, method)(given[0])
        assert (type(found), type(found.array)) == (kind, xp.ndarray)
        assert_array_equal(to_host(found), getattr(expected, method)(X))
    assert model.score(*given) == expected.score(X, Y, W)
    assert model.evaluate(*given).error == expected.evaluate(X, Y, W).error
    assert (model.decision_path(given[0]) != expected.decision_path(X)).nnz == 0
    for array, original in zip(given, (X, Y, W), strict=True):
        assert_array_equal(to_host(array), original)


def test_classes(xp):
    table, labels = Standard(xp.asarray(X)), Standard(xp.asarray(Y > 14))
    model = CARTClassifier(cv=StratifiedKFold(2), max_depth=2).fit(table, labels)
    assert_array_equal(to_host(model.predict_proba(table).array), model.predict_proba(X))
    assert model.score(table, labels) == model.score(X, Y > 14)
    words = CARTClassifier(cv=None, max_depth=1).fit(table, np.where(Y > 14, "high", "low"))
    assert_array_equal(words.predict(table), words.predict(X), strict=True)


def test_a_table_is_shared_and_not_copied(xp):
    array = xp.asarray(X.copy())[::2, 1:]
    matrix, _ = read_predictors(Foreign(array))
    array[0, 0] = 7
    assert float(matrix[0, 0]) == 7


def test_rows_to_predict_never_visit_the_host(emulated):
    import cupy

    model, table = CARTRegressor(cv=None).fit(X, Y), Foreign(cupy.asarray(np.tile(X, (20, 1))))
    emulated.counters.reset()
    assert model.predict(table).shape == (1200,)
    assert emulated.counters.bytes_downloaded < 100


def assert_round_trip(convert, place_of, device):
    """A real library's arrays give NumPy's bits, and predictions return to where they lie."""
    arrays = [array.astype(np.float32) for array in (X, Y, W)]
    expected = CARTRegressor(cv=2, device="numpy").fit(*arrays)
    given = [convert(array) for array in arrays]
    model = CARTRegressor(cv=2).fit(*given)
    assert model.device_ == ("numpy" if device == "cpu" else "cuda")
    assert_same_bits(model, expected)
    for table in given[0], given[0][::2]:
        found = model.predict(table)
        assert (type(found), place_of(found)) == (type(table), place_of(table))
        assert_allclose(
            to_host(found), expected.predict(to_host(table)), rtol=1e-7
        )  # JAX's float32
        assert_array_equal(to_host(model.apply(table)), expected.apply(to_host(table)))


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_pytorch(device):
    torch = pytest.importorskip("torch")
    if device == "cuda" and not (REAL_GPU and torch.cuda.is_available()):
        pytest.skip("PyTorch has no GPU")
    convert = partial(torch.tensor, device=device, requires_grad=True)
    assert_round_trip(convert, attrgetter("device"), device)


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_jax(device, monkeypatch):
    monkeypatch.setenv("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or it takes most of the GPU
    jax = pytest.importorskip("jax")
    if device == "cuda" and not (REAL_GPU and jax.default_backend() == "gpu"):
        pytest.skip("JAX has no GPU")
    convert = partial(jax.device_put, device=jax.devices(device)[0])
    assert_round_trip(convert, methodcaller("devices"), device)


def test_arrays_that_cannot_be_shared():
    with pytest.raises(InputError, match="cannot be read through DLPack"):
        read_predictors(Foreign(np.zeros((2, 2), "M8[D]")))
    on_metal = SimpleNamespace(__dlpack_device__=lambda: (8, 0))
    with pytest.raises(InputError, match="move it to the CPU"):
        CARTRegressor().fit(on_metal, Y)
