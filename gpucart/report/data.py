"""A model for programs to read: as JSON, and its tables as CSV."""

import csv
import json
import math
from collections.abc import Collection, Iterable, Iterator
from typing import IO, Any

import numpy as np

from gpucart.cart import tables
from gpucart.cart.model import TreeModel
from gpucart.cart.survival import curve_table
from gpucart.report.leaf_rules import leaf_rules
from gpucart.report.measures import training_error, tree_number
from gpucart.report.segments import class_label, segments
from gpucart.tree.conditions import Condition, node_rules
from gpucart.tree.results import ResultTable

PARTS = "sequence", "tree", "importance", "rules", "segments", "curves"
_FORMULA_STARTS = tuple("=+-@\t\r\n")
_BLOCK = 4096  # records made at a time

Record = dict[str, Any]


def write_json(data: Record, stream: IO[str]) -> None:
    """A record to a line, as they are made, since a large tree has millions."""
    for i, (name, value) in enumerate(data.items()):
        stream.write(f'{"," if i else "{"}\n"{name}": ')
        if isinstance(value, Iterator):
            stream.write("[")
            stream.writelines(f"{',' if j else ''}\n{json.dumps(r)}" for j, r in enumerate(value))
            stream.write("\n]")
        else:
            stream.write(json.dumps(value))
    stream.write("\n}\n")


def model_data(
    model: TreeModel,
    target: str | None,
    parts: Collection[str],
    nodes: Iterable[int] | None = None,
    label: Any = None,
) -> Record:
    """The chosen tree's figures and these `PARTS`, for `write_json`. `nodes` picks some nodes."""
    errors = model.errors
    test_error, test_se = model.test_error() or (None, None)
    data: dict[str, Any] = {
        "target": target,
        "criterion": model.settings.get("criterion"),
        "classes": plain(model.schema.classes),
        "tested_by": errors.method if errors else None,
        "notes": list(model.notes),
        "chosen": {
            "number": tree_number(model),
            "leaves": model.tree.shape.n_leaves,
            "depth": model.tree.shape.max_depth,
            "train_error": plain(training_error(model)),
            "test_error": plain(test_error),
            "test_se": plain(test_se),
        },
    }
    if "sequence" in parts:
        data["sequence"] = records(tables.sequence_table(model))
        data["depths"] = records(tables.depth_table(model))
        data["optimal"] = errors.by_tree.optimal + 1 if errors else None
        data["one_se"] = errors.by_tree.one_se + 1 if errors else None
    if "tree" in parts:
        data["nodes"] = _node_records(model, nodes)
    if "importance" in parts:
        data["importance"] = records(model.importances())
    if "rules" in parts:
        data["rules"] = _rule_records(model)
    if "segments" in parts:
        data["segment_class"] = plain(class_label(model, label))
        data["segments"] = records(segments(model, label))
    if "curves" in parts:
        data["curves"] = records(curve_table(model))
    return data


def plain(value: Any) -> Any:
    """Python's own types. JSON has no NaN or infinity, so they become None and text."""
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf" and np.isfinite(value).all():
        return value.tolist()
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value if isinstance(value, float) else str(value)


def write_csv(table: ResultTable, stream: IO[str]) -> None:
    """An apostrophe goes before any text that a spreadsheet would run as a formula."""

    def cell(value: Any) -> Any:
        if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
            return f"'{value}"
        return "" if value != value else value

    writer = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(table)
    writer.writerows(zip(*(map(cell, column.tolist()) for column in table.values()), strict=True))


def records(table: ResultTable, rows: range | None = None) -> Iterator[Record]:
    rows = range(len(next(iter(table.values())))) if rows is None else rows
    for start in rows[::_BLOCK]:
        block = slice(start, min(start + _BLOCK, rows.stop))
        for row in zip(*(plain(column[block]) for column in table.values()), strict=True):
            yield dict(zip(table, row, strict=True))


def _node_records(model: TreeModel, picked: Iterable[int] | None) -> Iterator[Record]:
    nodes, count = tables.node_table(model), len(model.tree.nodes)
    listed = {
        "competitors": tables.competitor_table(model),
        "surrogates": tables.surrogate_table(model),
    }
    spans = [range(i, min(i + _BLOCK, count)) for i in range(0, count, _BLOCK)]
    for span in spans if picked is None else [range(i, i + 1) for i in picked]:
        by_node = {
            index: {"node": index, **record, "competitors": [], "surrogates": []}
            for index, record in zip(span, _split_records(model, nodes, span), strict=True)
        }
        for name, table in listed.items():
            rows = range(*np.searchsorted(table["node"], [span.start, span.stop]))
            for record in _split_records(model, table, rows):
                by_node[record.pop("node")][name].append(record)
        if model.schema.classes is not None:
            shares = model.probabilities(slice(span.start, span.stop))
            for index, probabilities in zip(span, shares.tolist(), strict=True):
                by_node[index]["probabilities"] = probabilities
        yield from by_node.values()


def _split_records(model: TreeModel, table: ResultTable, rows: range) -> Iterator[Record]:
    for record in records(table, rows):
        record["threshold"] = _cut(model, record["feature"], record["threshold"])
        yield record


def _rule_records(model: TreeModel) -> Iterator[Record]:
    is_leaf = model.tree.shape.size == 1
    rules = (rule for index, rule, _ in node_rules(model) if is_leaf[index])
    for record, rule in zip(records(leaf_rules(model)), rules, strict=True):
        yield record | {"conditions": [_condition(model, c) for c in rule.values()]}


def _condition(model: TreeModel, condition: Condition) -> dict[str, Any]:
    columns, feature = model.schema.columns, condition.feature
    record: dict[str, Any] = {"feature_name": columns.name(feature)}
    if condition.or_missing:
        record["or_missing"] = True
    if (labels := columns.levels[feature]) is not None:
        return record | {"levels": plain(labels[condition.codes])}
    cuts = {"above": condition.above, "at_most": condition.at_most}
    return record | {name: _cut(model, feature, plain(cut)) for name, cut in cuts.items()}


def _cut(model: TreeModel, feature: int, cut: Any) -> Any:
    """A date in ISO 8601, and a number as it is."""
    columns = model.schema.columns
    if feature not in columns.time_units or cut in (None, "Infinity"):
        return cut
    moment = columns.moment(feature, cut)
    return np.datetime_as_string(moment, timezone="UTC" if feature in columns.zoned else "naive")
