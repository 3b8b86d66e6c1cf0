"""Tables for tests: stored ones, and seeded ones that are awkward on purpose."""

from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[1]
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
