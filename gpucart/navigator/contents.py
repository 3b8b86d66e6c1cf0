"""What the page knows of a model. Figures are worked out here; the scripts lay them out."""

from typing import Any

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.navigator.caveats import caveats
from gpucart.navigator.classes import shown_classes
from gpucart.navigator.nodes import LevelLists, node_records
from gpucart.navigator.sql import SqlParts
from gpucart.navigator.survival import survival_axis, survival_records
from gpucart.navigator.trees import KnownClasses, tree_records
from gpucart.report.bare_root import bare_root_lines
from gpucart.report.colours import RAMP, Ramp, class_colour
from gpucart.report.leaf_rules import RULES_CAVEAT
from gpucart.report.measures import wording
from gpucart.report.notation import NumberStyle
from gpucart.report.outline import outline, splits_by_merit
from gpucart.report.segments import class_index, measure
from gpucart.report.sequence_text import testing_text
from gpucart.report.summary import title
from gpucart.text import counted, literal


def page_data(
    model: TreeModel,
    target: str | None,
    model_file: str | None,
    max_nodes: int,
    known: KnownClasses,
) -> dict[str, Any]:
    top, places = outline(model, _embedded_splits(model, (max_nodes - 1) // 2))
    sql = SqlParts(top)
    trees = tree_records(model, top, places, model_file, sql, known)
    classes, errors = model.schema.classes, model.errors
    rows = counted(model.tree.nodes["n"][0], "row")
    about = [rows, counted(model.schema.columns.count, "predictor"), testing_text(model)]
    about.append(f"relative errors are of the {wording(model).loss}")
    notes = [*map(literal, model.notes), " ".join(_left_out(model, top, trees))]
    notation, lists = NumberStyle.of_predictions(top), LevelLists()
    data: dict[str, Any] = {
        "title": title(model, target),
        "about": about,
        "notes": list(filter(None, notes)),
        "bareRoot": " ".join(bare_root_lines(model)),
        "rulesCaveat": RULES_CAVEAT,
        "valueName": wording(model).value,
        "tested": errors is not None,
        "heldOutBy": errors and ("sample" if errors.is_test_sample else "folds"),
        "caveats": caveats(top),
        "measure": measure(model),
        "nodes": node_records(top, notation, lists),
        "levelLists": lists.by_feature,
        "trees": trees,
        "sql": sql.record,
    }
    if top.follow_up:
        data["survival"] = survival_axis(top)
        for node, record in zip(data["nodes"], survival_records(top), strict=True):
            node["survival"] = record
    if classes is None:
        ramp = Ramp.of(top)
        ends = {"low": notation.drawn(ramp.low), "high": notation.drawn(ramp.high)}
        return data | {"ramp": ends | {"steps": RAMP}, "decimals": notation.decimals}
    named = [{"name": literal(label), "colour": class_colour(k)} for k, label in enumerate(classes)]
    shown, rarest = shown_classes(top).tolist(), class_index(top)
    sought = rarest if rarest in shown else shown[0]
    return data | {"classes": named, "shownClasses": shown, "sought": sought}


def _embedded_splits(model: TreeModel, most: int) -> np.ndarray:
    """Up to half go to the chosen tree, which may be cut by depth; the rest follow the sequence."""
    order = splits_by_merit(model)
    chosen = model.kept[order]
    first = chosen & (chosen.cumsum() <= most // 2)
    return np.concatenate([order[first], order[~first]])[:most]


def _left_out(model: TreeModel, top: TreeModel, trees: list[dict[str, Any]]) -> list[str]:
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
