"""Databases that hold a frame as the table `data`, and run a query on it."""

import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import duckdb
import pandas as pd
import psycopg
import pyarrow as pa

from tests.support.programs import program


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _definitions(frame, text):
    """`text` is the type of text columns. Any column may have its own in `frame.attrs`."""

    def kind(column):
        if column.name in frame.attrs:
            return frame.attrs[column.name]
        if column.dtype.kind == "f":
            return "REAL" if column.dtype.itemsize == 4 else "DOUBLE PRECISION"
        return {"i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP"}.get(column.dtype.kind, text)

    return ", ".join(f"{_quoted(name)} {kind(frame[name])}" for name in frame)


def _records(frame):
    """A missing number is NaN in every other row, and NULL in the rest."""

    def cell(value, keep_nan):
        return None if pd.isna(value) and not keep_nan else value

    floats = [dtype.kind == "f" for dtype in frame.dtypes]
    rows = zip(*(frame[name].tolist() for name in frame), strict=True)
    return [
        [cell(v, f and i % 2) for v, f in zip(r, floats, strict=True)] for i, r in enumerate(rows)
    ]


def in_sqlite(frame, query, text="TEXT"):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE data ({_definitions(frame, text)})")
        records = [
            [str(v) if isinstance(v, pd.Timestamp) else v for v in r] for r in _records(frame)
        ]
        database.executemany(f"INSERT INTO data VALUES ({','.join('?' * frame.shape[1])})", records)
        return database.execute(query).fetchall()


def in_duckdb(frame, query, text="TEXT"):
    columns = [pa.array(column, from_pandas=False) for column in zip(*_records(frame), strict=True)]
    with duckdb.connect(config={"threads": 1}) as database:
        database.execute(f"CREATE TABLE data ({_definitions(frame, text)})")
        database.register("loaded", pa.table(columns, names=list(map(str, range(len(columns))))))
        database.execute("INSERT INTO data SELECT * FROM loaded")
        return database.execute(query).fetchall()


@contextmanager
def postgresql():
    """A server of its own, on a socket in a temporary folder. Yields a function like the above."""
    initdb = Path(program("initdb", sorted(Path("/usr/lib/postgresql").glob("*/bin")))).resolve()
    user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
    with tempfile.TemporaryDirectory() as folder:  # pytest's folders are closed to other users
        if user:
            shutil.chown(folder, user)

        def run(*command):
            subprocess.run(command, user=user, cwd=folder, check=True, capture_output=True)

        run(initdb, "-D", "db", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
        control = initdb.with_name("pg_ctl"), "-D", "db", "-l", "log", "-w"
        run(*control, "-o", f"-k '{folder}' -p 5432 -c listen_addresses= -c fsync=off", "start")
        try:
            place = {"host": folder, "port": 5432, "user": "tester", "dbname": "postgres"}
            with psycopg.connect(**place, client_encoding="utf8", autocommit=True) as database:
                database.execute("SET TIME ZONE 'Asia/Tokyo'")
                database.execute(
                    "CREATE COLLATION nocase "
                    "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
                )
                yield lambda *arguments: _in_postgresql(database, *arguments)
        finally:
            run(*control, "-m", "immediate", "stop")


def _in_postgresql(database, frame, query, text="TEXT"):
    with database.transaction(force_rollback=True):
        database.execute(f"CREATE TABLE data ({_definitions(frame, text)})")
        with database.cursor().copy("COPY data FROM STDIN") as copy:
            for record in _records(frame):
                copy.write_row(record)
        return database.execute(query).fetchall()
