"""`gpucart show`."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from gpucart.cart import tables
from gpucart.cart.model import Model
from gpucart.cli.ensembles import show_ensemble
from gpucart.cli.options import (
    INPUT,
    SectionedCommand,
    at_most_one,
    check_choice_options,
    choice_options,
    chosen,
    section,
)
from gpucart.errors import InputError
from gpucart.report import data
from gpucart.report.leaf_rules import leaf_rules, rule_lines
from gpucart.report.node_text import every_node_paragraphs, node_paragraphs
from gpucart.report.paths import node_named
from gpucart.report.sequence_text import depth_lines, sequence_lines
from gpucart.report.summary import choice_line, importance_lines, summarise
from gpucart.report.tree_text import tree_lines
from gpucart.storage.ensemble import holds_ensemble
from gpucart.storage.tree import load_model

_TABLES = {
    "sequence": tables.sequence_table,
    "importance": tables.importance_table,
    "rules": leaf_rules,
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
)
@section("Choosing the tree (by default, the saved one)", *choice_options(None))
@section(
    "Output",
    click.option("--full", is_flag=True, help="Abridge nothing in the report."),
    click.option("--json", is_flag=True, help="For programs: the parts named, or else all."),
    click.option("--csv", is_flag=True, help="One of --sequence, --importance and --rules."),
)
def show(
    model_file: Path,
    node: tuple[str, ...],
    select: str | None,
    leaves: int | None,
    depth: int | None,
    **flags: bool,
) -> None:
    """Describe MODEL: its sequence, and any tree's splits, rules and importances."""
    check_choice_options(leaves, depth)
    at_most_one("json", "csv", because="each is a format")
    parts = [part for part in data.PARTS if flags[part]]
    if flags["csv"] and (node or len(parts) != 1 or parts[0] not in _TABLES):
        raise InputError("--csv holds one table: add just one of --sequence, --importance, --rules")
    if holds_ensemble(model_file):
        show_ensemble(model_file, flags)
        return
    model, roles = load_model(model_file)
    model = chosen(model, leaves, depth, select)
    picked = [node_named(model.tree.shape, name) for name in node if name != "all"]

    if flags["csv"]:
        data.write_csv(_TABLES[parts[0]](model), sys.stdout)
    elif flags["json"]:
        only = picked if picked and "all" not in node and "tree" not in parts else None
        wanted = parts + ["tree"] * bool(node) or data.PARTS
        data.write_json(data.model_data(model, roles.get("target"), wanted, only), sys.stdout)
    elif parts or node:
        shown = filter(None, _paragraphs(model, parts, None if "all" in node else picked))
        for number, lines in enumerate(shown):
            click.echo("\n" * bool(number) + "\n".join(lines))
    else:
        click.echo(summarise(model, roles.get("target"), flags["full"]))


def _paragraphs(model: Model, parts: list[str], nodes: list[int] | None) -> Iterator[list[str]]:
    if "sequence" in parts:
        yield sequence_lines(model, True)
        yield depth_lines(model, True)
    yield [choice_line(model)]
    if "tree" in parts:
        yield tree_lines(model, True)
    yield from every_node_paragraphs(model) if nodes is None else node_paragraphs(model, nodes)
    if "importance" in parts:
        yield importance_lines(model, True) or ["The tree has no split, so no variable matters."]
    if "rules" in parts:
        yield rule_lines(model)
