"""With `device="auto"`, a small job of scoring runs only code that is at hand."""

import pickle

import pytest

import gpucart
from gpucart.engine import choice
from gpucart.engine.threads import Threads
from gpucart.model.contributions import Explainer
from tests.support.ensembles import table_for

KERNELS = "ROUTING", "TESTING", "WALKING", "SWEEPING", "SOFTMAX", "EXPLAINING"
JOBS = {
    "predict": lambda model, X, y: model.predict(X),
    "predict_proba": lambda model, X, y: model.predict_proba(X),
    "staged_predict": lambda model, X, y: list(model.staged_predict(X)),
    "evaluate": lambda model, X, y: model.evaluate(X, y),
    "contributions": lambda model, X, y: model.contributions(X[:5]),
    "monitor": lambda model, X, y: model.monitor(iter([(X[:5], y[:5]), (X, y)])),
}


@pytest.fixture(
    scope="module",
    params=[
        (gpucart.CARTRegressor, 0, {"cv": None}),
        (gpucart.CARTClassifier, 3, {"cv": None}),
        (gpucart.ForestClassifier, 3, {"n_estimators": 2}),
        (gpucart.BoostingRegressor, 0, {"n_estimators": 8}),
        (gpucart.BoostingClassifier, 8, {"n_estimators": 2}),  # even one round could be swept
    ],
    ids=lambda case: case[0].__name__,
)
def loaded(request, tmp_path_factory):
    kind, n_classes, settings = request.param
    X, y = table_for(kind, 100, n_classes=n_classes)
    path = tmp_path_factory.mktemp("model") / "m.cart"
    kind(device="numpy", max_depth=2, **settings).fit(X, y).save(path)
    return gpucart.load(path).set_params(device="auto"), X, y


@pytest.fixture
def called(monkeypatch):
    """The kernels that have run."""
    found, run = set(), Threads.run

    def noting(threads, n_tasks, work, *args):
        found.add(work)
        run(threads, n_tasks, work, *args)

    monkeypatch.setattr(Threads, "run", noting)
    monkeypatch.setattr(choice, "_expects_more_jobs", lambda: True)
    monkeypatch.setattr(choice, "_IF_LOADED", 0)
    return found


def run_all(model, X, y):
    for name, job in JOBS.items():
        if hasattr(model, name):
            job(model, X, y)


@pytest.mark.parametrize("lacking", [getattr(choice, name) for name in KERNELS], ids=KERNELS)
def test_no_job_calls_a_kernel_that_the_cache_lacks(loaded, called, lacking, monkeypatch):
    monkeypatch.setattr(choice, "_is_cached", lambda *kernel: kernel != lacking)
    run_all(*loaded)
    names = {kernel.__name__ for kernel in called} - {"_largest_terms"}  # made before TESTING
    assert names
    assert names <= {getattr(choice, name)[1] for name in KERNELS} - {lacking[1]}


def test_the_same_code_serves_any_batch_and_any_copy_of_a_model(loaded, called, monkeypatch):
    monkeypatch.setattr(choice, "_is_cached", lambda *kernel: True)
    (model, X, y), buffers = loaded, []
    message = pickle.dumps(model, 5, buffer_callback=buffers.append)
    shifted = [memoryview(b"-" + buffer.raw().tobytes())[1:] for buffer in buffers]  # as in Dask
    for copy in (model, pickle.loads(message, buffers=shifted)):
        for rows in (slice(6), slice(None, None, 2)):
            run_all(copy, X[rows], y[rows])
    assert {len(kernel.overloads) for kernel in called} == {1}


def test_the_batches_of_reasons_add_up_to_a_job_for_cached_code(loaded, called, monkeypatch):
    monkeypatch.setattr(choice, "_is_cached", lambda *kernel: True)
    monkeypatch.setattr(choice, "_expects_more_jobs", lambda: False)
    monkeypatch.setattr(choice, "_IF_CACHED", 0.05)
    model, X, _ = loaded
    explainer, n_batches = Explainer(model._model, "auto", 1), 0
    while not called and n_batches < 1000:
        explainer.contributions(explainer.read(X[:1]))
        n_batches += 1
    assert 1 < n_batches < 1000
