"""The leaves as text: ranked as segments, or each with its rule."""

import math
from collections.abc import Callable
from operator import add
from typing import Any

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.model.fitted import FittedModel
from gpucart.report.leaf_rules import RULES_CAVEAT, leaf_rules
from gpucart.report.measures import prediction_text, wording
from gpucart.report.segments import class_label, measure, measure_column, segments, shown_rates
from gpucart.report.survival_text import time_text
from gpucart.text import aligned, amount, counted, literal, number, wrapped

_RULE_HEAD, _RULE_TAIL = 30, 70  # characters


def measure_name(model: FittedModel, label: Any) -> str:
    name = model.schema.target.words.measure
    return name if model.schema.classes is None else f"{name} of {literal(label)}"


def measure_text(model: FittedModel) -> Callable[[float], str]:
    """How to write a rate, mean or median."""
    write = number if model.schema.classes is None else "{:.1%}".format
    return lambda value: "-" if math.isnan(value) else write(value)


def shortened(rule: str, full: bool) -> str:
    """Neighbouring leaves differ in their last conditions, so the middle goes."""
    if full or len(rule) <= _RULE_HEAD + _RULE_TAIL:
        return rule
    return f"{rule[:_RULE_HEAD]}…{rule[1 - _RULE_TAIL :]}"


def segment_lines(model: TreeModel, label: Any = None) -> list[str]:
    table, value, write = segments(model, label), measure(model), measure_text(model)
    share = "{:.1%}".format
    columns: dict[str, tuple[str, Callable[[Any], str]]] = {
        "leaf": ("NODE", str),
        "n": ("Rows", "{:,}".format),
        "share": ("Share", share),
        "events": ("Events", amount),
        "median_time": ("Median time", time_text),
        measure_column(model): (value.capitalize(), write),
        "low": ("Low", write),
        "high": ("High", write),
        "held_out_rate": ("Held out", write),
        "lift": ("Lift", "{:.2f}".format),
        "cumulative_gain": ("Cumulative gain", share),
    }
    cells = [
        [heading, *map(text, table[name].tolist())]
        for name, (heading, text) in columns.items()
        if name in table and not np.isnan(table[name]).all()
    ]
    lacked = [missing and f" ({missing})" for missing in table["missing"]]
    rules = ["Rule", *map(add, table["rule"], lacked)]
    figures = aligned(list(zip(*cells, strict=True)), ">" * len(cells))
    remarks = "Share is of all rows."
    if not np.isnan(table["low"]).all():
        remarks += " Low and High bound a 95% interval, on the rows that grew the tree."
    if "held_out_rate" in table:
        remarks += " Held out is the rate among rows that did not."
    if any(lacked):
        remarks += " Surrogates place the rows that lack a variable, and the figures include them."
    return [
        f"Segments, by the {measure_name(model, class_label(model, label))} observed",
        *(f"{line}  {rule}" for line, rule in zip(figures, rules, strict=True)),
        *wrapped(remarks),
    ]


def rule_lines(model: TreeModel, label: Any = None) -> list[str]:
    table, lines = leaf_rules(model), ["One rule for each leaf"]
    remarks = [""] * len(table)
    if model.schema.classes is not None:
        name, rates = shown_rates(model, label)
        remarks = [f" ({rate:.1%} {name})" for rate in rates[model.tree.shape.size == 1]]
    for i, rule in enumerate(table["rule"]):
        outcome = f"{wording(model).value.lower()} {prediction_text(model, table['value'][i])}"
        lines.append(f"NODE {i + 1}: {outcome}{remarks[i]}, {counted(table['n'][i], 'row')}")
        lines.append(f"  {rule}")
        if table["missing"][i]:
            lines.append(f"  ({table['missing'][i]})")
    return lines + (wrapped(RULES_CAVEAT) if len(table["rule"]) > 1 else [])
