"""A file as people save it gives the same table as a clean one."""

import bz2
import gzip
import lzma
import os
import random
import threading
import zipfile
from datetime import date, datetime, time, timedelta

import pyarrow as pa
import pyarrow.parquet
import pytest
from click.testing import CliRunner

from gpucart.cli import commands
from gpucart.errors import InputError
from gpucart.files import delimited, header
from gpucart.files.base import FileOptions
from gpucart.files.data_file import open_data
from tests.support.files import table_of

CLEAN = "town,x,day,y\nZürich,1.5,2020-01-13,1\nGenève,,2020-02-03,2\nBern,1234.25,,4\n"
TABLE = {
    "town": ["Zürich", "Genève", "Bern"],
    "x": [1.5, None, 1234.25],
    "day": [date(2020, 1, 13), date(2020, 2, 3), None],
    "y": [1, 2, 4],
}
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.csv", **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return table_of(tmp_path / name, **options)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        SEMICOLONS,
        SEMICOLONS.replace("1234", "1.234")
        .replace("2020-01-13", "13.01.2020")
        .replace("2020-02-03", "03.02.2020"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " | "),
        "".join('"' + line.replace(",", '", "') + '"\n' for line in CLEAN.splitlines()),
        CLEAN.replace(",,", ",NA,"),
        CLEAN.replace(",y\n", ", Y \n"),
        CLEAN.replace(",y\n", ",y,\n"),
        CLEAN.replace("1\n", "1\n\n   \n") + "\n\n",
        "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
        "Sales,,,\n,,,\n" + CLEAN,
        '"Sales, by\nyear"\n\ny\nExported:;2020\n' + SEMICOLONS,
        "sep=;\n" + SEMICOLONS,
    ],
)
@pytest.mark.parametrize(
    ("encoding", "end"),
    [("utf-8", "\n"), ("utf-8-sig", "\r"), ("cp1252", "\r\n"), ("utf-16", "\r\n")],
)
def test_as_people_save_it(read, text, encoding, end):
    assert read(text.replace("\n", end).encode(encoding)) == TABLE


def test_options(read):
    text = "y 1 2 3\n\n" + CLEAN.replace(",", " ")
    assert read(text.encode("mac_roman"), encoding="mac_roman", delimiter=" ", skip_rows=1) == TABLE


@pytest.mark.parametrize("text", ["\x1b[1mZürich", "É", "§±¶", "£5a", "charset=cp1252 é"])
@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_odd_text_does_not_sway_the_encoding(read, text, encoding):
    assert read(("c,y\n" + f"{text},1\n" * 50).encode(encoding))["c"] == [text] * 50


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("head_bytes", [100, 101, 102, 103])
def test_the_head_is_cut_between_characters(read, monkeypatch, encoding, head_bytes):
    monkeypatch.setattr(delimited, "_HEAD_BYTES", head_bytes)
    assert read(("\ufeffy,c\n" + "1,éé\n" * 50).encode(encoding))["c"] == ["éé"] * 50


