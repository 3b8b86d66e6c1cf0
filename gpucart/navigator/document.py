"""Put the page's template, styles, scripts and data into one file."""

import base64
import hashlib
import html
import json
import os
from importlib.resources import files
from string import Template

from gpucart.cart.model import TreeModel
from gpucart.checks import check_count
from gpucart.errors import InputError
from gpucart.navigator.contents import page_data
from gpucart.navigator.trees import KnownClasses
from gpucart.report.summary import title
from gpucart.table.writing import atomic_path

MAX_NODES = 3001
MAX_BYTES = 5_000_000
_STYLES = "page", "drawings", "panels", "print"
# They share one scope, and the last starts the page.
_SCRIPTS = (
    *("dom", "model", "numbers", "rules", "charts", "curve", "tree_marks", "tree", "tree_input"),
    *("details", "segments", "classes", "survival", "picture", "sql", "take_away", "panels"),
    *("address", "main"),
)


def to_html(
    model: TreeModel,
    path: str | os.PathLike[str] | None = None,
    *,
    target: str | None = None,
    model_file: str | None = None,
    max_nodes: int | None = None,
) -> str:
    """The navigator as one page that needs no network, written to `path` if that is given.

    `target` names what the tree predicts. With `model_file`, the page offers shell commands on that
    file in place of Python calls. By default it holds up to 3,001 nodes, and fewer if it would pass
    5 MB; `max_nodes` sets another number, whatever the size.
    """
    if max_nodes is None:
        page = _page_within_limit(model, target, model_file)
    else:
        check_count("max_nodes", max_nodes, 1)
        page = _page(model, target, model_file, max_nodes, {})
    if path is not None:
        with atomic_path(path) as temporary:
            temporary.write_bytes(page.encode())
    return page


def inline_html(model: TreeModel | str, height: int = 900) -> str:
    """A frame for a notebook, around a model's page or one that `to_html` returned.

    It is sandboxed, so that neither the page nor the notebook can touch the other.
    """
    page = model if isinstance(model, str) else to_html(model)
    # Escaping less than html.escape does keeps notebooks small: the data is full of double quotes.
    source = page.replace("&", "&amp;").replace("'", "&#39;").replace("<", "&lt;")
    return (
        f'<iframe title="Tree navigator" sandbox="allow-scripts allow-downloads" '
        f"style=\"width:100%;height:{height:d}px;border:0\" srcdoc='{source}'></iframe>"
    )


def _page_within_limit(model: TreeModel, target: str | None, model_file: str | None) -> str:
    n_nodes = min(MAX_NODES, len(model.sequence.largest.nodes))
    known: KnownClasses = {}  # they take most of the time, and a smaller page needs them again
    while True:
        page = _page(model, target, model_file, n_nodes, known)
        if (size := len(page.encode())) < MAX_BYTES:
            return page
        if n_nodes == 1:
            raise InputError("the model's names alone fill 5 MB; set max_nodes for a larger page")
        n_nodes = max(1, int(n_nodes * min(0.7, 0.9 * MAX_BYTES / size)))


def _page(
    model: TreeModel,
    target: str | None,
    model_file: str | None,
    max_nodes: int,
    known: KnownClasses,
) -> str:
    data = page_data(model, target, model_file, max_nodes, known)
    scripts = "\n".join(_source(f"{name}.js") for name in _SCRIPTS)
    script = f'"use strict";\n{scripts}'
    return Template(_source("page.html")).substitute(
        title=html.escape(title(model, target)),
        style="\n".join(_source(f"{name}.css") for name in _STYLES),
        # With no "<" in the data, no name can end its element.
        data=json.dumps(data, separators=(",", ":"), allow_nan=False).replace("<", "\\u003c"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _source(name: str) -> str:
    return (files(__package__) / "page" / name).read_text(encoding="utf-8")
