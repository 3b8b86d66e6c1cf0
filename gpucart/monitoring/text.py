"""The report of `gpucart monitor`, in words and for programs."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.model.fitted import FittedModel
from gpucart.monitoring.drift import Drift
from gpucart.report.data import plain, records
from gpucart.report.leaf_rules import leaf_rules
from gpucart.report.scoring import figure_lines
from gpucart.report.segment_text import measure_name, measure_text, shortened
from gpucart.text import aligned, counted, listed, literal, paragraphs, wrapped
from gpucart.tree.results import ResultTable

_MAX_LINES = 25
_LEVELS_WIDTH = 20  # characters; a longer list would push the rest of a rule out of its line
_LARGE_CHANGE = 0.05  # in the share of rows with a gap or an unseen level
_SHIFTS = (0.25, "a major shift"), (0.1, "a moderate shift"), (0, "little change")

Writer = Callable[[float], str]


def drift_data(drift: Drift) -> dict[str, Any]:
    """For `write_json`."""
    single = "n_rows", "n_labelled", "psi", "psi_by_chance", "predicted", "auc", "brier", "notes"
    data = {"class": plain(drift.label), **{name: plain(getattr(drift, name)) for name in single}}
    for name in ("overall", "figures"):
        data[name] = {key: plain(value) for key, value in getattr(drift, name).items()}
    tables = {"leaves": drift.leaves, "bands": drift.bands, "columns": drift.columns}
    return data | {name: table and records(table) for name, table in tables.items()}


def summarise_drift(drift: Drift, model: FittedModel, earlier: str, full: bool = False) -> str:
    """`earlier` names the rows that the new ones are set beside."""
    name, write = measure_name(model, drift.label), measure_text(model)
    heading = [f"{counted(drift.n_rows, 'new row')}, beside {earlier}", *_stability_lines(drift)]
    heading.append(f"Predicted {name}, on average: {write(drift.predicted)}")
    if moved := drift.columns["feature_name"][_changes(drift.columns) >= _LARGE_CHANGE].tolist():
        heading += wrapped(f"Gaps or unseen levels moved by 5 points or more in {listed(moved, 8)}")
    parts = [heading, *(wrapped(f"Note: {note}") for note in drift.notes)]
    if drift.leaves is not None:
        assert isinstance(model, TreeModel)
        rules = drift.leaves["rule"] if full else leaf_rules(model, _LEVELS_WIDTH)["rule"]
        parts.append(_share_lines(ResultTable(drift.leaves, rule=rules), "leaf", write, full))
    elif "psi" in drift.bands:
        parts.append(_share_lines(drift.bands, "band", write, full))
    parts.append(_column_lines(drift.columns, full))
    if drift.n_labelled:
        expected, actual, low, high = (
            write(drift.overall[key]) for key in ("expected", "actual", "low", "high")
        )
        parts.append(
            [
                f"In {counted(drift.n_labelled, 'labelled row')}, the {name} is {actual} "
                f"({low} to {high}); {expected} was expected",
                *figure_lines(drift.figures),
            ]
        )
        if drift.leaves is not None:
            title = "Expected against actual, by leaf"
            parts.append([title, *_outcome_lines(drift.leaves, "leaf", write, full)])
        title = "Calibration, by band of similar predictions"
        parts.append([title, *_outcome_lines(drift.bands, "band", write, full)])
        parts.append(
            ["Low to High is a 95% interval; + or - says that it is above or below the expected."]
        )
    return paragraphs(parts)


def _stability_lines(drift: Drift) -> list[str]:
    if math.isnan(drift.psi):
        return []
    verdict = next(words for least, words in _SHIFTS if drift.psi >= least)
    if _SHIFTS[-2][0] <= drift.psi <= drift.psi_by_chance:
        verdict = f"but with so few rows, chance alone gives up to {drift.psi_by_chance:.3f}"
    return [f"Population stability index: {drift.psi:.3f}, {verdict}"]


def _share_lines(table: ResultTable, key: str, write: Writer, full: bool) -> list[str]:
    shown = _largest(table["psi"], full)
    rows = [[_heading(key), "Predicted", "Rows now", "Share then", "Share now", "PSI", ""]]
    rows[0][-1] = "Rule" if "rule" in table else ""
    for i in shown:
        shares = (f"{table[name][i]:.1%}" for name in ("share_then", "share"))
        figures = write(table["predicted"][i]), f"{table['n'][i]:,}", *shares
        rule = shortened(table["rule"][i], full) if "rule" in table else ""
        rows.append([str(table[key][i]), *figures, f"{table['psi'][i]:.3f}", rule])
    return [*aligned(rows, ">>>>>><"), *_left_out(shown, table, "leaves that moved most")]


def _changes(columns: ResultTable) -> np.ndarray:
    gaps, unseen = (np.abs(columns[name] - columns[f"{name}_then"]) for name in ("gaps", "unseen"))
    return np.nan_to_num(gaps) + unseen


def _column_lines(table: ResultTable, full: bool) -> list[str]:
    change = _changes(table)
    telling = np.flatnonzero(table["gaps"] + table["unseen"] + change)
    if not len(telling):
        return ["No predictor has a gap or an unseen level."]
    shown = telling[np.argsort(-change[telling], kind="stable")][: None if full else _MAX_LINES]
    names = {"gaps_then": "Gaps then", "gaps": "Gaps now", "unseen_then": "Unseen then"}
    if not table["unseen_then"].any():
        del names["unseen_then"]
    names["unseen"] = "Unseen levels"
    rows = [["Predictor", *names.values(), "Such as" if table["unseen"].any() else ""]]
    for j in shown:
        examples = listed(table["unseen_examples"][j], 5)
        shares = (_share(table[name][j]) for name in names)
        rows.append([literal(table["feature_name"][j]), *shares, examples])
    lines = aligned(rows, "<" + ">" * len(names) + "<")
    if len(shown) < len(telling):
        lines.append(f"Shown: the {len(shown)} that changed most; --full shows {len(telling):,}.")
    return lines


def _outcome_lines(table: ResultTable, key: str, write: Writer, full: bool) -> list[str]:
    expected, low, high = table["expected"], table["low"], table["high"]
    is_off = (expected < low) | (expected > high)
    is_off &= ~np.isclose(expected, table["actual"], rtol=1e-12, atol=0)  # rounding is no change
    shown = _largest(table["n_labelled"] + is_off * table["n_labelled"].max(), full)
    rows = [[_heading(key), "Rows", "Expected", "Actual", "Low", "High", ""]]
    for i in shown[table["n_labelled"][shown] > 0]:
        figures = (write(table[name][i]) for name in ("expected", "actual", "low", "high"))
        sign = ("+" if expected[i] < low[i] else "-") if is_off[i] else ""
        rows.append([str(table[key][i]), f"{table['n_labelled'][i]:,}", *figures, sign])
    return [*aligned(rows, ">>>>>><"), *_left_out(shown, table, "leaves that are off, or largest")]


def _heading(key: str) -> str:
    return "NODE" if key == "leaf" else "Band"


def _largest(merit: np.ndarray, full: bool) -> np.ndarray:
    return np.sort(np.argsort(-merit, kind="stable")[: None if full else _MAX_LINES])


def _left_out(shown: np.ndarray, table: ResultTable, which: str) -> list[str]:
    if len(shown) == len(table):
        return []
    return [f"Shown: the {len(shown)} {which}; --full shows all {len(table):,}."]


def _share(share: float) -> str:
    return "unknown" if math.isnan(share) else "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"
