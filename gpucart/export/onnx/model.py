"""An ONNX model's inputs and results, around the walk."""

import ast
from importlib.metadata import version

import numpy as np
from onnx import ModelProto, TensorProto, ValueInfoProto, helper

from gpucart.errors import InputError
from gpucart.export.columns import Column
from gpucart.export.ensemble.steps import step_tables
from gpucart.export.exported import Exported, ExportedEnsemble, ExportedTree
from gpucart.export.names import Namer
from gpucart.export.onnx.graph import Graph, declared
from gpucart.export.onnx.walker import leaf_of_entries, walked
from gpucart.tree.packing import pack
from gpucart.tree.records import Grown

_OPSETS, _IR_VERSION = {"": 20, "ai.onnx.ml": 4}, 9
_MOST_BYTES = 2_000_000_000  # a file is one message of Protocol Buffers
_BYTES_PER_RECORD = 32
_ROWS = "rows"
_DTYPES = {"text": object, "boolean": bool, "integer": np.int64, "float": float}
_OPERATORS = {ast.Add: "Add", ast.Sub: "Sub", ast.Mult: "Mul", ast.Div: "Div"}


def onnx_model(exported: Exported) -> ModelProto:
    exported.check_integer_classes()
    graph = Graph(Namer([*exported.names, "X"]))
    wanted = [*exported.results_wanted, *(["PROBABILITIES"] if exported.probability_of else [])]
    names = list(map(graph.namer.fresh, wanted))
    inputs, matrix = _read(graph, exported)
    if isinstance(exported, ExportedTree):
        results = _of_tree(graph, exported, matrix)
    else:
        assert isinstance(exported, ExportedEnsemble)
        results = _of_ensemble(graph, exported, matrix)
    types = {"PREDICTION": _DTYPES[exported.prediction_type], "NODE": np.int64}
    outputs = []
    for meaning, name, result in zip(wanted, names, results, strict=False):
        graph.op("Identity", result, named=name)
        shape = [] if meaning in types else [len(exported.classes)]
        outputs.append(declared(name, types.get(meaning, float), _ROWS, *shape))
    return helper.make_model(
        graph.built(inputs, outputs),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="gpucart",
        producer_version=version("gpucart"),
        doc_string="\n".join(exported.heading),
    )


def _read(graph: Graph, exported: Exported) -> tuple[list[ValueInfoProto], str]:
    """The inputs, and a matrix of the used columns with codes for levels and NaN for gaps."""
    read, columns = exported.used or [exported.column(0)], exported.schema.columns
    if columns.names is None and all(exported.column(j).fits_double for j in range(columns.count)):
        inputs = [declared("X", float, _ROWS, columns.count)]
        given = [graph.op("Gather", "X", column.position, axis=1) for column in read]
    else:
        passed = exported.passed or read
        if not all(column.name for column in passed):
            raise InputError("an input of ONNX must have a name, and one column has none")
        inputs = [declared(c.name, float if c.fits_double else object, _ROWS) for c in passed]
        given = [column.name for column in read]
    values = (_value(graph, column, name) for column, name in zip(read, given, strict=True))
    return inputs, graph.op("Concat", *(graph.op("Unsqueeze", v, [1]) for v in values), axis=1)


def _value(graph: Graph, column: Column, given: str) -> str:
    if not column.levels:
        for mark in column.marks:
            given = graph.op("Where", graph.op("Equal", given, mark), np.nan, given)
        return given
    if column.trimmed:
        # Splitting into at most one word trims. With the added row, there always is a word.
        padded = graph.op("Concat", np.array(["x"], object), given, axis=0)
        outputs = list(map(graph.namer.fresh, ["words", "counts"]))
        words = graph.ops("StringSplit", [padded], outputs, maxsplit=0)[0]
        given = graph.op("Slice", graph.op("Reshape", words, [-1]), [1], [2**62])
    keys = np.array(list(column.codes), float if column.fits_double else object)
    return graph.look_up(given, keys, np.array(list(column.codes.values()), float), np.nan)


