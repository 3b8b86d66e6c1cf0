"""What the commands' options share: sections in the help, and the check for contradictions."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from gpucart.cart.model import TreeModel
from gpucart.checks import check_count
from gpucart.cli.setting_options import DECLARED, Decorator, setting_option
from gpucart.ensemble.model import Ensemble
from gpucart.errors import InputError
from gpucart.settings.common import ENGINE
from gpucart.storage.files import load_model

INPUT = click.Path(exists=True, path_type=Path)
OUTPUT = click.Path(path_type=Path)
LEAVES_HELP = "The largest tree with at most this many leaves."
DEPTH_HELP = "The largest tree, cut at this depth."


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
        setting_option("select", default=default),
        click.option("--leaves", type=int, help=LEAVES_HELP),
        click.option("--depth", type=int, help=DEPTH_HELP),
    ]


choice_section = section("Choosing the tree (by default, the saved one)", *choice_options(None))
class_option = click.option(
    "--class",
    "label",
    metavar="CLASS",
    help="The class whose rate is shown; by default the rarest.",
)
engine_section = section(
    ENGINE, *(setting_option(name, default=DECLARED[name].default) for name in ("device", "n_jobs"))
)


def given(*names: str) -> list[str]:
    """Which of these options the user typed, spelled as on the command line."""
    context = click.get_current_context()
    typed = [n for n in names if context.get_parameter_source(n) is ParameterSource.COMMANDLINE]
    prefixes = ["--no-" if context.params[name] is False else "--" for name in typed]
    return [prefix + name.replace("_", "-") for prefix, name in zip(prefixes, typed, strict=True)]


def at_most_one(*names: str, because: str) -> None:
    if len(typed := given(*names)) > 1:
        raise InputError(f"{typed[0]} and {typed[1]} cannot be combined, because {because}")


def check_choice_options(leaves: int | None, depth: int | None) -> None:
    at_most_one("select", "leaves", "depth", because="each chooses the tree")
    if leaves is not None:
        check_count("--leaves", leaves, 1)
    if depth is not None:
        check_count("--depth", depth, 0)


def chosen(
    model: TreeModel, leaves: int | None, depth: int | None, select: str | None = None
) -> TreeModel:
    if leaves is depth is select is None:
        return model
    return model.pruned(leaves=leaves, select=select, depth=depth)


def load_chosen(path: Path, values: Mapping[str, Any], *of_one_tree: str) -> TreeModel | Ensemble:
    """A saved model, with the tree that `choice_options` ask for.

    An ensemble refuses those options, and the others that are named.
    """
    check_choice_options(values["leaves"], values["depth"])
    if isinstance(model := load_model(path), TreeModel):
        return chosen(model, values["leaves"], values["depth"], values["select"])
    if typed := given("select", "leaves", "depth", *of_one_tree):
        raise InputError(f"{typed[0]} is for a single tree, but {path} holds an ensemble")
    return model


def load_tree(path: Path, values: Mapping[str, Any]) -> TreeModel:
    if isinstance(model := load_chosen(path, values), Ensemble):
        raise InputError(f"{path} holds a {model.kind} model, but this needs a single tree")
    return model


def note(message: str) -> None:
    click.echo(message, err=True)
