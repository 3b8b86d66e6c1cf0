"""A model for programs to read: as JSON, and its tables as CSV."""

import csv
import math
from collections.abc import Collection, Iterable
from typing import IO, Any

import numpy as np

from gpucart.model import tables
from gpucart.model.model import Model
from gpucart.report.conditions import Condition, node_rules
from gpucart.report.leaf_rules import leaf_rules
from gpucart.report.measures import training_error, tree_number
from gpucart.tree.results import ResultTable

PARTS = "sequence", "tree", "importance", "rules"
_FORMULA_STARTS = tuple("=+-@\t\r\n")


def model_data(
    model: Model, target: str | None, parts: Collection[str], nodes: Iterable[int] | None = None
) -> dict[str, Any]:
    """The chosen tree's figures and these `PARTS`. `nodes` picks some of the tree's nodes."""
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
        data["sequence"] = _records(tables.sequence_table(model))
        data["depths"] = _records(tables.depth_table(model))
        data["optimal"] = errors.by_tree.optimal + 1 if errors else None
        data["one_se"] = errors.by_tree.one_se + 1 if errors else None
    if "tree" in parts:
        records = _node_records(model)
        data["nodes"] = records if nodes is None else [records[index] for index in nodes]
    if "importance" in parts:
        data["importance"] = _records(tables.importance_table(model))
    if "rules" in parts:
        data["rules"] = _rule_records(model)
    return data


def plain(value: Any) -> Any:
    """Python's own types. JSON has no NaN or infinity, so they become None and text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return list(map(plain, value))
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value if value is None or isinstance(value, str | int | float) else str(value)


def write_csv(table: ResultTable, stream: IO[str]) -> None:
    """An apostrophe goes before any text that a spreadsheet would run as a formula."""

    def cell(value: Any) -> Any:
        if isinstance(value, str) and value.lstrip(" ").startswith(_FORMULA_STARTS):
            return f"'{value}"
        return "" if value != value else value

    writer = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC)
    writer.writerow(table)
    writer.writerows(zip(*(map(cell, column.tolist()) for column in table.values()), strict=True))


def _records(table: ResultTable) -> list[dict[str, Any]]:
    rows = zip(*map(plain, table.values()), strict=True)
    return [dict(zip(table, row, strict=True)) for row in rows]


def _node_records(model: Model) -> list[dict[str, Any]]:
    records = [
        {"node": index, **record, "competitors": [], "surrogates": []}
        for index, record in enumerate(_split_records(model, tables.node_table(model)))
    ]
    if model.schema.classes is not None:
        shares = model.classification.probabilities(model.tree).tolist()
        for record, probabilities in zip(records, shares, strict=True):
            record["probabilities"] = probabilities
    listed = {"competitors": tables.competitor_table, "surrogates": tables.surrogate_table}
    for name, table_of in listed.items():
        for record in _split_records(model, table_of(model)):
            records[record.pop("node")][name].append(record)
    return records


def _split_records(model: Model, table: ResultTable) -> list[dict[str, Any]]:
    records = _records(table)
    for record in records:
        record["threshold"] = _cut(model, record["feature"], record["threshold"])
    return records


def _rule_records(model: Model) -> list[dict[str, Any]]:
    records, leaf_numbers = _records(leaf_rules(model)), model.tree.shape.leaf_numbers
    for index, rule, _ in node_rules(model):
        if leaf := leaf_numbers[index]:
            records[leaf - 1]["conditions"] = [_condition(model, c) for c in rule.values()]
    return records


def _condition(model: Model, condition: Condition) -> dict[str, Any]:
    columns, feature = model.schema.columns, condition.feature
    record: dict[str, Any] = {"feature_name": columns.name(feature)}
    if (labels := columns.levels[feature]) is not None:
        return record | {"levels": plain(labels[condition.codes])}
    cuts = {"above": condition.above, "at_most": condition.at_most}
    return record | {name: _cut(model, feature, plain(cut)) for name, cut in cuts.items()}


def _cut(model: Model, feature: int, cut: Any) -> Any:
    """A date in ISO 8601, and a number as it is."""
    columns = model.schema.columns
    if feature not in columns.time_units or cut is None:
        return cut
    return np.datetime_as_string(columns.moment(feature, cut), timezone="UTC")