@pytest.mark.parametrize(("town", "encoding"), [("Zürich", "cp1252"), ("Омск", "cp1251")])
def test_another_encoding_past_the_start_is_never_misread(read, monkeypatch, town, encoding):
    monkeypatch.setattr(delimited, "_HEAD_BYTES", 1000)
    content = ("y,c\n" + "1,a\n" * 5000 + f"2,{town}\n").encode(encoding)
    with pytest.raises(InputError, match=r"is not utf-8.*--encoding"):
        read(content)
    assert read(content, encoding=encoding)["c"][-1] == town


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y" * 200 + "\n1\n", "a line of more than"),
        ('y,c\n1,a\n2,"b\n' + "3,c\n" * 99, "quote in line 3 that is never closed"),
    ],
)
def test_the_search_for_the_header_is_bounded(read, monkeypatch, text, message):
    monkeypatch.setattr(delimited, "_LONGEST_LINE", 100)
    with pytest.raises(InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    ("name", "compress"),
    [
        ("d.csv.GZ", gzip.compress),
        ("d.tsv.bz2", bz2.compress),
        ("d.csv.xz", lzma.compress),
        ("d.csv.zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
    ],
)
def test_compressed(read, name, compress):
    content = compress(SEMICOLONS.encode())
    assert read(content, name) == TABLE
    with pytest.raises(InputError, match="cannot read"):
        read(content[:-12], name)


def test_zip(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "d.zip", "w") as archive:
        archive.writestr("folder/d.csv", CLEAN)
    assert table_of(path) == TABLE
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("other.csv", CLEAN)
    with pytest.raises(InputError, match="holds 2 files"):
        table_of(path)


def test_pipes(tmp_path):
    os.mkfifo(path := tmp_path / "pipe")
    writer = threading.Thread(target=path.write_bytes, args=[CLEAN.encode()])
    writer.start()
    assert table_of(path) == TABLE
    writer.join()
    result = CliRunner().invoke(commands, ["fit", "-", "--target", "y"], CLEAN.encode("utf-16"))
    assert "Initial mean = 2.333" in result.stdout


def test_workbook(tmp_path):
    book = pytest.importorskip("openpyxl").Workbook()
    book.active.title = "Empty"
    sheet, other = book.create_sheet("Data"), book.create_sheet("Other")
    for row in (["Sales"], [], list(TABLE), *zip(*TABLE.values(), strict=True)):
        sheet.append(row)
    noon = datetime(2020, 1, 1, 12)
    for row in (["code", "b", "t", "y"], ["007", True, noon, 1.234], [12, False, noon.date(), 2]):
        other.append(row)
    book.save(path := tmp_path / "d.xlsx")
    assert table_of(path) == table_of(path, skip_rows=2, decimal=",") == TABLE
    assert table_of(path, sheet="Other") == {
        "code": ["007", "12"],
        "b": [True, False],
        "t": [noon, datetime(2020, 1, 1)],
        "y": [1.234, 2],
    }
    with (
        pytest.raises(InputError, match="see --sheet 'Empty'"),
        open_data(path, FileOptions()) as file,
    ):
        file.require(["code"])
    with pytest.raises(InputError, match="its sheets are 'Empty', 'Data', 'Other'"):
        table_of(path, sheet="data ")
    sheet["B5"] = "#DIV/0!"
    book.save(path)
    assert table_of(path) == TABLE


def test_parquet_keeps_its_types_and_text(tmp_path):
    stored = TABLE | {"code": ["1", "2", "3"], "town": [" a", "", "NA"]}
    pyarrow.parquet.write_table(pa.table(stored), path := tmp_path / "d.parquet")
    assert table_of(path) == stored
    marked = {"y": [1, 2, None], "code": ["1", None, "3"]}
    assert table_of(path, missing=("4", "code=2")) == stored | marked


def test_times_of_day_in_parquet_are_hours(tmp_path):
    pyarrow.parquet.write_table(
        pa.table({"y": [time(9, 30), None]}), path := tmp_path / "d.parquet"
    )
    assert table_of(path) == {"y": [9.5, None]}


@pytest.mark.parametrize(
    "text",
    [
        "|1x3 note\n25,Private,7,no\n38,State,9,y\n28,Private,12,no\n44,Private,10,no\n",
        "5.1,3.5,1.4,0.2,a\n4.9,3.0,1.4,0.2,b\n",
        "p,x,y,n\ne,x,y,w\np,b,s,n\n",
        "1,0,A/5 21171,22.5\n2,1,113803,38\n3,1,PC 17599,26\n",
        "6;148;0,627;1\n1;85;0,351;0\n",
    ],
)
def test_a_row_of_data_is_not_taken_for_the_header(read, text):
    with pytest.raises(InputError, match=r"no header.*--no-header"):
        read(text)
    table = read(text, no_header=True)
    assert list(table)[:4] == ["V1", "V2", "V3", "V4"]
    assert len(table["V1"]) == text.count("\n") - text.startswith("|")


@pytest.mark.parametrize(
    "names", ["2021,2022,y", "0,1,y", "900,899.5,899,898.5,898,y", "x,7,y", "0,1,2"]
)
def test_numbers_may_name_columns(read, names):
    filler = "3," * names.count(",")
    assert list(read(f"{names}\n{filler}a\n{filler}b\n")) == names.split(",")


def test_an_option_vouches_for_a_header_of_numbers(read):
    assert read("7157,672,y\n1,2,a\n", skip_rows=0) == {"7157": [1], "672": [2], "y": ["a"]}


def test_a_wide_files_batches_have_as_many_rows_as_a_narrow_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 256)
    monkeypatch.setattr(delimited, "_BATCH_ROWS", 100)
    for width in (5, 50):
        names = ",".join(f"x{j}" for j in range(width))
        (path := tmp_path / "d.csv").write_text(names + "\n" + ("1.5," * width + "\n") * 2000)
        with open_data(path, FileOptions()) as file:
            assert min(len(batch.cells) for batch in list(file.batches())[:-1]) >= 100


