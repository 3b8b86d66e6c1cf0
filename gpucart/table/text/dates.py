"""Dates and times from text. The order of day and month is never guessed."""

import re
from collections.abc import Callable, Sequence
from datetime import date, datetime, time, timedelta
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpucart.table.text.base import (
    BadCell,
    cast_to_first,
    first_cell,
    first_row,
    matches,
)

_ISO = "%Y-%m-%d"
_INSTANT, _ZONED = pa.timestamp("us"), pa.timestamp("us", "UTC")
# A year must have four digits, or its century would be a guess.
_FORMATS = (
    *(_ISO, "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y-%m", "%Y/%m", "%m/%Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d%b%Y", "%b %Y", "%B %Y"),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"),
)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY, _YEAR = r"[0-3]?\d(st|nd|rd|th)?", r"(1[6-9]|2[01])\d\d"
# Those forms, and their kin that only --date-format can read.
_SHAPE = (
    rf"(\d{{4}}[-/.][01]?\d[-/.]{_DAY}|{_YEAR}[-/](0?\d|1[0-2])|[01]?\d/{_YEAR}"
    rf"|{_DAY}[-/.] ?{_DAY}[-/.] ?(\d\d)?\d\d"
    rf"|([a-z]+, )?({_DAY}[-/. ]*{_MONTH}|{_MONTH}([-/ ]+{_DAY})?),?[-/ ]*(\d\d)?\d\d)"
    r"(,?[t ]+\d\d?:\d\d.*)?"
)
_DAY_AND_TIME = r"(?s)^(?P<day>.*?)(?:,?[T ]+(?P<time>\d\d?:\d\d.*))?$"


class Dates:
    """Narrows down the form of one column, batch by batch.

    Times with an offset become zoned, in UTC. If `local`, they keep what their clocks showed.
    """

    def __init__(self, stated: Sequence[str] = (), fitted: str = "") -> None:
        # With %d/%m/%Y named, a column that only %m/%d/%Y can read holds a mistake.
        swapped = {form.replace("%d", "%_").replace("%m", "%d") for form in stated}
        ruled_out = {form.replace("%_", "%m").split()[0] for form in swapped if form.strip()}
        self._possible = [form for form in _FORMATS if form not in ruled_out]
        self._stated = [*stated] if fitted in ("", *_FORMATS) else [*stated, fitted]
        self._fitted, self.format = fitted, ""

    def read_stated(self, fields: pa.ChunkedArray, local: bool) -> pa.ChunkedArray | None:
        """The dates, if all are in one of the forms that the user has named."""
        for form in self._stated:
            kind = _ZONED if "%z" in form and not local else _INSTANT
            parse = partial(_moment, form, keep_zone=not local)
            if (moments := _each_distinct(fields, parse, kind)) is not None:
                self.format = form
                return moments if re.search("%[HIcX]", form) else moments.cast(pa.date32())
        return None

    def read(self, fields: pa.ChunkedArray, local: bool = False) -> pa.ChunkedArray | None:
        """The dates, or None if some field is not one."""
        if not re.search(r"\d{4}", first := first_cell(fields)):
            return None
        if (moments := _read_iso(fields, local)) is not None:
            return moments
        if not (first.isdigit() or resemble_dates(pa.array([first]))[0].as_py()):
            return None  # which spares a column of other text the pattern that splits it
        days, times = _split(fields)
        readings = {}
        for form in self._possible:
            if (moments := _each_distinct(days, partial(_moment, form), _INSTANT)) is not None:
                readings[form] = moments
        if not readings:
            return None
        if self._fitted in readings:
            readings = {self._fitted: readings[self._fitted]}
        (form, moments), *others = readings.items()
        for other_form, other in others:
            if (row := first_row(pc.not_equal(moments, other))) >= 0:
                advice = f"add --date-format {form} or --date-format {other_form}"
                raise BadCell(row, "may have the day or the month first", advice)
        self._possible, self.format = list(readings), "" if form == _ISO or others else form
        if pc.all(pc.equal(times, "")).as_py():
            return moments.cast(pa.date32())
        return _with_times(moments, times, local)

    def first_stray(self, fields: pa.ChunkedArray) -> int:
        """The row of the first field that is no date, in the form that reads furthest."""
        days, times = _split(fields)
        strays = [_first_failure(fields, partial(_moment, form)) for form in self._stated]
        bad_time = _first_failure(times, _clock)
        for form in self._possible:
            strays.append(min(bad_time, _first_failure(days, partial(_moment, form))))
        return min(max(strays), len(fields) - 1)


def resemble_dates(fields: pa.ChunkedArray) -> pa.ChunkedArray:
    return matches(fields, _SHAPE)


def _split(fields: pa.ChunkedArray) -> list[pa.ChunkedArray]:
    """Days and times apart, since each has few distinct values to parse."""
    return pc.extract_regex(fields, _DAY_AND_TIME).flatten()


def _with_times(
    days: pa.ChunkedArray, times: pa.ChunkedArray, local: bool
) -> pa.ChunkedArray | None:
    if (since := _each_distinct(times, _since_midnight, pa.duration("us"))) is None:
        return None
    offsets = _each_distinct(times, lambda text: _clock(text).utcoffset(), pa.duration("us"))
    assert offsets is not None
    if local or offsets.null_count == len(offsets):
        return pc.add(days, since)
    if (row := first_row(pc.and_(offsets.is_null(), times.is_valid()))) >= 0:
        raise BadCell(row, "has no time zone, though others have", "mend the file")
    return pc.subtract(pc.add(days, since), offsets).cast(_ZONED)


def _read_iso(fields: pa.ChunkedArray, local: bool) -> pa.ChunkedArray | None:
    unzoned = [pa.date32(), _INSTANT]
    return cast_to_first(fields, unzoned if local else [*unzoned, _ZONED])


def _each_distinct(
    fields: pa.ChunkedArray, parse: Callable[[str], Any], kind: pa.DataType
) -> pa.ChunkedArray | None:
    try:
        parse(first_cell(fields))
        distinct = fields.unique().drop_null()
        parsed = pa.array([parse(text) for text in distinct.to_pylist()], kind)
    except ValueError:
        return None
    return parsed.take(pc.index_in(fields, distinct))


def _first_failure(fields: pa.ChunkedArray, parse: Callable[[str], Any]) -> int:
    for text in fields.unique().drop_null():  # in order of appearance
        try:
            parse(text.as_py())
        except ValueError:
            return pc.index(fields, text).as_py()
    return len(fields)


def _moment(form: str, text: str, keep_zone: bool = False) -> datetime:
    """Python's parser, since Arrow's would take 31 February for a day in March."""
    moment = datetime.strptime(text, form)
    if text.isdigit() and moment.strftime(form) != text:  # or 123456 would be a day in 1234
        raise ValueError(text)
    return moment if keep_zone else moment.replace(tzinfo=None)


def _clock(text: str) -> time:
    text = re.sub("(UTC|GMT)$", "Z", text.upper().replace(" ", ""))
    if text.endswith("M"):
        return datetime.strptime(text, "%I:%M:%S%p" if text.count(":") > 1 else "%I:%M%p").time()
    return time.fromisoformat(f"0{text}" if text[1:2] == ":" else text or "00:00")


def _since_midnight(text: str) -> timedelta:
    return datetime.combine(date.min, _clock(text), None) - datetime.min
