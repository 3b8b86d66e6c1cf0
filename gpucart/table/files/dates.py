"""Dates and times from text. The order of day and month is never guessed."""

import re
from collections.abc import Callable, Sequence
from datetime import UTC, date, datetime, time, timedelta
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from gpucart.table.files.base import PROBE_ROWS, BadCell, first_row

_ISO = "%Y-%m-%d"
_INSTANT = pa.timestamp("us")
# A year must have four digits, or its century would be a guess.
_FORMATS = (
    *(_ISO, "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d", "%Y-%m", "%Y/%m", "%m/%Y"),
    *("%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d.%m.%Y"),
    *("%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%d%b%Y", "%b %Y", "%B %Y"),
    *("%b %d, %Y", "%B %d, %Y", "%b %d %Y", "%B %d %Y"),
)
_DAY_AND_TIME = r"(?s)^(?P<day>.*?)(?:,?[T ]+(?P<time>\d\d?:\d\d.*))?$"


class Dates:
    """Narrows down the form of each column of a file, batch by batch."""

    def __init__(self, stated: Sequence[str]) -> None:
        self._stated = stated
        self._formats: dict[str, list[str]] = {}

    def read_stated(self, fields: pa.ChunkedArray) -> pa.ChunkedArray | None:
        """The dates, if all are in one of the forms that the user has named."""
        for form in self._stated:
            if (moments := _each_distinct(fields, partial(_moment, form), _INSTANT)) is not None:
                return moments if re.search("%[HIcX]", form) else moments.cast(pa.date32())
        return None

    def read(self, name: str, fields: pa.ChunkedArray) -> pa.ChunkedArray | None:
        """The dates, or None if some field is not one."""
        if (moments := _read_iso(fields)) is not None:
            return moments
        if not re.search(r"\d{4}", _first(fields)):
            return None
        days, times = _split(fields)
        readings = {}
        for form in self._possible(name):
            if (moments := _each_distinct(days, partial(_moment, form), _INSTANT)) is not None:
                readings[form] = moments
        if not readings:
            return None
        (form, moments), *others = readings.items()
        for other_form, other in others:
            if (row := first_row(pc.not_equal(moments, other))) >= 0:
                advice = f"add --date-format {form} or --date-format {other_form}"
                raise BadCell(row, "may have the day or the month first", advice)
        self._formats[name] = list(readings)
        if pc.all(pc.equal(times, "")).as_py():
            return moments.cast(pa.date32())
        offsets = _each_distinct(times, _since_midnight, pa.duration("us"))
        return None if offsets is None else pc.add(moments, offsets)

    def first_stray(self, name: str, fields: pa.ChunkedArray) -> int:
        """The row of the first field that is no date, in the form that reads furthest."""
        days, times = _split(fields)
        strays = [_first_failure(fields, partial(_moment, form)) for form in self._stated]
        bad_time = _first_failure(times, _since_midnight)
        for form in self._possible(name):
            strays.append(min(bad_time, _first_failure(days, partial(_moment, form))))
        return min(max(strays), len(fields) - 1)

    def _possible(self, name: str) -> Sequence[str]:
        if name in self._formats:
            return self._formats[name]
        # With %d/%m/%Y named, a column that only %m/%d/%Y can read holds a mistake.
        swapped = {form.replace("%d", "%_").replace("%m", "%d") for form in self._stated}
        ruled_out = {form.replace("%_", "%m").split()[0] for form in swapped if form.strip()}
        return [form for form in _FORMATS if form not in ruled_out]


def _first(fields: pa.ChunkedArray) -> str:
    return pc.first(fields).as_py() or ""


def _split(fields: pa.ChunkedArray) -> list[pa.ChunkedArray]:
    """Days and times apart, since each has few distinct values to parse."""
    return pc.extract_regex(fields, _DAY_AND_TIME).flatten()


def _read_iso(fields: pa.ChunkedArray) -> pa.ChunkedArray | None:
    for kind in (pa.date32(), _INSTANT, pa.timestamp("us", "UTC")):
        try:
            fields[:PROBE_ROWS].cast(kind)
            return fields.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None


def _each_distinct(
    fields: pa.ChunkedArray, parse: Callable[[str], Any], kind: pa.DataType
) -> pa.ChunkedArray | None:
    try:
        parse(_first(fields))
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


def _moment(form: str, text: str) -> datetime:
    """Python's parser, since Arrow's would take 31 February for a day in March."""
    moment = datetime.strptime(text, form)
    if text.isdigit() and moment.strftime(form) != text:  # or 123456 would be a day in 1234
        raise ValueError(text)
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


def _since_midnight(text: str) -> timedelta:
    text = re.sub("(UTC|GMT)$", "Z", text.upper().replace(" ", ""))
    if text.endswith("M"):
        clock = datetime.strptime(text, "%I:%M:%S%p" if text.count(":") > 1 else "%I:%M%p").time()
    else:
        clock = time.fromisoformat("0" * (text[1:2] == ":") + (text or "00:00"))
    since = datetime.combine(date.min, clock, None) - datetime.min
    return since - (clock.utcoffset() or timedelta())
