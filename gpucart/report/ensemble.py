"""The report of a forest or a boosted model."""

from typing import Any

import numpy as np

from gpucart.ensemble.model import Ensemble
from gpucart.ensemble.out_of_bag import is_round_number
from gpucart.report.data import plain, records
from gpucart.report.importance import importance_lines
from gpucart.report.summary import constraint_lines, note_paragraphs
from gpucart.text import aligned, counted, literal, number, paragraphs

_SHOWN_SETTINGS = {
    "forest": ("max_features", "max_depth", "min_samples_leaf", "max_samples"),
    "boosting": ("learning_rate", "max_depth", "min_samples_leaf", "subsample", "max_features"),
}


def summarise_ensemble(ensemble: Ensemble, target: str | None = None, full: bool = False) -> str:
    return paragraphs(
        [
            data_lines(ensemble, target),
            *note_paragraphs(ensemble),
            _history_lines(ensemble, full),
            test_lines(ensemble),
            importance_lines(ensemble, full) or [no_importance(ensemble)],
        ]
    )


def no_importance(ensemble: Ensemble) -> str:
    if len(ensemble.trees.steps):
        return "No variable helped on rows that the trees did not see."
    return "No tree has a split, so no variable matters."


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
        "leaf_shrink": ensemble.shrink,
        "tests": list(records(ensemble.test_table())),
        "history": {
            "rounds": plain(history.rounds),
            "train": plain(in_units(history.train)),
            "held_out": plain(in_units(history.held_out)),
        },
        "importance": list(records(ensemble.importances())),
    }


def data_lines(ensemble: Ensemble, target: str | None) -> list[str]:
    schema, root, settings = ensemble.schema, ensemble.root, ensemble.settings
    task, within = schema.target.words.title, schema.target.words.title_within
    title = f"{task} forest" if ensemble.kind == "forest" else f"Boosted {within} trees"
    size = counted(len(ensemble.trees), "tree")
    shrunk = f", shrunk with a strength of {number(ensemble.shrink)}" if ensemble.shrink else ""
    if ensemble.trees_per_round > 1:
        size += f" in {counted(ensemble.n_rounds, 'round')}"
    names = *schema.target.parameters, *_SHOWN_SETTINGS[ensemble.kind]
    shown = [name for name in names if settings.get(name) is not None]
    return [
        f"{title}{f' for {literal(target)}' if target else ''}: {counted(root.n_rows, 'row')}, "
        f"{counted(schema.columns.count, 'predictor')}, {literal(ensemble.engine_name)} engine",
        f"{size}, with {counted(ensemble.n_leaves, 'terminal node')} in all{shrunk}",
        "Settings: " + ", ".join(f"{name} = {literal(settings[name])}" for name in shown),
        *constraint_lines(ensemble),
        *schema.target.root_lines(root.estimate, root.error, schema.units),
    ]


def _history_lines(ensemble: Ensemble, full: bool) -> list[str]:
    history, schema = ensemble.history, ensemble.schema
    if not len(history.rounds):
        return []
    if ensemble.loss is None:
        errors = (schema.target.error_text(error, schema.units) for error in history.held_out)
        rows = [[f"{n:,}", error] for n, error in zip(history.rounds, errors, strict=True)]
        heading = f"Out-of-bag {schema.target.words.loss} as the forest grew"
        return [heading, *aligned([["Trees", "Error"], *rows], ">>")]

    stopping = not np.isnan(history.held_out).all()
    curves = [history.train, history.held_out] if stopping else [history.train]
    rows = [["Round", *["Training", "Validation"][: len(curves)], ""]]
    for i, rounds in enumerate(history.rounds.tolist()):
        if full or is_round_number(rounds) or rounds in (0, ensemble.n_rounds, history.rounds[-1]):
            losses = (number(ensemble.in_units(curve[i])) for curve in curves)
            rows.append(
                [f"{rounds:,}", *losses, "kept" if stopping and rounds == ensemble.n_rounds else ""]
            )
    return [f"{ensemble.loss.title} by round", *aligned(rows, ">" * (1 + len(curves)) + "<")]


def test_lines(ensemble: Ensemble) -> list[str]:
    target, units, rows = ensemble.schema.target, ensemble.schema.units, []
    if not ensemble.tests:
        return [f"Test {target.words.loss}: none (this model was not tested)"]
    for test in ensemble.tests:
        source = f"({'on' if test.method.endswith('rows') else 'by'} {literal(test.method)})"
        error = target.error_text(test.error, units)
        rows += [[f"Test {target.words.loss}", error, source], target.test_row(test)]
    return aligned(rows, "<><")
