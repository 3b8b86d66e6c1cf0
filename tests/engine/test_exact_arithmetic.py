"""The NumPy engine against brute force in fractions, and pruning against its definition."""

from fractions import Fraction

import numpy as np
import pytest

from gpucart import CARTClassifier, CARTRegressor
from gpucart.engine.arithmetic import GINI, SQUARED_ERROR
from gpucart.engine.base import Job, Recipe
from gpucart.engine.reference.engine import NumpyEngine
from gpucart.targets import TARGETS
from gpucart.targets.reading import read_training


def impurity(rows, y, w, classify):
    total = sum(w[i] for i in rows)
    if classify:
        labels = {y[i] for i in rows}
        return total - sum(sum(w[i] for i in rows if y[i] == k) ** 2 for k in labels) / total
    mean = sum(w[i] * y[i] for i in rows) / total
    return sum(w[i] * (y[i] - mean) ** 2 for i in rows)


def exact_gains(X, rows, y, w, classify, min_leaf):
    """By (column, value just below the cut), in the order that breaks ties."""
    whole, gains = impurity(rows, y, w, classify), {}
    for column in range(X.shape[1]):
        for value in sorted({X[i, column] for i in rows})[:-1]:
            sides = [[i for i in rows if (X[i, column] <= value) == left] for left in (True, False)]
            if min(map(len, sides)) >= min_leaf:
                gains[column, value] = whole - sum(impurity(s, y, w, classify) for s in sides)
    return gains


@pytest.mark.parametrize("seed", range(60))
def test_every_node_takes_the_best_cut(seed):
    rng = np.random.default_rng(seed)
    n, classify, min_leaf = 30, seed % 2 == 1, 1 + seed % 3
    X = np.round(rng.normal(size=(n, 3)), rng.integers(0, 3))
    whole_numbers = seed % 4 < 2  # these sum exactly, so ties must be broken by the rule
    y = rng.integers(0, 3, n) if classify or whole_numbers else 1e6 + rng.standard_cauchy(n)
    w = np.ones(n) if whole_numbers else 10.0 ** rng.uniform(-6, 6, n)
    sample, schema = read_training(X, y, w, None, TARGETS["classes" if classify else "squared"])
    recipe = Recipe(GINI if classify else SQUARED_ERROR, 99, 2, min_leaf)
    job = Job(recipe, None, sample.y, sample.w, np.ones(3), np.zeros(3, bool), np.empty(0))
    grown = NumpyEngine().grower(sample).grow(job, lambda _: None)

    y, w = [Fraction(v) for v in y.tolist()], [Fraction(v) for v in w.tolist()]
    pending = [list(range(n))]
    for node in grown.nodes:
        rows = pending.pop()
        assert node["n"] == len(rows)
        weight = sum(w[i] for i in rows)
        assert schema.units.weight(node["weight"]) == pytest.approx(weight, rel=1e-12)
        if not classify:
            mean = sum(w[i] * y[i] for i in rows) / weight
            assert schema.units.value(node["value"]) == pytest.approx(mean, rel=1e-12)
            risk = impurity(rows, y, w, classify)
            assert schema.units.risk(node["risk"]) == pytest.approx(risk, rel=1e-6, abs=0)
        gains = exact_gains(X, rows, y, w, classify, min_leaf)
        if node["feature"] < 0:
            assert not gains or len({y[i] for i in rows}) == 1
            continue
        left = [i for i in rows if X[i, node["feature"]] <= node["cut"]]
        cut = node["feature"], max(X[i, node["feature"]] for i in left)
        best = max(gains.values())
        assert gains[cut] >= best * (1 - Fraction(1, 10**6))
        negligible = 1e-12 * impurity(rows, y, w, classify)
        assert schema.units.risk(node["gain"]) == pytest.approx(best, rel=1e-6, abs=negligible)
        if whole_numbers:
            assert cut == max(gains, key=gains.get)
        pending += [[i for i in rows if i not in left], left]
    assert not pending


def weakest_links(nodes):
    """Leaves and alphas, by cutting all the weakest links of the current tree over and over."""
    risk, splits = [Fraction(r) for r in nodes["risk"].tolist()], nodes["left"] >= 0

    def below(node):
        if not splits[node]:
            return risk[node], 1, []
        (r1, n1, s1), (r2, n2, s2) = below(nodes["left"][node]), below(nodes["right"][node])
        return r1 + r2, n1 + n2, [((risk[node] - r1 - r2) / (n1 + n2 - 1), node), *s1, *s2]

    steps = [(below(0)[1], 0.0)]
    while links := below(0)[2]:
        alpha = min(links)[0]
        splits[[node for a, node in links if a <= alpha * (1 + Fraction(1, 10**10))]] = False
        steps.append((below(0)[1], float(alpha)))
    return steps


@pytest.mark.parametrize("seed", range(30))
def test_sequence_is_weakest_link_pruning(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(150, 3))
    y = np.round(X[:, 0] * X[:, 1] + rng.normal(size=150), seed % 3 == 2)
    estimator = CARTClassifier if seed % 3 == 0 else CARTRegressor
    model = estimator(cv=None, min_samples_split=2 + seed % 7).fit(X, y)
    leaves, alphas = zip(*weakest_links(model.nodes()), strict=True)
    assert model.sequence_["leaves"].tolist() == list(leaves)
    np.testing.assert_allclose(model.sequence_["alpha"], alphas, rtol=1e-9)
    for count, error in zip(leaves, model.sequence_["train_error"], strict=True):
        nodes = model.prune(leaves=count).nodes()
        assert (nodes["leaf"] > 0).sum() == count
        assert nodes["risk"][nodes["leaf"] > 0].sum() / nodes["risk"][0] == pytest.approx(error)
