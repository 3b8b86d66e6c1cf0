"""What the tests of forests and boosting share."""

import numpy as np

from gpucart.engine.reference.engine import NumpyEngine
from gpucart.ensemble.sampling import RowDraws
from gpucart.estimators.ensembles import (
    BoostingClassifier,
    BoostingRegressor,
    ForestClassifier,
    ForestRegressor,
)
from gpucart.targets import TARGETS
from gpucart.targets.reading import read_training
from tests.support.mixed import as_classes, mixed

ESTIMATORS = [ForestRegressor, ForestClassifier, BoostingRegressor, BoostingClassifier]
# Friedman's boosting, as scikit-learn and the first release have it by default.
PLAIN_BOOSTING = {
    "exact": True,
    "n_estimators": 100,
    "learning_rate": 0.1,
    "max_depth": 3,
    "min_samples_leaf": 1,
    "max_features": None,
    "subsample": 1.0,
    "l2_regularization": 0,
    "validation_fraction": 0.1,
    "refit": False,
}
PLAIN_FOREST = {"max_features": None, "min_samples_leaf": 1, "leaf_shrink": 0}


def is_forest(kind):
    return kind in (ForestRegressor, ForestClassifier)


def table_for(kind, n, seed=0, n_classes=3, **more):
    X, y = mixed(n, seed, **more)
    return X, as_classes(y, n_classes) if hasattr(kind, "predict_proba") else y


def estimates(model, X):
    return getattr(model, "predict_proba", model.predict)(X)


def assert_same_ensemble(found, expected):
    ours, theirs = found._model, expected._model
    for name in ("starts", "steps", "amounts", "outputs", "levels"):
        assert getattr(ours.trees, name).tobytes() == getattr(theirs.trees, name).tobytes(), name
    np.testing.assert_equal(tuple(ours.root), tuple(theirs.root))
    np.testing.assert_equal(tuple(ours.history), tuple(theirs.history))
    np.testing.assert_equal(ours.gains, theirs.gains)
    assert ours.tests == theirs.tests


def draws(n_rows, expected, kind=RowDraws, seed=0):
    sample, _ = read_training(
        np.zeros((n_rows, 1)), np.zeros(n_rows), None, None, TARGETS["squared"]
    )
    return kind(NumpyEngine(), sample, None, seed, expected)
