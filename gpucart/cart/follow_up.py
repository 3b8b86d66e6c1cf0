"""When a survival tree's training rows had their events or were censored, leaf by leaf."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from gpucart.table.arrays import to_host
from gpucart.table.sample import Sample
from gpucart.targets.classification import weigh_cells

_HALF = 1.5e-8  # a survival this close to a half is a half, but for rounding
_Z = 1.959963984540054  # the normal distribution's 97.5th percentile


class SurvivalCurve(NamedTuple):
    """A Kaplan-Meier curve, at each time when rows left it. Weights are in the model's units."""

    time: np.ndarray
    at_risk: np.ndarray
    events: np.ndarray
    censored: np.ndarray
    survival: np.ndarray

    @property
    def median(self) -> float:
        """NaN if it is not reached. Where the curve rests at a half, the middle of that stretch."""
        reached, passed = (self.time[self.survival < 0.5 + d] for d in (_HALF, -_HALF))
        if not len(reached):
            return np.nan
        return float(reached[0] + (passed[0] if len(passed) else reached[0])) / 2

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.append(1.0, self.survival)[np.searchsorted(self.time, times, side="right")]

    def interval(self, unit: float) -> tuple[np.ndarray, np.ndarray]:
        """95%, by Greenwood's variance on the log-log scale. `unit` is the weight of one row."""
        with np.errstate(all="ignore"):  # at 1 and at 0 there is none
            terms = self.events / self.at_risk * unit / (self.at_risk - self.events)
            stretch = np.exp(_Z * np.sqrt(terms.cumsum()) / -np.log(self.survival))
            stretch[(self.survival == 0) | (self.survival == 1)] = np.nan
            return np.exp(np.log(self.survival) * stretch), np.exp(np.log(self.survival) / stretch)


@dataclass(frozen=True)
class FollowUp:
    """Each entry is the rows of one leaf that ended alike. They ascend by leaf."""

    leaf: np.ndarray  # its place among the nodes of the largest tree
    time: np.ndarray
    is_event: np.ndarray
    weight: np.ndarray
    is_exact: bool = True  # or else times were rounded to fewer

    @classmethod
    def of(cls, sample: Sample, rows: np.ndarray, leaves: np.ndarray) -> "FollowUp":
        assert sample.time is not None
        w = np.ones(len(rows)) if sample.w is None else to_host(sample.w)[rows]
        order = np.argsort(leaves)
        rows = rows[order]
        return cls(leaves[order], sample.time[rows], to_host(sample.y)[rows] > 0, w[order])

    def merged(self) -> "FollowUp":
        """With no two entries alike, in an order that does not depend on that of the rows."""
        times, place = np.unique(self.time, return_inverse=True)
        keys = (self.leaf.astype(np.int64) * len(times) + place) * 2 + self.is_event
        keys, entry = np.unique(keys, return_inverse=True)
        leaf, place = np.divmod(keys >> 1, len(times))
        weight = weigh_cells(entry, self.weight, len(keys))
        return FollowUp(leaf.astype(np.int32), times[place], keys & 1 > 0, weight, self.is_exact)

    def within(self, most: int) -> "FollowUp":
        """Merged, and with times rounded until there are at most so many entries."""
        kept = exact = self.merged()
        times = np.sort(exact.time)
        count = min(len(np.unique(times)), most)
        while len(kept.leaf) > most and (count := count * 2 // 3):
            grid = np.unique(times[np.arange(1, count + 1) * len(times) // count - 1])
            place = np.searchsorted(grid, exact.time)
            # An event goes to the next time kept, so that the curve is right there. A censored
            # row goes to the nearer, so that on average it is at risk for as long as it was.
            before = np.maximum(place - 1, 0)
            is_nearer = exact.time - grid[before] < grid[place] - exact.time
            place = np.where(is_nearer & ~exact.is_event, before, place)
            kept = replace(exact, time=grid[place], is_exact=False).merged()
        return kept

    def under(self, nodes: np.ndarray) -> np.ndarray:
        """For each entry, which of these ascending nodes is the last on the way to its leaf."""
        return np.searchsorted(nodes, self.leaf, side="right") - 1

    def curve(self, node: int, size: int) -> SurvivalCurve:
        """Of a node of the largest tree, whose subtree has `size` nodes."""
        own = slice(*np.searchsorted(self.leaf, np.array([node, node + size], self.leaf.dtype)))
        time, place = np.unique(self.time[own], return_inverse=True)
        cells = weigh_cells(2 * place + self.is_event[own], self.weight[own], 2 * len(time))
        censored, events = cells.reshape(-1, 2).T
        at_risk = (events + censored)[::-1].cumsum()[::-1]
        survival = np.cumprod((np.append(at_risk[1:], 0) + censored) / at_risk)
        return SurvivalCurve(time, at_risk, events, censored, np.minimum(survival, 1))
