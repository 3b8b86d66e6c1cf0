"""The tables that a model hands out."""

from typing import Any

import numpy as np

_ROWS_AT_EACH_END = 10


class ResultTable(dict[str, np.ndarray]):
    """Columns of equal length, by name. `pandas.DataFrame(table)` works too."""

    def to_pandas(self) -> Any:
        import pandas

        return pandas.DataFrame(self)

    def __repr__(self) -> str:
        n_rows = len(next(iter(self.values())))
        abridged = n_rows > 2 * _ROWS_AT_EACH_END + 1
        columns = []
        for name, values in self.items():
            shown = (
                values.tolist()
                if not abridged
                else [
                    *values[:_ROWS_AT_EACH_END].tolist(),
                    "...",
                    *values[-_ROWS_AT_EACH_END:].tolist(),
                ]
            )
            cells = [name, *(f"{v:.6g}" if isinstance(v, float) else str(v) for v in shown)]
            columns.append([cell.rjust(max(map(len, cells))) for cell in cells])
        return "\n".join([*map("  ".join, zip(*columns, strict=True)), f"[{n_rows:,} rows]"])
