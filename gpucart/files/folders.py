"""Which files of a folder make up a Parquet table, and the columns that they have together."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from gpucart.errors import InputError
from gpucart.table.cells import is_arrow_text

Keys = dict[str, str | None]  # the values in a file's path, as in year=2024/

# These keep deleted and superseded rows on disk, and a log that says which are live.
_LOGS = {
    "a Delta Lake table": ["_delta_log"],
    "an Iceberg table": ["metadata/*.metadata.json*"],
    "a Hudi table": [".hoodie"],
    "a Paimon table": ["snapshot/snapshot-*"],
    "a DuckLake table": ["ducklake-*.parquet"],
    "a transactional Hive table": ["delta_000*_000*", "base_000*"],
    "the output of a Spark stream": ["_spark_metadata"],
}
_INSIDE_A_TABLE = re.compile(r".+=.*|data|bucket-\d+")
_NO_KEY = "__HIVE_DEFAULT_PARTITION__"
_PLAIN_INTEGER = re.compile(r"0|-?[1-9]\d{0,17}")


def list_parts(folder: Path) -> list[tuple[Path, Keys]]:
    """In order of their names. Writers keep their own files under names that start with _ or ."""
    above = folder.resolve()
    while _INSIDE_A_TABLE.fullmatch(above.name):
        _refuse_logs(above := above.parent)
    paths = []
    for parent, folders, files in os.walk(folder, followlinks=True, onerror=_raise):
        _refuse_logs(Path(parent))
        folders[:] = [name for name in folders if name[0] not in "_." or "=" in name]
        paths += [Path(parent, name) for name in files if name[0] not in "_."]
    if not paths:
        raise InputError(f"the folder {folder} holds no Parquet files")
    return [(path, _keys(path.relative_to(folder))) for path in sorted(paths, key=_natural_order)]


def common_schema(schemas: list[pa.Schema], keys: list[Keys], label: str) -> pa.Schema:
    """The stored columns, in types that hold every part's values, and then the keys."""
    schema = schemas[0]
    if any(other != schema for other in schemas):
        kinds: dict[str, set[pa.DataType]] = {}
        for field in (field for other in schemas for field in other):
            kinds.setdefault(field.name, set()).add(field.type)
        fields = [_common_field(name, own, label) for name, own in kinds.items()]
        schema = pa.schema(fields, schema.metadata)
    for name in dict.fromkeys(name for own in keys for name in own):
        if name not in schema.names:  # Polars stores its keys in the files as well
            values = [own[name] for own in keys if own.get(name) is not None]
            are_whole = all(map(_PLAIN_INTEGER.fullmatch, map(str, values)))  # 00501 is text
            schema = schema.append(pa.field(name, pa.int64() if are_whole else pa.string()))
    return schema


def _common_field(name: str, kinds: set[pa.DataType], label: str) -> pa.Field:
    if len(kinds := kinds - {pa.null()} or kinds) > 1:
        kinds = {kind.value_type if pa.types.is_dictionary(kind) else kind for kind in kinds}
        kinds = {pa.large_string() if is_arrow_text(kind) else kind for kind in kinds}
        # Nanoseconds could not hold the years that the other parts may have.
        kinds = {pa.timestamp("us", k.tz) if pa.types.is_timestamp(k) else k for k in kinds}
    try:
        schemas = [pa.schema([(name, kind)]) for kind in kinds]
        return pa.unify_schemas(schemas, promote_options="permissive").field(0)
    except pa.ArrowException:
        listed = " and ".join(sorted(map(str, kinds)))
        raise InputError(f"the files of {label} hold column {name!r} as {listed}") from None


def _refuse_logs(folder: Path) -> None:
    for table, patterns in _LOGS.items():
        if any(next(folder.glob(pattern), None) for pattern in patterns):
            raise InputError(
                f"{folder} is {table}, whose log says which of its rows are live; "
                "export those to plain Parquet with a program that reads the log"
            )


def _raise(error: OSError) -> None:
    raise error


def _keys(path: Path) -> Keys:
    pairs = (map(unquote, name.split("=", 1)) for name in path.parent.parts if "=" in name)
    return {name: None if value == _NO_KEY else value for name, value in pairs}


def _natural_order(path: Path) -> str:
    """A key that sorts part-2 before part-10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
