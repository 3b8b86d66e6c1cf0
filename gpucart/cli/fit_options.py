"""The options of `gpucart fit`. Those that are plain settings come from their declarations."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import click

from gpucart.analysis.stability import MAX_SAMPLES
from gpucart.cli.file_options import reading_section, take_reading
from gpucart.cli.options import DEPTH_HELP, INPUT, LEAVES_HELP, OUTPUT, section
from gpucart.cli.setting_options import DECLARED, setting_option, takers
from gpucart.errors import InputError
from gpucart.files.base import FileOptions
from gpucart.settings import SETTINGS
from gpucart.settings.common import ENGINE, GROWING, TESTING
from gpucart.settings.ensembles import BOOSTING, ENSEMBLES, FORESTS
from gpucart.settings.tree import CHOOSING, TARGET, TreeSettings, criteria_for
from gpucart.targets import BY_CRITERION, BY_LOSS, TARGETS, Target
from gpucart.targets.marked import OutcomeNames

FIRST = "Start here (only --target is needed)"
COLUMNS, JUDGING, FILES = "Columns", "Judging the tree", "More output"
CLUSTER = "Cluster (for a Parquet file or folder)"
_HEADINGS = (
    FIRST,
    COLUMNS,
    TARGET,
    GROWING,
    TESTING,
    CHOOSING,
    JUDGING,
    ENSEMBLES,
    FORESTS,
    BOOSTING,
    FILES,
    ENGINE,
    CLUSTER,
)
_MODELS, _TASKS = (list(dict.fromkeys(names)) for names in zip(*SETTINGS, strict=True))
_CRITERIA = "; ".join(f"for {task}, {', '.join(criteria_for(task).choices)}" for task in _TASKS)


def option(heading: str, text: str, **how: Any) -> Any:
    return field(metadata={"heading": heading, "help": text, **how})


def column(heading: str, text: str, **how: Any) -> Any:
    return option(heading, text, metavar="COLUMN", **how)


def repeated(heading: str, form: str, text: str) -> Any:
    return option(heading, f"{text} Repeatable.", multiple=True, metavar=form)


def flag(heading: str, text: str) -> Any:
    return option(heading, text, is_flag=True)


@dataclass(frozen=True)
class FitOptions:
    settings: dict[str, Any]  # the declared ones that were typed
    reading: FileOptions

    target: str = column(FIRST, "The column to predict.", required=True)
    exclude: tuple[str, ...] = repeated(FIRST, "A,B", "Leave these columns out.")
    model: str = option(
        FIRST, "One readable tree, or an ensemble.", type=click.Choice(_MODELS), default="tree"
    )
    leaves: int | None = option(FIRST, f"{LEAVES_HELP} By default, the best in the test.", type=int)
    cv: int = option(FIRST, "Folds of cross-validation; 0 for none.", default=TreeSettings.cv)
    out: Path | None = option(FIRST, "Save the model.", type=OUTPUT, metavar="MODEL")

    features: tuple[str, ...] = repeated(COLUMNS, "A,B", "Use only these predictors.")
    categorical: tuple[str, ...] = repeated(
        COLUMNS, "A,B", "Treat as categories, as text always is."
    )
    ordered: tuple[str, ...] = repeated(
        COLUMNS, "COLUMN=LOW,MID,HIGH", "A category that splits in this order."
    )
    weight: str | None = column(COLUMNS, "Case weights.")

    task: str | None = option(
        TARGET,
        "By default, settled by the criterion or inferred from the target.",
        type=click.Choice(_TASKS),
    )
    criterion: str | None = option(
        TARGET,
        f"The first is the default: {_CRITERIA}.",
        type=click.Choice(list(BY_CRITERION)),
        metavar="NAME",
    )
    loss: str | None = option(
        TARGET,
        f"For boosting, in place of a criterion: {', '.join(BY_LOSS)}.",
        type=click.Choice(list(BY_LOSS)),
        metavar="NAME",
    )
    exposure: str | None = column(TARGET, "For rates: the time or size over which events counted.")
    event: str | None = column(
        TARGET, "For survival: 1 or true if the target is the time of an event, 0 if censored."
    )
    priors: str = option(TARGET, "data, equal or CLASS=P,...", default="data", metavar="PRIORS")
    costs: tuple[str, ...] = repeated(TARGET, "TRUE:PREDICTED=COST", "A mistake's cost, if not 1.")
    class_weight: str | None = option(
        TARGET, "For ensembles: balanced or CLASS=WEIGHT,...", metavar="WEIGHTS"
    )

    increasing: tuple[str, ...] = repeated(
        GROWING,
        "A,B",
        "The prediction, or the second class's probability, never falls as these rise.",
    )
    decreasing: tuple[str, ...] = repeated(GROWING, "A,B", "Or it never rises as these do.")
    penalty: tuple[str, ...] = repeated(
        GROWING, "COLUMN=P", "Mark a column's gains down by a share, 0 to 1."
    )
    force: tuple[str, ...] = repeated(
        GROWING,
        "[PATH:]SPLIT",
        "Force a split: COLUMN, 'COLUMN<=CUT' or COLUMN=A,B (the levels that go left). "
        "PATH leads from the root, as in L or RL; L is the branch printed first.",
    )

    group_column: str | None = column(TESTING, "Rows of one group are held out together.")
    fold_column: str | None = column(TESTING, "Each row's fold.")
    time_column: str | None = column(
        TESTING, "Numbers or dates: each fold tests on what came next."
    )
    test: Path | None = option(
        TESTING, "A test sample, in place of folds.", type=INPUT, metavar="FILE"
    )
    test_column: str | None = column(TESTING, "Rows marked true or 1 are the test sample.")

    depth: int | None = option(CHOOSING, DEPTH_HELP, type=int)
    collapse: tuple[str, ...] = repeated(
        CHOOSING, "PATH", "Then make a leaf of a node, such as RL."
    )

    compare: bool = flag(JUDGING, "Test a forest and boosting on the same held-out rows.")
    stability: bool = flag(JUDGING, "How often bootstrap samples choose its top splits.")
    stability_samples: int = option(
        JUDGING,
        "The number of those samples.",
        type=click.IntRange(1, MAX_SAMPLES),
        metavar="N",
        default=100,
    )

    held_out_predictions: Path | None = option(
        FILES,
        "Write each held-out row's prediction. Row 1 is the first data row.",
        type=OUTPUT,
        metavar="FILE",
    )
    full: bool = flag(FILES, "Abridge nothing; add competitors and surrogates.")

    scheduler: str | None = option(
        CLUSTER, "Fit on this Dask scheduler's workers.", metavar="ADDRESS"
    )
    workers: int | None = option(
        CLUSTER,
        "Fit on N processes of this machine, which take its GPUs in turn.",
        type=click.IntRange(1),
        metavar="N",
    )

    @classmethod
    def of(cls, values: dict[str, Any]) -> "FitOptions":
        typed = {name: value for name in DECLARED if (value := values.pop(name)) is not None}
        reading = take_reading(values)
        return cls(typed, reading, **values)

    @property
    def rival_settings(self) -> dict[str, Any]:
        """Those that no tree takes. With --compare, the others are the tree's alone."""
        return {n: v for n, v in self.settings.items() if all(m != "tree" for m, _ in takers(n))}

    @property
    def outcome_names(self) -> OutcomeNames:
        return OutcomeNames(self.target, self.weight, self.exposure, self.event)

    @property
    def role_columns(self) -> dict[str, str]:
        """The names of the columns that are not predictors, by role."""
        named = self.outcome_names.by_role()
        named |= {r: getattr(self, f"{r}_column") for r in ("fold", "test", "group", "time")}
        role_of: dict[str, str] = {}
        for role, name in named.items():
            if name is not None and role_of.setdefault(name, role) != role:
                raise InputError(
                    f"{name!r} cannot be both the {role_of[name]} and the {role} column"
                )
        return {role: name for name, role in role_of.items()}

    @property
    def stated_target(self) -> Target | None:
        if self.event is not None and not (self.loss or self.criterion):
            return TARGETS["survival"]
        return BY_LOSS[self.loss] if self.loss else BY_CRITERION.get(self.criterion or "")

    @property
    def stated_task(self) -> str | None:
        task = self.stated_target.task if self.stated_target else self.task
        if self.task not in (None, task):
            typed = f"--loss {self.loss}" if self.loss else f"--criterion {self.criterion}"
            raise InputError(f"{typed} is for {task}, not {self.task}")
        return task


def fit_options(command: Any) -> Any:
    command = reading_section(command)
    for heading in reversed(_HEADINGS):
        options = []
        for own in fields(FitOptions):
            how = dict(own.metadata)
            if how.pop("heading", None) == heading:
                options.append(click.option(f"--{own.name.replace('_', '-')}", **how))
        options += [setting_option(name) for name, own in DECLARED.items() if own.topic == heading]
        command = section(heading, *options)(command)
    return command
