"""Names for variables and results that clash with nothing."""

import csv
import re
import unicodedata
from collections.abc import Callable, Iterable

from gpucart.errors import InputError
from gpucart.export.columns import Column
from gpucart.export.exported import Exported
from gpucart.model.scoring import probability_names

_LONGEST = 48


class Namer:
    """Hands out names that differ in more than case from each other and from those `taken`."""

    def __init__(self, taken: Iterable[str]) -> None:
        self._last_suffix = dict.fromkeys(map(str.lower, taken), 1)

    def fresh(self, wanted: str) -> str:
        name, key = wanted, wanted.lower()
        while name.lower() in self._last_suffix:
            self._last_suffix[key] += 1
            name = f"{wanted}_{self._last_suffix[key]}"
        self._last_suffix[name.lower()] = 1
        return name


def identifiers(columns: Iterable[Column], reserved: Iterable[str]) -> dict[Column, str]:
    """Lower-case ASCII, starting with a letter. Languages keep other names for their own use."""
    namer, found = Namer(reserved), {}
    for column in columns:
        letters = unicodedata.normalize("NFKD", column.name).casefold().encode("ascii", "ignore")
        words = "_".join(re.findall("[a-z0-9]+", letters.decode()))[:_LONGEST]
        if not words[:1].isalpha():
            words = f"x_{words}" if words else f"x{column.position}"
        found[column] = namer.fresh(words)
    return found


def result_names(exported: Exported, allowed: Callable[[str], str] = str) -> list[str]:
    """Of the prediction, a tree's NODE and each probability, beside the predictors.

    `allowed` gives the nearest name that the language takes.
    """
    classes = exported.schema.classes if exported.probability_of else None
    wanted = [*exported.results_wanted, *probability_names(classes)]
    return list(map(Namer(exported.names).fresh, map(allowed, wanted)))


def refuse_case_twins(exported: Exported, language: str) -> None:
    """For languages that ignore the case of names, and so could read the wrong column."""
    used = {column.name.lower(): column.name for column in exported.used}
    for name in exported.names:
        if (twin := used.get(name.lower(), name)) != name:
            raise InputError(
                f"{language} cannot tell the columns {name!r} and {twin!r} apart; rename one"
            )


def table_parts(table: str) -> list[str]:
    try:
        parts = next(csv.reader([table], delimiter=".", strict=True))
    except csv.Error:
        parts = []
    if not parts or not all(parts):
        raise InputError(
            f"{table!r} is not a table's name; write name or schema.name, "
            "with double quotes around a part that holds a dot"
        )
    return parts
