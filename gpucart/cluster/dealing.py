"""The folds and test rows of one machine, dealt without bringing the rows together.

A row's place in the shuffled deck is the rank of its key. Keys are hashes, so equal ranges of them
hold about equally many rows, and each worker ranks one range.
"""

from collections.abc import Iterator
from operator import getitem
from typing import NamedTuple

import numpy as np
from distributed import Future

from gpucart.cluster.copies import Blocks, row_numbers
from gpucart.cluster.shard import Pick, Shard
from gpucart.cluster.table import Picked, SpreadTable
from gpucart.errors import InputError
from gpucart.validation.copies import Copies
from gpucart.validation.folds import (
    Fold,
    Folds,
    PileOf,
    given_method,
    group_places,
    places,
    shuffle_keys,
)


class SpreadShuffler:
    def __init__(self, table: SpreadTable, copies: Copies | None) -> None:
        self._table, self._groups = table, table.label_counts.get("group")
        self.size, self.group_sizes = len(table.everything), None
        self._copies = None
        if copies:
            self._copies, self.size = table.pool.share(copies), self.size - len(copies.rows)
        if self._groups is not None:
            self.group_sizes = self._groups[self._groups > 0]
            self.size = len(self.group_sizes)

    def deal(self, seed: int, repeat: int, pile_of: PileOf, n_piles: int) -> Iterator[Fold]:
        table = self._table
        if self._groups is None:
            piles = self._deal_rows(seed, repeat, pile_of)
            if self._copies is not None:
                found = table.ask(_of_originals, table.blocks, piles, common=(self._copies,))
                common = self._copies, table.pool.share(sum(found))
                piles = table.submit_all(_with_copies, table.blocks, piles, common=common)
        else:
            by_group = np.zeros(len(self._groups), np.int32)
            by_group[self._groups > 0] = pile_of(group_places(self.size, seed, repeat))
            piles = table.submit_all(_by_label, common=("group", table.pool.share(by_group)))
        yield from _each_held_out(table, piles, n_piles)

    def _deal_rows(self, seed: int, repeat: int, pile_of: PileOf) -> list[Future]:
        table, pool = self._table, self._table.pool
        addresses = [worker.address for worker in table.workers]
        common = self._copies, seed, repeat, len(addresses)
        hands = table.submit_all(_hand, table.blocks, common=common)
        counts = np.sum(table.ask(_tally, hands), axis=0)  # by range and class
        in_deck = (counts.T.cumsum() - counts.T.ravel()).reshape(counts.T.shape).T
        offsets = in_deck - (counts.cumsum(axis=1) - counts)

        def from_each(function: object, lists: list[Future], index: int) -> list[Future]:
            pairs = zip(addresses, lists, strict=True)
            return [pool.submit(address, function, items, index) for address, items in pairs]

        ranked = [
            pool.submit(address, _rank, from_each(_cards, hands, i), offsets[i], pile_of)
            for i, address in enumerate(addresses)
        ]
        return [
            pool.submit(address, _in_row_order, hands[i], from_each(getitem, ranked, i))
            for i, address in enumerate(addresses)
        ]


def labelled_folds(table: SpreadTable) -> Folds:
    """Each fold holds out the rows with one label."""
    counts = table.label_counts["fold"]
    if np.count_nonzero(counts) < 2:
        raise InputError(f"fold {counts.argmax() + 1} of cv has no rows to train on")
    piles = table.submit_all(_by_label, common=("fold", np.arange(len(counts), dtype=np.int32)))
    folds = (fold for fold in _each_held_out(table, piles, len(counts)) if len(fold[1]))
    return Folds(len(counts), [folds], given_method(len(counts)))


def _each_held_out(table: SpreadTable, piles: list[Future], n_piles: int) -> Iterator[Fold]:
    counts = np.array(table.ask(_count_piles, piles, common=(n_piles,)))
    for pile, held in enumerate(counts.T):
        yield (
            Picked([Pick(own, pile, False) for own in piles], table.everything.counts - held),
            Picked([Pick(own, pile, True) for own in piles], held),
        )


# The rest runs on the workers.


class _Hand(NamedTuple):
    """A shard's rows, by range of keys. Copies of other rows are not among them."""

    n_rows: int
    rows: np.ndarray
    keys: list[np.ndarray]
    classes: list[np.ndarray]


def _hand(
    shard: Shard, blocks: Blocks, copies: Copies | None, seed: int, repeat: int, n: int
) -> _Hand:
    sample, numbers = shard.sample, row_numbers(blocks)
    keys = shuffle_keys(numbers, seed, repeat)
    classes = sample.y.astype(np.uint16) if sample.n_classes else np.zeros(len(keys), np.uint16)
    range_of = ((keys >> 32) * n >> 32).astype(np.uint16)
    rows = np.argsort(range_of, kind="stable").astype(np.int32)
    if copies:
        rows = rows[~np.isin(numbers, copies.rows)[rows]]
    ends = np.bincount(range_of[rows], minlength=n).cumsum()[:-1]
    return _Hand(len(keys), rows, np.split(keys[rows], ends), np.split(classes[rows], ends))


def _tally(shard: Shard, hand: _Hand) -> np.ndarray:
    return np.array(
        [np.bincount(own, minlength=shard.sample.n_classes + 1) for own in hand.classes]
    )


def _cards(hand: _Hand, index: int) -> tuple[np.ndarray, np.ndarray]:
    return hand.keys[index], hand.classes[index]


def _rank(
    cards: list[tuple[np.ndarray, np.ndarray]], offsets: np.ndarray, pile_of: PileOf
) -> list[np.ndarray]:
    """`offsets` lead from places within the range to those in the deck, by class."""
    keys, classes = map(np.concatenate, zip(*cards, strict=True))
    piles = pile_of(places(keys, classes) + offsets[classes]).astype(np.int32)
    return np.split(piles, np.cumsum([len(own) for own, _ in cards[:-1]], dtype=np.intp))


def _in_row_order(hand: _Hand, by_range: list[np.ndarray]) -> np.ndarray:
    piles = np.zeros(hand.n_rows, np.int32)
    piles[hand.rows] = np.concatenate(by_range)
    return piles


def _of_originals(_: Shard, blocks: Blocks, piles: np.ndarray, copies: Copies) -> np.ndarray:
    """By copy: its original's pile if this shard has that row, and otherwise 0."""
    order = np.argsort(numbers := row_numbers(blocks))
    at = order[np.searchsorted(numbers[order][:-1], copies.originals)]
    return piles[at] * (numbers[at] == copies.originals)


def _with_copies(
    _: Shard, blocks: Blocks, piles: np.ndarray, copies: Copies, by_copy: np.ndarray
) -> np.ndarray:
    at = np.searchsorted(copies.rows[:-1], numbers := row_numbers(blocks))
    return np.where(copies.rows[at] == numbers, by_copy[at], piles)


def _by_label(shard: Shard, role: str, pile_of_label: np.ndarray) -> np.ndarray:
    return pile_of_label[shard.labels[role]]


def _count_piles(_: Shard, piles: np.ndarray, n_piles: int) -> np.ndarray:
    return np.bincount(piles, minlength=n_piles)
