"""Read a table's partitions on the workers, and give each worker one shard of it."""

from dataclasses import replace
from typing import Any

import dask
import numpy as np

from gpucart.cluster import traffic
from gpucart.cluster.blocks import Block, Reader, Survey, read_block, survey_of, unrounded_of
from gpucart.cluster.buckets import regrouped
from gpucart.cluster.budget import make_budget
from gpucart.cluster.merging import check_surveys, merge
from gpucart.cluster.shard import Pick, empty_shard, filled
from gpucart.cluster.table import Picked, SpreadTable
from gpucart.cluster.workers import Worker, WorkerPool
from gpucart.errors import InputError, RowError
from gpucart.table.alignment import NAMES, check_row_order, index_of
from gpucart.table.assembly import refuse_merged_values
from gpucart.table.cells import from_numpy
from gpucart.table.levels import as_labels
from gpucart.table.predictors import TablePart
from gpucart.table.spelled import infer_text
from gpucart.table.text.notation import UNREAD, Notation
from gpucart.targets.reading import Schema


def read_table(
    pool: WorkerPool, partitions: list[Any], reader: Reader, fitted: Schema | None = None
) -> SpreadTable:
    """`fitted` is the training schema, for a test sample."""
    lazy, futures, surveys = _read_blocks(pool, partitions, reader, {})
    notations, spell_values = ({}, False) if fitted else _settled_notations(surveys)
    if spell_values:
        del futures
        lazy, futures, surveys = _read_blocks(pool, partitions, reader, notations)
    _check_rounding(pool, lazy, surveys)
    blocks = [block for block, survey in zip(futures, surveys, strict=False) if survey.n_given]
    surveys = [survey for survey in surveys if survey.n_given]
    merged = merge(surveys, reader.target, fitted)
    if not fitted:
        own: Any = surveys[0].columns
        columns = replace(
            merged.schema.columns, notations=notations, has_other_labels=own.has_other_labels
        )
        merged = replace(merged, schema=replace(merged.schema, columns=columns))

    n_rows = np.array([survey.n_rows for survey in surveys])
    first_rows, holders = np.cumsum(n_rows) - n_rows, pool.holders(blocks)
    shares = _share_out(pool.workers, n_rows, holders)
    counts = np.array([n_rows[own].sum() for own in shares.values()])
    budget = make_budget(merged.outline, counts.tolist(), pool.memory)
    schema, shards = pool.share(merged.schema), []
    for (worker, own), count in zip(shares.items(), counts.tolist(), strict=True):
        layout = merged.outline, count, list(merged.label_counts)
        shard, first = pool.submit(worker.address, empty_shard, *layout), 0
        for i in own:
            expected = Survey(0, n_rows=surveys[i].n_rows, checksum=surveys[i].checksum)
            block = first, blocks[i], expected, schema, merged.codes[i]
            shard, first = (
                pool.submit(worker.address, filled, shard, *block),
                first + expected.n_rows,
            )
            traffic.add("rows", surveys[i].n_bytes * (worker.address not in holders[i]))
        shards.append(shard)
    return SpreadTable(
        pool,
        merged.schema,
        merged.outline,
        budget,
        list(shares),
        shards,
        [[(int(first_rows[i]), int(n_rows[i])) for i in own] for own in shares.values()],
        Picked([Pick(None, 0, False)] * len(shards), counts),
        merged.label_counts,
    )


def _read_blocks(
    pool: WorkerPool, partitions: list[Any], reader: Reader, notations: dict[int, Notation]
) -> tuple[list[Any], list[Any], list[Survey]]:
    """The blocks, lazy and as futures, and their surveys."""
    how = [dask.delayed(shared, traverse=False) for shared in (reader, notations)]
    lazy = [dask.delayed(_read_part)(*how, partition) for partition in partitions]
    futures = pool.start([*lazy, *map(dask.delayed(survey_of), lazy)])
    surveys: list[Survey] = pool.gather(futures[len(lazy) :])
    check_surveys(surveys)
    return lazy, futures, surveys


def _read_part(reader: Reader, notations: dict[int, Notation], given: dict[str, Any]) -> Block:
    try:
        check_row_order(index_of(given["X"]), **{r: given[r] for r in NAMES if r in given})
    except InputError as error:
        return Block(Survey(len(given["X"]), error))
    return read_block(reader, given | {"X": TablePart(given["X"], notations)})


def _settled_notations(surveys: list[Survey]) -> tuple[dict[int, Notation], bool]:
    """What each column of text spells, by all partitions' levels; and whether any is values."""
    read = [survey.columns for survey in surveys if survey.columns]
    notations = {j: notation for own in read for j, notation in own.notations.items()}
    spell_values = False
    for j in [j for j, notation in notations.items() if notation == UNREAD]:
        texts = (own.levels[j] for own in read if own.notations.get(j) == UNREAD)
        levels = np.concatenate([own for own in texts if own is not None])
        try:
            _, notations[j] = infer_text(as_labels(from_numpy(levels, "")), read[0].name(j))
        except RowError as error:  # which counts levels
            raise InputError(error.problem.rstrip(",")) from None
        spell_values |= not notations[j].is_category
    return dict(sorted(notations.items())), spell_values


def _check_rounding(pool: WorkerPool, blocks: list[Any], surveys: list[Survey]) -> None:
    """Large integers that are apart in each block may still collide with another block's."""
    for j in sorted({j for survey in surveys for j in survey.rounded}):
        having = [i for i, survey in enumerate(surveys) if j in survey.rounded]
        columns: Any = surveys[having[0]].columns
        values = [dask.delayed(unrounded_of)(blocks[i], j) for i in having]
        check = dask.delayed(refuse_merged_values)
        buckets = regrouped(values, len(pool.workers))
        pool.gather(pool.start([check(bucket, columns.name(j)) for bucket in buckets]))


def _share_out(
    workers: list[Worker], n_rows: np.ndarray, holders: list[set[str]]
) -> dict[Worker, list[int]]:
    """A block stays where it is, unless its worker has its fair share without it."""
    shares: dict[Worker, list[int]] = {worker: [] for worker in workers}
    load, fair, homeless = dict.fromkeys(workers, 0), n_rows.sum() / len(workers), []

    def give(worker: Worker, block: int) -> None:
        shares[worker].append(block)
        load[worker] += n_rows[block]

    for block in np.argsort(-n_rows, kind="stable")[: np.count_nonzero(n_rows)].tolist():
        near = (worker for worker in workers if worker.address in holders[block])
        if home := next(
            (worker for worker in near if load[worker] + n_rows[block] / 2 <= fair), None
        ):
            give(home, block)
        else:
            homeless.append(block)
    for block in homeless:
        give(min(workers, key=load.__getitem__), block)
    return {worker: own for worker, own in shares.items() if own}
