"""The walk down the trees, as two loops: over blocks of rows, and within that over steps."""

from collections.abc import Callable

import numpy as np
from onnx import TensorProto

from gpucart.export.ensemble.steps import StepTables
from gpucart.export.onnx.graph import Graph, declared
from gpucart.tree.records import spans

_CELLS = 1 << 15  # in each tensor of a block, so that memory does not grow with rows times trees
_MISSING = np.int32(2)  # after low and high


def walked(
    graph: Graph,
    tables: StepTables,
    matrix: str,
    width: int,
    at_leaves: Callable[[Graph, str], str],
) -> str:
    """(rows, `width`) doubles, which `at_leaves` makes of a block's (rows, trees) leaves.

    Leaves count from 0 across all trees.
    """
    n_rows = graph.op("Gather", graph.op("Shape", matrix), 0)
    most = max(_CELLS // (len(tables.roots) * width), 1)
    size = graph.op("Clip", n_rows, 1, most)
    n_blocks = graph.op("Div", graph.op("Add", n_rows, graph.op("Sub", size, 1)), size)

    body, (number, going) = graph.inner(), map(graph.namer.fresh, ["block", "going"])
    rows = body.op("Add", body.op("Mul", number, size), body.op("Range", 0, size, 1))
    rows = body.op("Min", rows, body.op("Sub", n_rows, 1))  # the last row fills the last block
    found = at_leaves(body, _leaves(body, tables, body.op("Gather", matrix, rows), rows))
    loop = body.built(
        [declared(number, np.int64), declared(going, bool)],
        [declared(body.op("Identity", going), bool), declared(found, float, None, width)],
    )
    blocks = graph.op("Reshape", graph.op("Loop", n_blocks, True, body=loop), [-1, width])
    return graph.op("Slice", blocks, [0], graph.op("Unsqueeze", n_rows, [0]))


def leaf_of_entries(tables: StepTables) -> np.ndarray:
    ends = tables.outputs >= 0
    return (np.cumsum(ends) - ends).astype(np.int32)


def _leaves(graph: Graph, tables: StepTables, block: str, rows: str) -> str:
    """All walks advance together. One that has ended keeps its negative place."""
    shape = graph.op("Concat", graph.op("Shape", rows), [len(tables.roots)], axis=0)
    roots = graph.op("Expand", graph.constant(tables.roots, "roots"), shape)

    body, (number, going, at) = graph.inner(), map(graph.namer.fresh, ["turn", "going", "at"])
    zero = np.int32(0)
    step = body.op("Max", at, zero)

    def of_step(table: np.ndarray, name: str) -> str:
        return body.op("Gather", body.constant(table, name), step)

    value = body.op("GatherElements", block, of_step(tables.column, "columns"), axis=1)
    is_high = body.op("Greater", value, of_step(tables.cut, "cuts"))
    is_missing = body.op("IsNaN", value)
    way = body.op("Where", is_missing, _MISSING, body.op("Cast", is_high, to=TensorProto.INT32))
    if len(offsets := np.unique(tables.subset[tables.subset >= 0])):
        # One table holds all subsets: a key is the subset's base plus the level's code.
        counts, span = tables.subsets[offsets], 2.0**26
        entries = tables.subsets[spans(offsets + 1, counts)]
        base = of_step(
            np.searchsorted(offsets, tables.subset) * span - (tables.subset < 0), "bases"
        )
        keys = (np.arange(len(offsets)) * span).repeat(counts) + (entries >> 1)
        is_subset = body.op("GreaterOrEqual", base, 0.0)
        is_asked = body.op("And", is_subset, body.op("Not", is_missing))
        key = body.op("Where", is_asked, body.op("Add", base, value), -1.0)
        side = body.look_up(key, keys, (entries & 1).astype(np.int64), _MISSING)
        way = body.op("Where", is_subset, body.op("Cast", side, to=TensorProto.INT32), way)
    place = body.op("Add", body.op("Mul", step, np.int32(3)), way)
    onward = body.op("Gather", body.constant(tables.onward.ravel(), "onward"), place)
    after = body.op("Where", body.op("Less", at, zero), at, onward)
    goes_on = body.op("GreaterOrEqual", body.op("ReduceMax", after, keepdims=0), zero)
    loop = body.built(
        [declared(number, np.int64), declared(going, bool), declared(at, np.int32, None, None)],
        [declared(goes_on, bool), declared(after, np.int32, None, None)],
    )
    entry = graph.op("Sub", np.int32(-1), graph.op("Loop", "", True, roots, body=loop))
    return graph.op("Gather", graph.constant(leaf_of_entries(tables), "leaves"), entry)
