"""Each peer's default model, on one thread. It predicts the held-out rows of a split.

For classes a prediction is a row of probabilities. Imports are local, since any peer may be absent.
"""

import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bench.accuracy.tables import Split

_FOLDS = 10
_ALPHAS = np.geomspace(1e-6, 0.3, 40)  # as shares of the root's impurity


def predict(model: Any, X: Any, classes: int) -> np.ndarray:
    return model.predict_proba(X) if classes else model.predict(X)


def _as_text(X: pd.DataFrame, split: Split, gap: str) -> pd.DataFrame:
    return X.assign(**{name: X[name].astype(object).fillna(gap) for name in split.categories})


def rpart(split: Split) -> np.ndarray:
    both = pd.concat([split.X, split.new_X]).assign(target=np.r_[split.y, split.new_y * np.nan])
    # R reads the columns' kinds from their names.
    codes = {name: both[name].cat.codes.replace(-1, np.nan) for name in split.categories}
    names = [f"{'factor' if name in codes else 'number'}{j}" for j, name in enumerate(split.X)]
    with tempfile.TemporaryDirectory() as folder:
        rows, out = Path(folder, "rows.csv"), Path(folder, "predictions.txt")
        both.assign(**codes).to_csv(rows, header=[*names, "y"], index=False)
        script = Path(__file__).with_name("rpart.R")
        subprocess.run(["Rscript", script, rows, str(split.classes), out], check=True)
        return np.loadtxt(out)


def _target_encoded(split: Split) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.compose import make_column_transformer
    from sklearn.preprocessing import TargetEncoder

    kind = {0: "continuous", 2: "binary"}.get(split.classes, "multiclass")
    encoder = make_column_transformer(
        (TargetEncoder(target_type=kind), split.categories), remainder="passthrough"
    )
    np.random.seed(0)  # noqa: NPY002  # how its folds are seeded differs between releases
    return encoder.fit_transform(split.X, split.y), encoder.transform(split.new_X)


def scikit_learn_tree(split: Split) -> np.ndarray:
    from sklearn.model_selection import KFold
    from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

    make = partial(
        DecisionTreeClassifier if split.classes else DecisionTreeRegressor, random_state=0
    )
    (X, new_X), y = _target_encoded(split), split.y
    truth = np.eye(split.classes)[y] if split.classes else y
    alphas, errors = _ALPHAS * truth.var(axis=0).sum(), np.zeros(len(_ALPHAS))
    for inside, outside in KFold(_FOLDS).split(X):  # the rows are already shuffled
        tree = make().fit(X[inside], y[inside])
        for index, alpha in enumerate(alphas):
            # A grid search gives the same trees, but grows each of them anew.
            tree.set_params(ccp_alpha=alpha)._prune_tree()
            errors[index] += (
                (predict(tree, X[outside], split.classes) - truth[outside]) ** 2
            ).sum()
    return predict(make(ccp_alpha=alphas[errors.argmin()]).fit(X, y), new_X, split.classes)


def scikit_learn_forest(split: Split) -> np.ndarray:
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

    X, new_X = _target_encoded(split)
    forest = (RandomForestClassifier if split.classes else RandomForestRegressor)(random_state=0)
    return predict(forest.fit(X, split.y), new_X, split.classes)


def ydf(learner: str, split: Split) -> np.ndarray:
    import ydf

    task = ydf.Task.CLASSIFICATION if split.classes else ydf.Task.REGRESSION
    rows = _as_text(split.X, split, "").assign(target=split.y)
    model = getattr(ydf, learner)(label="target", task=task, num_threads=1).train(rows, verbose=0)
    scores = model.predict(_as_text(split.new_X, split, ""), num_threads=1)
    if not split.classes:
        return scores
    scores = np.c_[1 - scores, scores] if split.classes == 2 else scores
    return scores[:, np.argsort([int(label) for label in model.label_classes()])]


def lightgbm(split: Split) -> np.ndarray:
    from lightgbm import LGBMClassifier, LGBMRegressor

    model = (LGBMClassifier if split.classes else LGBMRegressor)(n_jobs=1, verbosity=-1)
    return predict(model.fit(split.X, split.y), split.new_X, split.classes)


def xgboost(split: Split) -> np.ndarray:
    from xgboost import XGBClassifier, XGBRegressor

    model = (XGBClassifier if split.classes else XGBRegressor)(n_jobs=1, enable_categorical=True)
    return predict(model.fit(split.X, split.y), split.new_X, split.classes)


def catboost(split: Split) -> np.ndarray:
    from catboost import CatBoostClassifier, CatBoostRegressor

    model = (CatBoostClassifier if split.classes else CatBoostRegressor)(
        cat_features=split.categories, thread_count=1, verbose=False, allow_writing_files=False
    )
    X, new_X = (_as_text(rows, split, "(missing)") for rows in (split.X, split.new_X))
    return predict(model.fit(X, split.y), new_X, split.classes)


# By kind of model, and then by the name that the library is imported by.
PEERS: dict[str, dict[str, Callable[[Split], np.ndarray]]] = {
    "tree": {"rpart": rpart, "sklearn": scikit_learn_tree, "ydf": partial(ydf, "CartLearner")},
    "forest": {"sklearn": scikit_learn_forest, "ydf": partial(ydf, "RandomForestLearner")},
    "boosting": {"lightgbm": lightgbm, "xgboost": xgboost, "catboost": catboost},
}
