"""The `gpucart` command."""

import importlib.util
import os
import sys
from typing import Any

import click

from gpucart.errors import GpucartError

# Each is a function in the module of the same name, which is imported only when it is needed.
_COMMANDS = "fit", "show", "evaluate", "score", "verify", "translate", "report", "plot", "devices"


class _Commands(click.Group):
    """Turns every expected failure into one sentence."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in _COMMANDS if importlib.util.find_spec(f"{__name__}.{name}")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return getattr(importlib.import_module(f"{__name__}.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except GpucartError as error:
            raise click.ClickException(
                f"{error}".rstrip(".") + "." * (str(error)[-1] != "?")
            ) from None
        except MemoryError:
            raise click.ClickException("there is not enough memory for this table.") from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            os._exit(130)  # a normal exit would wait for threads that may be compiling


@click.group(cls=_Commands)
@click.version_option(package_name="gpucart")
def commands() -> None:
    """Exact CART decision trees on GPUs and CPUs."""


def main() -> None:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals without ± and ²
    commands()
