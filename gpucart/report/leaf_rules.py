"""One rule for each leaf, with the conditions on each variable merged into one."""

from functools import lru_cache

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.cart.survival import medians
from gpucart.report.rule_text import Phrasing
from gpucart.tree.conditions import node_rules
from gpucart.tree.results import ResultTable

RULES_CAVEAT = (
    "A row that meets a rule reaches that leaf. A row that lacks a variable on its way down, or "
    "has a level that the split there never saw, meets no rule that does not say 'missing': "
    "surrogates or the default side place it, and the leaves' counts include such rows."
)


def leaf_rules(model: TreeModel, levels_width: int | None = None) -> ResultTable:
    """Each leaf's `rule`, rows, weight and prediction, by NODE.

    A row that meets a rule reaches that leaf. A row that lacks a variable on its way down, or has
    a level that the split there never saw, meets no rule that does not say "missing"; `apply`
    places it by surrogates.
    `missing` names the variables that training rows lacked on the way to each leaf, so where it is
    not empty, `n` may count more rows than the rule selects. A list of levels is abridged past
    `levels_width` characters.
    """
    tree, phrasing = model.tree, Phrasing(model, levels_width)
    is_leaf = tree.shape.size == 1
    text_of = lru_cache(4096)(phrasing.condition)  # neighbouring leaves share most conditions
    rules, missing = [], []
    for index, rule, lacked in node_rules(model):
        if is_leaf[index]:
            # Both begin with our own words, so that no name can pass for a spreadsheet formula.
            rules.append("if " + " and ".join(map(text_of, rule.values())) if rule else "always")
            names = [phrasing.name(feature) for feature in rule if feature in lacked]
            missing.append(f"rows may lack {', '.join(names)}" if names else "")
    leaves = tree.nodes[is_leaf]
    table = ResultTable(
        leaf=np.arange(1, len(leaves) + 1),
        n=leaves["n"].astype(np.int64),
        weight=model.schema.units.weight(leaves["weight"]),
        value=model.labelled(leaves["value"]),
    )
    if model.schema.classes is not None:
        shares = model.probabilities(is_leaf)
        table["probability"] = shares[np.arange(len(leaves)), leaves["value"].astype(np.intp)]
    if model.follow_up:
        table["median_time"] = medians(model)
    table.update(rule=np.array(rules, object), missing=np.array(missing, object))
    return table
