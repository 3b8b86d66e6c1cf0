"""Columns of few values share a byte, so that one addition sums a row for all of them.

A *bundle* is one column or several. Its code is a number whose digits are their bins. Its histogram
is then *spread*: summed over the other digits, for each column in turn. All is in integers, so the
columns' histograms are the same however they are bundled.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from gpucart.compiling import helper
from gpucart.engine.cpu.machine import pointer

GROUP = 8  # bundles whose histograms are filled together, and so stay in the nearest cache

# Takes the leading digit off a bundle's histogram, and leaves that of the `rest` in its place.
SPREAD = np.dtype([(name, np.int64) for name in ("source", "digits", "rest", "target")])


class Bundles(NamedTuple):
    """A flat histogram has the shared bundles' bins, and then from `n_shared_bins` the columns'."""

    codes: np.ndarray  # uint8 (groups, rows, GROUP)
    first_bins: np.ndarray  # by bundle, with the end. Those that pad a group have one bin.
    n_bundles: int
    n_shared_bins: int
    column_bins: np.ndarray  # each column's first, counted from `n_shared_bins`
    spreads: np.ndarray
    width: int


def bundle(by_column: np.ndarray, n_bins: np.ndarray, most_codes: int) -> Bundles:
    """`by_column` has the table's bins, of which each column has room for `n_bins`."""
    digits = (by_column.max(axis=1).astype(np.int64) + 1).tolist()
    found = sorted(_fill_bytes(digits, most_codes), key=len, reverse=True)
    shared = [columns for columns in found if len(columns) > 1]
    alone = [columns[0] for columns in found[len(shared) :]]
    sizes = [math.prod(digits[j] for j in columns) for columns in shared]
    first_bins = np.cumsum([0, *sizes, *n_bins[alone], *[1] * (-len(found) % GROUP)])

    starts, spreads, end = np.empty(len(digits), np.int64), [], int(first_bins[-1])
    starts[alone] = first_bins[len(shared) : len(found)]
    for columns, source, rest in zip(shared, first_bins, sizes, strict=False):
        for j in columns:
            starts[j], end, rest = end, end + int(n_bins[j]), rest // digits[j]
            spreads.append((source, digits[j], rest, starts[j]))

    codes = np.zeros((len(first_bins) // GROUP, by_column.shape[1], GROUP), np.uint8)
    for index, (first, *others) in enumerate(found):
        code = by_column[first]
        for j in others:
            code = code * np.uint8(digits[j]) + by_column[j]
        codes[index // GROUP, :, index % GROUP] = code
    n_shared = sum(sizes)
    spread_table = np.array(spreads, SPREAD)
    return Bundles(codes, first_bins, len(found), n_shared, starts - n_shared, spread_table, end)


def _fill_bytes(digits: list[int], most_codes: int) -> list[list[int]]:
    """The column of most values that is left takes as many of the fewest as fit."""
    waiting, bundles = sorted(range(len(digits)), key=digits.__getitem__), []
    first = 0
    while first < len(waiting):
        columns = [waiting.pop()]
        n_codes = digits[columns[0]]
        while first < len(waiting) and n_codes * digits[waiting[first]] <= most_codes:
            columns.append(waiting[first])
            n_codes, first = n_codes * digits[waiting[first]], first + 1
        bundles.append(columns)
    return bundles


@helper
def spread(spreads: np.ndarray, histogram: Any) -> None:
    """The shared bundles' bins are spent. A column's bins that no row has are never written."""
    for step in spreads:
        others, rest = pointer(histogram, step["source"]), step["rest"]
        for digit in range(step["digits"]):
            own, total, is_later = pointer(others, digit * rest), 0, -np.int64(digit > 0)
            for code in range(rest):
                total += own[code]
                others[code] += own[code] & is_later
            histogram[step["target"] + digit] = total
