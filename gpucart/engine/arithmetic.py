"""The formulas that decide a tree's bits. Their CUDA twins are in kernels/arithmetic.cuh.

Float sums depend on their order, so rows are summed as int64, scaled afresh in every node.
NumPy runs these functions on arrays and Numba on scalars. The order of operations is part of
the definition.
"""

import math
from typing import Any

import numpy as np

# Criteria. The first three are also kinds of loss, as is UNIT_LOSS.
SQUARED_ERROR, POISSON, ABSOLUTE_ERROR, GINI, ENTROPY, TWOING, AGREEMENT, UNIT_LOSS = range(8)

# Gap rules: whether a split may, or must, learn a side for the rows that lack its column.
FOLLOW_SURROGATES, LEARN_IF_BETTER, ALWAYS_LEARN = range(3)
# Placements: where a search puts those rows. Among equal scores the earlier one wins. For a
# category, GAPS_RIGHT makes them one more level, which covers both sides.
GAPS_LEFT_OUT, GAPS_RIGHT, GAPS_LEFT = range(3)

ALL_SUBSETS_UP_TO = 15  # levels in a node, for more than two classes
ORDERING_CLASSES = 8  # past that, levels are ordered by each of this many heaviest classes
LEAST_ASSOCIATION = 1e-10


def has_logarithms(criterion: int) -> bool:
    """Whether the gain has them. Such a gain is dear, so Pearson's statistic bounds it first."""
    return criterion == POISSON or criterion == ENTROPY


def is_centred(criterion: int) -> bool:
    """Whether a node's targets are summed about one of them. A rate's gain needs the plain sums."""
    return criterion != POISSON


def as_float(x: Any) -> Any:
    """np.float64(x), which before NumPy 2.4 turns an array of one into a scalar."""
    return x.astype(np.float64, copy=False) if isinstance(x, np.ndarray) else np.float64(x)


def as_int(x: Any) -> Any:
    return x.astype(np.int64, copy=False) if isinstance(x, np.ndarray) else np.int64(x)


def bits_of(x: Any) -> Any:
    return as_float(x).view(np.int64)


def float_with_bits(bits: Any) -> Any:
    return as_int(bits).view(np.float64)


def fixed_scale(largest: Any, n_terms: Any) -> Any:
    """The power of two that lifts `largest` as far as lets `n_terms` of it stay below 2^62."""
    exponent = (bits_of(largest) >> 52) - 1022
    shift = np.minimum(62 - bit_length(n_terms) - exponent, 1000)
    return float_with_bits((shift + 1023) << 52)


def bit_length(count: Any) -> Any:
    return (bits_of(count) >> 52) - 1022


def fixed_weight(weight: Any, scale: Any) -> Any:
    """Rounded up, so that no row weighs nothing even where the product underflows."""
    return np.maximum(as_int(np.ceil(weight * scale)), 1)


def fixed_amount(amount: Any, scale: Any) -> Any:
    return as_int(np.rint(amount * scale))


def log(x: Any) -> Any:
    """The natural logarithm, since libraries differ in the last bit. It is finite at 0."""
    bits = bits_of(x)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # leaves a mantissa between √½ and √2
    mantissa = float_with_bits(bits - (exponent << 52))
    s = (mantissa - 1) / (mantissa + 1)
    z = s * s
    series = 1 / 13 + z * (1 / 15 + z * (1 / 17 + z * (1 / 19 + z * (1 / 21))))
    series = 1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9 + z * (1 / 11 + z * series)))))
    return exponent * 0.6931471805599453 + 2 * s * series


def gain_term(criterion: int, left_sum: Any, right_sum: Any, left: Any, right: Any) -> Any:
    """One statistic's part of a gain, from its sums and the weights on both sides, as floats.

    In regression the statistic is w·(y − centre). Each class's is its weight, and their parts
    are added in class order.
    """
    if has_logarithms(criterion):
        total, weight = left_sum + right_sum, left + right
        on_left = left_sum * log((left_sum * weight) / np.maximum(total * left, 1.0))
        return on_left + right_sum * log((right_sum * weight) / np.maximum(total * right, 1.0))
    contrast = left_sum * right - right_sum * left
    return np.abs(contrast) if criterion == TWOING else contrast * contrast


def goes_against(direction: Any, left_sum: Any, right_sum: Any, left: Any, right: Any) -> Any:
    """Whether the mean falls from left to right though `direction` is 1, or rises though -1."""
    return direction * (left_sum * right - right_sum * left) > 0


def split_gain(criterion: int, terms: Any, left: Any, right: Any) -> Any:
    if has_logarithms(criterion):
        return np.maximum(terms, 0.0) + 0.0
    numerator = terms * terms / 4 if criterion == TWOING else terms
    return numerator / ((left * right) * (left + right))


def agreements(went_left: Any, left_weight: Any, all_went_left: Any, total_weight: Any) -> Any:
    """The weight that a cut places as the primary split did: as it stands, and turned round."""
    straight = went_left + (total_weight - left_weight) - (all_went_left - went_left)
    return as_float(straight), as_float(total_weight - straight)


def association(agreeing: Any, went_left: Any, went_right: Any) -> Any:
    """How much of the way from sending all rows to the heavier side to perfect agreement."""
    heavier, lighter = np.maximum(went_left, went_right), np.minimum(went_left, went_right)
    return (agreeing - as_float(heavier)) / as_float(lighter)


