"""What the page knows of a model. Every figure and phrase is made here; the scripts only draw."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpucart.cart.model import Model
from gpucart.navigator.trees import tree_records
from gpucart.report import node_text
from gpucart.report.bare_root import bare_root_lines
from gpucart.report.colours import RAMP, Ramp, class_colour, ink_on, node_colours
from gpucart.report.leaf_rules import RULES_CAVEAT
from gpucart.report.measures import prediction_text, wording
from gpucart.report.outline import outline, splits_by_merit
from gpucart.report.rule_text import Phrasing, drawn_phrasing
from gpucart.report.sequence_text import testing_text
from gpucart.report.summary import title
from gpucart.text import counted, literal, number
from gpucart.tree.conditions import node_rules, side_of

# Characters of a list of levels: in a drawing, in a rule, and for a competitor or surrogate.
_DRAWN_LEVELS, _RULE_LEVELS, _OTHER_LEVELS = 60, 2000, 120
_MAX_SHARES = 20  # classes listed for a node


def page_data(
    model: Model, target: str | None, model_file: str | None, max_nodes: int
) -> dict[str, Any]:
    top, places = outline(model, _embedded_splits(model, (max_nodes - 1) // 2))
    trees = tree_records(model, top, places, model_file)
    classes, errors = model.schema.classes, model.errors
    rows = counted(model.tree.nodes["n"][0], "row")
    about = [rows, counted(model.schema.columns.count, "predictor"), testing_text(model)]
    about.append(f"relative errors are of the {wording(model).loss}")
    notes = [*map(literal, model.notes), " ".join(_left_out(model, top, trees))]
    data = {
        "title": title(model, target),
        "about": about,
        "notes": list(filter(None, notes)),
        "bareRoot": " ".join(bare_root_lines(model)),
        "rulesCaveat": RULES_CAVEAT,
        "valueName": wording(model).value,
        "tested": errors is not None,
        "hasPriors": classes is not None and model.classification.priors is not None,
        "nodes": _node_records(top),
        "trees": trees,
    }
    if classes is None:
        ramp = Ramp.of(top)
        return data | {"ramp": {"low": number(ramp.low), "high": number(ramp.high), "steps": RAMP}}
    named = [{"name": literal(label), "colour": class_colour(k)} for k, label in enumerate(classes)]
    return data | {"classes": named}


def _embedded_splits(model: Model, most: int) -> np.ndarray:
    """Up to half go to the chosen tree, which may be cut by depth; the rest follow the sequence."""
    order = splits_by_merit(model)
    chosen = model.kept[order]
    first = chosen & (chosen.cumsum() <= most // 2)
    return np.concatenate([order[first], order[~first]])[:most]


def _left_out(model: Model, top: Model, trees: list[dict[str, Any]]) -> list[str]:
    sentences, n_trees = [], len(model.sequence.leaves)
    held, total = len(top.tree.nodes), len(model.sequence.largest.nodes)
    if held < total:
        sentences.append(
            f"This page holds {held:,} of the largest tree's {total:,} nodes, the last to be "
            "pruned. Branches that go further end in a count of their leaves."
        )
    if (listed := sum(tree["number"] is not None for tree in trees)) < n_trees:
        sentences.append(
            f"It lists {listed:,} of the sequence's {n_trees:,} trees, leaving out some large ones."
        )
    return sentences


def _node_records(top: Model) -> list[dict[str, Any]]:
    """In preorder. A `condition` is merged with those above it on the same variable."""
    nodes, shape = top.tree.nodes, top.tree.shape
    drawn = drawn_phrasing(top, _DRAWN_LEVELS)
    in_rules = Phrasing(top, _RULE_LEVELS, typeset=True)
    others = replace(drawn, levels_width=_OTHER_LEVELS)
    asked = shape.of_parent(nodes["feature"][shape.inner], -1).tolist()
    collapses_at = dict(zip(shape.inner.tolist(), top.sequence.collapses_at.tolist(), strict=True))
    _, ranks = np.unique(nodes["value"], return_inverse=True)
    colours, records = node_colours(top), []
    for index, rule, _ in node_rules(top):
        node = nodes[index]
        record: dict[str, Any] = {
            "size": int(node["size"]),
            "rows": int(node["n"]),
            "value": prediction_text(top, top.labelled(node["value"])),
            "rank": int(ranks[index]),
            "colour": colours[index],
            "ink": ink_on(colours[index]),
            "facts": node_text.node_facts(top, index),
        }
        if index:
            record |= {"feature": asked[index], "condition": in_rules.condition(rule[asked[index]])}
        if top.schema.classes is not None:
            shares = node_text.class_shares(top, index)[:_MAX_SHARES]
            record["shares"] = [[k, round(share, 5)] for k, share in shares]
            record["class"] = int(node["value"])
        if index in collapses_at:
            left = side_of(top, node, False)
            record["split"] = {
                "collapsesAt": collapses_at[index],
                "name": drawn.name(node["feature"]),
                "test": drawn.test(left),
                "levels": 0 if left.codes is None or len(left.codes) < 2 else len(left.codes),
                "contest": node_text.contest_rows(others, node),
                "surrogates": node_text.surrogate_rows(others, node),
                "missing": node_text.missing_sentence(others, node),
            }
        records.append(record)
    return records
