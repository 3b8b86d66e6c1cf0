"""What the workers' memory allows. It decides speed, never the tree."""

from dataclasses import dataclass

from gpucart.errors import DeviceError
from gpucart.model.grades import MOST_GRADED_CLASSES, large_categories
from gpucart.table.sample import Sample

_PROCESS_BYTES = 400e6  # Python, its libraries and the compiled engine, as measured
_USABLE = 0.7  # of a worker's limit; beyond that, Dask would spill its shard again and again
_AT_MOST = 0.65  # for the shard itself, so that some is left to work in
_POSITION_BYTES = 56  # per row: both halves of the positions, a job's own weights, and its pile
_TREE_BYTES = 100  # per row, of a full tree with its rules
_CELL_BYTES = 64  # a gathered cell, with its temporaries
_NODES_PER_WORKER = 4  # with fewer subtrees each, some workers would finish long before others
_SMALL_NODE = 1 << 23  # cells; one worker splits such a node in the time of a level's round trips


@dataclass(frozen=True)
class Budget:
    fits_whole: bool  # whether every worker can hold a copy of the table, and grow trees on it
    subtree_rows: int  # a node up to this size moves to one worker
    wave_rows: int  # of all the nodes that move at once
    gather_cells: int  # held by the workers at once
    few_cells: int = 1 << 18  # sorting these takes about as long as another round trip


def make_budget(outline: Sample, shard_rows: list[int], memory: float) -> Budget:
    """`memory` is the least that a worker has. Refuses shards that it cannot hold."""
    n_rows, n_workers, n_columns = sum(shard_rows), len(shard_rows), outline.X.shape[1]
    working = row_bytes(outline) + 2 * n_columns + _POSITION_BYTES  # bins, and their parts
    if large_categories(outline, MOST_GRADED_CLASSES):  # each tree grows on a graded copy
        working += outline.X.nbytes
    needed = _PROCESS_BYTES + max(shard_rows) * working
    if needed > _AT_MOST * memory:
        raise DeviceError(
            f"a worker needs a memory limit of {needed / _AT_MOST / 1e9:,.2f} GB for its "
            f"{max(shard_rows):,} rows, but has {memory / 1e9:,.2f} GB; add workers or memory, "
            "or use smaller partitions"
        )
    spare = min(_USABLE * memory - needed, 2.0**50)
    # A row that moves is copied once to be sent, and once to join the others of its node.
    room = int(spare / (working + 2 * row_bytes(outline) + _TREE_BYTES))
    share = max(n_rows // (_NODES_PER_WORKER * n_workers), _SMALL_NODE // n_columns)
    cells = min(n_workers * spare / _CELL_BYTES, max(n_rows * n_columns / 10, 1 << 20))
    return Budget(n_rows <= room, max(min(share, room // 2), 1), n_workers * room // 2, int(cells))


def row_bytes(outline: Sample) -> int:
    arrays = outline.X, outline.y, outline.w, outline.exposure
    return sum(array.nbytes for array in arrays if array is not None)
