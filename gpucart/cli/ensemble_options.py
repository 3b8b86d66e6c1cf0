"""The options of `gpucart fit` for forests and boosting, and for judging a tree beside them."""

from types import SimpleNamespace
from typing import Any

import click
from click import option

from gpucart.analysis.stability import MAX_SAMPLES
from gpucart.cli.options import given, section
from gpucart.errors import InputError
from gpucart.settings.ensembles import KINDS, SURROGATES, BoostingSettings, EnsembleSettings

_OF_BOTH = "n_estimators", "max_features", "surrogates"
_STOPPING = "validation_fraction", "tol"
OWN_OPTIONS = {
    "forest": (*_OF_BOTH, "max_samples", "no_bootstrap"),
    "boosting": (*_OF_BOTH, "learning_rate", "subsample", "n_iter_no_change", *_STOPPING),
}
_OF_ONE_TREE = (
    *("priors", "costs", "prune_by", "exposure", "poisson_shrink", "max_competitors", "penalty"),
    *("force", "select", "leaves", "depth", "collapse", "held_out_predictions"),
    *("compare", "stability"),
)


def _count_or_share(context: click.Context, parameter: click.Parameter, text: str | None) -> Any:
    """As in Python, 1 is a count and 1.0 a share. Other text is left for the settings to judge."""
    for kind in (int, float):
        try:
            return text and kind(text)
        except ValueError:
            continue
    return text


def _amount(name: str, text: str) -> Any:
    return option(name, metavar="AMOUNT", callback=_count_or_share, help=text)


ensemble_section = section(
    "Forests and boosting",
    option(
        "--model",
        type=click.Choice(["tree", "forest", "boosting"]),
        default="tree",
        help="Unless told otherwise, an ensemble splits nodes of 2 rows, and boosting has a depth "
        "of 3 and a level penalty of 1.",
    ),
    option("--n-estimators", default=EnsembleSettings.n_estimators, help="Trees, or rounds."),
    _amount(
        "--max-features",
        "Columns that each node draws: a count, a share such as 0.5, sqrt or log2. "
        "By default all, but sqrt in a forest of classes.",
    ),
    option(
        "--surrogates",
        type=click.Choice(SURROGATES),
        default=EnsembleSettings.surrogates,
        help="Find them for all splits, or where training needs them; auto is all if small.",
    ),
    _amount("--max-samples", "Forest: the size of a bootstrap sample, as a count or a share."),
    option("--no-bootstrap", is_flag=True, help="Forest: give every tree every row."),
    option("--learning-rate", default=BoostingSettings.learning_rate, help="Boosting: step size."),
    option(
        "--subsample", default=BoostingSettings.subsample, help="Boosting: share of rows per round."
    ),
    option("--n-iter-no-change", type=int, help="Boosting: stop after so many idle rounds."),
    option(
        "--validation-fraction",
        default=BoostingSettings.validation_fraction,
        help="The share of the training rows that early stopping watches.",
    ),
    option(
        "--tol",
        default=BoostingSettings.tol,
        help="A round is idle unless it gains this share of their initial loss.",
    ),
)

judging_section = section(
    "Judging the tree",
    option("--compare", is_flag=True, help="Test a forest and boosting on the same held-out rows."),
    option("--stability", is_flag=True, help="How often bootstrap samples choose its top splits."),
    option(
        "--stability-samples",
        type=click.IntRange(1, MAX_SAMPLES),
        metavar="N",
        default=100,
        help="The number of those samples.",
    ),
)


def check_ensemble_options(options: SimpleNamespace) -> None:
    for kind, names in OWN_OPTIONS.items():
        for name in names:
            if given(name) and not (options.compare or name in OWN_OPTIONS.get(options.model, ())):
                needs = "forest or boosting" if name in _OF_BOTH else kind
                raise InputError(f"{given(name)[0]} needs --model {needs}")
    if options.model != "tree" and (typed := given(*_OF_ONE_TREE)):
        raise InputError(f"{typed[0]} is for a single tree, not for --model {options.model}")
    if options.model == "boosting" and options.criterion not in (None, "squared_error"):
        raise InputError(f"boosting fits squared error or log loss, not {options.criterion}")
    if options.n_iter_no_change is None and (typed := given(*_STOPPING)):
        raise InputError(f"{typed[0]} needs --n-iter-no-change, which turns early stopping on")
    if given("stability_samples") and not options.stability:
        raise InputError("--stability-samples needs --stability")
    if options.compare:
        _check_compare(options)
    for kind in OWN_OPTIONS:  # now, and not after a long read or the tree's fit
        if options.compare or kind == options.model:
            KINDS[kind, False](**own_settings(kind, options))._check()


def own_settings(kind: str, options: SimpleNamespace) -> dict[str, Any]:
    """From the typed options that this kind of ensemble takes, and no tree does."""
    values = {name: getattr(options, name) for name in OWN_OPTIONS[kind] if given(name)}
    if values.pop("no_bootstrap", False):
        values["bootstrap"] = False
    return values


def _check_compare(options: SimpleNamespace) -> None:
    has_test_sample = bool(given("test", "test_column", "test_fraction"))
    if options.cv == 0 and not has_test_sample:
        raise InputError("--compare needs held-out rows, but --cv 0 holds none out")
    if options.collapse and not has_test_sample:
        raise InputError("--compare with --collapse needs a test sample; folds have other nodes")
    unfit = given("priors") * (options.priors != "data") + given("costs")
    unfit += [f"--criterion {options.criterion}"] * (
        options.criterion in ("absolute_error", "poisson")
    )
    if unfit:
        raise InputError(f"--compare cannot go with {unfit[0]}, which the ensembles lack")
