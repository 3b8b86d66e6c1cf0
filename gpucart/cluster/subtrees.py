"""Nodes that fit one worker: their rows move there, and its engine grows them to the end."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from distributed import Future

from gpucart.cluster import traffic
from gpucart.cluster.table import SpreadTable
from gpucart.cluster.workers import Worker
from gpucart.engine.base import Job, no_report
from gpucart.table.sample import Sample
from gpucart.tree.records import Grown


def finish_subtrees(
    table: SpreadTable,
    job: Job,
    subtrees: np.ndarray,
    ranges: np.ndarray,
    export: Callable[[int, np.ndarray], Future],
) -> list[Grown]:
    """`ranges` are the nodes' first positions and rows, by shard, and `export` collects some."""
    workers, outline = table.pool.workers, table.outline
    loads, owner = np.zeros(len(workers), np.int64), np.empty(len(subtrees), np.intp)
    for node in np.argsort(-subtrees["n"], kind="stable").tolist():
        owner[node] = loads.argmin()
        loads[owner[node]] += subtrees["n"][node]

    row_bytes = sum(
        a.nbytes for a in (outline.X, outline.w, job.target, job.weight) if a is not None
    )
    parcels = []
    for index in np.flatnonzero(loads).tolist():
        worker, own = workers[index], ranges[..., owner == index]
        shards = np.flatnonzero(own[1].any(axis=1)).tolist()
        rows = [export(shard, own) for shard in shards], own[1, shards]
        depths = subtrees["depth"][owner == index]
        parcels.append(
            table.pool.submit(worker.address, _grow, worker, outline, job, *rows, depths)
        )
        moved = own[1, [shard for shard in shards if table.workers[shard] != worker]]
        traffic.add("rows", row_bytes * int(moved.sum()))
    traffic.add("nodes", len(subtrees))
    grown = [tree for parcel in table.pool.gather(parcels, "trees") for tree in parcel]
    return [grown[place] for place in np.argsort(np.argsort(owner, kind="stable")).tolist()]


def _grow(
    worker: Worker,
    outline: Sample,
    job: Job,
    exports: list[tuple[Any, ...]],
    counts: np.ndarray,
    depths: np.ndarray,
) -> list[Grown]:
    """On a worker. `counts` (exports, nodes) say how many rows each export has of each node."""
    trees, ends = [], counts.cumsum(axis=1)
    for node, depth in enumerate(depths.tolist()):
        own = list(map(slice, ends[:, node] - counts[:, node], ends[:, node]))
        X, w, target, weight = (_pieced(pieces, own) for pieces in zip(*exports, strict=True))
        engine = worker.engine(X)
        with engine.running():
            sample = replace(outline, X=X, y=target, w=w, exposure=None).moved(engine.place)
            here = replace(
                job,
                recipe=job.recipe._replace(max_depth=job.recipe.max_depth - depth),
                target=sample.y,
                weight=None if weight is None else engine.place(weight),
            )
            trees.append(engine.grower(sample).grow(here, no_report))
        trees[-1].nodes["depth"] += depth
    return trees


def _pieced(arrays: tuple[Any, ...], ranges: list[slice]) -> np.ndarray | None:
    if arrays[0] is None:
        return None
    return np.concatenate([array[own] for array, own in zip(arrays, ranges, strict=True)])
