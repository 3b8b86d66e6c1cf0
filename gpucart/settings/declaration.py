"""A setting is one field of a dataclass: its default, what it may be, and a docstring below it.

The checks, the estimators' docstrings, the command line's options and the manual's tables follow
from that. The docstring's first paragraph is the option's help.
"""

import ast
import functools
import inspect
import itertools
import sys
import textwrap
from dataclasses import dataclass, field, fields
from typing import Any, TypeVar

from gpucart.checks import Allowed

T = TypeVar("T")


def setting(default: T, allowed: Allowed, topic: str | None = None, criterion: str = "") -> T:
    """`topic` is its heading in `gpucart fit --help`; with none, it gets no option by itself.

    `criterion` names the only one that it applies to, if there is one. A subclass may give it
    another default with a plain assignment.
    """
    allowed = allowed.or_none() if default is None else allowed
    return field(
        default=default, metadata={"allowed": allowed, "topic": topic, "criterion": criterion}
    )


@dataclass(frozen=True)
class Declaration:
    name: str
    default: Any
    owner: type  # the class in which it is declared
    allowed: Allowed
    topic: str | None
    criterion: str

    @property
    def paragraphs(self) -> list[str]:
        text = _docstrings(self.owner.__module__).get((self.owner.__name__, self.name), "")
        return [" ".join(paragraph.split()) for paragraph in text.split("\n\n")]


def declarations(settings: type) -> dict[str, Declaration]:
    """By name, each with this class's own default."""
    declared = {
        name: (owner, own.metadata)
        for owner in reversed(settings.__mro__)
        for name, own in vars(owner).get("__dataclass_fields__", {}).items()
        if own.metadata and name in vars(owner)
    }
    return {
        own.name: Declaration(own.name, own.default, declared[own.name][0], **declared[own.name][1])
        for own in fields(settings)
    }


def documented(estimator: type[T]) -> type[T]:
    """Puts the parameters into a class's docstring, before its other sections."""
    lines = ["Parameters", "----------"]
    for own in declarations(estimator).values():
        lines.append(f"{own.name} : {own.allowed.phrase}, default={own.default!r}")
        lines += [f"    {line}" for line in textwrap.wrap(" ".join(own.paragraphs), 88)]
    opening, mark, rest = inspect.cleandoc(estimator.__doc__ or "").partition("\n\nAttributes\n")
    estimator.__doc__ = "\n".join([opening, "", *lines]) + mark + rest
    return estimator


@functools.cache
def _docstrings(module: str) -> dict[tuple[str, str], str]:
    """By class and field. Editors read these from the source too, but Python does not keep them."""
    try:
        source = inspect.getsource(sys.modules[module])
    except (OSError, TypeError):  # a frozen program has none
        return {}
    found = {}
    for owner in ast.parse(source).body:
        for pair in itertools.pairwise(owner.body if isinstance(owner, ast.ClassDef) else []):
            match pair:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                    found[owner.name, name] = inspect.cleandoc(text)  # type: ignore[attr-defined]
    return found
