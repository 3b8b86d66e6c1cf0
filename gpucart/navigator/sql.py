"""SQL in parts, which the page's `sql.js` puts together for any tree that it holds whole.

Each split has its condition and each node its results. A frame is the rest of a query: the text
around its count of leaves and its CASEs. Trees that read the same columns share one.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from gpucart.cart.model import TreeModel
from gpucart.errors import InputError
from gpucart.export import sql, translate
from gpucart.export.columns import Column
from gpucart.export.exported import ExportedTree
from gpucart.export.names import Namer
from gpucart.export.sql.case import INDENT, TreeCase
from gpucart.export.sql.cleaning import Cleaning
from gpucart.export.sql.sqlite import Standard
from gpucart.export.walk import READABLE_NESTING
from gpucart.report.outline import splits_by_merit
from gpucart.tree.records import LEFT

_MAX_CONDITIONS = 1_200_000  # characters; the splits that are pruned last come first
_MAX_OWN_FRAME = 30  # columns; a tree that reads more shares the frame of the whole outline


class SqlParts:
    def __init__(self, top: TreeModel) -> None:
        """`record` is None if the model has no SQL. The command on the page gives the reason."""
        self.record: dict[str, Any] | None = None
        self._top, self._frames = top, list[list[str]]()
        self._places: dict[tuple[int, ...], int] = {}  # among the frames, by their columns
        with suppress(InputError):
            self._outline = outline = _exported(top)
            self._dialect = dialect = Standard(["data"], outline.names)
            self._names = self._cleaned_names(outline)
            self._add_frame(_columns(top))
            results = [list(map(dialect.literal, by_node)) for by_node in outline.results]
            self.record = {
                "frames": self._frames,
                "conditions": _conditions(
                    outline, TreeCase(outline.decisions, dialect, self._names)
                ),
                "predictions": results[0],
                "probabilities": results[2:],
                "nesting": [READABLE_NESTING, dialect.nesting],
            }

    def frame_of(self, tree: TreeModel) -> int:
        """The place of its frame. The first is the whole outline's, which serves any tree."""
        if self.record is None or len(tree.tree.nodes) > len(self._top.tree.nodes):
            return 0
        columns = _columns(tree)
        is_new = columns not in self._places and set(columns) <= {c.position for c in self._names}
        if is_new and len(columns) <= _MAX_OWN_FRAME:
            self._add_frame(columns)
        return self._places.get(columns, 0)

    def _add_frame(self, columns: tuple[int, ...]) -> None:
        """It is cut from the query of the first split alone, made to clean all these columns."""
        if not columns:
            frame = [translate(self._top.pruned(depth=0), "sql")]
        else:
            stump = _exported(self._top.pruned(depth=1))
            stump.used = [column for column in self._names if column.position in columns]
            stump.decisions = stump.decisions._replace(column=self._outline.column)
            names = self._cleaned_names(stump)
            if not names.items() <= self._names.items():
                return  # alike names were told apart differently
            case = TreeCase(stump.decisions, self._dialect, names)
            frame = ["".join(f"{line}\n" for line in sql.write(stump))]
            for filling in ("2 leaves", *map(case.giving, stump.results)):
                frame[-1:] = frame[-1].split(filling, 1)
        self._places[columns] = len(self._frames)
        self._frames.append(frame)

    def _cleaned_names(self, exported: ExportedTree) -> dict[Column, str]:
        return Cleaning(exported, self._dialect, Namer(exported.names)).names


def _exported(model: TreeModel) -> ExportedTree:
    """With probabilities where `translate` gives them by default."""
    return ExportedTree(model, model.schema.target.n_classes == 2)


def _columns(model: TreeModel) -> tuple[int, ...]:
    tree = model.tree
    asked = tree.nodes["feature"][tree.shape.inner]
    return tuple(np.union1d(asked, tree.surrogates()[2]["feature"]).tolist())


def _conditions(exported: ExportedTree, case: TreeCase) -> dict[int, str]:
    """By node: what sends a row left. It is indented for a CASE that nests at each left turn."""
    shape = exported.tree.shape
    turns = np.zeros(len(shape.size), int)
    for node, right in zip(shape.inner, shape.right, strict=True):
        turns[node + 1], turns[right] = min(turns[node] + 1, READABLE_NESTING), turns[node]
    conditions, room = {}, _MAX_CONDITIONS
    for node in shape.inner[splits_by_merit(exported.model)].tolist():
        indent = "\n" + INDENT * (turns[node] + 4)
        text = case.condition(exported.decisions.at(node, LEFT), indent)
        if (room := room - len(text)) < 0:
            break
        conditions[node] = text
    return conditions
