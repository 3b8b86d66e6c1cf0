"""Compare default models on real tables, and print Markdown: `python -m bench.accuracy`."""

import ast
import itertools
import logging
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import click

from bench.accuracy.peers import PEERS
from bench.accuracy.scores import OURS, Score, Trial, our_score, peer_score
from bench.accuracy.summary import markdown
from bench.accuracy.tables import HALVES, TABLES, read_table, split_table
from bench.options import COUNT, names_option
from gpucart.errors import UnseenLevelWarning

_LIBRARIES = dict.fromkeys([OURS, *itertools.chain(*PEERS.values())])


def _settings(context: click.Context, option: click.Parameter, pairs: list[str]) -> dict[str, Any]:
    settings = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals:
            raise click.BadParameter(f"{pair!r} is not NAME=VALUE")
        try:
            settings[name] = ast.literal_eval(text)
        except (ValueError, SyntaxError):
            settings[name] = text
    return settings


@click.command(context_settings={"show_default": True})
@names_option("--halves", HALVES, "all")
@names_option("--tables", TABLES, "all")
@names_option("--models", PEERS, "all")
@names_option("--libraries", _LIBRARIES, "all")
@click.option("--seeds", type=COUNT, default=3, help="Splits of each table.")
@click.option(
    "--set",
    "settings",
    multiple=True,
    callback=_settings,
    metavar="NAME=VALUE",
    help="Override one of gpucart's settings. May be repeated.",
)
@click.option(
    "--cache",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=Path("build/accuracy"),
    help="Where peers' scores are kept.",
)
@click.option("--cached-only", is_flag=True, help="Fit no peer; use the scores that are kept.")
def main(
    halves: list[str],
    tables: list[str],
    models: list[str],
    libraries: list[str],
    seeds: int,
    settings: dict[str, Any],
    folder: Path,
    cached_only: bool,
) -> None:
    """Print held-out R² (for classes, of the probabilities), with default settings on every side.

    Each score also goes to standard error as it comes. Peers that are not installed are left out.
    """
    names = [name for half in halves for name in HALVES[half] if name in tables]
    if not names:
        raise click.UsageError("None of those tables is in that half.")
    read = cache(read_table)
    scores: dict[Trial, Score] = {}
    for seed, name in itertools.product(range(seeds), names):
        split = split_table(*read(name), seed)
        for model, library in itertools.product(models, libraries):
            trial, score = Trial(name, seed, model, library), None
            if library == OURS:
                if not any(done.model == model and done.library == OURS for done in scores):
                    our_score(model, split, settings)  # so that loading code is not timed
                score = our_score(model, split, settings)
            elif library in PEERS[model]:
                score = peer_score(trial, split, folder, compute=not cached_only)
            if score:
                scores[trial] = score
                click.echo(
                    f"{name}, seed {seed}, {library} {model}: "
                    f"{score.r_squared:.4f} in {score.cpu_seconds:.2f} s",
                    err=True,
                )
    click.echo(markdown(scores))


if __name__ == "__main__":
    logging.getLogger("gpucart").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", UnseenLevelWarning)
    main()
