"""Learnt sides for the missing, charges for what noise would gain, and columns' directions."""

from dataclasses import replace
from fractions import Fraction
from itertools import combinations

import numpy as np
import pytest

from gpucart import BoostingRegressor
from gpucart.engine.arithmetic import (
    ABSOLUTE_ERROR,
    ALWAYS_LEARN,
    ENTROPY,
    GINI,
    LEARN_IF_BETTER,
    POISSON,
    SQUARED_ERROR,
    TWOING,
)
from gpucart.engine.base import Recipe
from gpucart.engine.forced import ForcedSplit
from gpucart.engine.reference.routing import sides_at, sides_by
from gpucart.targets import TARGETS
from gpucart.targets.reading import read_training
from gpucart.tree.records import LEFT, RIGHT, UNDECIDED
from gpucart.tree.tree import Tree
from tests import emulator
from tests.support.engines import random_sizes, tuned
from tests.support.growing import assert_same_trees, every_recipe_with, grow, sample_of
from tests.support.tables import awkward_analysis

CHARGES = {"level_charge": 1.25, "free_degrees": 1.0, "side_charge": 1.0}


def impurity(criterion, y, w):
    """Of arrays of fractions."""
    if criterion == GINI:
        return w.sum() - sum(w[y == k].sum() ** 2 for k in set(y)) / w.sum()
    if criterion == ABSOLUTE_ERROR:
        return min(w @ abs(y - median) for median in set(y))
    return w @ (y - w @ y / w.sum()) ** 2


def noise(criterion, y, w):
    if criterion == ABSOLUTE_ERROR:
        median = min(m for m in y if 2 * w[y <= m].sum() >= w.sum())
        return Fraction(np.pi / 4) * (w * w) @ abs(y - median) / w.sum()
    if criterion == GINI:
        y = 1 * (y == max(sorted(set(y)), key=lambda k: w[y == k].sum()))
    return (1 + (criterion == GINI)) * ((w * (y - w @ y / w.sum())) ** 2).sum() / w.sum()


def scored_divisions(recipe, x, is_category, y, w, direction):
    """Each allowed division's score, gain and sides, in the order that breaks a number's ties."""
    gaps, values = np.isnan(x), sorted(set(x[~np.isnan(x)]))
    lefts = [values[:k] for k in range(1, len(values) + 1)]
    if is_category:
        lefts = [c for k in range(1, len(values) + 1) for c in combinations(values, k)]
    gap_sides = [UNDECIDED, RIGHT, LEFT] if gaps.any() else [UNDECIDED]
    degrees = max(len(values) - 1 - Fraction(recipe.free_degrees), 0) * is_category
    unit = noise(recipe.criterion, y, w)
    for gap_side in gap_sides[bool(gaps.any()) and recipe.gap_rule == ALWAYS_LEARN :]:
        for_side = Fraction(recipe.side_charge) * (gap_side != UNDECIDED)
        charge = unit * (Fraction(recipe.level_charge) * degrees + for_side)
        for left in lefts:
            sides = np.where(gaps, gap_side, ~np.isin(x, left))
            groups = sides != UNDECIDED, sides == LEFT, sides == RIGHT
            if min(group.sum() for group in groups) >= recipe.min_leaf:
                low, high = (w[g] @ y[g] / w[g].sum() for g in groups[1:])
                if direction * (high - low) < 0 and len(left) < len(values):
                    continue
                whole, *parts = (impurity(recipe.criterion, y[g], w[g]) for g in groups)
                if (gain := whole - sum(parts)) > charge or charge == 0:
                    yield gain - charge, gain, sides


