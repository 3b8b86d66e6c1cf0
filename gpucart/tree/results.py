"""The tables that a model hands out."""

import html
from typing import Any

import numpy as np

_ROWS_AT_EACH_END = 10


class ResultTable(dict[str, np.ndarray]):
    """Columns of equal length, by name. As with a data frame, `len` counts the rows.

    `pandas.DataFrame`, `polars.DataFrame` and `pyarrow.table` take it as it is.
    """

    def __len__(self) -> int:
        return len(next(iter(self.values()), ()))

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(dict(self))

    def __repr__(self) -> str:
        columns = [[cell.rjust(max(map(len, cells))) for cell in cells] for cells in self._shown()]
        return "\n".join([*map("  ".join, zip(*columns, strict=True)), f"[{len(self):,} rows]"])

    def _repr_html_(self) -> str:
        lines: list[str] = []
        for cells in zip(*self._shown(), strict=True):
            tag = "td" if lines else "th"
            lines.append("".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells))
        return f"<table><tr>{'</tr><tr>'.join(lines)}</tr></table><p>{len(self):,} rows</p>"

    def _shown(self) -> list[list[str]]:
        """Each column's name and cells as text, without the middle of a long table."""
        k, columns = _ROWS_AT_EACH_END, []
        for name, values in self.items():
            abridged = len(values) > 2 * k + 1
            shown = [*values[:k], "...", *values[-k:]] if abridged else values
            columns.append([name, *(f"{v:.6g}" if isinstance(v, float) else str(v) for v in shown)])
        return columns
