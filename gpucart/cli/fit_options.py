"""The options of `gpucart fit`, and which of them contradict each other."""

from types import SimpleNamespace
from typing import Any

import click
from click import option

from gpucart.cli.cluster_options import cluster_section
from gpucart.cli.ensemble_options import check_ensemble_options, ensemble_section, judging_section
from gpucart.cli.file_options import reading_section
from gpucart.cli.options import (
    INPUT,
    OUTPUT,
    at_most_one,
    check_choice_options,
    choice_options,
    engine_section,
    given,
    section,
)
from gpucart.errors import InputError
from gpucart.settings.tree import PRUNINGS, ClassificationSettings, RegressionSettings, Settings

TASKS: dict[str, type[Settings]] = {
    "regression": RegressionSettings,
    "classification": ClassificationSettings,
}
_TASK_OF = {criterion: task for task, kind in TASKS.items() for criterion in kind.criteria}
_TEST_SAMPLES = "test", "test_column", "test_fraction"
_TEST_METHODS = *_TEST_SAMPLES, "fold_column", "time_column"


def _column(name: str, text: str, **more: Any) -> Any:
    return option(name, metavar="COLUMN", help=text, **more)


def _repeated(name: str, form: str, text: str) -> Any:
    return option(name, multiple=True, metavar=form, help=f"{text} Repeatable.")


_SECTIONS = [
    section(
        "Columns",
        _column("--target", "The column to predict.", required=True),
        _repeated("--features", "A,B", "Use only these predictors."),
        _repeated("--exclude", "A,B", "Leave these columns out."),
        _repeated("--categorical", "A,B", "Treat as categories, as text always is."),
        _repeated("--ordered", "COLUMN=LOW,MID,HIGH", "A category that splits in this order."),
        _column("--weight", "Case weights."),
    ),
    section(
        "Kind of tree",
        option(
            "--task",
            type=click.Choice(list(TASKS)),
            help="By default, settled by the criterion or inferred from the target.",
        ),
        option(
            "--criterion",
            type=click.Choice(list(_TASK_OF)),
            metavar="NAME",
            help="squared_error (the default), absolute_error or poisson; "
            "for classes gini (the default), entropy or twoing.",
        ),
        _column("--exposure", "For poisson: the time or size over which events were counted."),
        option(
            "--poisson-shrink",
            default=RegressionSettings.poisson_shrink,
            help="The coefficient of variation of the rates' prior; 0 for no shrinkage.",
        ),
    ),
    section(
        "Classes",
        option("--priors", default="data", metavar="PRIORS", help="data, equal or CLASS=P,..."),
        _repeated("--costs", "TRUE:PREDICTED=COST", "The cost of a mistake, if it is not 1."),
        option(
            "--prune-by",
            type=click.Choice(PRUNINGS),
            default=ClassificationSettings.prune_by,
            help="auto is by error, unless that leaves the bare root.",
        ),
    ),
    section(
        "Growing",
        option("--max-depth", type=int, help="The root has depth 0. By default, no limit."),
        *(
            option(f"--{name.replace('_', '-')}", default=getattr(Settings, name), help=text)
            for name, text in {
                "min_samples_split": "Smaller nodes are not split.",
                "min_samples_leaf": "The fewest rows in a leaf.",
                "min_weight_leaf": "The least weight in a leaf.",
                "max_surrogates": "Stand-in splits per node, for missing values.",
                "max_competitors": "Runner-up splits to record per node.",
                "level_penalty": "From 0 to 1: mark down categories with many levels.",
            }.items()
        ),
        _repeated("--penalty", "COLUMN=P", "Mark a column's gains down by a share, 0 to 1."),
        _repeated(
            "--force",
            "[PATH:]SPLIT",
            "Force a split: COLUMN, 'COLUMN<=CUT' or COLUMN=A,B (the levels that go left). "
            "PATH leads from the root, as in L or RL; L is the branch printed first.",
        ),
    ),
    section(
        "Testing",
        option("--cv", default=Settings.cv, help="Folds of cross-validation; 0 for none."),
        option("--cv-repeats", default=Settings.cv_repeats, help="Times to deal new folds."),
        _column("--group-column", "Rows of one group are held out together."),
        _column("--fold-column", "Each row's fold."),
        _column("--time-column", "Numbers or dates: each fold tests on what came next."),
        option("--test", type=INPUT, metavar="FILE", help="A test sample, in place of folds."),
        _column("--test-column", "Rows marked true or 1 are the test sample."),
        option("--test-fraction", type=float, help="Hold out this share as the test sample."),
        option("--random-state", default=Settings.random_state, help="Shuffles the rows."),
    ),
    section(
        "Choosing the tree",
        *choice_options(Settings.select),
        _repeated("--collapse", "PATH", "Then make a leaf of this node, such as RL."),
    ),
    judging_section,
    ensemble_section,
    section(
        "Output",
        option("--out", type=OUTPUT, metavar="MODEL", help="Save the model."),
        option(
            "--held-out-predictions",
            type=OUTPUT,
            metavar="FILE",
            help="Write each held-out row's prediction. Row 1 is the first data row.",
        ),
        option("--full", is_flag=True, help="Abridge nothing; add competitors and surrogates."),
    ),
    reading_section,
    engine_section,
    cluster_section,
]


def fit_options(command: Any) -> Any:
    for decorate in reversed(_SECTIONS):
        command = decorate(command)
    return command


def check_combination(options: SimpleNamespace) -> None:
    check_ensemble_options(options)
    check_choice_options(options.leaves, options.depth)
    at_most_one(*_TEST_METHODS, because="each decides which rows are held out")
    for method in _TEST_METHODS:
        at_most_one(method, "cv_repeats", because="only folds dealt at random can be repeated")
        if method != "test_fraction":
            at_most_one(method, "group_column", because="each decides which rows are held out")
    at_most_one("fold_column", "cv", because="the column gives the folds")
    if options.test_fraction is not None and not 0 < options.test_fraction < 1:
        raise InputError(f"--test-fraction must lie between 0 and 1, not {options.test_fraction:g}")
    if given(*_TEST_SAMPLES):
        if options.cv:
            at_most_one(*_TEST_SAMPLES, "cv", because="a test sample replaces cross-validation")
    elif options.cv == 0:
        needs = given("cv_repeats", "group_column", "time_column", "held_out_predictions")
        if needs := needs or given("select") * (options.select != "largest"):
            raise InputError(f"{needs[0]} needs held-out rows, but --cv 0 holds none out")
    else:
        at_most_one("collapse", "held_out_predictions", because="the folds have other nodes")
    if options.criterion != "poisson" and (needs := given("exposure", "poisson_shrink")):
        raise InputError(f"{needs[0]} needs --criterion poisson")


def stated_task(options: SimpleNamespace) -> str | None:
    task = _TASK_OF.get(options.criterion, options.task)
    if options.task not in (None, task):
        raise InputError(f"--criterion {options.criterion} is for {task}, not {options.task}")
    return task


def check_fits_task(task: str) -> None:
    if task == "regression" and (typed := given("priors", "costs", "prune_by")):
        raise InputError(f"{typed[0]} is for classification, but the task is regression")
