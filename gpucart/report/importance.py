"""Which predictors matter, to a tree or to an ensemble."""

import numpy as np

from gpucart.model.fitted import FittedModel
from gpucart.text import aligned, literal

_MAX_VARIABLES = 10


def ranked_importances(
    model: FittedModel, most: int | None
) -> tuple[list[tuple[str, float, float]], int]:
    """Names, shares, and shares earned as a splitter; and how many variables have any.

    With a limit, those that have none are left out too.
    """
    total, as_primary = model.gains_by_column()
    gains = np.array([total, total if as_primary is None else as_primary])
    share, primary = gains / (total.sum() or 1.0)
    n_used = int(np.count_nonzero(share))
    shown = np.argsort(-share, kind="stable")[: None if most is None else min(n_used, most)]
    names = (literal(model.schema.columns.name(j)) for j in shown.tolist())
    return list(zip(names, share[shown].tolist(), primary[shown].tolist(), strict=True)), n_used


def importance_lines(model: FittedModel, full: bool) -> list[str]:
    """None if the model has no split."""
    ranked, n_used = ranked_importances(model, None if full else _MAX_VARIABLES)
    if not n_used:
        return []
    rows = [["Variable", "Importance", "As splitter"]]
    rows += [[name, f"{share:.1%}", f"{own:.1%}" if own else "-"] for name, share, own in ranked]
    heading, alignment = (
        "Variable importance: shares of the gain, as a splitter or a surrogate",
        "<>>",
    )
    if model.kind != "tree":  # its surrogates earn nothing
        where = "on unseen rows" if getattr(model, "are_gains_unseen", False) else "of all splits"
        heading, alignment = f"Variable importance: shares of the gain {where}", "<>"
    if len(ranked) < n_used:
        heading += f" (the top {len(ranked)} of {n_used:,})"
    return [heading, *aligned([row[: len(alignment)] for row in rows], alignment)]
