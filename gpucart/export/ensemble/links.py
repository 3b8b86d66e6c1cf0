"""How a row's scores become its estimates, written once for every language.

A formula repeats the engines' operations in their order, so that it gives the same bits. It may use
+ - * /, `max`, `floor`, `two_to`, `score`, and the names of earlier stages.
"""

import re
from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple


class Stage(NamedTuple):
    """A value for each of the model's outputs or, with `fold`, one for them all."""

    name: str
    formula: str  # with `fold`, just the name of what is folded
    fold: Literal["largest", "sum"] | None = None  # the sum is taken from the first to the last


def _exponential(of: str) -> list[Stage]:
    """Gives `power`. Its twin is engine/ensemble/exponential.py."""
    series = "1.0"
    for n in range(13, 0, -1):  # in this form, parsers need little stack
        series = f"({series} * (rest * {1 / n!r}) + 1.0)"
    return [
        Stage("x", f"max({of}, -700.0)"),
        Stage("halvings", "floor(x * 1.4426950408889634 + 0.5)"),
        Stage("rest", "(x - halvings * 0.6931471803691238) - halvings * 1.9082149292705877e-10"),
        Stage("power", f"{series} * two_to(halvings)"),
    ]


# By `Ensemble.link`, from the number of rounds. The last stage is `estimate`.
LINKS: dict[str, Callable[[int], list[Stage]]] = {
    "identity": lambda rounds: [Stage("estimate", "score")],
    "mean": lambda rounds: [Stage("estimate", f"score / {rounds}.0")],
    "exponential": lambda rounds: [
        *_exponential("0.0 - max(0.0 - score, -700.0)"),
        Stage("estimate", "power"),
    ],
    "softmax": lambda rounds: [
        Stage("top", "score", "largest"),
        *_exponential("score - top"),
        Stage("total", "power", "sum"),
        Stage("estimate", "power / total"),
    ],
}
LINEAR_LINKS = "identity", "mean"

_TOKEN = re.compile(r"(?P<call>[a-z_]+)\(|(?P<name>[a-z]+)|[0-9][0-9.]*(e[-+][0-9]+)?")


def spelled(
    formula: str,
    names: Mapping[str, str],
    calls: Mapping[str, str],
    number: Callable[[float], str] = repr,
) -> str:
    """The formula in a language. `calls` has each function's text up to its first argument."""

    def spell(token: re.Match[str]) -> str:
        if token["call"]:
            return calls[token["call"]]
        return names[token["name"]] if token["name"] else number(float(token[0]))

    return _TOKEN.sub(spell, formula)


def indexed(stages: list[Stage]) -> dict[str, str]:
    """The names in a loop over the outputs, whose counter is k."""
    return {"score": "score[k]"} | {s.name: s.name if s.fold else f"{s.name}[k]" for s in stages}