@pytest.mark.parametrize("is_directed", [False, True])
@pytest.mark.parametrize("seed", range(24))
def test_every_column_takes_its_best_division_in_fractions(seed, is_directed):
    rng, n = np.random.default_rng(seed), 24
    criterion = [SQUARED_ERROR, GINI, SQUARED_ERROR if is_directed else ABSOLUTE_ERROR][seed % 3]
    X = rng.integers(0, [6, 1, 4, 3], (n, 4)) + 0.0
    X[rng.random(X.shape) < [0.25, 0.4, 0.25, 0]] = np.nan
    y, w = (rng.integers(0, 3, n) + np.isnan(X[:, seed % 4])) % 4, rng.integers(1, 4, n)
    gap_rule, charges = 1 + seed % 2, CHARGES if seed % 4 > 1 else {}
    min_leaf = 1 + (criterion != SQUARED_ERROR)  # a limit may bar the subset that an order finds
    recipe = Recipe(criterion, 3, 2, min_leaf, 3, 2, gap_rule=gap_rule, **charges)
    n_classes, directions = 4 * (criterion == GINI), np.zeros(4, int)
    if is_directed:
        n_classes, y = n_classes // 2, y // 2 if n_classes else y
        directions = rng.choice([-1, 1], 4) * [1, 1, 0, 1]
    tree, _ = grow(sample_of(X, y, w, n_classes, [2]), recipe, constraints=directions)
    assert not directions[
        Tree(tree.nodes, tree.class_weight, tree.rules).surrogates()[2]["feature"]
    ].any()

    y, w = (np.array([Fraction(v) for v in array.tolist()]) for array in (y, w))
    pending = [np.arange(n)]
    for at, node in enumerate(tree.nodes):
        rows, best = pending.pop(), {}
        assert node["n"] == len(rows)
        if node["depth"] == recipe.max_depth or len(set(y[rows])) == 1:
            continue
        for j in range(4):
            column = X[rows, j], j == 2, y[rows], w[rows], directions.item(j)
            if found := list(scored_divisions(recipe, *column)):
                best[j] = max(found, key=lambda division: division[0])
        if node["feature"] < 0:
            assert not best
            continue
        rules = [node, *tree.rules[node["first_rule"] :][: node["n_competitors"]]]
        scores = [best[rule["feature"]][0] for rule in rules]
        assert scores == sorted((score for score, _, _ in best.values()), reverse=True)
        for rule in rules:
            _, gain, expected = best[rule["feature"]]
            assert rule["gain" if rule is node else "merit"] == pytest.approx(gain, abs=1e-12)
            sides = sides_by(np.repeat(rule, len(rows)), tree.levels, X, rows)
            if rule["is_learnt"]:
                sides[sides == UNDECIDED] = rule["default_side"]
            if rule["feature"] != 2:
                np.testing.assert_array_equal(sides, expected)
            groups = sides != UNDECIDED, sides == LEFT, sides == RIGHT
            whole, *parts = (impurity(criterion, y[rows[g]], w[rows[g]]) for g in groups)
            assert whole - sum(parts) == gain
        assert node["n_missing"] == np.isnan(X[rows, node["feature"]]).sum()
        assert not (node["is_learnt"] and node["n_surrogates"])
        sides = sides_at(tree, np.full(len(rows), at), X, rows)
        pending += [rows[sides == RIGHT], rows[sides == LEFT]]
    assert len(tree.nodes) > 1


def awkward_job(seed, max_rows, max_depth):
    classify, given, settings = awkward_analysis(seed, max_rows)
    X, y, rng = given["X"].copy(), given["y"], np.random.default_rng([seed, 2])
    rank = y.argsort().argsort() / len(y)
    for column in range(X.shape[1]):  # gaps that say something
        chance = rng.choice([0, 0.2, 0.6]) * [rank, 1 - rank, abs(2 * rank - 1)][rng.integers(3)]
        X[rng.random(len(y)) < chance, column] = np.nan
    kind, categories = "classes" if classify else "squared", settings["categorical_features"]
    sample, _ = read_training(X, y, given["sample_weight"], None, TARGETS[kind], categories)
    criteria = {"gini": GINI, "entropy": ENTROPY, "twoing": TWOING, "poisson": POISSON}
    recipe = Recipe(
        criteria.get(settings.get("criterion"), SQUARED_ERROR),
        max_depth,
        settings["min_samples_split"],
        settings["min_samples_leaf"],
        min(settings["max_competitors"], X.shape[1] - 1),
        min(settings["max_surrogates"], X.shape[1] - 1),
        min_weight=float(rng.choice([0, 0, 3])),
        level_penalty=settings.get("level_penalty", 0.0),
        max_features=int(rng.choice([0, 0, 0, 1, 2])),
        gap_rule=int(rng.choice([0, 1, 1, 2, 2])),
        level_charge=float(rng.choice([0, 0.3, 1.2])),
        free_degrees=float(rng.choice([0, 4])),
        side_charge=float(rng.choice([0, 1, 8])),
    )
    return sample, recipe, rng.choice([1, 1, 1, 1, 0.5, 0], X.shape[1]) if seed % 3 == 0 else None


@pytest.mark.parametrize(
    ("device", "seed", "is_directed"),
    [("cpu", s, s >= 150) for s in range(230)]
    + [("cuda", s, s >= 150) for s in (*range(20), *range(150, 162))],
)
def test_the_same_bits_from_every_engine(device, seed, is_directed):
    is_large = seed % 4 == 3  # so that bins hold many values
    sample, recipe, factor = awkward_job(seed, *((5000, 3) if is_large else (160, 7)))
    steering = {"factor": factor}
    if is_directed:
        if sample.n_classes > 2:
            sample = replace(sample, y=sample.y % 2, n_classes=2)
        directions = np.random.default_rng(seed).choice([-1, -1, 0, 1, 1], len(sample.n_levels))
        steering["constraints"] = directions * (sample.n_levels == 0)
    expected, leaves = grow(sample, recipe, **steering)
    sizes = random_sizes(seed) | ({"subtree_rows": 24 + seed} if device == "cuda" else {})
    if is_large:
        sizes = {"subtree_rows": 256, "tile_rows": 1500, "refined_rows": 2 + seed % 3 * 20}
    with emulator.configure(seed=seed):
        for own in (sizes,) if is_large and device == "cuda" else ({}, sizes):
            with tuned(device, **own):
                found, routed = grow(sample, recipe, device, **steering)
            assert_same_trees([found], [expected])
            np.testing.assert_array_equal(routed, leaves)


