"""One side of a split, in words."""

import numpy as np

from gpucart.engine.grown import ABOVE, SUBSET
from gpucart.model.model import Model
from gpucart.report.text import literal

_LEVELS_WIDTH = 40  # characters


def rule_text(model: Model, rule: np.void, right: bool, exact: bool, whole: bool = False) -> str:
    """What sends a row to one side. `whole` lists every level, and `exact` gives every digit."""
    columns = model.schema.columns
    name, labels = literal(columns.name(rule["feature"])), columns.levels[rule["feature"]]
    above, cut = right ^ (rule["kind"] == ABOVE), float(rule["cut"])
    if labels is None:
        return f"{name} {'>' if above else '<='} {repr(cut) if exact else f'{cut:.15g}'}"
    if rule["kind"] == SUBSET:
        codes, sides = model.tree.subset(cut)
        labels = labels[codes[sides == right]]
    else:
        labels = labels[int(cut) + 1 :] if above else labels[: int(cut) + 1]
    return f"{name} in {_level_set(labels, whole)}"


def need_every_digit(nodes: np.ndarray) -> bool:
    """Fifteen digits hide a midpoint's rounding, but must not merge different cuts."""
    cuts = set(nodes["cut"].tolist())
    return len({f"{cut:.15g}" for cut in cuts}) < len(cuts)


def _level_set(labels: np.ndarray, whole: bool) -> str:
    """An abridged list keeps its last level, where an ordered category's range ends."""
    texts, width = [], 0
    for label in labels:
        texts.append(_level(label))
        width += len(texts[-1]) + 2
        if width > _LEVELS_WIDTH and not whole and len(labels) > max(len(texts), 3):
            first = ", ".join(texts[:-1] or texts)
            return f"{{{first}, ..., {_level(labels[-1])}}} ({len(labels):,} levels)"
    return f"{{{', '.join(texts)}}}"


def _level(label: object) -> str:
    text = literal(label)
    return f'"{text}"' if "," in text or not text else text
