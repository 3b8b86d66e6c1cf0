"""A node in detail: its rows, its split, what else might have split it, and what stands in."""

from collections.abc import Iterable, Iterator

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.cart.survival import curves
from gpucart.report.measures import loss_text, prediction_text, wording
from gpucart.report.rule_text import LONG_LIST, Phrasing, full_phrasing
from gpucart.report.survival_text import survival_facts
from gpucart.text import aligned, amount, counted, literal, number
from gpucart.tree.conditions import Rule, deciding_rules, narrowed, node_rules
from gpucart.tree.paths import ROOT, way_to
from gpucart.tree.records import RIGHT

_MAX_PATH = 60  # letters


def node_paragraphs(model: TreeModel, indices: Iterable[int]) -> Iterator[list[str]]:
    phrasing, nodes = full_phrasing(model), model.tree.nodes
    for index in indices:
        way = way_to(model.tree.shape, index)
        rule: Rule = {}
        for parent, right in way:
            rule = narrowed(model, rule, nodes[parent], right)
        yield _node_lines(phrasing, index, "".join("LR"[right] for _, right in way), rule)


def every_node_paragraphs(model: TreeModel, with_leaves: bool = True) -> Iterator[list[str]]:
    """A rule abridges a long list of levels, which the split that it comes from gives whole."""
    phrasing, shape, paths = Phrasing(model, LONG_LIST), model.tree.shape, [""]
    for index, rule, _ in node_rules(model):
        path = paths.pop()
        if shape.size[index] > 1:
            paths += [(path + side)[: _MAX_PATH + 1] for side in "RL"]
        if with_leaves or shape.size[index] > 1:
            yield _node_lines(phrasing, index, path, rule)


def node_facts(model: TreeModel, index: int) -> list[tuple[str, str]]:
    """Rows, prediction and spread, each as a name and a figure."""
    (root, node), units = model.tree.nodes[[0, index]], model.schema.units
    facts = [("Rows", f"{node['n']:,} ({_share(node['n'] / root['n'])})")]
    if (weight := float(units.weight(node["weight"]))) != node["n"]:
        facts.append(("Weight", f"{amount(weight)} ({_share(node['weight'] / root['weight'])})"))
    if model.follow_up:
        facts += survival_facts(model, next(curves(model, np.array([index]))))
    mass = model.objective.masses(model.tree, slice(index, index + 1)).sum()
    words, mean_loss = wording(model), node["risk"] / mass
    facts.append((words.value, prediction_text(model, model.labelled(node["value"]))))
    if model.schema.classes is not None and (model.classification.smoothing or model.constraints):
        probability = model.probabilities(slice(index, index + 1))[0, int(node["value"])]
        facts.append(("Probability", f"{probability:.1%}"))
    if model.schema.target.is_least_squares:
        variance = model.tree.free_nodes["risk"][index] / mass
        return [*facts, ("Standard deviation", number(units.value(np.sqrt(variance))))]
    name = words.loss[0].upper() + words.loss[1:]
    return [*facts, (name, loss_text(model, units.mean_loss(mean_loss)))]


def class_shares(model: TreeModel, index: int) -> list[tuple[int, float]]:
    """The classes present in a node, likeliest first, given the priors."""
    shares = model.classification.shares(model.tree, slice(index, index + 1))[0]
    order = np.argsort(-shares, kind="stable")[: np.count_nonzero(shares)]
    return list(zip(order.tolist(), shares[order].tolist(), strict=True))


def competitors_of(model: TreeModel, node: np.void) -> np.ndarray:
    return model.tree.rules[node["first_rule"] :][: node["n_competitors"]]


def contest_rows(phrasing: Phrasing, node: np.void) -> list[list[str]]:
    """The node's split and then its competitors: each gain, and what goes left."""
    model = phrasing.model
    splits = [(node, node["gain"]), *((c, c["merit"]) for c in competitors_of(model, node))]
    return [[f"{model.schema.units.risk(g):.7g}", phrasing.side(split)] for split, g in splits]


def surrogate_rows(phrasing: Phrasing, node: np.void) -> list[list[str]]:
    """Each surrogate's agreement and association, and what goes left."""
    return [
        [f"{rule['merit']:.1%}", f"{rule['association']:.3f}", phrasing.side(rule)]
        for rule in deciding_rules(phrasing.model, node)[1:]
    ]


def missing_sentence(phrasing: Phrasing, node: np.void) -> str:
    side = "right" if node["default_side"] == RIGHT else "left"
    who = f"A row that lacks {phrasing.name(node['feature'])}"
    if phrasing.model.schema.columns.levels[node["feature"]] is not None:
        who += ", or has a level on neither side,"
    if node["n_surrogates"]:
        who += " follows the first surrogate that can place it, or else"
    lacking = (
        f" {counted(node['n_missing'], 'training row')} lacked it." if node["n_missing"] else ""
    )
    if node["is_learnt"]:
        lacking = lacking.removesuffix(".") + ", and that side fitted best."
    return f"{who} goes {side}.{lacking}"


def _share(share: float) -> str:
    return f"{share:.1%}" if share >= 0.0005 else "under 0.1%"


def _node_lines(in_rule: Phrasing, index: int, path: str, rule: Rule) -> list[str]:
    model, phrasing = in_rule.model, full_phrasing(in_rule.model)
    node, leaf = model.tree.nodes[index], model.tree.shape.leaf_numbers[index]
    place = (path or ROOT) if len(path) <= _MAX_PATH else f"depth {node['depth']:,}"
    facts = [("Rule", " and ".join(map(in_rule.condition, rule.values())) or "all rows")]
    facts += node_facts(model, index)
    if (classes := model.schema.classes) is not None:
        shares = [f"{literal(classes[k])} {share:.1%}" for k, share in class_shares(model, index)]
        facts.append(("Class shares", ", ".join(shares)))
    lines = aligned(facts, "<<")
    if not leaf:
        split, *competitors = contest_rows(phrasing, node)
        rows = [["", "Gain", "Goes left"], ["Split", *split]]
        lines += aligned(rows + [["Competitor", *row] for row in competitors], "<><")
        lines.append(missing_sentence(phrasing, node))
        if rows := [["Surrogate", *row] for row in surrogate_rows(phrasing, node)]:
            lines += aligned([["", "Agreement", "Association", "Goes left"], *rows], "<>><")
    heading = f"NODE {leaf}, at {place}" if leaf else f"The split at {place}"
    return [heading, *(f"  {line}" for line in lines)]
