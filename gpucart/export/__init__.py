"""The chosen tree as code in another language.

`exported` puts the tree in users' terms, `walk` lays it out, and a module per language spells it.
"""

from collections.abc import Callable, Iterator

from gpucart.cart.model import Model
from gpucart.checks import check_choice
from gpucart.errors import InputError
from gpucart.export import c, dot, java, pmml, python, sas, sql
from gpucart.export.exported import ExportedTree

# Each language's writer, and the options that it takes.
LANGUAGES: dict[str, tuple[Callable[..., Iterator[str]], tuple[str, ...]]] = {
    "sql": (sql.write, ("table", "dialect")),
    "python": (python.write, ()),
    "c": (c.write, ("name",)),
    "java": (java.write, ("name",)),
    "sas": (sas.write, ("table",)),
    "pmml": (pmml.write, ()),
    "dot": (dot.write, ()),
}


def translate(
    model: Model,
    to: str,
    *,
    table: str | None = None,
    dialect: str | None = None,
    name: str | None = None,
    probabilities: bool | None = None,
) -> str:
    """Code that gives each row's prediction and NODE. docs/export.md describes the options."""
    check_choice("the language", to, tuple(LANGUAGES))
    write, accepted = LANGUAGES[to]
    options = {"table": table, "dialect": dialect, "name": name}
    options = {option: value for option, value in options.items() if value is not None}
    for option, value in options.items():
        if option not in accepted:
            takers = [language for language, (_, taken) in LANGUAGES.items() if option in taken]
            raise InputError(f"{option} goes with {' and '.join(takers)}, not with {to}")
        if not isinstance(value, str):
            raise InputError(f"{option} must be text, not {value!r}")
    if probabilities and model.schema.classes is None:
        raise InputError("only a classification tree has probabilities")
    if probabilities is None:
        probabilities = to not in ("sql", "sas")  # where each would add a column to a table
    return "\n".join(write(ExportedTree(model, probabilities), **options)) + "\n"
