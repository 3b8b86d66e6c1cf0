"""The formulas that decide a tree's bits. Their CUDA twins are in kernels/arithmetic.cuh.

Float sums depend on their order, so rows are summed as int64, scaled afresh in every node.
NumPy runs these functions on arrays and Numba on scalars. The order of operations is part of
the definition.
"""

from typing import Any

import numpy as np

# Criteria. The first three are also kinds of loss, as is UNIT_LOSS.
SQUARED_ERROR, POISSON, ABSOLUTE_ERROR, GINI, ENTROPY, TWOING, AGREEMENT, UNIT_LOSS = range(8)

ALL_SUBSETS_UP_TO = 15  # levels in a node, for more than two classes
ORDERING_CLASSES = 8  # past that, levels are ordered by each of this many heaviest classes
LEAST_ASSOCIATION = 1e-10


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
    if criterion == POISSON or criterion == ENTROPY:
        total, weight = left_sum + right_sum, left + right
        on_left = left_sum * log((left_sum * weight) / np.maximum(total * left, 1.0))
        return on_left + right_sum * log((right_sum * weight) / np.maximum(total * right, 1.0))
    contrast = left_sum * right - right_sum * left
    return np.abs(contrast) if criterion == TWOING else contrast * contrast


def split_gain(criterion: int, terms: Any, left: Any, right: Any) -> Any:
    if criterion == POISSON or criterion == ENTROPY:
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


def unscaled_gain(criterion: int, gain: Any, weight_scale: Any, amount_scale: Any) -> Any:
    if criterion == POISSON:
        return 2 * gain / amount_scale
    if criterion == ENTROPY or criterion == ABSOLUTE_ERROR:
        return gain / amount_scale
    return gain / amount_scale * weight_scale / amount_scale


def node_mean(centre: Any, total: Any, weight: Any, weight_scale: Any, amount_scale: Any) -> Any:
    return centre + as_float(total) / as_float(weight) * (weight_scale / amount_scale)


def threshold_between(lower: float, upper: float) -> float:
    """The midpoint, or `lower` where that would not separate the two. Never -0.0."""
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
