"""Parquet as Spark, Polars and table formats write it."""

from datetime import datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from gpucart import InputError, load
from tests.support.commands import LARGEST, run, scored
from tests.support.files import table_of


def write(folder, parts, **options):
    for name, columns in parts.items():
        (folder / name).parent.mkdir(exist_ok=True, parents=True)
        pq.write_table(pa.table(columns), folder / f"{name}.parquet", **options)


def test_every_row_and_column_is_kept_in_order(tmp_path):
    parts = {"k=a/part-2": {"y": [1]}, "k=a/part-10": {"y": [2], "x": [7]}, "k=b/0": {"y": [3.5]}}
    write(tmp_path, parts | {"_temporary/0": {"y": [9]}})
    (tmp_path / "_SUCCESS").touch()
    assert table_of(tmp_path) == {"y": [1, 2, 3.5], "x": [None, 7, None], "k": ["a", "a", "b"]}


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (["00501", "10001"], ["00501", "10001"]),
        (["9", "10", "__HIVE_DEFAULT_PARTITION__"], [9, 10, None]),
        (["a%2Fb", "c%20d"], ["a/b", "c d"]),
        (["0.5", "1.5"], [0.5, 1.5]),
    ],
)
def test_partition_keys(tmp_path, keys, expected):
    write(tmp_path, {f"k={key}/0": {"y": [1]} for key in keys})
    assert table_of(tmp_path)["k"] == expected


def test_polars_stores_its_keys_in_the_files_too(tmp_path):
    columns = {"year": [2023, 2024], "zip": ["00501", "7"], "y": [0.5, 1.5]}
    pytest.importorskip("polars").DataFrame(columns).write_parquet(
        tmp_path, partition_by=["year", "zip"]
    )
    assert table_of(tmp_path) == columns


def test_parts_may_differ_in_their_types(tmp_path):
    kinds = pa.string(), pa.large_string(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())
    parts = {f"{i}": {"y": pa.array([f"v{i}"], kind)} for i, kind in enumerate(kinds)}
    write(tmp_path, parts | {"4": {"y": [None]}})
    assert table_of(tmp_path) == {"y": ["v0", "v1", "v2", "v3", None]}
    write(tmp_path, {"5": {"y": [1]}})
    with pytest.raises(InputError, match="column 'y' as int64 and large_string"):
        table_of(tmp_path)


@pytest.mark.parametrize("store_schema", [False, True])
def test_sparks_timestamps_keep_their_years(tmp_path, store_schema):
    columns = {"y": [datetime(9999, 12, 31), datetime(1, 1, 1), datetime(2020, 1, 1, 9)]}
    write(tmp_path, {"0": columns}, use_deprecated_int96_timestamps=True, store_schema=store_schema)
    assert table_of(tmp_path) == table_of(tmp_path / "0.parquet") == columns


@pytest.mark.parametrize(
    ("log", "name"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/hoodie.properties", "Hudi"),
        ("snapshot/snapshot-1", "Paimon"),
        ("_spark_metadata/0", "Spark stream"),
        ("delta_0000001_0000001_0000/000000_0", "Hive"),
    ],
)
@pytest.mark.parametrize("named", ["", "t", "t/data", "t/data/k=1"])
def test_a_table_with_a_log_is_refused_by_name(tmp_path, log, name, named):
    write(tmp_path, {"t/data/k=1/0": {"y": [1]}})
    (tmp_path / "t" / log).parent.mkdir()
    (tmp_path / "t" / log).touch()
    with pytest.raises(InputError, match=name):
        table_of(tmp_path / named)


@pytest.mark.parametrize("kind", [pa.decimal32(3, 1), pa.decimal64(3, 1), pa.float16()])
def test_narrow_numbers_may_be_categories(tmp_path, monkeypatch, kind):
    monkeypatch.chdir(tmp_path)
    values = [0.5, 1.5, 2.5, 9.0]
    stored = np.float16(values) if kind == pa.float16() else list(map(Decimal, values))
    write(tmp_path, {"d": {"c": pa.array(stored, kind), "y": [7.5, 1.5, 7.5, 3.5]}})
    run(f"fit d.parquet --target y --categorical c --missing 9 {LARGEST} --out m.cart")
    assert load("m.cart")._model.schema.columns.levels[0].tolist() == values[:3]
    assert scored("c,z\n0.5,0\n1.5,0\n")[1] == 1.5
    assert "unseen" not in run("score m.cart d.parquet").stderr
