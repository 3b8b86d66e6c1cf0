"""The loops in Numba, on the CPU engine's threads."""

from typing import Any

import numpy as np

from gpucart.compiling import inlined, kernel, make_callable
from gpucart.engine.arithmetic import bits_of, fixed_amount, fixed_scale, float_with_bits, log
from gpucart.engine.cpu.machine import pointer
from gpucart.engine.cpu.threads import KernelThreads, claim
from gpucart.engine.draws import luck_of, mix, wins_toss
from gpucart.engine.ensemble import cpu_scoring
from gpucart.engine.ensemble.cpu_contributions import BLOCK_ROWS, add_contributions
from gpucart.engine.ensemble.exponential import exp
from gpucart.tree.packed import Packed
from gpucart.tree.tour import Tour

make_callable(exp)
make_callable(luck_of)
make_callable(wins_toss)

_SOFTMAX_ROWS = 1024
_CLIMBERS = 512
_GROUPS_IN_TURN = 3  # so few get a pass each, which runs on vectors
_FEW_GROUPS = 256
_ROWS_PER_THREAD = 1 << 16  # with fewer, waking a thread costs more than it saves


class CpuLoops:
    def __init__(self, threads: KernelThreads) -> None:
        self._threads = threads

    def add_trees(
        self, trees: Packed, X: np.ndarray, rows: np.ndarray | None, scores: np.ndarray
    ) -> None:
        cpu_scoring.add_to_scores(self._threads, trees, X, rows, scores)

    def add_contributions(self, tour: Tour, X: np.ndarray, out: np.ndarray) -> None:
        n_blocks = -(-len(X) // BLOCK_ROWS)
        self._threads.run(n_blocks, add_contributions, tour, self._threads.pin(X), out)

    def add_leaves(self, values: np.ndarray, leaves: np.ndarray, scores: np.ndarray) -> None:
        add_leaves(values, leaves, scores)

    def toss(self, seed: int, numbers: np.ndarray, bar: int) -> np.ndarray:
        return toss(np.uint64(seed), numbers, bar)

    def climb(self, seed: int, numbers: np.ndarray, ladder: np.ndarray) -> np.ndarray:
        return climb(np.uint64(seed), numbers, ladder)

    def group_sums(
        self, groups: np.ndarray, n_groups: int, terms: np.ndarray, n_terms: int
    ) -> np.ndarray:
        return group_sums(groups, n_groups, terms, n_terms)

    def softmax(self, scores: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shares, losses = np.empty(scores.shape), np.empty(len(labels))
        self._threads.run(scores.size // _ROWS_PER_THREAD, softmax, scores, labels, shares, losses)
        return shares, losses


@kernel
def add_leaves(values: np.ndarray, leaves: np.ndarray, scores: np.ndarray) -> None:
    for i in range(len(leaves)):
        scores[i] += values[np.uint32(leaves[i])]


@kernel
def toss(seed: int, numbers: np.ndarray, bar: int) -> np.ndarray:
    drawn, key = np.empty(len(numbers), np.bool_), mix(seed)
    for i in range(len(numbers)):
        drawn[i] = wins_toss(key, np.uint64(numbers[i]), np.uint64(bar)) & (numbers[i] >= 0)
    return drawn


@kernel
def climb(seed: int, numbers: np.ndarray, ladder: np.ndarray) -> np.ndarray:
    """Rung by rung within a block of rows, so that the loops run on vectors."""
    rungs, lucks, key = np.zeros(len(numbers)), np.empty(_CLIMBERS, np.uint64), mix(seed)
    for first in range(0, len(numbers), _CLIMBERS):
        count, climbed, highest = (
            min(_CLIMBERS, len(numbers) - first),
            pointer(rungs, first),
            np.uint64(0),
        )
        for i in range(count):
            lucks[i] = luck_of(key, pointer(numbers, first)[i])
            highest = max(highest, lucks[i])
        for rung in ladder:
            for i in range(count if rung < highest else 0):
                climbed[i] += rung < lucks[i]
    return rungs


@kernel
def group_sums(groups: np.ndarray, n_groups: int, terms: np.ndarray, n_terms: int) -> np.ndarray:
    """Few groups get four sums each, so that one addition need not wait for the last."""
    if n_groups <= _GROUPS_IN_TURN:
        sums_in_turn = np.empty(n_groups)
        for group in range(n_groups):
            sums_in_turn[group] = _sum_of_group(groups, np.int32(group), terms, n_terms)
        return sums_in_turn
    turns = 3 if n_groups <= _FEW_GROUPS else 0
    scales, sums = np.zeros(n_groups), np.zeros((turns + 1) * n_groups, np.int64)
    for i in range(len(terms)):
        if abs(terms[i]) > scales[np.uint32(groups[i])]:
            scales[np.uint32(groups[i])] = abs(terms[i])
    for group in range(n_groups):
        scales[group] = fixed_scale(scales[group], n_terms)
    for i in range(len(terms)):
        amount = fixed_amount(terms[i], scales[np.uint32(groups[i])])
        pointer(sums, (i & turns) * n_groups)[groups[i]] += amount
    for i in range(n_groups, len(sums)):
        sums[i % n_groups] += sums[i]
    for group in range(n_groups):
        scales[group] = sums[group] / scales[group]
    return scales


@inlined
def _sum_of_group(groups: np.ndarray, group: np.int32, terms: np.ndarray, n_terms: int) -> float:
    owner, term, largest, total = pointer(groups, 0), pointer(terms, 0), 0, 0
    for i in range(len(terms)):
        largest = max(largest, bits_of(abs(term[i])) & -np.int64(owner[i] == group))
    scale = fixed_scale(float_with_bits(largest), n_terms)
    for i in range(len(terms) if largest else 0):
        total += fixed_amount(term[i] if owner[i] == group else 0.0, scale)
    return total / scale


@kernel
def softmax(
    queue: np.ndarray, scores: np.ndarray, labels: np.ndarray, shares: np.ndarray, out: np.ndarray
) -> None:
    """Class by class within a block of rows, so that the loops run on vectors."""
    (n_classes, n_rows), space = scores.shape, np.empty(2 * _SOFTMAX_ROWS)
    for block in claim(queue, -(-n_rows // _SOFTMAX_ROWS)):
        top, total = pointer(space, 0), pointer(space, _SOFTMAX_ROWS)
        first = block * _SOFTMAX_ROWS
        count, label = min(_SOFTMAX_ROWS, n_rows - first), pointer(labels, first)
        loss = pointer(out, first)
        if n_classes == 2:
            _softmax_of_two(
                pointer(scores, first), label, count, n_rows, pointer(shares, first), loss
            )
            continue
        for i in range(count):
            top[i], total[i] = -np.inf, 0.0
        for k in range(n_classes):
            score = pointer(scores, k * n_rows + first)
            for i in range(count):
                top[i] = max(top[i], score[i])
        for k in range(n_classes):
            score, share = pointer(scores, k * n_rows + first), pointer(shares, k * n_rows + first)
            for i in range(count):
                share[i] = exp(score[i] - top[i])
                total[i] += share[i]
        for k in range(n_classes):
            share = pointer(shares, k * n_rows + first)
            for i in range(count):
                share[i] /= total[i]
        for i in range(count):
            top[i] -= pointer(scores, np.int64(label[i]) * n_rows + first)[i]
        for i in range(count):
            loss[i] = log(total[i]) + top[i]


@inlined
def _softmax_of_two(score: Any, label: Any, count: int, n_rows: int, share: Any, loss: Any) -> None:
    """The same bits with one exponential, since that of the higher score is 1."""
    for i in range(count):
        loss[i] = exp(-abs(score[n_rows + i] - score[i]))
    for i in range(count):
        power, is_first = loss[i], score[i] >= score[n_rows + i]
        higher, lower = 1 / (1 + power), power / (1 + power)
        share[i], share[n_rows + i] = (higher, lower) if is_first else (lower, higher)
    for i in range(count):
        first, second = score[i], score[n_rows + i]
        loss[i] = log(1 + loss[i]) + (max(first, second) - (second if label[i] else first))
