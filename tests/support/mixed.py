"""Seeded tables with numbers, categories and holes, and plain ways to follow a tree over them."""

import numpy as np
import pandas as pd

from tests.support.engines import assert_same_bits, assert_same_table


def mixed(n, seed=0, missing=0.15, n_levels=5):
    """Related predictors, so that there are surrogates, and a noisy target."""
    rng = np.random.default_rng(seed)
    hidden = rng.normal(size=n)

    def graded(count, noise):
        return (hidden + noise * rng.normal(size=n)).argsort().argsort() * count // n

    shops = rng.permutation(list("abcdefghijklmnopqrstuvwxyz"[:n_levels]))
    X = pd.DataFrame(
        {
            "age": np.round(hidden + 0.5 * rng.normal(size=n), 1),
            "debt": np.round(rng.normal(size=n) - hidden, 2),
            "shop": shops[graded(n_levels, 0.7)],
            "grade": pd.Categorical.from_codes(graded(3, 1), ["low", "mid", "high"], ordered=True),
        }
    )
    return X.mask(rng.random(X.shape) < missing), hidden + 0.5 * rng.normal(size=n)


def as_classes(y, count):
    return np.array(list("pqrstuvw"))[y.argsort().argsort() * count // len(y)]


def as_counts(y, seed=0):
    """Events and exposures."""
    rng = np.random.default_rng(seed)
    exposure = rng.uniform(0.5, 2, len(y))
    return rng.poisson(np.exp(y) * exposure), exposure


def sides(table, i, X):
    """By line i of a table of nodes or rules: 0 for left, 1 for right, NaN if it cannot tell."""
    column = X[table["feature_name"][i]]
    if table["left_levels"][i] is not None:
        known = dict.fromkeys(table["left_levels"][i], 0) | dict.fromkeys(
            table["right_levels"][i], 1
        )
        return np.array([known.get(level, np.nan) for level in column], float)
    turned = "reversed" in table and table["reversed"][i]
    return np.where(column.isna(), np.nan, (column > table["threshold"][i]) ^ turned)


def rows_by_node(model, X):
    """The rows that pass each node, found from the public tables alone."""
    nodes, surrogates = model.nodes(), model.surrogates()
    rows = {0: np.arange(len(X))}
    for node in np.flatnonzero(nodes["leaf"] == 0):
        here = X.iloc[rows[node]]
        side = sides(nodes, node, here)
        for i in np.flatnonzero(surrogates["node"] == node):
            side = np.where(np.isnan(side), sides(surrogates, i, here), side)
        side[np.isnan(side)] = nodes["default"][node] == nodes["right"][node]
        rows[nodes["left"][node]], rows[nodes["right"][node]] = (
            rows[node][side == s] for s in (0, 1)
        )
    return [rows[node] for node in range(len(rows))]


def assert_same_model(found, expected):
    assert_same_bits(found, expected)
    assert_same_table(found.depth_table_, expected.depth_table_)
    pair = [model.prune(select="largest") for model in (found, expected)]
    for table in ("surrogates", "competitors", "importances"):
        assert_same_table(*(getattr(model, table)() for model in pair))
