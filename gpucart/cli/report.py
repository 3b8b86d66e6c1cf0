"""`gpucart report`."""

from pathlib import Path

import click

from gpucart.cli.options import (
    INPUT,
    OUTPUT,
    SectionedCommand,
    check_choice_options,
    choice_options,
    chosen,
    note,
    section,
)
from gpucart.cli.outputs import check_outputs
from gpucart.navigator import to_html
from gpucart.storage.tree import load_model


@click.command(cls=SectionedCommand)
@click.argument("model_file", metavar="MODEL", type=INPUT)
@section("Choosing the tree that shows first (by default, the saved one)", *choice_options(None))
@section(
    "Output",
    click.option("--out", type=OUTPUT, required=True, help="The HTML file to write."),
    click.option(
        "--max-nodes",
        type=click.IntRange(1),
        help="Nodes to hold; by default up to 3,001, within 5 MB.",
    ),
)
def report(
    model_file: Path,
    select: str | None,
    leaves: int | None,
    depth: int | None,
    out: Path,
    max_nodes: int | None,
) -> None:
    """Write the navigator: one HTML file in which to browse the trees of MODEL."""
    check_choice_options(leaves, depth)
    check_outputs([out], [model_file])
    saved, roles = load_model(model_file)
    model = chosen(saved, leaves, depth, select)
    to_html(model, out, target=roles.get("target"), model_file=str(model_file), max_nodes=max_nodes)
    note(f"Wrote {out}; open it in a browser.")
