"""The row of totals that spreadsheets put below a table."""

import pyarrow as pa
import pyarrow.compute as pc

from gpucart.table.text.base import matches

_TOTAL = r"\s*((grand )?totals?|sum|summe|gesamt):?\s*"
_LAST_ROWS = 1000  # spreadsheets leave empty rows below the totals


def totals_row(cells: pa.Table) -> int | None:
    """The last filled row, if it alone starts with a word like Total, and it adds a column up."""
    for row in reversed(range(len(cells))[-_LAST_ROWS:]):
        if first := next((c for c in cells.columns if (c[row].as_py() or "").strip()), None):
            is_last = matches(first[row : row + 1], _TOTAL)[0].as_py()
            alone = is_last and pc.index(first, first[row]).as_py() == row
            return row if alone and any(_adds_up(c[: row + 1]) for c in cells.columns) else None
    return None


def _adds_up(column: pa.ChunkedArray) -> bool:
    """At least, since the rows at hand may be only the last of the file."""
    text = pc.replace_substring_regex(column, r"[\s\p{Sc}]|[.,](\d{3}\b)", r"\1")  # thousands
    text = pc.replace_substring(text, ",", ".")
    numbers = pc.if_else(matches(text, r"[-+]?\d+\.?\d*"), text, "0").fill_null("0").cast("f8")
    above = pc.sum(numbers[:-1], min_count=0).as_py()
    return numbers[-1].as_py() >= 0.999 * above > 0
