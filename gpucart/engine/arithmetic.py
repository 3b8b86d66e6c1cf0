"""The formulas that decide a tree's bits. Their CUDA twins are in kernels/arithmetic.cuh.

Float sums depend on their order, so rows are summed as int64, scaled afresh in every node.
Each function takes scalars or arrays and calls no other, so NumPy and Numba can both run it.
The order of operations is part of the definition.
"""

from typing import Any

import numpy as np


def fixed_scale(largest: Any, n_terms: Any) -> Any:
    """The power of two that lifts `largest` as far as lets `n_terms` of it stay below 2^62."""
    exponent = (np.float64(largest).view(np.int64) >> 52) - 1022
    bit_length = (np.float64(n_terms).view(np.int64) >> 52) - 1022
    shift = np.minimum(62 - bit_length - exponent, 1000)
    return np.int64((shift + 1023) << 52).view(np.float64)


def fixed_weight(weight: Any, scale: Any) -> Any:
    """Rounded up, so that no row weighs nothing."""
    return np.int64(np.ceil(weight * scale))


def fixed_amount(amount: Any, scale: Any) -> Any:
    return np.int64(np.rint(amount * scale))


def imbalance(left_sum: Any, left_weight: Any, total_sum: Any, total_weight: Any) -> Any:
    """One statistic's part of a gain's numerator: (S_L·W_R − S_R·W_L)².

    Squared error has one statistic, w·(y − centre). Gini has one per class, its weight, and
    adds their parts in class order.
    """
    left = np.float64(left_sum) * np.float64(total_weight - left_weight)
    right = np.float64(total_sum - left_sum) * np.float64(left_weight)
    return (left - right) * (left - right)


def split_gain(numerator: Any, left_weight: Any, total_weight: Any) -> Any:
    left, right = np.float64(left_weight), np.float64(total_weight - left_weight)
    return numerator / ((left * right) * (left + right))


def unscaled_gain(gain: Any, weight_scale: Any, amount_scale: Any) -> Any:
    return gain / amount_scale * weight_scale / amount_scale


def node_mean(centre: Any, total: Any, weight: Any, weight_scale: Any, amount_scale: Any) -> Any:
    return centre + np.float64(total) / np.float64(weight) * (weight_scale / amount_scale)


def threshold_between(lower: float, upper: float) -> float:
    """The midpoint, or `lower` where that would not separate the two. Never -0.0."""
    middle = lower / 2 + upper / 2
    return (middle if lower <= middle < upper else lower) + 0.0


def loss(target: Any, prediction: Any, classify: bool) -> Any:
    difference = target - prediction
    return np.float64(difference != 0) if classify else difference * difference
