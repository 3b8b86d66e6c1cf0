"""Harrell's concordance, in O(n log n)."""

import math

import numpy as np


class Pairs:
    """Two rows can be compared if one had its event while the other was still without it.

    That holds too if the other was censored at the same time, but not if both had the event then.
    A pair weighs the product of its weights. Rows that are alike are kept as one.
    """

    def __init__(self) -> None:
        self._parts: list[np.ndarray] = []

    def add(self, time: np.ndarray, event: np.ndarray, risk: np.ndarray, w: np.ndarray) -> None:
        self._parts.append(np.array([time, 1 - event, risk, w], float))
        # Merging whenever the rest outgrows the first costs each row a few sorts in all.
        if sum(part.shape[1] for part in self._parts[1:]) > self._parts[0].shape[1]:
            self._parts = [_merged(self._parts)]

    def concordance(self) -> float:
        """The share of pairs in which the earlier event has the higher risk. Ties count half."""
        if not sum(part.shape[1] for part in self._parts):
            return math.nan
        time, is_censored, risk, w = _merged(self._parts)
        w = w / w.max()
        events, rank = w * (1 - is_censored), np.unique(risk, return_inverse=True)[1]
        pairs = (events * _later(w, np.zeros(len(w)))).sum()
        pairs -= (events * _later(events, time)).sum()
        # Events at one time ascend by risk, so none of them is followed by a lower or equal one.
        # Ranks are compared bit by bit from the top, among rows that agree in the bits above.
        lower = 0.0
        for bit in reversed(range(int(rank.max()).bit_length())):
            is_set = (rank >> bit & 1).astype(bool)
            lower += (events * _later(w * ~is_set, rank >> bit + 1))[is_set].sum()
            order = np.append(np.flatnonzero(~is_set), np.flatnonzero(is_set))
            rank, w, events = rank[order], w[order], events[order]
        tied = (events * _later(w, rank)).sum()
        return float((lower + tied / 2) / pairs) if pairs > 0 else math.nan


def concordance(time: np.ndarray, event: np.ndarray, risk: np.ndarray, w: np.ndarray) -> float:
    pairs = Pairs()
    pairs.add(time, event, risk, w)
    return pairs.concordance()


def _merged(parts: list[np.ndarray]) -> np.ndarray:
    """By time, with events first, and then by risk."""
    rows = np.hstack(parts)
    rows = rows[:, np.lexsort(rows[2::-1])]
    firsts = np.flatnonzero(_begins(*rows[:3]))
    return np.vstack([rows[:3, firsts], np.add.reduceat(rows[3], firsts)])


def _begins(*keys: np.ndarray) -> np.ndarray:
    """Which places differ from the one before."""
    return np.append(True, np.any([key[1:] != key[:-1] for key in keys], axis=0))


def _later(w: np.ndarray, key: np.ndarray) -> np.ndarray:
    """For each place, the weight after it in its run of equal keys."""
    begins, from_here = _begins(key), np.append(w[::-1].cumsum()[::-1], 0)
    next_run = np.append(np.flatnonzero(begins), len(w))[begins.cumsum()]
    return from_here[1:] - from_here[next_run]
