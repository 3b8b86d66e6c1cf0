"""`validation.copies` on a cluster. Each worker compares one range of the rows' hashes."""

import numpy as np

from gpucart.cluster.shard import Shard
from gpucart.cluster.table import SpreadTable
from gpucart.validation.copies import (
    Copies,
    are_beyond_chance,
    are_repeated,
    count_equal,
    target_hashes,
    with_columns,
)

Blocks = list[tuple[int, int]]  # a shard's entry in `SpreadTable.blocks`
Hashed = tuple[np.ndarray, np.ndarray]  # rows' numbers, and their hashes


def find_spread_copies(table: SpreadTable) -> Copies | None:
    """The client gets the copies' numbers only once they are known to matter."""
    pool, addresses = table.pool, [worker.address for worker in table.workers]
    hashed = table.submit_all(_hash, table.blocks)
    ranges = []
    for i, address in enumerate(addresses):
        own = zip(addresses, hashed, strict=True)
        parts = [pool.submit(at, _in_range, part, i, len(addresses)) for at, part in own]
        ranges.append(pool.submit(address, _repeated, parts))
    pairs, n_copies = np.sum(table.ask(_count, ranges), axis=0).tolist()

    def predictors_of(numbers: np.ndarray) -> np.ndarray:
        return np.concatenate(table.ask(_predictors, table.blocks, common=(numbers,)))

    if not are_beyond_chance(pairs, n_copies, len(table.everything), predictors_of):
        return None
    rows, originals = map(np.concatenate, zip(*table.ask(_copies, ranges), strict=True))
    order = np.argsort(rows)
    return Copies(rows[order], originals[order])


# The rest runs on the workers.


def row_numbers(blocks: Blocks) -> np.ndarray:
    return np.concatenate([np.arange(first, first + count) for first, count in blocks])


def _hash(shard: Shard, blocks: Blocks) -> Hashed:
    sample, columns = shard.sample, range(shard.sample.X.shape[1])
    return row_numbers(blocks), with_columns(target_hashes(sample, None), sample, None, columns)


def _in_range(hashed: Hashed, index: int, n_ranges: int) -> Hashed:
    own = hashed[1] % np.uint64(n_ranges) == index
    return hashed[0][own], hashed[1][own]


def _repeated(parts: list[Hashed]) -> Hashed:
    numbers, hashes = map(np.concatenate, zip(*parts, strict=True))
    kept = are_repeated(hashes)
    return numbers[kept], hashes[kept]


def _count(_: Shard, hashed: Hashed) -> tuple[int, int]:
    return count_equal(hashed[1])


def _predictors(shard: Shard, blocks: Blocks, numbers: np.ndarray) -> np.ndarray:
    return shard.sample.X[np.isin(row_numbers(blocks), numbers)]


def _copies(_: Shard, hashed: Hashed) -> Copies:
    order = np.argsort(hashed[0])
    return Copies.among(hashed[0][order], hashed[1][order])
