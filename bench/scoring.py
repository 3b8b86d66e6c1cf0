"""`gpucart score` against pyarrow reading and rewriting the file: `python -m bench.scoring`.

Both stream in batches of one size, in processes of their own, and their start-up is timed too.
By default pyarrow tries a dictionary for every Parquet column, which gpucart spares itself, so
pyarrow is also timed with the same columns left plain.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click

from bench.tables import LEVELS, make_table

TARGET_RATIO = 1.5
TRAINING_ROWS = 100_000
PART_ROWS = 1_000_000

REWRITE = {
    "parquet": """
import json, sys, pyarrow.parquet as pq
file = pq.ParquetFile(sys.argv[1], buffer_size=1 << 20, pre_buffer=False)
dictionary = json.loads(sys.argv[4])
with pq.ParquetWriter(sys.argv[2], file.schema_arrow, use_dictionary=dictionary) as writer:
    for batch in file.iter_batches(int(sys.argv[3])):
        writer.write_batch(batch)
""",
    "csv": """
import sys, pyarrow.csv as csv
batches = csv.open_csv(sys.argv[1], csv.ReadOptions(block_size=4 << 20))
with csv.CSVWriter(sys.argv[2], batches.schema) as writer:
    for batch in batches:
        writer.write_batch(batch)
""",
}


def prepare(
    data: Path, model: Path, name: str, rows: int, columns: int, depth: int
) -> tuple[int, str]:
    """Write the file and the model, and return gpucart's batch size and dictionary columns."""
    import pyarrow as pa
    from pyarrow import csv, parquet

    from gpucart import CARTClassifier, CARTRegressor
    from gpucart.files.output import worth_a_dictionary
    from gpucart.files.parquet import batch_rows

    table = make_table(name, min(rows, PART_ROWS), columns)
    arrays = [pa.array(column, from_pandas=True) for column in table.X.T]
    for j in range(columns - len(LEVELS.get(name, ())), columns):
        arrays[j] = pa.array([f"level {i}" for i in range(100)]).take(arrays[j].cast(pa.int32()))
    X = pa.table(arrays, names=[f"x{j}" for j in range(columns)])
    kind = CARTClassifier if table.y.dtype.kind == "i" else CARTRegressor
    kind(cv=None, max_depth=depth).fit(X[:TRAINING_ROWS], table.y[:TRAINING_ROWS]).save(model)

    part, is_csv = X.append_column("y", pa.array(table.y)), data.suffix == ".csv"
    with (csv.CSVWriter if is_csv else parquet.ParquetWriter)(data, part.schema) as writer:
        for start in range(0, rows, PART_ROWS):
            writer.write_table(part[: rows - start])
    batch = 0 if is_csv else batch_rows(parquet.read_metadata(data))
    return batch, json.dumps(worth_a_dictionary(part))


def measure(*arguments: object) -> tuple[float, float, int]:
    """Seconds on the clock and of CPU, and the peak resident bytes."""
    start = time.perf_counter()
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL
    ) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise click.ClickException("a timed command failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss << 10


@click.command(context_settings={"show_default": True})
@click.option("--rows", default=10_000_000)
@click.option("--columns", default=20, type=click.IntRange(12))
@click.option("--depth", default=12, help="Of the tree.")
@click.option("--table", default="friedman", type=click.Choice(["friedman", "two-class", "mixed"]))
@click.option(
    "--format", "formats", multiple=True, default=list(REWRITE), type=click.Choice(list(REWRITE))
)
@click.option("--repeats", default=3, help="The fastest counts.")
def main(rows: int, columns: int, depth: int, table: str, formats: list[str], repeats: int) -> None:
    """Time scoring a file that has the target. The files go in TMPDIR."""
    click.echo("| File | Job | Seconds | CPU seconds | Peak MB | Ratio |\n" + "| --- " * 6 + "|")
    for suffix in formats:
        with tempfile.TemporaryDirectory() as folder:
            data, out, model = (
                Path(folder, n) for n in (f"in.{suffix}", f"out.{suffix}", "m.cart")
            )
            # A child's peak memory starts from its parent's, so this process must stay small.
            with ProcessPoolExecutor(1) as pool:
                prepared = pool.submit(prepare, data, model, table, rows, columns, depth)
            batch, dictionary = prepared.result()
            rewrite = ["-c", REWRITE[suffix], data, out, batch]
            jobs = {"read and rewrite": [*rewrite, "true"]}
            if suffix == "parquet":
                jobs["the same, with plain floats"] = [*rewrite, dictionary]
            score = ["-m", "gpucart", "score", model, data]
            jobs["gpucart score"] = [*score, "--target", "y", "--out", out]
            measure(*jobs["gpucart score"])  # so that no compiling is timed
            runs = [[measure(*job) for job in jobs.values()] for _ in range(repeats)]
            file = f"{suffix}, {rows:,} × {columns + 1}, {data.stat().st_size / 1e6:,.0f} MB"
        best = [min(repeated) for repeated in zip(*runs, strict=True)]
        for job, (seconds, cpu, peak) in zip(jobs, best, strict=True):
            figures = f"{seconds:.2f} | {cpu:.2f} | {peak / 1e6:,.0f} | {seconds / best[0][0]:.2f}"
            click.echo(f"| {file} | {job} | {figures} |")
    click.echo(f"\nThe aim for Parquet at 10,000,000 rows is a ratio of at most {TARGET_RATIO}.")


if __name__ == "__main__":
    main()
