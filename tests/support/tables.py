"""Tables for tests: stored ones, and seeded ones that are awkward on purpose."""

from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[2]
DATA = ROOT / "tests" / "data"
BOSTON = ROOT / "examples" / "boston.csv"


def read(path):
    return pd.read_csv(path, engine="pyarrow")  # rounds correctly


def boston():
    frame = read(BOSTON)
    return frame.drop(columns="MV"), frame["MV"]


def friedman(n, columns=6, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.random((n, columns), np.float32)
    signal = 10 * np.sin(np.pi * X[:, 0] * X[:, 1]) + 20 * (X[:, 2] - 0.5) ** 2 + 10 * X[:, 3]
    return X, signal + rng.normal(size=n)


def awkward_column(rng, n):
    kinds = [
        lambda: rng.normal(size=n),
        lambda: rng.integers(0, rng.integers(2, 12), n).astype(float),
        lambda: np.round(rng.normal(size=n), 1),  # ties, with both zeros
        lambda: rng.standard_cauchy(n) ** 3,
        lambda: rng.normal(size=n) * 10.0 ** rng.integers(-300, 300),
        lambda: rng.normal(size=n) * 10.0 ** rng.integers(-300, 300, n),
        lambda: 1 + rng.integers(0, n, n) * 2.0**-52,
        lambda: rng.integers(-40, 40, n) * rng.choice([5e-324, 2.0**-149]),  # subnormals
        lambda: rng.choice([-np.inf, -1.7e308, -0.0, 0.0, 1.7e308, np.inf], n),
        lambda: np.where(rng.random(n) < 0.9, 0, rng.random(n)),
        lambda: np.arange(n, dtype=float),
        lambda: np.full(n, 3.0),
    ]
    return kinds[rng.integers(len(kinds))]()


def awkward_weights(rng, n):
    kinds = [
        lambda: None,
        lambda: None,
        lambda: rng.integers(0, 4, n).astype(float),
        lambda: rng.random(n) * 10.0 ** rng.integers(-200, 200),
        lambda: 10.0 ** rng.uniform(-6, 6, n),
        lambda: 10.0 ** rng.uniform(-300, 300, n),
        lambda: np.where(rng.random(n) < 0.02, 1e15, 0.1),
    ]
    weights = kinds[rng.integers(len(kinds))]()
    if weights is not None:
        weights[0] = weights.max() or 1
    return weights


def awkward_table(seed, max_rows=300):
    """X, y, weights, whether to classify, and the estimator's settings."""
    rng = np.random.default_rng(seed)
    n = int(rng.integers(2, 20) if rng.random() < 0.1 else rng.integers(max_rows // 4, max_rows))
    X = np.column_stack([awkward_column(rng, n) for _ in range(rng.integers(1, 6))])
    if rng.random() < 0.3:  # a copy and a mirror image tie with the original at every cut
        X = np.column_stack([X, X[:, 0], -X[:, 0]])
    if rng.random() < 0.3:
        X = X[rng.integers(0, n, n)]
    if rng.random() < 0.4:
        with np.errstate(over="ignore"):
            X = X.astype(np.float32)
    X = np.asarray(X, order=rng.choice(["C", "F"]))

    ranks = X.argsort(axis=0, kind="stable").argsort(axis=0) / n
    y = np.sin(6 * ranks[:, 0]) + ranks[:, -1] + rng.choice([0, 0.3, 30]) * rng.normal(size=n)
    classify = rng.random() < 0.45
    if classify:
        y = y.argsort().argsort() * rng.choice([2, 2, 3, 7, 60]) // n
    else:
        kinds = [
            lambda: y,
            lambda: np.round(y),
            lambda: 1e9 + np.round(y, 1),
            lambda: y * 10.0 ** rng.integers(-300, 300),
            lambda: np.where(rng.random(n) < 0.02, rng.choice([-1e12, 1e150]), y),
            lambda: y + rng.standard_cauchy(n),
        ]
        y = kinds[rng.integers(len(kinds))]()
    settings = {
        "max_depth": [None, None, None, 1, 4][rng.integers(5)],
        "min_samples_split": int(rng.choice([2, 2, 10, 40])),
        "min_samples_leaf": int(rng.choice([1, 1, 1, 3, 20])),
        "cv": [None, 2, 3][rng.integers(3)],
        "random_state": seed,
    }
    return X, y, awkward_weights(rng, n), classify, settings


def awkward_analysis(seed, max_rows=300):
    """As `awkward_table`, with categories, gaps and the other settings mixed in at random.

    The second item holds the arguments of `fit`.
    """
    X, y, weights, classify, settings = awkward_table(seed, max_rows)
    rng, n = np.random.default_rng([seed, 1]), len(y)

    def sometimes(chance=0.3):
        return rng.random() < chance

    columns, rank = list(X.T), y.argsort().argsort() / n
    categorical = list(range(len(columns), len(columns) + rng.integers(0, 4)))
    for _ in categorical:
        n_levels = rng.choice([2, 3, 7, 11, 20, 255, 256, 900])
        related = np.clip(rank + rng.choice([0.05, 1]) * rng.normal(size=n), 0, 0.999)
        columns.append(rng.permutation(n_levels)[(related * n_levels).astype(int)])
    X = np.asarray(np.column_stack(columns), X.dtype, order=rng.choice(["C", "F"]))
    if sometimes(0.7):
        gaps = rng.random(X.shape) < rng.choice(
            [0, 0.05, 0.3, 0.6, 1], X.shape[1], p=[0.3, 0.3, 0.2, 0.15, 0.05]
        )
        X[gaps] = rng.choice([np.nan, -np.nan])

    fit = {"X": X, "y": y, "sample_weight": weights}
    settings |= {
        "categorical_features": categorical,
        "max_surrogates": int(rng.choice([0, 1, 5, 5])),
        "max_competitors": int(rng.choice([0, 1, 4])),
    }
    if classify:
        k = len(np.unique(y))
        settings["criterion"] = str(rng.choice(["gini", "entropy", "twoing"]))
        settings["prune_by"] = str(rng.choice(["auto", "error", "impurity"]))
        settings["priors"] = ["data", "data", "equal", rng.random(k) + 0.01][rng.integers(4)]
        settings["costs"] = rng.integers(1, 6, (k, k)) * (1 - np.eye(k)) if sometimes() else None
    elif sometimes(0.4):
        settings |= {"criterion": "poisson", "poisson_shrink": float(rng.choice([0, 1]))}
        fit["exposure"] = 10 ** rng.uniform(-2, 2, n) if sometimes(0.6) else None
        fit["y"] = rng.poisson(rng.choice([0.3, 1e4]) * rank).astype(float)
    if sometimes():
        settings["min_weight_leaf"] = 4.0 if weights is None else 4 * float(np.median(weights))
    if sometimes():
        settings["penalties"] = {int(rng.integers(X.shape[1])): float(rng.choice([0.5, 1]))}
        settings["level_penalty"] = float(rng.choice([0, 0.7, 1]))
    return classify, fit, settings


def hard_table(name):
    path = DATA / "hard" / f"{name}.csv"
    return pd.read_csv(path, engine="pyarrow", keep_default_na=False, na_values=[""])
