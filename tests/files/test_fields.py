"""The rule from the cells of a file to typed columns."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pyarrow as pa
import pytest

from gpucart.errors import InputError
from gpucart.files import delimited
from gpucart.files.base import FileOptions
from gpucart.files.data_file import open_data
from gpucart.table import file_columns
from gpucart.table.profile import Profile
from gpucart.table.row_labels import row_labels


def numbers_rows(name, values):
    column = pa.chunked_array([values])
    return row_labels({name: column}, lambda _: Profile.of(column)) == [name]


@pytest.fixture
def column(tmp_path):
    """The values of a column whose fields are given with bars between, and `beside` each."""

    def column(fields, kind="any", between=",", beside="1", batches=False, **options):
        path = tmp_path / "data.csv"
        rows = "".join(f"{field}{between}{beside}\n" for field in fields.split("|"))
        path.write_text(f"c{between}y\n{rows}", encoding="utf-8")
        with open_data(path, FileOptions(delimiter=between, **options), ["c"]) as file:
            parts = file.batches(2) if batches else [file.whole()]
            return [value for part in parts for value in part.typed({"c": kind})["c"].to_pylist()]

    return column


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("0|-2||NA|10|0|5", [0, -2, None, None, 10, 0, 5]),
        ("0.5|0|+1e3|-inf|0E-8", [0.5, 0.0, 1000.0, -np.inf, 0.0]),
        ('"1"|""|"NA"|" 2 "', [1, None, None, 2]),
        (" 1.5|2 |  | NA|\xa03", [1.5, 2.0, None, None, 3.0]),
        ("9007199254740993|1", [2**53 + 1, 1]),
        ("100000000000000000000|1", [1e20, 1.0]),
        ('"1,234.5"|−7|1 000|"12,345,678"', [1234.5, -7.0, 1000.0, 12345678.0]),
        ("1.234|2.345", [1.234, 2.345]),
        ('"1,5"|"1,234"', [1.5, 1.234]),
        (f"{10**20}|{10**20 + 1}", [f"{10**20}", f"{10**20 + 1}"]),
        ("12|007|", ["12", "007", None]),
        ('" 007"|12', ["007", "12"]),
        ("0x1F|0x20", ["0x1F", "0x20"]),
        ('"NA"|NA|None|null|""| a | NA', ["NA", None, "None", "null", None, "a", None]),
        ('"NA"|"NA"', ["NA", "NA"]),
        ("TRUE|false|", [True, False, None]),
        ("|NA", [None, None]),
        ('"a\nb"|"c,d"', ["a\nb", "c,d"]),
        ("e\u0301|\xe9|", ["\xe9", "\xe9", None]),
    ],
)
def test_typing(column, fields, expected):
    assert repr(column(fields)) == repr(expected)


@pytest.mark.parametrize(
    ("between", "spell"),
    [
        (",", repr),
        (",", '" {!r} "'.format),
        (",", '"{:,}"'.format),
        (";", lambda value: repr(value).replace(".", ",")),
        (";", lambda value: f"{value:_}".replace(".", ",").replace("_", ".")),
        ("\t", lambda value: f"{value:_}".replace(".", ",").replace("_", "\u202f")),
    ],
)
def test_numbers_are_correctly_rounded(column, between, spell):
    rng = np.random.default_rng(0)
    exponents = np.r_[rng.integers(-320, 300, 250), rng.integers(-3, 15, 250)]
    values = (rng.normal(size=500) * 10.0**exponents).tolist()
    assert column("|".join(map(spell, values)), between=between) == values


@pytest.mark.parametrize(
    ("field", "between", "options", "expected"),
    [
        ('"1,234"', ",", {"beside": "2.5"}, 1234),
        ('"1,234"', ",", {"decimal": "."}, 1234),
        ('"1,234"', ",", {"decimal": ","}, 1.234),
        ("1,234", ";", {"beside": "2,5"}, 1.234),
        ("1.234", ";", {"beside": "2,5"}, 1234),
        ("1.234", ";", {"beside": "2.5"}, 1.234),
        ("1.234", "\t", {}, 1.234),
        ("1.234", "\t", {"beside": "2,5"}, 1234),
        ("0.234", ";", {}, 0.234),
    ],
)
def test_other_columns_or_an_option_settle_the_decimal_mark(
    column, field, between, options, expected
):
    assert column(f"7|{field}", between=between, **options) == [7, expected]


@pytest.mark.parametrize(
    ("fields", "between", "message"),
    [
        ('999|"1,234"', ",", r"'1,234' in column 'c'.* row 2 .*'1,234,1'.*--decimal"),
        ("999|1.234", ";", r"'1.234' in column 'c'.* row 2 .*'1.234;1'.*--decimal"),
        ("01/01/2020|03/04/2020", ",", r"row 2 .*'03/04/2020,1'.*--date-format %d/%m/%Y or"),
    ],
)
def test_ambiguity_quotes_the_line_and_names_the_option(column, fields, between, message):
    with pytest.raises(InputError, match=message):
        column(fields, between=between)


def test_a_quoted_comma_beside_decimal_points_may_be_a_list(column):
    with pytest.raises(InputError, match=r"'1,2' in column 'c'.*--decimal"):
        column('"1,2"|"1,3"', beside="2.5")


def test_later_batches_keep_to_the_forms_of_earlier_ones(column):
    assert column("1,5|2|1.234|3", "numbers", ";", batches=True) == [1.5, 2, 1234, 3]
    assert column("13/01/2020||03/04/2020", "dates", batches=True)[2] == date(2020, 4, 3)
    with pytest.raises(InputError, match=r"'2.5'.* row 3 "):
        column("1,5|2|2.5", "numbers", ";", batches=True)
    with pytest.raises(InputError, match=r"'01/13/2020'.* row 3 "):
        column("13/01/2020||01/13/2020", "dates", batches=True)


@pytest.mark.parametrize(("last", "first"), [("2.5", 1.0), ("007", "1")])
def test_the_last_row_of_many_blocks_counts(column, monkeypatch, last, first):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 256)
    assert repr(column("1|" * 1000 + last)[0]) == repr(first)


@pytest.mark.parametrize("copies", [1, 50])
def test_cells_that_repeat_are_read_as_those_that_do_not(column, copies):
    def repeated(fields):
        return column("|".join([fields] * copies))

    assert repeated("b| a|a||NA| NA|b ") == ["b", "a", "a", None, None, None, "b"] * copies
    assert repeated("$5|?||$6") == [5, None, None, 6] * copies
    with pytest.raises(InputError, match=f"'low'.* row {3 * copies + 1} "):
        column("1||2|" * copies + "low")


def test_forcing_a_type(column):
    assert column("1.10|1.1|NA", "labels") == ["1.10", "1.1", None]
    assert column("1|1.0|2", "labels") == [1, 1, 2]
    assert column("1|?|2020-01-01", "labels") == ["1", "?", "2020-01-01"]
    assert column("007|12", "numbers") == [7, 12]
    assert column("20200403", "dates") == [date(2020, 4, 3)]
    with pytest.raises(InputError, match=r"'43924'.* not a known date"):
        column("43924", "dates")


def test_declared_missing_values(column):
    assert column("1| ? |-9.0|-9|NA", missing=("?", "-9")) == [1, None, None, None, None]
    assert column("0|1", missing=("c=0", "y=1")) == [None, 1]
    assert column("NA|US|", missing=("",)) == ["NA", "US", None]


@pytest.mark.parametrize(
    ("fields", "value", "row"),
    [
        ("1|2|-|3", "-", 3),
        ("5|5||5|low", "low", 5),
        ("0.5|1.5|2.5|0.5|low|low|low", "low", 5),
        ("?|1.5|2.5|<0.5", "<0.5", 4),
        ("|".join(map(str, range(30))) + "|3O", "3O", 31),
        ("|".join(map(str, range(30))) + "|90+", "90+", 31),
        ("250.1|008.45", "008.45", 2),
        ("1|0|true", "true", 3),
        ('"1,5"|"2,5"|x', "x", 3),
        ("$5|-$6.50|7 €", "7 €", 3),
        ("12%|13%|0.5", "0.5", 3),
        ("|".join(f"{i}k" for i in range(30)) + "|900", "900", 31),
        ("|".join(f"{i} kg" for i in range(30)) + "|7 lb", "7 lb", 31),
        ("2020-02-28|2020-02-30", "2020-02-30", 2),
        ("28/02/2020|13/01/2020|soon", "soon", 3),
        ("|03-Apr-20", "03-Apr-20", 2),
        ("9:30|12:30|noon", "noon", 3),
        ("1:02:30|59:10", "59:10", 2),
        ("2020-02-28 10:00Z|2020-02-28 11:00", "2020-02-28 11:00", 2),
        ("2020-02-28 10:00|2020-02-28 25:00", "2020-02-28 25:00", 2),
    ],
)
def test_numbers_and_dates_never_silently_become_a_category(column, fields, value, row):
    with pytest.raises(InputError) as error:
        column(fields)
    assert str(error.value).startswith(f"{value!r} in column 'c'")
    assert f"in row {row} of" in str(error.value)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("1|?|#N/A|#DIV/0!|n/a|NULL| null |.|\\N|2", [1, *[None] * 8, 2]),
        ("TRUE|?|false", [True, None, False]),
        ("2020-04-03|#N/A", [date(2020, 4, 3), None]),
        ("13.5%|-7 %|0|?|100%", [0.135, -0.07, 0.0, None, 1.0]),
        ('"13,5 %"|"1,25 %"', [0.135, 0.0125]),
        ('"$1,618.50"|-$6|$-7|($8.25)| $ (9.00) |10', [1618.5, -6.0, -7.0, -8.25, -9.0, 10.0]),
        ('"$1,618"|$7', [1618, 7]),
        ('"1.618,50 €"|7 €', [1618.5, 7.0]),
        ("USD 5|USD 07", [5, 7]),
        ("5|(12)", [5, -12]),
        ("\uff11\uff0e\uff15|2", [1.5, 2.0]),
        ("|".join(f"{i}.5 kg" for i in range(30)), [i + 0.5 for i in range(30)]),
        ("9:30|00:00:36|23:45:00.0|?", [9.5, 0.01, 23.75, None]),
        ("12:15 AM|12:15 PM|1:30 pm|9:00 a.m.", [0.25, 12.25, 13.5, 9.0]),
        ("120:30|45:00", [120.5, 45.0]),
    ],
)
def test_cells_with_one_reading(column, fields, expected):
    assert repr(column(fields)) == repr(expected)


@pytest.mark.parametrize(
    "fields",
    [
        *("10-19|20-29", "36 months|60 months", "a|b|1", "1st|2nd", "may|jun", "A1000|B2"),
        *(
            "0|1|2|3+|3+|3+",
            "8|9|10|J|Q|J",
            "001|002|136A",
            "0x1F|0x20",
            "(1)|(2)",
            "?|?",
            "a|?|n/a",
        ),
        "A/5 21171|PC 17599|STON/O2. 3101282|113803|373450|330877|17463|LINE",
        "100%|enriched|enriched|none|enriched",
        "|".join(map(str, range(100, 140))) + "|136A" * 3,
        "250.83|276|648|8|V57|V45|E888",
        "85123A|71053|84406B|84029G|22752|21730|22633|POST",
    ],
)
def test_levels_may_hold_digits(column, fields):
    assert column(fields) == fields.split("|")


@pytest.mark.parametrize(
    "day", ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d%b%Y", "%B %d, %Y"]
)
@pytest.mark.parametrize("clock", ["", " %H:%M", " %I:%M:%S %p"])
def test_dates_come_back_as_written(column, day, clock):
    minutes = np.random.default_rng(0).integers(0, 10**8, 40).tolist()
    moments = [datetime(1900, 1, 1) + timedelta(minutes=m) for m in minutes]
    read = column("|".join(f'"{moment:{day + clock}}"' for moment in moments) + "|")
    assert read == [*(moments if clock else map(datetime.date, moments)), None]


@pytest.mark.parametrize(
    ("fields", "formats", "expected"),
    [
        ("2020-04-03T10:00:00+02:00", (), datetime(2020, 4, 3, 8, tzinfo=UTC)),
        ("13/04/2020 1:00:00.5+02:00|", (), datetime(2020, 4, 12, 23, 0, 0, 500_000, UTC)),
        ("3.4.20 1h+0200", ("%d.%m.%y %Hh%z",), datetime(2020, 4, 2, 23, tzinfo=UTC)),
        ("2020-04-03 10:00:00.123456789", (), datetime(2020, 4, 3, 10, 0, 0, 123456)),
        ("2020-04", (), date(2020, 4, 1)),
        ("03/04/2020", ("%m/%d/%Y",), date(2020, 3, 4)),
        ("03/04/2020 9:30", ("%d/%m/%Y",), datetime(2020, 4, 3, 9, 30)),
        ("3/4/20 1:05 PM", ("%Y%m%d", "%d/%m/%y %I:%M %p"), datetime(2020, 4, 3, 13, 5)),
        ("20200403", ("%Y%m%d",), date(2020, 4, 3)),
        ("123456", ("%Y%m%d",), 123456),
    ],
)
def test_more_dates(column, fields, formats, expected):
    assert column(fields, date_formats=formats)[0] == expected


def test_a_stated_order_of_day_and_month_is_not_overruled(column):
    with pytest.raises(InputError, match=r"'01/13/2020'.* row 2 "):
        column("03/04/2020|01/13/2020", date_formats=("%d/%m/%Y",))


@pytest.mark.parametrize(
    ("fields", "task"),
    [("0|1", "classification"), ("01|02|03", "classification"), ("0.5|1|2", "regression")],
)
def test_the_task(column, fields, task):
    assert file_columns.infer_task(pa.chunked_array([column(fields)]), "c")[0] == task


@pytest.mark.parametrize(
    ("fields", "expected"),
    [("a|b|c|", True), ("001|002|003", True), ("a|b|a", False), ("a|||", False), ("1|2|3", False)],
)
def test_text_that_differs_in_every_row_is_a_label(column, fields, expected):
    assert numbers_rows("c", column(fields)) is expected


@pytest.mark.parametrize("name", ["level_0", "customerid", "id_cliente", "ID2", "uid"])
def test_counters_as_programs_and_people_name_them(name):
    assert numbers_rows(name, range(1, 91, 3))


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (range(1, 31), True),
        (range(900, 0, -1), True),
        (np.random.default_rng(0).permutation(300) + 892.0, True),
        ([*range(20), *range(500, 520)], True),
        (range(1, 11), False),
        (range(1950, 2021), False),
        (range(18, 66), False),
        (np.arange(60) // 2, False),
        (np.arange(60) + 0.5, False),
        (np.random.default_rng(0).permutation(300)[:100], False),
    ],
)
def test_counters_of_any_name(values, expected):
    assert numbers_rows("instant", values) is expected


@pytest.mark.parametrize(("name", "step"), [("X", 2), ("paid", 3), ("idle", 2)])
def test_measurements_may_rise_too(name, step):
    assert not numbers_rows(name, range(0, 90, step))


def test_several_shuffled_counters_are_ranks():
    orders = np.random.default_rng(0).permuted(np.tile(np.arange(86), (2, 1)), axis=1)
    columns = {name: pa.chunked_array([order]) for name, order in zip("ab", orders, strict=True)}
    assert row_labels(columns, lambda name: Profile.of(columns[name])) == []


def test_thousands_points_between_commas_are_not_taken_for_decimals(column):
    with pytest.raises(InputError, match=r"'1.759' in column 'c' may have decimals or thousands"):
        column("660|1.759", beside='"2.559,11"')
    assert column("660|1.759", beside='"2.559,11"', decimal=",") == [660, 1759]
