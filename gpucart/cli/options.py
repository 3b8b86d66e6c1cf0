"""What the commands' options share: sections in the help, and the check for contradictions."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from gpucart.cart.model import Model
from gpucart.checks import check_count
from gpucart.errors import InputError
from gpucart.settings.tree import SELECTIONS
from gpucart.storage.tree import load_model

INPUT = click.Path(exists=True, path_type=Path)
OUTPUT = click.Path(path_type=Path)

Decorator = Callable[[Any], Any]


class SectionedCommand(click.Command):
    """Lists its options under the headings that `section` gave them."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        headings = getattr(self.callback, "headings", {})
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                sections.setdefault(headings.get(parameter.name, "Other"), []).append(record)
        for heading, records in sections.items():
            with formatter.section(heading):
                formatter.write_dl(records)


def section(heading: str, *options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            added = option(command).__click_params__[-1]
            vars(command).setdefault("headings", {})[added.name] = heading
        return command

    return decorate


def choice_options(default: str | None) -> list[Decorator]:
    return [
        click.option(
            "--select",
            type=click.Choice(SELECTIONS),
            default=default,
            help="The lowest test error, the 1-SE rule, no pruning, or the best depth.",
        ),
        click.option("--leaves", type=int, help="The largest tree with at most this many leaves."),
        click.option("--depth", type=int, help="The largest tree, cut at this depth."),
    ]


engine_section = section(
    "Engine",
    click.option("--device", default="auto", help="auto, numpy, cpu, cuda or cuda:N."),
    click.option("--n-jobs", default=-1, help="CPU threads; -1 for all cores."),
)


def given(*names: str) -> list[str]:
    """Which of these options the user typed, spelled as on the command line."""
    source = click.get_current_context().get_parameter_source
    typed = [name for name in names if source(name) is ParameterSource.COMMANDLINE]
    return [f"--{name.replace('_', '-')}" for name in typed]


def at_most_one(*names: str, because: str) -> None:
    if len(typed := given(*names)) > 1:
        raise InputError(f"{typed[0]} and {typed[1]} cannot be combined, because {because}")


def check_choice_options(leaves: int | None, depth: int | None) -> None:
    at_most_one("select", "leaves", "depth", because="each chooses the tree")
    if leaves is not None:
        check_count("--leaves", leaves, 1)
    if depth is not None:
        check_count("--depth", depth, 0)


def chosen(model: Model, leaves: int | None, depth: int | None, select: str | None = None) -> Model:
    if leaves is depth is select is None:
        return model
    return model.pruned(leaves=leaves, select=select, depth=depth)


def load_chosen(path: Path, values: Mapping[str, Any]) -> tuple[Model, dict[str, str]]:
    """A saved model with the tree that `choice_options` ask for, and its roles."""
    check_choice_options(values["leaves"], values["depth"])
    model, roles = load_model(path)
    return chosen(model, values["leaves"], values["depth"], values["select"]), roles


def note(message: str) -> None:
    click.echo(message, err=True)
