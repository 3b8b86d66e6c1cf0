"""What shows whether a column only labels the rows. Profiles of a table's parts can be joined."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from gpucart.table.cells import is_arrow_number


@dataclass(frozen=True)
class Profile:
    n_rows: int
    n_present: int
    n_distinct: int
    # The rest is of the numbers that are present, if any.
    ends: tuple[float, ...] = ()  # the first and the last
    extremes: tuple[float, ...] = ()
    is_whole: bool = True
    least_step: float = np.inf  # from one to the next
    unit_steps: int = 0

    @classmethod
    def of(cls, column: pa.ChunkedArray) -> "Profile":
        n_distinct = len(column.unique().drop_null())
        counts = cls(len(column), len(column) - column.null_count, n_distinct)
        if not (counts.n_present and is_arrow_number(column.type)):
            return counts
        values = column.drop_null().cast(pa.float64(), safe=False).to_numpy()
        with np.errstate(invalid="ignore"):
            steps = np.diff(values)
        return replace(
            counts,
            ends=(values[0], values[-1]),
            extremes=(values.min(), values.max()),
            is_whole=bool((values == np.floor(values)).all()),
            least_step=steps.min(initial=np.inf),
            unit_steps=int((steps == 1).sum()),
        )

    @classmethod
    def joined(cls, parts: list["Profile"], n_distinct: int) -> "Profile":
        """Of parts that follow one another. They cannot tell how many values they share."""
        counts = cls(sum(p.n_rows for p in parts), sum(p.n_present for p in parts), n_distinct)
        if not (parts := [part for part in parts if part.ends]):
            return counts
        ends, extremes = np.array([p.ends for p in parts]), np.array([p.extremes for p in parts])
        with np.errstate(invalid="ignore"):
            seams = ends[1:, 0] - ends[:-1, 1]
        return replace(
            counts,
            ends=(ends[0, 0], ends[-1, 1]),
            extremes=(extremes.min(), extremes.max()),
            is_whole=all(part.is_whole for part in parts),
            least_step=np.min([*seams, *(part.least_step for part in parts)]),
            unit_steps=int((seams == 1).sum()) + sum(part.unit_steps for part in parts),
        )