@pytest.mark.parametrize("value", [1.0, np.inf, -np.inf])
def test_x_or_blank_is_split(value, engine):
    blank = np.arange(60) % 3 == 0
    sample = sample_of(np.where(blank, np.nan, value)[:, None], blank)
    tree, leaves = grow(sample, Recipe(SQUARED_ERROR, 9, 2, 1, gap_rule=LEARN_IF_BETTER), **engine)
    root = tree.nodes[0][["cut", "default_side", "is_learnt", "n_missing"]]
    assert root.item() == (np.inf, RIGHT, True, 20)
    np.testing.assert_array_equal(tree.nodes["value"][leaves], blank)


def test_an_ensembles_walk_follows_learnt_sides(engine):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((90, 3)) < 0.3, np.nan, rng.integers(0, [1, 1, 4], (90, 3)))
    y = np.column_stack([np.isnan(X[:, :2]), ~(X[:, 2] > 0)]) @ [4.0, 2.0, 1.0]
    model = BoostingRegressor(n_estimators=1, learning_rate=1, max_depth=6, min_samples_leaf=1)
    model.set_params(max_features=None, subsample=1, l2_regularization=0)
    model.set_params(min_samples_split=2, categorical_features=[1], **engine)
    with every_recipe_with(gap_rule=ALWAYS_LEARN):
        np.testing.assert_allclose(model.fit(X, y).predict(X), y, atol=1e-9)


def test_gaps_that_say_nothing_follow_surrogates_unless_a_side_must_be_learnt():
    rng = np.random.default_rng(0)
    x = rng.normal(size=2000)
    X = np.column_stack([np.where(rng.random(2000) < 0.1, np.nan, x), x + rng.normal(size=2000)])
    sample = sample_of(X, (x > 0) + rng.normal(size=2000))
    for gap_rule, expected in [(LEARN_IF_BETTER, (False, 1)), (ALWAYS_LEARN, (True, 0))]:
        tree, _ = grow(sample, Recipe(SQUARED_ERROR, 1, 2, 1, 0, 1, gap_rule=gap_rule, **CHARGES))
        assert tree.nodes[0][["is_learnt", "n_surrogates"]].item() == expected


@pytest.mark.parametrize("gap_target", [1, 9])  # with 9, missing from present would gain more
def test_a_forced_cut_stays_and_learns_a_side(gap_target, engine):
    x = np.r_[np.arange(40.0), [np.nan] * 10]
    sample = sample_of(np.column_stack([x, x]), np.where(np.isnan(x), gap_target, x < 10))
    recipe = Recipe(SQUARED_ERROR, 1, 2, 1, 1, 1, gap_rule=LEARN_IF_BETTER)
    tree, leaves = grow(sample, recipe, forced={"": ForcedSplit(0, "x", 12.5)}, **engine)
    root = tree.nodes[0][["cut", "default_side", "is_learnt", "n_missing", "n_surrogates"]]
    assert root.item() == (12.5, LEFT, True, 10, 0)
    assert np.bincount(leaves).tolist() == [0, 23, 27]
    rival = (9.5, LEFT, True) if gap_target == 1 else (np.inf, RIGHT, True)
    assert tree.rules[["cut", "default_side", "is_learnt"]].tolist() == [rival]


@pytest.mark.parametrize("weights", ["none", "bootstrap"])
@pytest.mark.parametrize(
    ("criterion", "n_classes"),
    [(SQUARED_ERROR, 0), (ABSOLUTE_ERROR, 0), (POISSON, 0)]
    + [(criterion, k) for criterion in (GINI, ENTROPY, TWOING) for k in (2, 6)],
)
def test_the_unit_of_the_charge_is_what_noise_gains(criterion, n_classes, weights):
    """The best subset of many levels earns about 2/π of it for each, whatever weights' scale."""
    rng, n = np.random.default_rng(0), 8000
    y = rng.normal(size=n) if criterion != POISSON else rng.negative_binomial(2, 0.4, n)
    y = np.floor(n_classes * rng.random(n) ** 1.5) if n_classes else y
    X, counts = rng.integers(0, 200, (n, 1)), rng.poisson(1, n)
    for w in [None] if weights == "none" else [counts, counts * 1e-6]:
        sample = sample_of(X, y, w, n_classes, [0])
        for charge, n_nodes in [(0.3, 3), (1.0, 1)]:
            tree, _ = grow(sample, Recipe(criterion, 1, 2, 1, level_charge=charge))
            assert len(tree.nodes) == n_nodes


def test_a_surrogate_of_many_levels_must_beat_chance():
    rng, n = np.random.default_rng(0), 1000
    x = rng.random(n)
    X = np.column_stack([x, np.arange(n), rng.integers(0, 100, n), np.floor(100 * x)])
    sample, only_x = sample_of(X, x, categories=[1, 2, 3]), np.array([1.0, 0, 0, 0])
    for charge, kept in [(0.0, [1, 2, 3]), (1.2, [3])]:
        recipe = Recipe(SQUARED_ERROR, 1, 2, 1, 0, 3, level_charge=charge, free_degrees=4.0)
        assert sorted(grow(sample, recipe, factor=only_x)[0].rules["feature"]) == kept
