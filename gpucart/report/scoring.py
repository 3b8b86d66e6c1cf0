"""The reports of scoring a file, and of least squares on a tree's node dummies."""

import math

from gpucart.analysis.verification import LeastSquares
from gpucart.targets.accuracy import Accuracy
from gpucart.text import aligned, counted, literal, number, paragraphs, wrapped

_MAX_NODES = 200
_FORMS = {"Misclassification rate": ".2%", "R²": ".5f", "Deviance explained": ".5f"}
_FORMS |= {"ROC AUC": ".4f", "Brier score": ".4f", "Concordance": ".4f"}


def accuracy_lines(accuracy: Accuracy, target: str, weight: str | None) -> list[str]:
    heading = f"Against {literal(target)} in {counted(accuracy.n_rows, 'row')}{_weighted(weight)}"
    return [heading, *figure_lines(accuracy.figures())]


def figure_lines(figures: dict[str, float]) -> list[str]:
    rows = [[name, _figure(value, _FORMS.get(name, ""))] for name, value in figures.items()]
    return aligned(rows, "<>")


def summarise_least_squares(
    fit: LeastSquares, target: str, weight: str | None, n_read: int, n_trained: int, full: bool
) -> str:
    dummies = counted(len(fit.nodes["leaf"]), "node dummy", "node dummies")
    data = [
        ["Records read", f"{n_read:,}"],
        ["Records kept", f"{fit.n_rows:,}"],
        [f"Mean of {literal(target)}", _figure(fit.mean)],
        ["Residual standard error", _figure(fit.residual_se)],
        ["Residual degrees of freedom", f"{fit.residual_df:,}"],
    ]
    shares = [
        ["R² (as with a constant)", _figure(fit.r2, ".5f")],
        ["Adjusted R²", _figure(fit.adjusted_r2, ".5f")],
        ["Uncentred R²", _figure(fit.uncentred_r2, ".5f")],
        ["1 − training relative error", _figure(fit.tree_r2, ".5f")],
    ]
    verdict = "R² equals 1 − training relative error, as it must on the training rows."
    if not fit.agrees:
        verdict = (
            f"R² differs from 1 − training relative error, by {fit.r2 - fit.tree_r2:.2g}. So these "
            f"are not the {counted(n_trained, 'row')}, or not the weights, that grew the tree."
        )
    return paragraphs(
        [
            [f"Least squares of {literal(target)} on {dummies}{_weighted(weight)}"],
            aligned(data, "<>"),
            _node_lines(fit, full),
            aligned(shares, "<>"),
            wrapped(verdict),
        ]
    )


def _node_lines(fit: LeastSquares, full: bool) -> list[str]:
    columns = [fit.nodes[name] for name in ("leaf", "n", "estimate", "se", "t", "p")]
    rows = [["NODE", "Rows", "Estimate", "Standard error", "t", "p"]]
    shown = (column[: None if full else _MAX_NODES].tolist() for column in columns)
    for leaf, n, estimate, se, t, p in zip(*shown, strict=True):
        # Three decimals, unless that would leave an error with fewer than three digits.
        error = _figure(se, ".3f" if 0.1 <= se < 1 else "")
        chance = "<0.0001" if p < 1e-4 else _figure(p, ".4f")
        rows.append([str(leaf), f"{n:,}", _figure(estimate), error, _figure(t), chance])
    lines = aligned(rows, ">" * len(columns))
    if len(rows) <= len(columns[0]):
        lines.append(f"Shown: the first {_MAX_NODES} of {len(columns[0]):,}; --full shows all.")
    return [*lines, "On the training rows, t and p flatter: the nodes were chosen to fit them."]


def _figure(value: float, form: str = "") -> str:
    return "-" if math.isnan(value) else format(value, form) if form else number(value)


def _weighted(weight: str | None) -> str:
    return f", weighted by {literal(weight)}" if weight else ""
