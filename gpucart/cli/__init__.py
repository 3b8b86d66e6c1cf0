"""The `gpucart` command."""

import importlib.util
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from gpucart.cli import process, startup
from gpucart.errors import GpucartError

# Each is a function in the module of the same name, which is imported only when it is needed.
_COMMANDS = (
    *("fit", "show", "evaluate", "score", "monitor", "verify"),
    *("translate", "report", "plot", "devices", "compile"),
)


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for name in _COMMANDS if importlib.util.find_spec(f"{__name__}.{name}")]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        return getattr(importlib.import_module(f"{__name__}.{cmd_name}"), cmd_name)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _failing_in_a_sentence():  # --help loads the commands, and prints
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _failing_in_a_sentence():
            result = super().invoke(ctx)
            sys.stdout.flush()
            return result


@contextmanager
def _failing_in_a_sentence() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt as stop:
        try:
            click.echo("\nInterrupted.", err=True)
        finally:  # a normal exit would wait for threads that may be compiling
            os._exit(stop.status if isinstance(stop, process.Stopped) else 130)
    except GpucartError as error:
        message = str(error).rstrip(".")
        raise click.ClickException(message if message.endswith("?") else f"{message}.") from None
    except Exception as error:
        if process.is_lack_of_memory(error):
            raise click.ClickException("there is not enough memory for this job.") from None
        raise


@click.group(cls=_Commands)
@click.version_option(package_name="gpucart")
@click.pass_obj
def commands(owns_process: bool | None) -> None:
    """Exact CART decision trees on GPUs and CPUs."""
    if owns_process:
        startup.keep_arrow_from_pandas()


def main() -> None:
    process.guard_standard_output()
    process.unwind_on_signals()
    startup.tune_for_a_short_life()
    commands(obj=True)
