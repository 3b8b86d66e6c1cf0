"""Conditions in words, for the text, the navigator and the plots alike."""

import math
import re
from dataclasses import dataclass, replace

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.text import literal
from gpucart.tree.conditions import Condition, side_of
from gpucart.tree.records import SUBSET

_LEVELS_WIDTH = 40  # characters
LONG_LIST = 200  # even a full report abridges one beyond this, where that loses nothing
# Past nine digits, a brief cut shows six, or as many as reach the first decimal.
_LONG_NUMBER = re.compile(r"(-?)(0\.0*|)([\d.]{11,})(e.*|)")
_BRIEF_DIGITS = 6
OR_MISSING = " (or missing)"
_UNCLEAR_LEVEL = re.compile(r'^$|^[ "]| $|[,{}]|^\.\.\.$')


@dataclass(frozen=True)
class Phrasing:
    model: TreeModel
    levels_width: int | None = _LEVELS_WIDTH  # a longer list is abridged; None lists all
    range_width: int | None = None  # likewise for an ordered category, if it differs
    brief: bool = False  # long cuts trail off
    typeset: bool = False  # ≤ in place of <=
    rounded: bool = False  # a midpoint sheds its rounding error, as in 17.450000000000003

    def side(self, split: np.void, right: bool = False) -> str:
        return self.condition(side_of(self.model, split, right))

    def condition(self, condition: Condition) -> str:
        name, feature = self.name(condition.feature), condition.feature
        if condition.above is not None and condition.at_most == math.inf:
            condition = replace(condition, at_most=None)
        if condition.above is not None and condition.at_most is not None and condition.has_values:
            sign = self._sign("<=" if self._falls_short(feature, condition.above) else "<")
            name = f"{self.cut(feature, condition.above)} {sign} {name}"
            condition = replace(condition, above=None)
        return f"{name} {self.test(condition)}"

    def test(self, condition: Condition) -> str:
        """What follows the variable's name, for one side of a split."""
        if not condition.has_values:  # an earlier split on it may have left its gaps to surrogates
            return "is missing" if condition.or_missing else "is missing (and sent this way above)"
        labels, codes = self.model.schema.columns.levels[condition.feature], condition.codes
        is_every_level = labels is not None and codes is not None and len(codes) == len(labels)
        if is_every_level or (condition.above, condition.at_most) == (None, math.inf):
            return "is present"
        return self._values(condition) + OR_MISSING * condition.or_missing

    def _values(self, condition: Condition) -> str:
        feature = condition.feature
        for cut, signs in ((condition.above, (">", ">=")), (condition.at_most, ("<=", "<"))):
            if cut is not None:
                sign = self._sign(signs[self._falls_short(feature, cut)])
                return f"{sign} {self.cut(feature, cut)}"
        columns = self.model.schema.columns
        labels = columns.levels[feature]
        assert labels is not None
        width = (columns.ordered[feature] and self.range_width) or self.levels_width
        return f"in {self._level_set(labels[condition.codes], width)}"

    def name(self, feature: int) -> str:
        return literal(self.model.schema.columns.name(feature))

    def cut(self, feature: int, cut: float) -> str:
        columns = self.model.schema.columns
        if feature in columns.time_units:
            moment = str(columns.moment(feature, cut))
            if "T" not in moment:
                return moment
            zone = " UTC" if feature in columns.zoned else ""
            return moment.replace("T", " ").rstrip("0").removesuffix(".") + zone
        if self._falls_short(feature, cut):
            cut = math.nextafter(cut, math.inf)
        elif self.rounded and _is_round(below := math.nextafter(cut, -math.inf)):
            # A midpoint lies above the lower of its two values, so no row lies between.
            cut = cut if _is_round(cut) else below
        text = repr(cut).removesuffix(".0")
        return _trailed_off(text) if self.brief else text

    def _falls_short(self, feature: int, cut: float) -> bool:
        """Whether the next double is a round number, so that `<` says the same in fewer digits."""
        if feature in self.model.schema.columns.time_units:
            return False
        return _is_round(math.nextafter(cut, math.inf)) and not _is_round(cut)

    def _sign(self, sign: str) -> str:
        return {"<=": "≤", ">=": "≥"}.get(sign, sign) if self.typeset else sign

    def _level_set(self, labels: np.ndarray, most: int | None) -> str:
        """An abridged list keeps its last level, where an ordered category's range ends."""
        texts, width = [], 0
        for label in labels:
            texts.append(level_text(label))
            width += len(texts[-1]) + 2
            if most is not None and width > most and len(labels) > max(len(texts), 3):
                first = ", ".join(texts[:-1] or texts)
                return f"{{{first}, ..., {level_text(labels[-1])}}} ({len(labels):,} levels)"
        return f"{{{', '.join(texts)}}}"


def full_phrasing(model: TreeModel) -> Phrasing:
    """Lists every level, except that the ends of a long range stand for it."""
    return Phrasing(model, None, range_width=LONG_LIST)


def brief_phrasing(model: TreeModel, splits: np.ndarray) -> Phrasing:
    """For a report that shows just these splits."""
    return Phrasing(model, brief=not _has_close_cuts(splits))


def drawn_phrasing(model: TreeModel, levels_width: int) -> Phrasing:
    is_coarse = not _has_close_cuts(model.tree.nodes)
    return Phrasing(model, levels_width, brief=is_coarse, typeset=True, rounded=is_coarse)


def _is_round(value: float) -> bool:
    return math.isfinite(value) and float(f"{value:.13g}") == value


def _has_close_cuts(nodes: np.ndarray) -> bool:
    """Whether two cuts of one variable differ only past fifteen digits."""
    at_cut = (nodes["feature"] >= 0) & (nodes["kind"] != SUBSET)
    cuts = set(zip(nodes["feature"][at_cut].tolist(), nodes["cut"][at_cut].tolist(), strict=True))
    return len({(feature, f"{cut:.15g}") for feature, cut in cuts}) < len(cuts)


def _trailed_off(text: str) -> str:
    if not (parts := _LONG_NUMBER.fullmatch(text)):
        return text
    sign, zeros, digits, exponent = parts.groups()
    if not zeros and "." not in digits:
        return text
    kept = max(_BRIEF_DIGITS + ("." in digits), digits.find(".") + 2)
    if kept >= len(digits):
        return text
    return f"{sign}{zeros}{re.sub(r'(?<=[0-9])0+$', '', digits[:kept])}…{exponent}"


def level_text(label: object) -> str:
    """In quotes, if it could pass for other levels or for the end of the list."""
    text = literal(label)
    return '"' + text.replace('"', '""') + '"' if _UNCLEAR_LEVEL.search(text) else text
