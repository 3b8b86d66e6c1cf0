"""Sums over rows by their score, in bounded memory, for rows that come in batches."""

import numpy as np
import pyarrow as pa

MOST_BINS = 1 << 16


class ScoreBins:
    """Each distinct score has a bin while there is room. After that, neighbours share one.

    A bin's key is its scores' bits, less as few of the last as will do. So the bins do not depend
    on how the rows came in batches.
    """

    def __init__(self, n_sums: int, most: int = MOST_BINS) -> None:
        self.keys, self.sums = np.zeros(0, np.int64), np.zeros((n_sums, 0))  # by ascending score
        self.dropped_bits, self._most = 0, most

    def add(self, scores: np.ndarray, terms: list[np.ndarray]) -> None:
        bits = (scores.astype(np.float64) + 0.0).view(np.int64)  # -0.0 becomes 0.0
        keys = np.where(bits < 0, ~bits ^ np.iinfo(np.int64).min, bits) >> self.dropped_bits
        encoded = pa.array(keys).dictionary_encode()  # far faster than a sort for a tree's few
        sums = _by_group(encoded.indices.to_numpy(), terms)
        self._merge(np.append(self.keys, encoded.dictionary), np.hstack([self.sums, sums]))
        if (excess := len(self.keys) - self._most) > 0:
            # Neighbours share a bin once every bit in which they differ is dropped.
            changes = (self.keys[1:] ^ self.keys[:-1]).view(np.uint64)
            self.drop(int(np.partition(changes, excess - 1)[excess - 1]).bit_length())

    def drop(self, n_bits: int) -> None:
        self.dropped_bits += n_bits
        self._merge(self.keys >> n_bits, self.sums)

    def _merge(self, keys: np.ndarray, sums: np.ndarray) -> None:
        self.keys, group = np.unique(keys, return_inverse=True)
        self.sums = _by_group(group, list(sums))


def _by_group(group: np.ndarray, terms: list[np.ndarray]) -> np.ndarray:
    return np.array([np.bincount(group, term) for term in terms], float)


def odds(probabilities: np.ndarray) -> np.ndarray:
    """They rank as the probabilities do, and their first bits tell 0.999 from 0.9999."""
    with np.errstate(divide="ignore"):
        return probabilities / np.maximum(1 - probabilities, 0)
