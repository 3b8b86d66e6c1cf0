"""Rows that repeat an earlier one in every predictor and the target, by more than chance.

If such a row trains while its copy tests, a model is rewarded for learning it by heart. So they are
held out together. Rows are compared by 64-bit hashes, which a cluster can exchange.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpucart.engine.draws import mix
from gpucart.table.arrays import Array, namespace, to_float64, to_host
from gpucart.table.sample import Sample
from gpucart.text import counted

_BEYOND_CHANCE = 100  # times the pairs of equal rows that unrelated predictors would give
_CLOSED_SET = 10  # where the average row occurs this often, new rows will be the same ones again
_PROBED_ROWS = 4096


class Copies(NamedTuple):
    """Numbers are places among the rows of positive weight."""

    rows: np.ndarray  # ascending
    originals: np.ndarray  # the first row that each one equals

    @classmethod
    def among(cls, numbers: np.ndarray, hashes: np.ndarray) -> "Copies":
        """`numbers` must ascend."""
        _, first, kind = np.unique(hashes, return_index=True, return_inverse=True)
        is_copy = (originals := numbers[first[kind]]) != numbers
        return cls(numbers[is_copy], originals[is_copy])

    def as_groups(self, counted: np.ndarray, n_rows: int) -> np.ndarray:
        """A group for each of a table's rows, of which the `counted` ones have weight."""
        groups = np.arange(n_rows, dtype=np.int32)
        groups[counted[self.rows]] = counted[self.originals]
        return groups

    def note(self) -> str:
        return (
            f"Found {counted(len(self.rows), 'copy', 'copies')} of earlier rows, too many for "
            "chance. A row and its copies are held out together (group_copies), and each still "
            "counts in the fit."
        )


def find_copies(sample: Sample) -> Copies | None:
    """A few columns usually tell all rows apart, so ever fewer rows are hashed any further."""
    rows, n_columns = sample.counted_rows(), sample.X.shape[1]
    all_rows = sample.all_if_none(rows)
    numbers, hashes, done = np.arange(len(all_rows)), target_hashes(sample, rows), 0
    while (repeated := are_repeated(hashes)).any():
        if not repeated.all():
            numbers, hashes = numbers[repeated], hashes[repeated]
            rows = all_rows[numbers]
        if done == n_columns:
            pairs, n_copies = count_equal(hashes)
            is_leak = are_beyond_chance(
                pairs, n_copies, len(all_rows), lambda probed: _on_host(sample.X, all_rows[probed])
            )
            return Copies.among(numbers, hashes) if is_leak else None
        columns = range(done, min(2 * done + 2, n_columns))
        hashes, done = with_columns(hashes, sample, rows, columns), columns.stop
    return None


def are_beyond_chance(
    pairs: int, n_copies: int, n_rows: int, predictors_of: Callable[[np.ndarray], np.ndarray]
) -> bool:
    """The target is left out of the odds, since it is meant to follow from the predictors."""
    if not pairs or n_rows >= _CLOSED_SET * (n_rows - n_copies):
        return False
    n_probed = min(n_rows, _PROBED_ROWS)
    probed, expected = predictors_of(np.arange(n_probed) * n_rows // n_probed), math.comb(n_rows, 2)
    shares = [(count_equal(_bits(c))[0] + 1) / (math.comb(n_probed, 2) + 1) for c in probed.T]
    return math.prod(shares, start=float(expected)) * _BEYOND_CHANCE < pairs


def count_equal(hashes: np.ndarray) -> tuple[int, int]:
    """The pairs that are equal, and the entries that equal an earlier one."""
    counts = np.unique(hashes, return_counts=True)[1]
    return int((counts * (counts - 1) // 2).sum()), len(hashes) - len(counts)


def are_repeated(hashes: np.ndarray) -> np.ndarray:
    """Looks up the top bits only, which is far quicker, and wrongly keeps just a few."""
    ordered = np.sort(hashes)
    shift = np.uint64(64 - min(len(hashes).bit_length() + 3, 30))
    is_twice = np.zeros(1 << (64 - int(shift)), bool)
    is_twice[ordered[1:][ordered[1:] == ordered[:-1]] >> shift] = True
    return is_twice[hashes >> shift]


def target_hashes(sample: Sample, rows: np.ndarray | None) -> np.ndarray:
    hashes = mix(_bits(_on_host(sample.y, rows)))
    for part in (sample.exposure, sample.time):
        if part is not None:
            hashes = mix(hashes + _bits(_on_host(part, rows)))
    return hashes


def with_columns(
    hashes: np.ndarray, sample: Sample, rows: np.ndarray | None, columns: range
) -> np.ndarray:
    for j in columns:
        hashes = mix(hashes + _bits(_on_host(sample.X[:, j], rows)))
    return hashes


def _on_host(values: Array, rows: np.ndarray | None) -> np.ndarray:
    return to_host(to_float64(values if rows is None else values[namespace(values).asarray(rows)]))


def _bits(values: np.ndarray) -> np.ndarray:
    """One pattern for every gap, and one for both zeros."""
    return np.where(np.isnan(values), np.nan, values.astype(np.float64) + 0.0).view(np.uint64)
