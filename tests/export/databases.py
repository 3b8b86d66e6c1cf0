"""Databases that hold a frame as the table `data`, and run a query on it.

Each is a context manager that yields `run(frame, query, text=..., setup=...)`, which returns the
result's column names and rows. `text` is the type of text columns, and any column may have its own
in `frame.attrs`. Times in a zone go in that database's type for them. `setup` is a statement that
runs first. Connections are in a zone other than UTC.
"""

import os
import shutil
import sqlite3
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from tests.export.cases import Case
from tests.support.programs import package, program

ZONE = "America/New_York"
_TYPES = {"f4": "REAL", "f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP"}
_TYPES |= {"zoned": "TIMESTAMPTZ"}


class Database:
    def __init__(self, name, dialect, run):
        self.name, self.dialect, self.run = name, dialect, run

    def check(self, example, stored=None, around="{}", table="data", **options):
        """`stored` is what the table holds for the example's rows, if not those themselves."""
        stored = example.rows if stored is None else stored
        query = around.format(example.code("sql", dialect=self.dialect, table=table))
        names, rows = self.run(stored, query, **options)
        example.check([row[names.index(stored.columns[-1]) + 1 :] for row in rows])


def finite(example):
    return Case(example.model, example.rows[~example.rows.isin([np.inf, -np.inf]).any(axis=1)])


def as_text(rows, spell=str, gaps=("",)):
    cells = rows.astype(object).map(spell, na_action="ignore")
    return cells.where(rows.notna(), np.resize(np.array(gaps, object), rows.shape))


def _types(frame, text, **own):
    def kind(dtype):
        if getattr(dtype, "tz", None):
            return "zoned"
        return "f4" if dtype == "float32" else dtype.kind

    types = _TYPES | own
    return {n: frame.attrs.get(n, types.get(kind(d), text)) for n, d in frame.dtypes.items()}


def _quoted(name, quote='"'):
    return quote + name.replace(quote, quote * 2) + quote


def _definitions(types, quote='"'):
    return ", ".join(f"{_quoted(name, quote)} {kind}" for name, kind in types.items())


def _records(frame, nan=True, spell_time=lambda time: time):
    """With `nan`, a missing number is NaN in every other row. Otherwise it is NULL."""

    def cell(value, keep_nan):
        if isinstance(value, pd.Timestamp):
            return spell_time(value)
        return None if pd.isna(value) and not keep_nan else value

    floats = [nan and dtype.kind == "f" for dtype in frame.dtypes]
    rows = zip(*(frame[name].tolist() for name in frame), strict=True)
    return [
        [cell(v, f and i % 2) for v, f in zip(r, floats, strict=True)] for i, r in enumerate(rows)
    ]


def _arrow(frame):
    columns = [pa.array(column, from_pandas=False) for column in zip(*_records(frame), strict=True)]
    return pa.table(columns, names=[f"c{j}" for j in range(len(columns))])


def _result(cursor):
    return [column[0] for column in cursor.description], list(cursor.fetchall())


def in_sqlite(frame, query, text="TEXT"):
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(f"CREATE TABLE data ({_definitions(_types(frame, text))})")
        places = ",".join("?" * frame.shape[1])
        database.executemany(f"INSERT INTO data VALUES ({places})", _records(frame, True, str))
        return _result(database.execute(query))


def sqlite():
    return nullcontext(in_sqlite)


@contextmanager
def duckdb():
    server = package("duckdb").connect(config={"threads": 1})

    def run(frame, query, text="TEXT", setup=""):
        server.execute(f"SET default_collation = ''; SET TimeZone = '{ZONE}'; {setup}")
        server.execute(f"CREATE OR REPLACE TABLE data ({_definitions(_types(frame, text))})")
        server.register("loaded", _arrow(frame))
        server.execute("INSERT INTO data SELECT * FROM loaded")
        result = server.sql(query).to_arrow_table()  # as rows, zoned times need pytz
        return result.column_names, _rows(result)

    with server:
        yield run


def _rows(table):
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True))


@contextmanager
def _server_folder():
    """And the user who may run a server there, since they refuse to run as root."""
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:  # pytest's folders are closed to other users
        if user:
            shutil.chown(folder, user)
        yield folder, user


