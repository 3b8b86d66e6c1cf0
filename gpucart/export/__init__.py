"""A model as code in another language.

`exported` gathers what it reads and gives. For a tree, `walk` lays it out and a module per language
spells it. For forests and boosting, see `ensemble` and `sql/sums`.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from gpucart.cart.model import TreeModel
from gpucart.checks import check_choice
from gpucart.ensemble.model import Ensemble
from gpucart.errors import InputError
from gpucart.export import c, dot, java, onnx, pmml, python, sas, sql
from gpucart.export.ensemble import c as ensemble_c
from gpucart.export.ensemble import java as ensemble_java
from gpucart.export.ensemble import python as ensemble_python
from gpucart.export.exported import ExportedEnsemble, ExportedTree


class Language(NamedTuple):
    """A writer gives lines of text, or else the bytes of a file."""

    write_tree: Callable[..., Iterator[str] | bytes]
    write_ensemble: Callable[..., Iterator[str] | bytes] | None
    options: tuple[str, ...] = ()


LANGUAGES = {
    "sql": Language(sql.write, sql.write, ("table", "dialect")),
    "python": Language(python.write, ensemble_python.write),
    "c": Language(c.write, ensemble_c.write, ("name",)),
    "java": Language(java.write, ensemble_java.write, ("name",)),
    "onnx": Language(onnx.write, onnx.write),
    "sas": Language(sas.write, None, ("table",)),
    "pmml": Language(pmml.write, None),
    "dot": Language(dot.write, None),
}


def translate(
    model: TreeModel | Ensemble,
    to: str,
    *,
    table: str | None = None,
    dialect: str | None = None,
    name: str | None = None,
    probabilities: bool | None = None,
) -> Any:
    """Code that gives each row's prediction: text, or for ONNX bytes. See docs/export.md."""
    check_choice("the language", to, tuple(LANGUAGES))
    write_tree, write_ensemble, accepted = LANGUAGES[to]
    options = {"table": table, "dialect": dialect, "name": name}
    options = {option: value for option, value in options.items() if value is not None}
    for option, value in options.items():
        if option not in accepted:
            takers = [name for name, language in LANGUAGES.items() if option in language.options]
            raise InputError(f"{option} goes with {' and '.join(takers)}, not with {to}")
        if not isinstance(value, str):
            raise InputError(f"{option} must be text, not {value!r}")
    n_classes = model.schema.target.n_classes
    if probabilities and not n_classes:
        raise InputError("only a model of classes has probabilities")
    if probabilities is None:  # in SQL and SAS, each would add a column to a table
        probabilities = n_classes == 2 if to == "sql" else to != "sas"
    if isinstance(model, TreeModel):
        code = write_tree(ExportedTree(model, probabilities), **options)
    elif write_ensemble:
        code = write_ensemble(ExportedEnsemble(model, probabilities), **options)
    else:
        able = ", ".join(name for name, language in LANGUAGES.items() if language.write_ensemble)
        raise InputError(f"{to} holds only a single tree; forests and boosting translate to {able}")
    return code if isinstance(code, bytes) else "\n".join(code) + "\n"
