"""The nodes that the page holds: their rules, what was observed in them, and their splits."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.navigator.classes import shown_classes
from gpucart.report import node_text
from gpucart.report.colours import ink_on, node_colours
from gpucart.report.notation import NumberStyle, compact, drawn_outcomes
from gpucart.report.rule_text import OR_MISSING, Phrasing, drawn_phrasing, level_text
from gpucart.report.segments import gains, observed
from gpucart.tree.conditions import Condition, deciding_rules, node_rules, side_of

# Characters of a list of levels: in a drawing, and elsewhere until the reader asks for all.
_DRAWN_LEVELS, _LISTED_LEVELS = 60, 110
_MAX_SHARES = 20  # classes listed for a node

Record = dict[str, Any]


@dataclass
class LevelLists:
    """An abridged list is sent as steps between codes, and its variable's levels only once."""

    by_feature: dict[int, Record] = field(default_factory=dict)

    def condition(self, phrasing: Phrasing, condition: Condition) -> str | Record:
        text, feature = phrasing.condition(condition), condition.feature
        if condition.codes is None or not text.removesuffix(OR_MISSING).endswith(" levels)"):
            return text
        if feature not in self.by_feature:
            labels = phrasing.model.schema.columns.levels[feature]
            assert labels is not None
            name = phrasing.name(feature)
            self.by_feature[feature] = {"name": name, "levels": list(map(level_text, labels))}
        steps = np.diff(condition.codes, prepend=0).tolist()
        ending = {"ending": OR_MISSING} if condition.or_missing else {}
        return {"abridged": text, "feature": feature, "steps": steps, **ending}


def node_records(top: TreeModel, notation: NumberStyle, lists: LevelLists) -> list[Record]:
    """In preorder. A `condition` is merged with those above it on the same variable."""
    nodes, shape = top.tree.nodes, top.tree.shape
    drawn = drawn_phrasing(top, _DRAWN_LEVELS)
    in_rules = replace(drawn, levels_width=_LISTED_LEVELS, brief=False)
    asked = shape.of_parent(nodes["feature"][shape.inner], -1).tolist()
    collapses_at = dict(zip(shape.inner.tolist(), top.sequence.collapses_at.tolist(), strict=True))
    records = (
        _class_records(top) if top.schema.classes is not None else _value_records(top, notation)
    )
    colours = node_colours(top)
    for index, rule, lacked in node_rules(top):
        node, record = nodes[index], records[index]
        record |= {
            "size": int(node["size"]),
            "rows": int(node["n"]),
            "share": float(node["weight"] / nodes["weight"][0]),
            "colour": colours[index],
            "ink": ink_on(colours[index]),
        }
        if lacked:
            record["lacked"] = [drawn.name(feature) for feature in rule if feature in lacked]
        if index:
            record["feature"] = asked[index]
            record["condition"] = lists.condition(in_rules, rule[asked[index]])
        if index in collapses_at:
            record["split"] = _split_record(drawn, node, lists)
            record["split"]["collapsesAt"] = collapses_at[index]
    return records


def _value_records(top: TreeModel, notation: NumberStyle) -> list[Record]:
    nodes, units, records = top.tree.nodes, top.schema.units, []
    for index, figures in enumerate(_observations(top, None)):
        node, facts = nodes[index], node_text.node_facts(top, index)
        value = float(units.value(node["value"]))
        facts[-2] = facts[-2][0], notation.text(value)
        if top.schema.target.is_rescaled:  # the spread is in the target's units
            loss = top.tree.free_nodes["risk"][index] / node["weight"]
            spread = units.value(np.sqrt(loss) if top.schema.target.is_least_squares else loss)
            facts[-1] = facts[-1][0], notation.text(spread)
        texts = {"value": notation.drawn(value), "compact": compact(value)}
        records.append({**texts, "facts": facts, "observed": {"target": figures}})
    return records


def _class_records(top: TreeModel) -> list[Record]:
    """`observed` is by class, with one entry, `absent`, for all that a node lacks."""
    records: list[Record] = []
    objective, probabilities = top.classification, top.probabilities()
    differ = objective.priors is not None or objective.smoothing > 0 or bool(top.constraints)
    for index, (label, rate) in enumerate(drawn_outcomes(top)):
        value, weights = top.tree.nodes["value"][index], top.tree.class_weight[index]
        shares = [
            [
                k,
                float(weights[k] / weights.sum()),
                *([float(probabilities[index, k])] if differ else []),
            ]
            for k, _ in node_text.class_shares(top, index)[:_MAX_SHARES]
        ]
        texts = {"value": label, "rate": rate}
        facts = node_text.node_facts(top, index)
        records.append(
            {**texts, "class": int(value), "facts": facts, "shares": shares, "observed": {}}
        )
    for k in shown_classes(top).tolist():
        for record, figures in zip(records, _observations(top, k), strict=True):
            if figures[0]:
                record["observed"][k] = figures
            else:
                record["observed"]["absent"] = [0, 0, figures[2], 0, 0]
    return records


def _observations(top: TreeModel, k: int | None) -> list[list[float | None]]:
    """By node: the rate or mean, its interval, its lift and its gain."""
    found = observed(top, k)
    rows = np.column_stack([found.value, found.low, found.high, found.lift, gains(top, found)])
    # A rate needs no more than nine digits, and there is one for each class.
    kept = float if k is None else lambda figure: float(f"{figure:.9g}")
    return [[kept(x) if math.isfinite(x) else None for x in row] for row in rows.tolist()]


def _split_record(drawn: Phrasing, node: np.void, lists: LevelLists) -> Record:
    top, others = drawn.model, replace(drawn, levels_width=_LISTED_LEVELS)
    left, rivals = side_of(top, node, False), node_text.competitors_of(top, node)
    merits = top.schema.units.risk(np.append(node["gain"], rivals["merit"]))
    notation, test = NumberStyle.of(merits), drawn.test(left)

    def goes_left(split: np.void) -> str | Record:
        return lists.condition(others, side_of(top, split, False))

    return {
        "name": drawn.name(node["feature"]),
        "test": test,
        "levels": 0 if left.codes is None or not test.startswith("in ") else len(left.codes),
        "contest": [
            [goes_left(split), notation.text(merit)]
            for split, merit in zip([node, *rivals], merits.tolist(), strict=True)
        ],
        "surrogates": [
            [goes_left(rule), f"{rule['merit']:.1%}", f"{rule['association']:.3f}"]
            for rule in deciding_rules(top, node)[1:]
        ],
        "missing": node_text.missing_sentence(others, node),
    }
