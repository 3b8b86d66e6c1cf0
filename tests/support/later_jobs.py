"""Run the rehearsals, and then many other jobs. Prints the kernels that the rehearsals missed.

It needs a process of its own. It goes by what is loaded, so a warm cache hides nothing.
"""

import gc
import importlib
import pickle
import tempfile
from pathlib import Path

import joblib
import numpy as np

import gpucart
from gpucart.compiling.dispatchers import Kernel
from gpucart.rehearsals import rehearsals
from tests.support.clusters import cut, inline, shared
from tests.support.engines import using
from tests.support.mixed import as_classes, as_counts, mixed


def signatures():
    kernels = (found for found in gc.get_objects() if type(found) is Kernel)
    return {f"{kernel.__module__}.{kernel.__name__}": set(kernel.overloads) for kernel in kernels}


def import_all_kernels():
    package = Path(gpucart.__file__).parent
    for path in package.rglob("*.py"):
        if "from gpucart.compiling import" in path.read_text(encoding="utf-8"):
            parts = path.relative_to(package.parent).with_suffix("").parts
            importlib.import_module(".".join(parts).removesuffix(".__init__"))


def fitted_models(how):
    frame, y = mixed(600)
    numbers = np.random.default_rng(0).random((len(y), 8))
    tables = frame, np.asfortranarray(numbers, np.float32), numbers[:, ::2]
    two, three, few = as_classes(y, 2), as_classes(y, 3), how | {"n_estimators": 3}
    jobs = [
        (gpucart.CARTRegressor(cv=2, **how), y),
        (gpucart.CARTRegressor(cv=2, criterion="poisson", textbook=True, **how), as_counts(y)[0]),
        (gpucart.CARTRegressor(cv=2, criterion="absolute_error", max_depth=2, **how), y),
        (gpucart.CARTClassifier(cv=2, criterion="entropy", **how), three),
        (gpucart.CARTClassifier(cv=2, **how), two),
        (gpucart.ForestRegressor(**few), y),
        (gpucart.ForestClassifier(max_surrogates=2, **few), three),
        (gpucart.BoostingRegressor(**how), y),
        (gpucart.BoostingRegressor(exact=True, **few), y),
        (gpucart.BoostingRegressor(loss="quantile", **few), y),
        (gpucart.BoostingClassifier(max_depth=9, **few), two),
        (gpucart.BoostingClassifier(**few), three),
    ]
    for kind in (gpucart.CARTClassifier, gpucart.ForestClassifier, gpucart.BoostingClassifier):
        size = how if kind is gpucart.CARTClassifier else few
        jobs.append((kind(monotonic_cst={0: 1}, cv=2, **size), two))
    for model, target in jobs:
        for X, weights in zip(tables, (None, None, 1 + numbers[:, 0]), strict=True):
            yield model.fit(X, target, sample_weight=weights), X


def run_later_jobs(folder):
    with using("cpu-forced") as how:
        for number, (model, X) in enumerate(fitted_models(how)):
            joblib.dump(model, path := folder / str(number))
            for copy in (pickle.loads(pickle.dumps(model)), joblib.load(path, mmap_mode="r")):
                copy.predict(X), copy.predict(X[:1]), copy.contributions(X[:5])
    X, y = mixed(3000)
    gpucart.CARTSurvival(cv=2, device="cpu").fit(X, np.exp(y), event=y > 0).predict(X)
    with inline(2, moving=True), shared(1100):
        for model, target in (gpucart.CARTRegressor, y), (gpucart.CARTClassifier, as_classes(y, 3)):
            model(cv=None, max_depth=3, device="cpu").fit(cut(X, (1500, 1500)), target)


if __name__ == "__main__":
    for rehearse in rehearsals().values():
        rehearse()
    import_all_kernels()
    rehearsed = signatures()
    with tempfile.TemporaryDirectory() as temporary:
        run_later_jobs(Path(temporary))
    for name, kinds in signatures().items():
        if not rehearsed.get(name):
            print(f"{name} is in no rehearsal")
        elif later := kinds - rehearsed[name]:
            print(f"{name} is rehearsed for {rehearsed[name]}, but also called with {later}")
    print(len(rehearsed), "kernels")