def level_factor(penalty: float, n_levels: int, n_rows: int) -> float:
    """Below 1 once a column has more ways to split by subsets than a number has by cuts."""
    return 1 - penalty * (1 - min(1.0, bit_length(n_rows) / (n_levels - 1)))


def placements_to_try(criterion: int, gap_rule: int, has_gaps: bool) -> tuple[int, int]:
    """The first, and one past the last."""
    if not has_gaps or gap_rule == FOLLOW_SURROGATES or criterion == AGREEMENT:
        return GAPS_LEFT_OUT, GAPS_RIGHT
    return GAPS_RIGHT if gap_rule == ALWAYS_LEARN else GAPS_LEFT_OUT, GAPS_LEFT + 1


def split_score(
    recipe: Any, gain: float, noise: float, n_levels: int, n_rows: int, placement: int
) -> float:
    """What a split competes with, but for its column's factor; or -1 if it is not to be made.

    `n_levels` are those present in the node, and 0 for a number.
    """
    degrees = max(n_levels - 1 - recipe.free_degrees, 0.0)
    for_side = 0.0 if placement == GAPS_LEFT_OUT else recipe.side_charge
    charge = noise * (recipe.level_charge * degrees + for_side)
    if gain < 0 or (charge > 0 and gain <= charge):
        return -1.0
    penalty = level_factor(recipe.level_penalty, n_levels, n_rows) if n_levels > 2 else 1.0
    return (gain - charge) * penalty


def agrees_by_chance(recipe: Any, agreeing: float, totals: Any, n_levels: int) -> bool:
    """Whether a surrogate's subset does no better than one of so many unrelated levels could.

    `totals` are the count, the weight and the two sides' weights of the rows that it places.
    """
    degrees = n_levels - 1 - recipe.free_degrees
    if recipe.level_charge == 0 or degrees <= 0:
        return False
    heavier, lighter = as_float(max(totals[2], totals[3])), as_float(min(totals[2], totals[3]))
    return agreeing - heavier <= lighter * (recipe.level_charge * math.sqrt(degrees / totals[0]))


def scatter_term(amount: Any, weight: Any, mean_slope: Any, scale: Any) -> Any:
    """A row's part in its node's scatter: the sum of (w·(z − the mean of z))².

    z is the target, or 1 in the node's heaviest class and 0 in the others; `amount` is w·z.
    """
    deviation = as_float(amount) - mean_slope * as_float(weight)
    return fixed_amount(deviation * deviation, scale)


def scatter_scale(mean_slope: Any, n_rows: Any, weighted: bool, has_classes: bool) -> Any:
    """From the most that a row's amount and weight can be, which saves a pass over the rows."""
    most = fixed_scale(0.5, n_rows)
    heaviest = most if weighted else 2.0
    reach = (heaviest if has_classes else most) + np.abs(mean_slope) * heaviest
    return fixed_scale(reach * reach, n_rows)


def noise_per_degree(criterion: int, scatter: Any, total: Any, weight: Any, n_present: Any) -> Any:
    """The gain that one degree of freedom earns by chance. docs/method.md gives the reasons.

    `total` is the sum of the amounts in the scatter, and `n_present` counts the node's classes.
    """
    variance = scatter / as_float(weight)
    if criterion == SQUARED_ERROR or criterion == GINI:
        return variance if criterion == SQUARED_ERROR else 2 * variance
    share = as_float(np.maximum(total, 1)) / as_float(weight)
    if criterion == POISSON:
        return variance / (2 * share)
    rest = as_float(np.maximum(weight - total, 1)) / as_float(weight)
    entropy = variance / (share * rest) * (as_float(n_present - 1) / as_float(n_present))
    if criterion == ENTROPY:
        return entropy
    return entropy * (2 * np.maximum(share, 0.5) * np.minimum(rest, 0.5))


def unscaled_gain(criterion: int, gain: Any, weight_scale: Any, amount_scale: Any) -> Any:
    if criterion == POISSON:
        return 2 * gain / amount_scale
    if criterion == ENTROPY or criterion == ABSOLUTE_ERROR:
        return gain / amount_scale
    return gain / amount_scale * weight_scale / amount_scale


def node_mean(centre: Any, total: Any, weight: Any, weight_scale: Any, amount_scale: Any) -> Any:
    return centre + as_float(total) / as_float(weight) * (weight_scale / amount_scale)


def threshold_between(lower: float, upper: float) -> float:
    """The midpoint, or `lower` where that would not separate the two. Never -0.0.

    Where `upper` is missing, it is the cut that has every value on its left.
    """
    if math.isnan(upper):
        return math.inf
    middle = lower / 2 + upper / 2
    return (middle if lower <= middle < upper else lower) + 0.0


def loss(kind: int, target: Any, exposure: Any, prediction: Any) -> Any:
    """For a Poisson rate of 0 this is finite, and positive where the true loss is infinite."""
    if kind == POISSON:
        expected = prediction * exposure
        deviance = 2 * (target * (log(target) - log(expected)) - (target - expected))
        return np.maximum(deviance, 0.0) + 0.0
    difference = target - prediction
    if kind == UNIT_LOSS:
        return 0 * difference + 1
    return np.abs(difference) if kind == ABSOLUTE_ERROR else difference * difference