@contextmanager
def postgresql():
    """A server of its own, on a socket in a temporary folder."""
    psycopg = package("psycopg")
    initdb = Path(program("initdb", sorted(Path("/usr/lib/postgresql").glob("*/bin")))).resolve()
    with _server_folder() as (folder, user):

        def run(*command):
            subprocess.run(command, user=user, cwd=folder, check=True, capture_output=True)

        run(initdb, "-D", "db", "-U", "tester", "-A", "trust", "-E", "UTF8", "--no-locale", "-N")
        control = initdb.with_name("pg_ctl"), "-D", "db", "-l", "log", "-w"
        run(*control, "-o", f"-k '{folder}' -p 5432 -c listen_addresses= -c fsync=off", "start")
        try:
            place = {"host": folder, "port": 5432, "user": "tester", "dbname": "postgres"}
            with psycopg.connect(**place, client_encoding="utf8", autocommit=True) as database:
                database.execute(f"SET TIME ZONE '{ZONE}'; SET jit = off")
                database.execute(
                    "CREATE COLLATION nocase "
                    "(provider = icu, locale = 'und-u-ks-level2', deterministic = false)"
                )
                yield partial(_in_postgresql, database)
        finally:
            run(*control, "-m", "immediate", "stop")


def _in_postgresql(database, frame, query, text="TEXT"):
    with database.transaction(force_rollback=True):
        database.execute(f"CREATE TABLE data ({_definitions(_types(frame, text))})")
        with database.cursor().copy("COPY data FROM STDIN") as copy:
            for record in _records(frame):
                copy.write_row(record)
        return _result(database.execute(query))


@contextmanager
def mysql():
    """A MariaDB server of its own, on a socket in a temporary folder."""
    pymysql, mariadbd = package("pymysql"), program("mariadbd", ["/usr/sbin"])
    with _server_folder() as (folder, user):
        socket, log = f"{folder}/socket", Path(folder, "server.log")
        # A server that starts deletes all temporary tables in its tmpdir, even another server's.
        options = [f"--{name}={folder}" for name in ("datadir", "tmpdir")]
        options += f"--socket={socket}", f"--log-error={log}"
        bare = "--skip-networking", "--skip-grant-tables", "--skip-innodb"
        command = mariadbd, "--no-defaults", *options, *bare, "--default-storage-engine=MyISAM"
        server = subprocess.Popen(command, user=user, cwd=folder)
        try:
            while not (os.path.exists(socket) and "ready for connections" in log.read_text()):
                assert server.poll() is None, log.read_text()
                time.sleep(0.05)
            with pymysql.connect(unix_socket=socket, user="tester", autocommit=True) as database:
                database.cursor().execute("CREATE DATABASE tests CHARACTER SET utf8mb4")
                database.select_db("tests")
                yield partial(in_mysql, database.cursor())
        finally:
            server.kill()
            server.wait()


def in_mysql(cursor, frame, query, text="TEXT", setup="DO 0"):
    types = _types(frame, text, f4="FLOAT", M="DATETIME(6)", zoned="TIMESTAMP(6) NULL")

    def spell(time):
        return (time.tz_convert(None) if time.tz else time).isoformat(" ")

    cursor.execute("DROP TABLE IF EXISTS data")
    cursor.execute(f"CREATE TABLE data ({_definitions(types, '`')})")
    cursor.execute("SET time_zone = '+00:00'")
    places = ",".join(["%s"] * frame.shape[1])
    cursor.executemany(f"INSERT INTO data VALUES ({places})", _records(frame, False, spell))
    for statement in ("SET time_zone = '-05:00'", setup, query):
        cursor.execute(statement)
    return _result(cursor)


@contextmanager
def spark():
    """One small session on the loopback address."""
    pyspark = package("pyspark.sql")
    program("java")
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        settings = {
            "spark.master": "local[1]",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
            "spark.ui.enabled": False,
            "spark.log.level": "OFF",
            "spark.sql.warehouse.dir": folder,
            "spark.sql.session.timeZone": ZONE,
        }
        session = pyspark.SparkSession.builder.config(map=settings).getOrCreate()
        try:
            yield partial(_in_spark, session, Path(folder, "data.parquet"))
        finally:
            gateway = session.sparkContext._gateway
            session.stop()
            gateway.shutdown()
            gateway.proc.kill()  # it would hold its memory until the tests end


def _in_spark(session, path, frame, query, text="STRING", setup="RESET spark.sql.ansi.enabled"):
    """Through a file, since Spark works out a query on rows in memory while it plans."""
    types = _types(frame, text, f="DOUBLE", M="TIMESTAMP_NTZ", zoned="TIMESTAMP")
    package("pyarrow.parquet").write_table(_arrow(frame), path, coerce_timestamps="us")
    casts = [f"CAST(c{j} AS {kind})" for j, kind in enumerate(types.values())]
    session.read.parquet(str(path)).selectExpr(*casts).toDF(*frame).createOrReplaceTempView("data")
    session.sql(setup)
    result = session.sql(query).toArrow()
    return result.column_names, _rows(result)
