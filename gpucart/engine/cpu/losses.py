"""Held-out losses by node, in two passes: the largest terms set the scales of the sums.

Between the passes, a cluster takes the largest of all its workers' terms.
"""

from typing import NamedTuple

import numpy as np

from gpucart.compiling import inlined, kernel
from gpucart.engine.arithmetic import fixed_amount, loss
from gpucart.engine.cpu.common import key_value, sort_key
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.routing import node_ranges
from gpucart.engine.cpu.threads import claim
from gpucart.engine.threads import Threads
from gpucart.table.sample import Sample
from gpucart.tree.records import Grown

_BLOCK_NODES = 64


class _HeldOut(NamedTuple):
    """Rows in the order of their leaves."""

    ranges: np.ndarray  # by node: the rows that pass it
    values: np.ndarray  # by node
    targets: np.ndarray
    weights: np.ndarray
    exposures: np.ndarray
    root: float
    kind: int


class NodeLosses:
    """Both results have the shape (nodes, 3) of `Engine.node_losses`."""

    def __init__(
        self,
        threads: Threads,
        tree: Grown,
        leaves: np.ndarray,
        sample: Sample,
        rows: np.ndarray,
        root: float,
        kind: int,
    ) -> None:
        by_leaf = np.sort(leaves.astype(np.int64) << 32 | rows)
        rows, self._n_nodes = by_leaf & 0xFFFFFFFF, len(tree.nodes)
        ranges = np.empty((self._n_nodes, 2), np.int32)
        node_ranges(tree.routes, by_leaf >> 32, ranges)
        ones, values = np.ones(len(rows)), np.ascontiguousarray(tree.nodes["value"])
        y, w, exposure = (
            ones if a is None else a[rows] for a in (sample.y, sample.w, sample.exposure)
        )
        self._run, self._held = threads.run, _HeldOut(ranges, values, y, w, exposure, root, kind)

    def largest(self) -> np.ndarray:
        out = np.empty((self._n_nodes, 3))
        self._run(-(-self._n_nodes // _BLOCK_NODES), _largest_terms, self._held, out)
        return out

    def sums(self, scales: np.ndarray) -> np.ndarray:
        out = np.empty((self._n_nodes, 3), np.int64)
        self._run(-(-self._n_nodes // _BLOCK_NODES), _sum_terms, self._held, scales, out)
        return out


@inlined
def _terms(
    kind: int, y: float, w: float, exposure: float, value: float, root: float
) -> tuple[float, float, float]:
    error = loss(kind, y, exposure, value)
    return w * error, w * error * error, w * error * loss(kind, y, exposure, root)


@kernel
def _largest_terms(queue: np.ndarray, held: _HeldOut, out: np.ndarray) -> None:
    ranges, values, targets, weights, exposures, root, kind = held
    y, w, t = pointer(targets, 0), pointer(weights, 0), pointer(exposures, 0)
    for block in claim(queue, -(-len(values) // _BLOCK_NODES)):
        for node in range(block * _BLOCK_NODES, min((block + 1) * _BLOCK_NODES, len(values))):
            value, a, b, c = values[node], 0, 0, 0
            for i in range(ranges[node, 0], ranges[node, 1]):
                cost, square, product = _terms(kind, y[i], w[i], t[i], value, root)
                a, b = max(a, sort_key(cost)), max(b, sort_key(square))
                c = max(c, sort_key(product))
            out[node, 0], out[node, 1], out[node, 2] = key_value(a), key_value(b), key_value(c)


@kernel
def _sum_terms(queue: np.ndarray, held: _HeldOut, scales: np.ndarray, out: np.ndarray) -> None:
    ranges, values, targets, weights, exposures, root, kind = held
    y, w, t = pointer(targets, 0), pointer(weights, 0), pointer(exposures, 0)
    for block in claim(queue, -(-len(values) // _BLOCK_NODES)):
        for node in range(block * _BLOCK_NODES, min((block + 1) * _BLOCK_NODES, len(values))):
            value, scale = values[node], (scales[node, 0], scales[node, 1], scales[node, 2])
            costs = squares = products = 0
            for i in range(ranges[node, 0], ranges[node, 1]):
                cost, square, product = _terms(kind, y[i], w[i], t[i], value, root)
                costs += fixed_amount(cost, scale[0])
                squares += fixed_amount(square, scale[1])
                products += fixed_amount(product, scale[2])
            out[node, 0], out[node, 1], out[node, 2] = costs, squares, products
