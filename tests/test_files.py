"""From the fields of a file to typed columns, and the checks on those that are used."""

import gzip
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest

from gpucart.errors import InputError
from gpucart.table import files, roles
from gpucart.table.files import read_table
from gpucart.table.misreads import check_numbers, check_predictors


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        path = tmp_path / "data.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


@pytest.fixture
def column(read):
    """A table whose column c has the fields given, which are separated by bars."""
    return lambda fields, **options: read(
        "c,y\n" + "".join(f"{field},1\n" for field in fields.split("|")), **options
    )


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("0|-2||NA|10|0|5", [0, -2, None, None, 10, 0, 5]),
        ("0.5|0|+1e3|-inf|0E-8", [0.5, 0.0, 1000.0, -np.inf, 0.0]),
        ('"1"|""|"NA"|" 2 "', [1, None, None, 2]),
        (" 1.5|2 |  | NA|\xa03", [1.5, 2.0, None, None, 3.0]),
        ("9007199254740993|1", [2**53 + 1, 1]),
        ("100000000000000000000|1", [1e20, 1.0]),
        (f"{10**20}|{10**20 + 1}", [f"{10**20}", f"{10**20 + 1}"]),
        ("12|007|", ["12", "007", None]),
        ('" 007"|12', ["007", "12"]),
        ("0x1F|0x20", ["0x1F", "0x20"]),
        ('"NA"|NA|None|null|""| a | NA', ["NA", None, "None", "null", None, "a", None]),
        ('"NA"|"NA"', ["NA", "NA"]),
        ("TRUE|false|", [True, False, None]),
        ("|NA", [None, None]),
        ('"a\nb"|"c,d"', ["a\nb", "c,d"]),
    ],
)
def test_typing(column, fields, expected):
    table = column(fields)
    assert repr(table["c"].to_pylist()) == repr(expected)
    check_predictors(table, ["c"])


@pytest.mark.parametrize("form", ["{!r}", '" {!r} "'])
def test_numbers_are_correctly_rounded(column, form):
    rng = np.random.default_rng(0)
    values = (rng.normal(size=500) * 10.0 ** rng.integers(-320, 300, 500)).tolist()
    assert column("|".join(map(form.format, values)))["c"].to_pylist() == values


@pytest.mark.parametrize(("last", "first"), [("2.5", 1.0), ("007", "1"), ("?", "1")])
def test_the_last_row_of_many_blocks_counts(column, monkeypatch, last, first):
    monkeypatch.setattr(files, "_BLOCK_BYTES", 256)
    assert repr(column("1|" * 1000 + last)["c"][0].as_py()) == repr(first)


def test_forcing_a_type(column):
    assert column("1.10|1.1|NA", text=["c", "absent"])["c"].to_pylist() == ["1.10", "1.1", None]
    assert column("007|12", numbers=["c"])["c"].to_pylist() == [7, 12]


def test_spreadsheet_debris(read):
    assert read("\ufeffa , b,,\r\n1,x,,\r\n\r\n").to_pydict() == {"a": [1], "b": ["x"]}


@pytest.mark.parametrize(
    ("fields", "where"),
    [
        ("1|2|n/a|3", "'n/a' in row 3"),
        ("5|5||5|?", "'?' in row 5"),
        ("?|?|?|1.5|2.5", "'?' in row 1"),
        ('"NA"|1|2|null', "'null' in row 4"),
        ('999|"1,234"', "'1,234' in row 2"),
        ("12%|13%", "'12%' in row 1"),
        ("$5|-$6.50|7 €", "'$5' in row 1"),
        ("250.1|008.45", "'008.45' in row 2"),
        ("1|0|true", "'true' in row 3"),
        ("|".join(f"{i} kg" for i in range(30)), "'0 kg' in row 1"),
    ],
)
def test_numbers_never_silently_become_a_category(column, fields, where):
    table = column(fields)
    check_predictors(table, ["y"])
    assert not roles.numbers_rows(table, "c")
    with pytest.raises(InputError) as error:
        check_predictors(table, ["c"])
    assert f"column 'c' looks numeric, but {where}" in str(error.value)
    assert "--categorical or --exclude" in str(error.value)


@pytest.mark.parametrize(
    "fields", ["10-19|20-29", "36 months|60 months", "a|b|1", "1st|2nd", "may|jun", "A1|B2"]
)
def test_levels_may_hold_digits(column, fields):
    check_predictors(column(fields), ["c"])


@pytest.mark.parametrize(
    "value",
    [
        *("2020-04-03", "2020-04-03T10:00:00Z", "2020-04", "03/04/2020", "3.4.2020", "12:30"),
        *("4/3/20 1:05 PM", "03-Apr-20", "3 April 2020", '"April 3, 2020"', "03APR2020"),
    ],
)
def test_dates_are_refused(column, value):
    with pytest.raises(InputError, match=r"'c' holds dates.* row 2.*--categorical or --exclude"):
        check_predictors(column(f"|{value}"), ["c"])


def test_parquet_dates_are_refused_or_read_as_text(tmp_path):
    path = tmp_path / "data.parquet"
    pyarrow.parquet.write_table(pa.table({"c": [date(2020, 4, 3)], "n": [7]}), path)
    with pytest.raises(InputError, match="'c' holds dates"):
        check_predictors(read_table(path), ["c"])
    assert read_table(path, text=["c", "n"]).to_pydict() == {"c": ["2020-04-03"], "n": [7]}


def test_columns_that_must_be_numeric(column):
    check_numbers(column("1|"), ["c", "y"])
    with pytest.raises(InputError, match="'c' must be numeric, but is the text 'x' in row 3"):
        check_numbers(column("1||x"), ["c"])


def test_the_task(column):
    assert roles.infer_task(column("0|1||nan")["c"], "c")[0] == "classification"
    assert roles.infer_task(column("01|02|03")["c"], "c")[0] == "classification"
    assert roles.infer_task(column("0.5|1|2|")["c"], "c")[0] == "regression"
    with pytest.raises(InputError, match=r"'\?' in row 4.*--task classification"):
        roles.infer_task(column("0|1||?")["c"], "c")
    with pytest.raises(InputError, match="holds dates"):
        roles.infer_task(column("2020-04-03")["c"], "c")


@pytest.mark.parametrize(
    ("fields", "expected"),
    [("a|b|c|", True), ("001|002|003", True), ("a|b|a", False), ("a|||", False), ("1|2|3", False)],
)
def test_text_that_differs_in_every_row_is_a_label(column, fields, expected):
    assert roles.numbers_rows(column(fields), "c") is expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("c,y\nZürich,1\n".encode("cp1252"), "not UTF-8"),
        ("c,y\na,1\n".encode("utf-16"), "not UTF-8|cannot read"),
        ("c;y\n1,5;2\n", "Expected 1 columns, got 2"),
        ("c, c\n1,2\n", "two columns named 'c'"),
        ('y,c\n1,a\n2,"b\n3,c\n', "quote in row 2 that is never closed"),
    ],
)
def test_unreadable_files(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)


def test_a_compressed_file_may_end_in_a_quoted_line_break(tmp_path):
    path = tmp_path / "data.csv.gz"
    path.write_bytes(gzip.compress(b'y,c\n1,"a\nb"\n'))
    assert read_table(path)["c"].to_pylist() == ["a\nb"]
