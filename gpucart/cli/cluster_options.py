"""The options that send `gpucart fit` to a cluster. Nothing here loads Dask."""

import importlib.util
from types import SimpleNamespace

import click

from gpucart.cli.options import at_most_one, given, section
from gpucart.errors import InputError

_OF_ONE_MACHINE = "force", "time_column", "held_out_predictions", "compare", "stability"

cluster_section = section(
    "Cluster (for a Parquet file or folder)",
    click.option("--scheduler", metavar="ADDRESS", help="Fit on this Dask scheduler's workers."),
    click.option(
        "--workers",
        type=click.IntRange(1),
        metavar="N",
        help="Fit on N processes of this machine, which take its GPUs in turn.",
    ),
)


def wants_cluster(options: SimpleNamespace) -> bool:
    """If so, it refuses the options that a cluster cannot serve."""
    if not (typed := given("scheduler", "workers")):
        return False
    at_most_one("scheduler", "workers", because="--workers starts a scheduler of its own")
    refused = given(*_OF_ONE_MACHINE) + [f"--model {options.model}"] * (options.model != "tree")
    if refused:
        raise InputError(f"{refused[0]} cannot be used on a cluster")
    if importlib.util.find_spec("distributed") is None:
        raise InputError(f"{typed[0]} needs Dask; install gpucart's dask extra")
    return True
