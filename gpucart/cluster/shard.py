"""On a worker: its rows, and what it prepares of them on first use."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

import numpy as np

from gpucart.cluster.blocks import Block, Survey, recode_columns
from gpucart.cluster.workers import Worker
from gpucart.errors import InputError
from gpucart.table.sample import Sample, in_units
from gpucart.targets.reading import Schema

Made = TypeVar("Made")
_ARRAYS = "X", "y", "w", "exposure"


class Pick(NamedTuple):
    """The rows on one pile, or all the others. Without `piles`, every row."""

    piles: Any  # by row; on the client, a future of that
    pile: int
    held: bool

    def rows(self) -> np.ndarray | None:
        if self.piles is None:
            return None
        return np.flatnonzero((self.piles == self.pile) == self.held).astype(np.int32)


@dataclass(eq=False)
class Shard:
    """Dask may copy it to another worker or to disk, which leaves behind what was prepared."""

    sample: Sample  # on the host; all its rows count
    labels: dict[str, np.ndarray]  # each row's group and fold, if given
    lock: Any = field(default_factory=threading.RLock)
    _prepared: dict[str, Any] = field(default_factory=dict)

    def __reduce__(self) -> tuple[Any, ...]:
        return Shard, (self.sample, self.labels)

    def __sizeof__(self) -> int:
        return sum(array.nbytes for array in self.arrays)

    @property
    def arrays(self) -> list[np.ndarray]:
        arrays = [getattr(self.sample, name) for name in _ARRAYS] + list(self.labels.values())
        return [array for array in arrays if array is not None]

    def prepared(self, name: str, make: Callable[[], Made]) -> Made:
        with self.lock:
            if name not in self._prepared:
                self._prepared[name] = make()
            return self._prepared[name]

    def placed(self, worker: Worker) -> tuple[Any, Sample]:
        """The worker's engine, and the rows where it computes."""

        def place() -> tuple[Any, Sample]:
            engine = worker.engine(self.sample.X)
            with engine.on_this_thread():
                return engine, self.sample.moved(engine.place)

        return self.prepared("placed", place)


def empty_shard(outline: Sample, n_rows: int, roles: list[str]) -> Shard:
    sample = outline.moved(lambda like: np.empty((n_rows, *like.shape[1:]), like.dtype))
    return Shard(sample, {role: np.empty(n_rows, np.int32) for role in roles})


def filled(
    shard: Shard,
    first: int,
    block: Block,
    expected: Survey,
    schema: Schema,
    codes: dict[str, np.ndarray],
) -> Shard:
    """Copy in one block, which Dask can then drop. `codes` are those of its labels, by role."""
    survey, sample = block.survey, shard.sample
    if (survey.n_rows, survey.checksum) != (expected.n_rows, expected.checksum):
        raise InputError(
            "a partition was lost, and came out differently when Dask made it again; "
            "fix the order of its rows and any random seeds, or read it from files"
        )
    assert survey.columns is not None
    arrays: Any = block.arrays | {r: codes[r][block.arrays[r].astype(np.intp)] for r in codes}
    own = replace(sample, **{name: arrays.get(name) for name in _ARRAYS})
    own, rows = in_units(own, schema.units), slice(first, first + survey.n_rows)
    for name in _ARRAYS:
        if (array := getattr(sample, name)) is not None:
            array[rows] = getattr(own, name)
    recode_columns(sample.X[rows], survey.columns, schema.columns)
    for role, labels in shard.labels.items():
        labels[rows] = arrays[role]
    return shard


def joined(samples: list[Sample]) -> Sample:
    present = [name for name in _ARRAYS if getattr(samples[0], name) is not None]
    arrays: Any = {name: np.concatenate([getattr(s, name) for s in samples]) for name in present}
    return replace(samples[0], **arrays)


def interleaved(shards: list[Shard], blocks: list[list[tuple[int, int]]]) -> Shard:
    """All rows in their given order. `blocks` is as in `SpreadTable`."""
    n_rows = sum(len(shard.sample.X) for shard in shards)
    whole = empty_shard(shards[0].sample, n_rows, list(shards[0].labels))
    for shard, own in zip(shards, blocks, strict=True):
        for target, source in zip(whole.arrays, shard.arrays, strict=True):
            ends = np.cumsum([count for _, count in own])
            for (first, count), end in zip(own, ends, strict=True):
                target[first : first + count] = source[end - count : end]
    return whole
