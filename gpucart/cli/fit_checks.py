"""Which options of `gpucart fit` contradict each other. They are refused before a long read."""

import importlib.util

from gpucart.cli.fit_options import FitOptions
from gpucart.cli.options import at_most_one, check_choice_options, given
from gpucart.cli.setting_options import DECLARED, takers
from gpucart.errors import InputError
from gpucart.settings import SETTINGS
from gpucart.settings.declaration import declarations
from gpucart.targets import BY_CRITERION, BY_LOSS, EXPOSURE_CRITERIA, EXPOSURE_LOSSES

_TEST_SAMPLES = "test", "test_column", "test_fraction"
_TEST_METHODS = *_TEST_SAMPLES, "fold_column", "time_column"
_OF_ONE_MACHINE = "force", "time_column", "held_out_predictions", "compare", "stability", "event"
_OF_ONE_TREE = (
    *("priors", "costs", "penalty", "force", "leaves", "depth", "collapse"),
    *("held_out_predictions", "compare", "stability"),
)


def check_combination(options: FitOptions) -> None:
    _check_survival(options)
    _check_model(options)
    if options.compare:
        _check_compare(options)
    check_choice_options(options.leaves, options.depth)
    _check_test(options)
    choice, takers_of_exposure = "--criterion", EXPOSURE_CRITERIA[:1]
    if options.model == "boosting":
        choice, takers_of_exposure = "--loss", EXPOSURE_LOSSES
    if options.exposure and not (options.stated_target and options.stated_target.takes_exposure):
        raise InputError(f"--exposure needs {choice} {' or '.join(takers_of_exposure)}")
    for name in options.settings:
        if options.event and name in declarations(SETTINGS["tree", "survival"]):
            continue
        if (needed := DECLARED[name].criterion) and needed != (options.loss or options.criterion):
            flag = "--criterion" if needed in BY_CRITERION else "--model boosting and --loss"
            raise InputError(f"{given(name)[0]} needs {flag} {needed}")
    if typed := given("scheduler", "workers"):
        _check_cluster(options, typed[0])


def check_fits_task(options: FitOptions, task: str) -> None:
    for name in ("priors", "costs", "class_weight", *options.settings):
        tasks = [taken for _, taken in takers(name)]
        if task not in tasks and (typed := given(name)):
            raise InputError(f"{typed[0]} is for {tasks[0]}, but the task is {task}")


def _check_survival(options: FitOptions) -> None:
    target = options.stated_target
    is_survival = {task == "survival" for task in (options.task, target and target.task) if task}
    if options.event is None:
        if any(is_survival):
            raise InputError(
                "a survival tree needs --event, the column that says which times are events"
            )
    elif not all(is_survival):
        raise InputError(
            f"--event makes a survival tree, so leave out {given('loss', 'criterion', 'task')[0]}"
        )
    elif options.model != "tree":
        raise InputError(f"--event is for a single tree, not for --model {options.model}")
    elif typed := given("exposure", "compare"):
        raise InputError(f"{typed[0]} cannot go with --event")


def _check_model(options: FitOptions) -> None:
    of_one_tree = list(_OF_ONE_TREE)
    for name in options.settings:
        models = list(dict.fromkeys(model for model, _ in takers(name)))
        if models == ["tree"]:
            of_one_tree.append(name)
        elif options.model not in models and not options.compare:
            raise InputError(f"{given(name)[0]} needs --model {' or '.join(models)}")
    if options.model != "tree" and (typed := given(*of_one_tree)):
        raise InputError(f"{typed[0]} is for a single tree, not for --model {options.model}")
    if options.model == "boosting" and options.criterion not in (None, *BY_LOSS):
        raise InputError(f"boosting fits classes by log loss, not {options.criterion}")
    if options.loss and options.model != "boosting":
        raise InputError("--loss needs --model boosting; trees and forests take --criterion")
    at_most_one("loss", "criterion", because="each says what boosting lowers")
    if options.class_weight and options.model == "tree":
        raise InputError("--class-weight needs --model forest or boosting; a tree takes --priors")
    has_set_rounds = given("n_estimators") and not given("n_iter_no_change")
    if has_set_rounds and (typed := given("validation_fraction", "tol", "refit")):
        raise InputError(f"with --n-estimators, {typed[0]} needs --n-iter-no-change to stop early")
    if given("stability_samples") and not options.stability:
        raise InputError("--stability-samples needs --stability")
    for model in ("forest", "boosting") if options.compare else (options.model,):
        settings = SETTINGS[model, "regression"]
        own = options.rival_settings.items()
        settings(**{name: value for name, value in own if name in declarations(settings)})._check()


def _check_compare(options: FitOptions) -> None:
    if not given(*_TEST_SAMPLES):
        if options.cv == 0:
            raise InputError("--compare needs held-out rows, but --cv 0 holds none out")
        if options.collapse:
            raise InputError(
                "--compare with --collapse needs a test sample; folds have other nodes"
            )
    unfit = given("costs") if options.priors == "data" else given("priors")
    if options.criterion and not BY_CRITERION[options.criterion].grows_forests:
        unfit.append(f"--criterion {options.criterion}")
    if unfit:
        raise InputError(f"--compare cannot go with {unfit[0]}, which the ensembles lack")


def _check_test(options: FitOptions) -> None:
    at_most_one(*_TEST_METHODS, because="each decides which rows are held out")
    for method in _TEST_METHODS:
        at_most_one(method, "cv_repeats", because="only folds dealt at random can be repeated")
        if method != "test_fraction":
            at_most_one(method, "group_column", because="each decides which rows are held out")
    at_most_one("fold_column", "cv", because="the column gives the folds")
    if not 0 < (fraction := options.settings.get("test_fraction", 0.5)) < 1:
        raise InputError(f"--test-fraction must lie between 0 and 1, not {fraction:g}")
    if given(*_TEST_SAMPLES):
        if options.cv:
            at_most_one(*_TEST_SAMPLES, "cv", because="a test sample replaces cross-validation")
    elif options.cv == 0:
        needs = given("cv_repeats", "group_column", "time_column", "held_out_predictions")
        if options.settings.get("select") != "largest":
            needs += given("select")
        if needs:
            raise InputError(f"{needs[0]} needs held-out rows, but --cv 0 holds none out")
    else:
        at_most_one("collapse", "held_out_predictions", because="the folds have other nodes")


def _check_cluster(options: FitOptions, asked_by: str) -> None:
    at_most_one("scheduler", "workers", because="--workers starts a scheduler of its own")
    if refused := given(*_OF_ONE_MACHINE):
        raise InputError(f"{refused[0]} cannot be used on a cluster")
    if importlib.util.find_spec("distributed") is None:
        raise InputError(f"{asked_by} needs Dask; install gpucart's dask extra")
