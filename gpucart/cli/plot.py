"""`gpucart plot`."""

import warnings
from pathlib import Path
from typing import Any

import click

from gpucart.cart.model import TreeModel
from gpucart.cli.file_notes import read_whole
from gpucart.cli.file_options import DATA, reading_section
from gpucart.cli.labelled import LabelledRows, rows_as_in_files
from gpucart.cli.new_rows import open_new_rows
from gpucart.cli.options import (
    INPUT,
    OUTPUT,
    SectionedCommand,
    choice_section,
    given,
    load_tree,
    note,
    section,
)
from gpucart.cli.outputs import check_outputs
from gpucart.errors import GpucartError, InputError
from gpucart.table.writing import atomic_path
from gpucart.text import literal

_FORMATS = "png", "svg", "pdf"
# Each kind is a function of gpucart.plots, and has these options to itself.
_KINDS = {
    "tree": ["max_leaves"],
    "errors": [],
    "depths": [],
    "importance": ["max_variables"],
    "survival": ["max_curves"],
    "partition": ["data", "x", "y", "target"],
}
# Text stays text that an editor can change and a journal accepts.
_STYLE: dict[Any, Any] = {"svg.fonttype": "none", "pdf.fonttype": 42}
_MAX_PIXELS = 100_000_000


@click.command(cls=SectionedCommand, context_settings={"show_default": True})
@click.argument("model_file", metavar="MODEL", type=INPUT)
@section(
    "The plot",
    click.option("--kind", type=click.Choice(list(_KINDS)), default="tree", help="What to draw."),
    click.option("--out", type=OUTPUT, required=True, help="A .png, .svg or .pdf file."),
    click.option("--dpi", type=click.IntRange(20, 1200), default=200, help="Of a PNG."),
    click.option("--max-leaves", type=click.IntRange(1), default=30, help="To draw in a tree."),
    click.option("--max-variables", type=click.IntRange(1), default=20, help="Of importance."),
    click.option("--max-curves", type=click.IntRange(1), default=8, help="Of survival."),
)
@section(
    "For a partition",
    click.option("--data", type=DATA, help="The rows to draw."),
    click.option("--x", metavar="COLUMN", help="Across; by default, a strong splitter."),
    click.option("--y", metavar="COLUMN", help="Upwards."),
    click.option("--target", metavar="COLUMN", help="Colours the points; '' for none."),
)
@choice_section
@reading_section
def plot(model_file: Path, kind: str, out: Path, dpi: int, **values: Any) -> None:
    """Draw a tree of MODEL, its errors, importances, partition or survival curves."""
    _check_kind(kind, values)
    if (file_format := out.suffix[1:].lower()) not in _FORMATS:
        raise InputError(f"cannot write {out}: name a .png, .svg or .pdf file")
    check_outputs([out], [model_file, values["data"]])
    try:
        from gpucart import plots
    except ImportError as error:
        raise GpucartError(str(error)) from None
    import matplotlib.pyplot as plt

    plt.switch_backend("agg")
    model = load_tree(model_file, values)
    with warnings.catch_warnings(record=True) as caught, plt.rc_context(_STYLE):
        if kind == "partition":
            ax = _partition(model, values)
        else:
            ax = getattr(plots, f"plot_{kind}")(model, **{o: values[o] for o in _KINDS[kind]})
        try:
            if file_format == "png" and ax.figure.get_size_inches().prod() * dpi**2 > _MAX_PIXELS:
                raise InputError("the PNG would be too large; lower --dpi, or write SVG or PDF")
            with atomic_path(out) as temporary:
                ax.figure.savefig(temporary, format=file_format, dpi=dpi)
        finally:
            plt.close(ax.figure)
    _note_warnings([str(warning.message) for warning in caught], file_format)


def _check_kind(kind: str, values: dict[str, Any]) -> None:
    for other, options in _KINDS.items():
        if other != kind and (typed := given(*options)):
            raise InputError(f"{typed[0]} goes with --kind {other}")
    if kind == "partition" and values["data"] is None:
        raise InputError("a partition needs rows to draw; add --data")
    if (values["x"] is None) != (values["y"] is None):
        raise InputError("give both --x and --y, or neither")


def _partition(model: TreeModel, values: dict[str, Any]) -> Any:
    from gpucart.plots import plot_partition

    features = None
    if values["x"] is not None:
        features = [model.schema.columns.index(values[axis], f"--{axis}") for axis in "xy"]
    with open_new_rows(values["data"], model, values, needs_target=False) as new:
        batch = read_whole(new.file)
        target = new.role_columns.get("target")
        table = new.everything(batch) if target else new.X(batch)
    new.note_reading()
    if target is None:
        return plot_partition(model, table, None, features)
    rows = LabelledRows.of_file(new.file.label, table, new.role_columns)
    X, y, *_ = rows.arguments(new.predictors)
    with rows_as_in_files(rows):
        return plot_partition(model, X, y, features, target=target)


def _note_warnings(messages: list[str], file_format: str) -> None:
    """Matplotlib warns of each letter that its font lacks."""
    others = [message for message in messages if not message.startswith("Glyph")]
    if len(others) < len(messages) and file_format != "svg":
        note("The font lacks some letters. Write SVG, or set font.family in a matplotlibrc file.")
    for message in dict.fromkeys(others):
        note(literal(message))
