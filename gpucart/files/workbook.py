"""The cells of a spreadsheet, as the text that a CSV file would hold."""

from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa

from gpucart.errors import InputError
from gpucart.files.base import FileLayout, FileOptions
from gpucart.files.header import SEARCHED_ROWS, find_header

WORKBOOK_SUFFIXES = ".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"


class Workbook:
    def __init__(
        self, path: Path, label: str, options: FileOptions, wanted: Collection[str]
    ) -> None:
        sheet, title, others = _read_sheet(path, label, options.sheet)
        remarks = [f"sheet {title!r} of {len(others) + 1}"] if others else []
        mark = options.decimal or "."
        rows = [[_text(cell, mark) for cell in row] for row in sheet[options.skip_rows :]]
        if not rows:
            raise InputError(f"{label} is empty")
        header, first = find_header(rows[: SEARCHED_ROWS + 1], wanted, options, label)
        if not options.no_header and (number := first + (options.skip_rows or 0)) > 1:
            remarks.append(f"header in row {number}")
        advice = f"--sheet {others[0]!r}" if others else "--skip-rows"
        self.layout = FileLayout(header, plain_utf8=False, remarks=remarks, header_advice=advice)
        na = "NA" if options.na_is_missing else None
        self._cells = pa.table(
            {
                str(j): pa.array([None if row[j] == na else row[j] for row in rows], pa.string())
                for j in range(len(header))
            }
        )[first:]

    def read(self) -> pa.Table:
        return self._cells

    def batches(self) -> Iterator[pa.Table]:
        yield self._cells


def _read_sheet(path: Path, label: str, name: str | None) -> tuple[list[list[Any]], str, list[str]]:
    """Its rows, its name, and the names of the other sheets."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = book.sheet_names
            if name is not None and name not in names:
                listed = ", ".join(map(repr, names))
                raise InputError(f"{label} has no sheet {name!r}; its sheets are {listed}")
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            for title in shown if name is None else [name]:
                sheet = book.get_sheet_by_name(title, load_merged_cells=False)
                if rows := sheet.to_python(skip_empty_area=False, preserve_errors=True):
                    return rows, title, [other for other in names if other != title]
    except CalamineError as error:
        raise OSError(error) from None
    return [], "", []


def _text(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0").replace(".", decimal)
    if isinstance(cell, bool):
        return str(cell).upper()
    return str(getattr(cell, "value", cell))  # an error has a value, such as #DIV/0!
