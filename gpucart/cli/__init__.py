"""The `gpucart` command."""

import os
import sys
from typing import Any

import click

from gpucart.cli import evaluate, fit
from gpucart.errors import GpucartError


class _Commands(click.Group):
    """Turns every expected failure into one sentence."""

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


@click.group(cls=_Commands, commands=[fit.fit, evaluate.evaluate])
@click.version_option(package_name="gpucart")
def commands() -> None:
    """Exact CART decision trees on GPUs and CPUs."""


def main() -> None:
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals without ± and ²
    commands()
