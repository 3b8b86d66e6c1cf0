"""CSV and Parquet files as Arrow tables."""

from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from gpucart.errors import InputError

_MISSING = ["", "NA"]  # unquoted only: "NA" in quotes is text


def read_table(path: Path) -> pa.Table:
    try:
        table = (
            _read_parquet(path) if path.suffix.lower() in (".parquet", ".pq") else _read_csv(path)
        )
        names = table.column_names
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as CSV in UTF-8") from None
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"cannot read {path}: {str(error).splitlines()[0]}") from None
    seen = set()
    for name in names:
        if name in seen:
            raise InputError(f"{path} has two columns named {name!r}")
        seen.add(name)
    if table.num_rows == 0:
        raise InputError(f"{path} has no rows")
    return table


def _read_parquet(path: Path) -> pa.Table:
    import pyarrow.parquet

    return pyarrow.parquet.read_table(path)


def _read_csv(path: Path) -> pa.Table:
    table = pyarrow.csv.read_csv(
        path,
        read_options=pyarrow.csv.ReadOptions(block_size=4 << 20),  # a line must fit in a block
        convert_options=pyarrow.csv.ConvertOptions(
            null_values=_MISSING,
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )
    for field in table.schema:
        if pa.types.is_binary(field.type):
            raise InputError(f"column {field.name!r} of {path} is not UTF-8 text")
    return table