def _of_tree(graph: Graph, exported: ExportedTree, matrix: str) -> list[str]:
    tree = exported.tree
    _check_size(len(tree.nodes) + len(tree.rules), len(tree.nodes) * len(exported.probability_of))
    bare = Grown(tree.nodes, tree.class_weight[:, :0], tree.rules, tree.levels)
    tables = step_tables(pack(bare, exported.schema.columns.count).tree, exported.used)
    found = walked(graph, tables, matrix, 1, lambda g, x: g.op("Cast", x, to=TensorProto.DOUBLE))
    leaf = graph.op("Cast", graph.op("Reshape", found, [-1]), to=TensorProto.INT64)
    prediction, number, *shares = exported.results
    by_node = np.array(prediction, _DTYPES[exported.prediction_type]), np.array(number, np.int64)
    results = [*by_node, np.transpose(shares)] if shares else by_node
    return [graph.op("Gather", result[tree.shape.size == 1], leaf) for result in results]


def _of_ensemble(graph: Graph, exported: ExportedEnsemble, matrix: str) -> list[str]:
    model, first = exported.model, np.array(exported.first_scores)
    # A round is a tree for each score, or else one tree whose leaves add to them all.
    width = len(first) if model.trees_per_round == 1 else 1
    _check_size(exported.size, model.n_leaves * width)
    tables = step_tables(exported.trees, exported.used)
    leaves, outputs = leaf_of_entries(tables), np.maximum(tables.outputs, ~tables.outputs)
    amounts = np.zeros((model.n_leaves, width))
    amounts[leaves, outputs % width] = tables.amounts
    # The first round's leaves make the first addition of each sum.
    ends = leaves[exported.trees.starts[1 : model.trees_per_round + 1, 1] - 1] + 1
    amounts[: ends[-1]] += first.reshape(-1, width).repeat(np.diff(ends, prepend=0), axis=0)

    def add_up(body: Graph, leaf: str) -> str:
        added = body.op("Gather", body.constant(amounts, "amounts"), leaf)
        by_round = body.op("Reshape", added, [-1, model.n_rounds, len(first)])
        return body.op("Gather", body.op("CumSum", by_round, 1), -1, axis=1)

    known = {"score": walked(graph, tables, matrix, len(first), add_up)}
    for name, formula, fold in exported.stages:
        if fold == "largest":
            known[name] = graph.op("ReduceMax", known[formula], [1])
        elif fold == "sum":
            known[name] = graph.op("Gather", graph.op("CumSum", known[formula], 1), [-1], axis=1)
        else:
            known[name] = _formula(graph, ast.parse(formula, mode="eval").body, known)
    estimates = known["estimate"]
    if not exported.classes:
        return [graph.op("Reshape", estimates, [-1])]
    classes = np.array(exported.classes, _DTYPES[exported.prediction_type])
    best = graph.op("ArgMax", estimates, axis=1, keepdims=0)
    return [graph.op("Gather", classes, best), estimates]


def _formula(graph: Graph, term: ast.expr, known: dict[str, str]) -> str:
    match term:
        case ast.Name(name):
            return known[name]
        case ast.BinOp(left, operator, right):
            operands = (_formula(graph, side, known) for side in (left, right))
            return graph.op(_OPERATORS[type(operator)], *operands)
        case ast.Call(ast.Name("two_to"), [power]):
            return graph.op("Pow", 2.0, _formula(graph, power, known))
        case ast.Call(ast.Name(name), arguments):
            return graph.op(name.title(), *(_formula(graph, x, known) for x in arguments))
    return graph.constant(ast.literal_eval(term))


def _check_size(records: int, doubles: int) -> None:
    if (size := _BYTES_PER_RECORD * records + 8 * doubles) > _MOST_BYTES:
        raise InputError(
            f"in ONNX this model needs about {size / 1e9:.1f} GB, and a file holds 2; "
            "fit fewer or smaller trees"
        )
