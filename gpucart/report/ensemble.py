"""The report of a forest or a boosted model."""

from typing import Any

import numpy as np

from gpucart.ensemble.forest import is_round_number
from gpucart.ensemble.model import Ensemble, Test
from gpucart.report.data import plain
from gpucart.table.sample import Schema
from gpucart.text import aligned, counted, literal, number, paragraphs, wrapped

_MAX_VARIABLES = 10
_SHOWN_SETTINGS = {
    "forest": ("max_features", "max_depth", "min_samples_leaf", "max_samples"),
    "boosting": ("learning_rate", "max_depth", "min_samples_leaf", "subsample", "max_features"),
}


def summarise_ensemble(ensemble: Ensemble, target: str | None = None, full: bool = False) -> str:
    return paragraphs(
        [
            _data_lines(ensemble, target),
            *(wrapped(f"Note: {literal(note)}") for note in ensemble.notes),
            _history_lines(ensemble, full),
            _test_lines(ensemble),
            importance_lines(ensemble, full),
        ]
    )


def ensemble_data(ensemble: Ensemble, target: str | None) -> dict[str, Any]:
    """The report's figures, for JSON."""
    history, in_units = ensemble.history, ensemble.in_units
    return {
        "model": ensemble.kind,
        "target": target,
        "classes": plain(ensemble.schema.classes),
        "settings": ensemble.settings,
        "notes": list(ensemble.notes),
        "trees": len(ensemble.trees),
        "leaves": ensemble.n_leaves,
        "tests": [
            {"method": test.method}
            | {name: plain(in_units(getattr(test, name))) for name in Test._fields[1:]}
            for test in ensemble.tests
        ],
        "history": {
            "rounds": plain(history.rounds),
            "train": plain(in_units(history.train)),
            "held_out": plain(in_units(history.held_out)),
        },
        "importance": [
            {"feature_name": name, "share": float(share)}
            for name, share in zip(*ensemble.importances().values(), strict=True)
        ],
    }


def error_name(schema: Schema) -> str:
    return "mean squared error" if schema.classes is None else "misclassification rate"


def error_text(schema: Schema, error: float) -> str:
    return number(schema.units.mean_loss(error)) if schema.classes is None else f"{error:.2%}"


def r_squared(error: float, root_error: float) -> float:
    return 1 - error / root_error if root_error else float(error == 0)


def _data_lines(ensemble: Ensemble, target: str | None) -> list[str]:
    schema, root, settings = ensemble.schema, ensemble.root, ensemble.settings
    task = "regression" if schema.classes is None else "classification"
    title = f"{task.capitalize()} forest" if ensemble.kind == "forest" else f"Boosted {task} trees"
    size = counted(len(ensemble.trees), "tree")
    if ensemble.trees_per_round > 1:
        size += f" in {counted(ensemble.n_rounds, 'round')}"
    shown = [name for name in _SHOWN_SETTINGS[ensemble.kind] if settings.get(name) is not None]
    lines = [
        f"{title}{f' for {literal(target)}' if target else ''}: {counted(root.n_rows, 'row')}, "
        f"{counted(schema.columns.count, 'predictor')}, {literal(ensemble.engine_name)} engine",
        f"{size}, with {counted(ensemble.n_leaves, 'terminal node')} in all",
        "Settings: " + ", ".join(f"{name} = {literal(settings[name])}" for name in shown),
    ]
    if schema.classes is None:
        lines.append(f"Initial mean = {number(schema.units.value(root.estimate[0]))}")
        return [*lines, f"Initial variance = {error_text(schema, root.error)}"]
    initial = f"initial {error_name(schema)} = {error_text(schema, root.error)}"
    return [*lines, f"{counted(len(schema.classes), 'class', 'classes')}; {initial}"]


def _history_lines(ensemble: Ensemble, full: bool) -> list[str]:
    history, schema = ensemble.history, ensemble.schema
    if not len(history.rounds):
        return []
    if ensemble.kind == "forest":
        errors = (error_text(schema, error) for error in history.held_out)
        rows = [[f"{n:,}", error] for n, error in zip(history.rounds, errors, strict=True)]
        heading = f"Out-of-bag {error_name(schema)} as the forest grew"
        return [heading, *aligned([["Trees", "Error"], *rows], ">>")]

    curves, stopping = [history.train], not np.isnan(history.held_out).all()
    curves += [history.held_out] * stopping
    rows = [["Round", *["Training", "Validation"][: len(curves)], ""]]
    for i, rounds in enumerate(history.rounds.tolist()):
        if full or is_round_number(rounds) or rounds in (0, ensemble.n_rounds, history.rounds[-1]):
            losses = (number(ensemble.in_units(curve[i])) for curve in curves)
            rows.append(
                [f"{rounds:,}", *losses, "kept" * (stopping and rounds == ensemble.n_rounds)]
            )
    heading = "Mean squared error" if schema.classes is None else "Log loss"
    return [f"{heading} by round", *aligned(rows, ">" * (1 + len(curves)) + "<")]


def _test_lines(ensemble: Ensemble) -> list[str]:
    if not ensemble.tests:
        return [f"Test {error_name(ensemble.schema)}: none (this model was not tested)"]
    schema, rows = ensemble.schema, []
    for test in ensemble.tests:
        source = f"({'on' if test.method.endswith('rows') else 'by'} {literal(test.method)})"
        rows.append([f"Test {error_name(schema)}", error_text(schema, test.error), source])
        if schema.classes is None:
            explained = r_squared(test.error, test.root_error)
            rows.append(["Test R² against the training mean", f"{explained:.3f}", ""])
        else:
            baseline = f"(the classes' shares alone score {test.root_squared_error:.4f})"
            rows.append(["Test Brier score", f"{test.squared_error:.4f}", baseline])
    return aligned(rows, "<><")


def importance_lines(ensemble: Ensemble, full: bool) -> list[str]:
    table = ensemble.importances()
    share, n_used = table["share"], int(np.count_nonzero(table["share"]))
    if not n_used:
        return ["No tree has a split, so no variable matters."]
    shown = np.argsort(-share, kind="stable")[: None if full else min(n_used, _MAX_VARIABLES)]
    rows = [[literal(table["feature_name"][j]), f"{share[j]:.1%}"] for j in shown]
    top = f" (the top {len(shown)} of {n_used:,})" * (len(shown) < n_used)
    heading = f"Variable importance: shares of the gain of all splits{top}"
    return [heading, *aligned([["Variable", "Importance"], *rows], "<>")]
