"""CSV and Parquet files as Arrow tables."""

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from gpucart.errors import InputError
from gpucart.table.fields import as_text, as_typed

_MISSING = ["", "NA"]  # unquoted only: "NA" in quotes is text
_BLOCK_BYTES = 4 << 20  # a line must fit in a block


def read_table(path: Path, text: Collection[str] = (), numbers: Collection[str] = ()) -> pa.Table:
    """Read a file. No column is refused for what it holds; see `misreads` for that.

    The columns in `text` keep their spelling, and in those in `numbers` 007 is 7 and not a code.
    Names that the file lacks are ignored. Parquet keeps its types, but for dates named in `text`.
    """
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            table = _read_parquet(path, text)
        else:
            table = _read_csv(path, text, numbers)
    except (pa.ArrowException, OSError, UnicodeDecodeError) as error:
        if isinstance(error, UnicodeDecodeError) or "invalid UTF8" in str(error):
            raise InputError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from None
        cause = str(error).splitlines()[0].removeprefix("CSV parse error: ")
        if "columns, got" in cause:
            cause = cause.rstrip() + " (a line of spaces)" * cause.rstrip().endswith(":")
            cause += "; every line needs as many fields as the first, which names the columns"
        raise InputError(f"cannot read {path}: {cause}") from None
    seen = set()
    for name in table.column_names:
        if name in seen and not name:
            raise InputError(f"{path} has several unnamed columns; its first line must name them")
        if name in seen:
            raise InputError(f"{path} has two columns named {name!r}")
        seen.add(name)
    if table.num_rows == 0:
        raise InputError(f"{path} has no rows")
    return table


def _read_parquet(path: Path, text: Collection[str]) -> pa.Table:
    from pyarrow import parquet

    table = parquet.read_table(path)
    for index, field in enumerate(table.schema):
        if field.name in text and pa.types.is_temporal(field.type):
            table = table.set_column(index, field.name, table[index].cast(pa.string()))
    return table


def _read_csv(path: Path, text: Collection[str], numbers: Collection[str]) -> pa.Table:
    names, columns = _read_fields(path)

    def convert(index: int) -> None:  # in place, so that the text is freed as it goes
        name, fields = names[index], columns[index]
        columns[index] = as_text(fields) if name in text else as_typed(fields, name not in numbers)

    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(convert, range(len(names))))
    # Spreadsheets save empty columns beyond the data.
    kept = [j for j, column in enumerate(columns) if names[j] or column.null_count < len(column)]
    return pa.table([columns[j] for j in kept], names=[names[j] for j in kept])


def _read_fields(path: Path) -> tuple[list[str], list[pa.ChunkedArray]]:
    """Every field as text: Arrow's own inference would read 007 as 7, and 1 beside true as true."""
    layout = {
        "read_options": pyarrow.csv.ReadOptions(block_size=_BLOCK_BYTES),
        "parse_options": pyarrow.csv.ParseOptions(newlines_in_values=True),
    }
    with pyarrow.csv.open_csv(path, **layout) as start:
        header = start.schema.names
    conversion = pyarrow.csv.ConvertOptions(
        column_types=dict.fromkeys(header, pa.string()),
        null_values=_MISSING,
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    table = pyarrow.csv.read_csv(path, convert_options=conversion, **layout)
    # Arrow lets a quote that is never closed swallow the rest of the file.
    last = table.columns[-1][-1].as_py() if table.num_rows else None
    if last and _ends_in_open_quote(path, last):
        raise InputError(f"{path} has a quote in row {table.num_rows:,} that is never closed")
    return [name.strip() for name in header], table.columns


def _ends_in_open_quote(path: Path, last_field: str) -> bool:
    if "\n" not in last_field and "\r" not in last_field:
        return False
    tail = b""
    with pa.input_stream(path) as stream:  # which decompresses, as the parser does
        while block := stream.read(_BLOCK_BYTES):
            tail = (tail + block).rstrip(b"\r\n")[-1:]
    return tail != b'"'
