"""Measure large nodes: their fixed-point scales, totals, mean and risk."""

from dataclasses import dataclass

import numpy as np

from gpucart.engine import arithmetic
from gpucart.engine.arithmetic import fixed_scale
from gpucart.engine.base import Job
from gpucart.engine.staged.stages import FACTS, Moments, Stages, make_tiles
from gpucart.tree.records import NODE, Grown

# Bounds and gains are off by a few dozen roundings of steepest slope² × weight at most; this
# allows for 512. docs/architecture.md gives the argument.
_ROUNDING = 2.0**-44
_LOG_RANGE = 128  # above the logarithm of any ratio of two sums, times two sides


@dataclass(frozen=True)
class Level:
    """The large nodes of one depth."""

    facts: np.ndarray
    impure: np.ndarray
    as_leaves: Grown


def measure(stages: Stages, job: Job, n_classes: int, begin: np.ndarray, n: np.ndarray) -> Level:
    facts = np.zeros(len(n), FACTS)
    facts["begin"], facts["n"] = begin, n
    facts, low, high, sums, about_mean, squares = stages.moments(facts)
    facts["weight"], totals = sums[:, 0], sums[:, 1:]
    nodes = np.zeros(len(n), NODE)
    nodes["feature"], nodes["n"] = -1, n
    nodes["weight"] = facts["weight"] / facts["weight_scale"]
    if n_classes:
        facts["padding"] = _LOG_RANGE * _ROUNDING * n_classes * facts["weight"]
        class_weight = totals / facts["weight_scale"][:, None]
    else:
        assert about_mean is not None
        nodes["value"] = about_mean["centre"]
        if squares is not None:
            nodes["risk"] = squares / about_mean["amount_scale"]
        _set_slopes(facts, job.recipe.criterion, totals[:, 0], low, high)
        class_weight = np.empty((len(n), 0))
    if job.recipe.has_charges:
        _set_noise(stages, job, n_classes, facts, totals)
    return Level(facts, low < high, Grown(nodes, class_weight))


def sum_in_passes(stages: Stages, job: Job, n_classes: int, facts: np.ndarray) -> Moments:
    """`Stages.moments`, with the host between the passes. Twin: kernels/scales.cu."""
    weighted, criterion, n = job.weight is not None, job.recipe.criterion, facts["n"]
    tiles, first = make_tiles(facts, stages.tuning.tile_rows)
    top, centres, lows, highs = stages.extremes(tiles).T
    heaviest = np.maximum.reduceat(top, first)
    centres = np.where(top == heaviest[tiles["node"]], centres, np.inf)
    low, high = np.minimum.reduceat(lows, first), np.maximum.reduceat(highs, first)
    if arithmetic.is_centred(criterion):
        facts["centre"] = np.minimum.reduceat(centres, first)
    # Equal weights would all become one power of two, which cancels, so they can stay 1.
    weight_scale = facts["weight_scale"] = fixed_scale(heaviest, n) if weighted else 1.0

    def sum_powers(about: np.ndarray, power: int) -> np.ndarray:
        """Fixed-point sums about `about["centre"]`. Sets `about["amount_scale"]`."""
        if n_classes:
            about["amount_scale"] = weight_scale
        elif weighted:
            largest = np.maximum.reduceat(stages.largest(tiles, about, power), first)
            about["amount_scale"] = fixed_scale(largest, n)
        else:
            reach = np.maximum(high - about["centre"], about["centre"] - low)
            about["amount_scale"] = fixed_scale(reach * reach if power == 2 else reach, n)
        return np.add.reduceat(stages.sums(tiles, about, power), first)

    sums = sum_powers(facts, 1)
    if n_classes:
        return Moments(facts, low, high, sums)
    about_mean = facts.copy()
    about_mean["centre"] = arithmetic.node_mean(
        facts["centre"], sums[:, 1], sums[:, 0], weight_scale, facts["amount_scale"]
    )
    squares = sum_powers(about_mean, 2)[:, 1] if criterion == arithmetic.SQUARED_ERROR else None
    return Moments(facts, low, high, sums, about_mean, squares)


def _set_slopes(
    facts: np.ndarray, criterion: int, total: np.ndarray, low: np.ndarray, high: np.ndarray
) -> None:
    # On overflow the padding is infinite and every bin survives, which is slow but right.
    with np.errstate(over="ignore", invalid="ignore"):
        ratio = facts["amount_scale"] / facts["weight_scale"]
        lowest, highest = (low - facts["centre"]) * ratio, (high - facts["centre"]) * ratio
        steepest = np.maximum(highest, -lowest)
        facts["mean_slope"] = total / facts["weight"]
        facts["rise"] = highest - facts["mean_slope"]
        facts["fall"] = lowest - facts["mean_slope"]
        # The second term covers the half unit by which each row's amount was rounded.
        error = _ROUNDING * steepest * facts["weight"] + 16 * facts["n"]
        facts["padding"] = error * (
            _LOG_RANGE if arithmetic.has_logarithms(criterion) else steepest
        )


def _set_noise(
    stages: Stages, job: Job, n_classes: int, facts: np.ndarray, totals: np.ndarray
) -> None:
    facts["leading"], total, weight = totals.argmax(axis=1), totals.max(axis=1), facts["weight"]
    facts["mean_slope"] = total / weight
    scale = facts["scatter_scale"] = arithmetic.scatter_scale(
        facts["mean_slope"], facts["n"], job.weight is not None, n_classes > 0
    )
    tiles, first = make_tiles(facts, stages.tuning.tile_rows)
    (by_tile,) = stages.fetch(stages.scatter(stages.upload(tiles), stages.upload(facts)))
    scatter, n_present = np.add.reduceat(by_tile, first) / scale, np.count_nonzero(totals, axis=1)
    facts["noise"] = arithmetic.noise_per_degree(
        job.recipe.criterion, scatter, total, weight, n_present
    )