@pytest.mark.parametrize("seed", range(4))
def test_stretches_give_the_cells_of_a_read_in_order(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 64)
    rng, path, n_in_stretches = random.Random(seed), tmp_path / "d.csv", 0
    usual = ["1", "007", "", "NA", '"NA"', '"a,b"', '"a""b"', 'a"b', "é", "€€€€€€", "\ufeffa"]
    for _ in range(40):
        width, end = rng.choice([1, 3]), rng.choice(["\n", "\r\n", "\r"])
        cells = rng.choices(usual, k=150)
        cells[rng.randrange(150)] = rng.choice(["1", "2", "\n", "a,b", '"a', '"a\nb,c,d\ne"'])
        rows = [",".join(cells[i : i + width]) for i in range(0, 150, width)]
        skipped = rng.choice([0, 1, 30])
        lines = [*["title"] * skipped, ",".join("xyz"[:width]), *rows, *[""] * rng.randrange(3)]
        path.write_bytes(end.join(lines).encode(rng.choice(["utf-8", "cp1252"]), "ignore"))
        source = delimited.Delimited(path, "it", FileOptions(delimiter=",", skip_rows=skipped), ())
        if found := source._read_in_stretches():
            assert found.equals(pa.concat_tables(source.batches()))
            n_in_stretches += found.column(0).num_chunks > 1
    assert n_in_stretches > 5


def test_row_names_from_r(read):
    text = '"x"\t"y"\n' + "".join(f'"{i}"\t{i / 2}\tNA\n' for i in (1, 2, 3))
    expected = {"Unnamed: 0": [1, 2, 3], "x": [0.5, 1, 1.5], "y": [None] * 3}
    assert read(text) == read(text.replace("\t", ",")) == expected


@pytest.mark.parametrize("value", [[1], timedelta(1)])
def test_lists_and_durations_are_refused(tmp_path, value):
    pyarrow.parquet.write_table(pa.table({"y": [value]}), path := tmp_path / "d.parquet")
    with pytest.raises(InputError, match=r"'y' has type (list|duration).*--exclude"):
        table_of(path)


def test_totals_are_no_data(read):
    totals = read(CLEAN + "Total,1235.75,,7\n,,,\n")
    assert totals == {name: [*values, None, None] for name, values in TABLE.items()}
    assert read(CLEAN + "Total,3,,3\n")["town"][-1] == "Total"


def test_a_blank_line_of_a_single_column_is_a_row(read):
    assert read("y\n1\n\n2\n") == {"y": [1, None, 2]}


def test_a_compressed_file_may_end_in_a_quoted_line_break(read):
    assert read(gzip.compress(b'y,c\n1,"a\nb"\n'), "d.csv.gz")["c"] == ["a\nb"]


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "d.csv", "is empty"),
        ("\ufeff \n\n", "d.csv", "is empty"),
        ("c,y", "d.csv", "has no rows"),
        ("c,y\n\n", "d.csv", "has no rows"),
        ("c, c,y\n1,2,3\n", "d.csv", "two columns named 'c'"),
        ("Title\nc,y\n1,2\n3\n", "d.csv", "has 2 fields, but row 2 has 1: '3'"),
        ('y,c\n1,a\n2,"b\n3,c\n', "d.csv", "quote in line 3 that is never closed"),
        ('y,c\n1,"A" class\n2,"b\n3,c\n4,"d\n', "d.csv", "quote in line 3 that is never closed"),
        (CLEAN.encode("utf-16-le"), "d.csv", "--encoding"),
        (gzip.compress(CLEAN.encode(), mtime=0), "d.csv", "suffix of its format"),
        *((CLEAN, f"d.{suffix}", "cannot read") for suffix in ("parquet", "xlsx", "zip", "gz")),
    ],
)
def test_unreadable_files(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_too_many_columns_are_refused_at_the_header(read, monkeypatch):
    monkeypatch.setattr(header, "MAX_COLUMNS", 2)
    with pytest.raises(InputError, match="has 3 columns; the limit is 2"):
        read("a,b,y\n1,2,3\nragged\n")


def test_quotes_may_be_ordinary_characters(read):
    assert read('y\tc\n1\t"b\n2\tc\n3\t"d\n', no_quotes=True)["c"] == ['"b', "c", '"d']


def test_a_value_named_as_a_column_does_not_move_the_header(read):
    assert read("x,ok\n1,n\n2,y\n3,y\n4,y\n") == {"x": [1, 2, 3, 4], "ok": list("nyyy")}
