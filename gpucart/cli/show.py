"""`gpucart show`."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from gpucart.cart import tables
from gpucart.cart.model import TreeModel
from gpucart.cart.survival import curve_table
from gpucart.cli.options import (
    INPUT,
    SectionedCommand,
    at_most_one,
    choice_section,
    class_option,
    load_chosen,
    section,
)
from gpucart.errors import InputError
from gpucart.model.fitted import FittedModel
from gpucart.report import data
from gpucart.report.ensemble import ensemble_data, no_importance
from gpucart.report.importance import importance_lines
from gpucart.report.leaf_rules import leaf_rules
from gpucart.report.models import summarise
from gpucart.report.node_text import every_node_paragraphs, node_paragraphs
from gpucart.report.segment_text import rule_lines, segment_lines
from gpucart.report.segments import class_index, segments
from gpucart.report.sequence_text import depth_lines, sequence_lines
from gpucart.report.summary import choice_line
from gpucart.report.survival_text import curve_lines
from gpucart.report.tree_text import tree_lines
from gpucart.tree.paths import node_named

_TABLES: dict[str, Any] = {
    "sequence": tables.sequence_table,
    "importance": FittedModel.importances,
    "rules": leaf_rules,
    "segments": segments,
    "curves": curve_table,
}


@click.command(cls=SectionedCommand)
@click.argument("model_file", metavar="MODEL", type=INPUT)
@section(
    "Parts, each shown whole (by default, the report that `gpucart fit` printed)",
    click.option("--sequence", is_flag=True, help="Every tree's size and errors."),
    click.option("--tree", is_flag=True, help="The chosen tree."),
    click.option(
        "--node",
        metavar="NODE",
        multiple=True,
        help="Details, with competitors and surrogates: a leaf's number, a path such as LR, "
        "root, or all. May be repeated.",
    ),
    click.option("--importance", is_flag=True, help="Every predictor's importance."),
    click.option("--rules", is_flag=True, help="One rule for each leaf."),
    click.option("--segments", is_flag=True, help="The leaves, ranked by their rate or mean."),
    class_option,
    click.option("--curves", is_flag=True, help="A survival tree's Kaplan-Meier curves."),
)
@choice_section
@section(
    "Output",
    click.option("--full", is_flag=True, help="Abridge nothing in the report."),
    click.option("--json", is_flag=True, help="For programs: the parts named, or else all."),
    click.option("--csv", is_flag=True, help="One part that is a table: not --tree or --node."),
)
def show(model_file: Path, node: tuple[str, ...], label: str | None, **flags: Any) -> None:
    """Describe MODEL: its sequence, and any tree's splits, rules, segments and importances."""
    at_most_one("json", "csv", because="each is a format")
    parts = [part for part in data.PARTS if flags[part]]
    if flags["csv"] and (node or len(parts) != 1 or parts[0] not in _TABLES):
        raise InputError(
            "--csv holds one table: add just one of --sequence, --importance, --rules, "
            "--segments, --curves"
        )
    model = load_chosen(
        model_file, flags, "sequence", "tree", "node", "rules", "segments", "curves"
    )
    if label is not None:
        class_index(model, label)
        if not (flags["json"] or {"tree", "rules", "segments"}.intersection(parts)):
            raise InputError("--class goes with --segments, --tree or --rules")
    target = model.outcome_names.target
    if not (parts or node or flags["json"]):
        click.echo(summarise(model, target, flags["full"]))
    elif flags["csv"]:
        choice = {"label": label} if flags["segments"] else {}
        data.write_csv(_TABLES[parts[0]](model, **choice), sys.stdout)
    elif isinstance(model, TreeModel):
        _show_parts(model, parts, node, label, flags["json"])
    elif flags["json"]:
        click.echo(json.dumps(ensemble_data(model, target)))
    else:
        click.echo("\n".join(importance_lines(model, True) or [no_importance(model)]))


def _show_parts(
    model: TreeModel, parts: list[str], node: tuple[str, ...], label: str | None, as_json: bool
) -> None:
    picked = [node_named(model.tree.shape, name) for name in node if name != "all"]
    if as_json:
        only = picked if picked and "all" not in node and "tree" not in parts else None
        every = [part for part in data.PARTS if part != "curves" or model.follow_up]
        wanted = [*parts, "tree"] if node else parts or every
        data.write_json(
            data.model_data(model, model.outcome_names.target, wanted, only, label), sys.stdout
        )
    else:
        shown = filter(None, _paragraphs(model, parts, None if "all" in node else picked, label))
        for number, lines in enumerate(shown):
            click.echo("\n".join(["", *lines] if number else lines))


def _paragraphs(
    model: TreeModel, parts: list[str], nodes: list[int] | None, label: str | None
) -> Iterator[list[str]]:
    if "sequence" in parts:
        yield sequence_lines(model, True)
        yield depth_lines(model, True)
    yield [choice_line(model)]
    if "tree" in parts:
        yield tree_lines(model, True, label)
    yield from every_node_paragraphs(model) if nodes is None else node_paragraphs(model, nodes)
    if "importance" in parts:
        yield importance_lines(model, True) or ["The tree has no split, so no variable matters."]
    if "rules" in parts:
        yield rule_lines(model, label)
    if "segments" in parts:
        yield segment_lines(model, label)
    if "curves" in parts:
        yield curve_lines(model)
