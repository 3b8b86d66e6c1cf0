"""`gpucart report`."""

from pathlib import Path
from typing import Any

import click

from gpucart.cli.options import (
    INPUT,
    OUTPUT,
    SectionedCommand,
    choice_options,
    load_tree,
    note,
    section,
)
from gpucart.cli.outputs import check_outputs
from gpucart.navigator import to_html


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
def report(model_file: Path, out: Path, max_nodes: int | None, **choice: Any) -> None:
    """Write the navigator: one HTML file in which to browse the trees of MODEL."""
    check_outputs([out], [model_file])
    model = load_tree(model_file, choice)
    target = model.outcome_names.target
    to_html(model, out, target=target, model_file=str(model_file), max_nodes=max_nodes)
    note(f"Wrote {out}; open it in a browser.")
