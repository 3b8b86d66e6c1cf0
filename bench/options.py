"""What the benchmarks' command lines share."""

from collections.abc import Callable, Collection

import click

COUNT = click.IntRange(min=1)
POSITIVE = click.FloatRange(min=0, min_open=True)


def names_option(flag: str, choices: Collection[str], default: str) -> Callable:
    def parse(context: click.Context, option: click.Parameter, value: str) -> list[str]:
        names = choices if value == "all" else dict.fromkeys(value.split(","))
        return [click.Choice(list(choices)).convert(name, option, context) for name in names]

    listed = f"'all', or some of these joined by commas: {', '.join(choices)}."
    return click.option(flag, default=default, callback=parse, help=listed)
