"""Trees grown straight from a `Recipe`, on any engine, with no estimator between."""

from dataclasses import replace
from unittest import mock

import numpy as np

from gpucart.engine.arithmetic import ABSOLUTE_ERROR
from gpucart.engine.base import Job, Recipe, no_report
from gpucart.engine.choice import absolute_error_engine, choose_engine
from gpucart.engine.forced import ForcingGrower
from gpucart.table.arrays import to_host
from gpucart.table.sample import Sample
from gpucart.tree.records import cut_out


def sample_of(X, y, w=None, n_classes=0, categories=()):
    X, n_levels = np.asarray(X, float), np.zeros(np.shape(X)[1], np.int64)
    for column in categories:
        n_levels[column] = np.nanmax(X[:, column], initial=0) + 1
    y, w = np.asarray(y, float), None if w is None else np.asarray(w, float)
    return Sample(X, y, w, None, n_classes, n_levels, np.isnan(X).any(axis=0))


def job_of(sample, recipe, factor=None, constraints=()):
    everywhere = np.ones(len(sample.n_levels), bool)
    factor = 1.0 * everywhere if factor is None else factor
    job = Job(recipe, sample.counted_rows(), sample.y, sample.w, factor, everywhere, np.empty(0))
    return replace(job, constraints=tuple(constraints))


def grow(sample, recipe, device="numpy", n_jobs=2, factor=None, forced=None, constraints=()):
    """The tree, with its pools in a standard order, and the leaf of each row."""
    if recipe.criterion == ABSOLUTE_ERROR:
        engine = absolute_error_engine("cpu", n_jobs, sample.X)
    else:
        engine = choose_engine(device, n_jobs, sample.X, 0, True)
    with engine.running():
        placed = sample.moved(engine.place)
        grower = engine.grower(placed)
        if forced:
            grower = ForcingGrower(engine, placed, grower, forced, strict=True)
        job = job_of(placed, recipe, factor, constraints)
        tree = cut_out(grower.grow(job, no_report), slice(None))
        return tree, to_host(engine.route(tree, placed.X))


def every_recipe_with(**fields):
    """A context in which this process grows all trees with these fields."""
    trimmed = Recipe.trimmed_to
    return mock.patch.object(
        Recipe, "trimmed_to", lambda recipe, sample: trimmed(recipe._replace(**fields), sample)
    )


def assert_same_trees(found, expected):
    assert len(found) == len(expected)
    for tree, other in zip(found, expected, strict=True):
        for part in (tree, other):
            if len(part.rules) == 0:  # then it points nowhere
                part.nodes["first_rule"] = 0
        for name in ("nodes", "class_weight", "rules", "levels"):
            ours, theirs = getattr(tree, name), getattr(other, name)
            assert ours.tolist() == theirs.tolist(), name
            assert ours.tobytes() == theirs.tobytes(), name  # tells 0.0 from -0.0
