"""The options that say how to read a data file."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import fields, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from gpucart.cli.options import section
from gpucart.errors import InputError
from gpucart.files.base import FileOptions
from gpucart.table.marks import column_of_mark

DATA = click.Path(exists=True, allow_dash=True, path_type=Path)

_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

reading_section = section(
    "Reading the file",
    click.option("--encoding", metavar="NAME", help="If not UTF-8: cp1252, shift_jis, ..."),
    click.option("--delimiter", metavar="CHARACTER", help="Between fields; or tab, or space."),
    click.option("--no-quotes", is_flag=True, help='Take " for an ordinary character.'),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option(
        "--skip-rows", type=click.IntRange(0), metavar="N", help="Lines above the header."
    ),
    click.option("--no-header", is_flag=True, help="There is none: the columns are V1, V2, ..."),
    click.option("--sheet", metavar="NAME", help="Of a workbook; by default, the first."),
    click.option(
        "--date-format",
        "date_formats",
        multiple=True,
        metavar="FORM",
        help="Such as %d/%m/%Y or '%m/%d/%y %H:%M'. Repeatable.",
    ),
    click.option(
        "--missing",
        multiple=True,
        metavar="[COLUMN=]VALUE,...",
        help="More values that mean missing, such as -999 or age=-1; '' makes NA text. Repeatable.",
    ),
)


def take_reading(values: dict[str, Any]) -> FileOptions:
    """Remove the options of `reading_section` from a command's values, and check them."""
    reading = FileOptions(**{field.name: values.pop(field.name) for field in fields(FileOptions)})
    if reading.encoding is not None:
        try:
            "".encode(codecs.lookup(reading.encoding).name)
        except LookupError:
            raise InputError(f"--encoding {reading.encoding!r} is not a known encoding") from None
    delimiter = reading.delimiter and _DELIMITER_NAMES.get(reading.delimiter, reading.delimiter)
    if delimiter is not None and not re.fullmatch(r"[\x01-\t\x0b\x0c\x0e-!#-~]", delimiter):
        raise InputError(f"--delimiter takes one ASCII character, or tab, not {delimiter!r}")
    for form in reading.date_formats:
        try:
            readable = datetime.strptime(datetime.now().astimezone().strftime(form), form).year
        except (ValueError, re.error):
            readable = 0
        if readable <= 1900:  # which strptime gives if there is no year
            raise InputError(f"--date-format takes a form with a year, as %d/%m/%Y, not {form!r}")
    missing = (mark for listed in reading.missing for mark in _marks(listed, reading.decimal))
    return replace(reading, delimiter=delimiter, missing=tuple(missing))


def _marks(listed: str, decimal: str | None) -> Iterator[str]:
    """In age=-1,0 both values are age's. Were 0 everyone's, it would empty other columns."""
    column = ""
    for mark in map(str.strip, [listed] if decimal == "," else listed.split(",")):
        if named := column_of_mark(mark):
            column, mark = f"{named}=", mark.removeprefix(f"{named}=")
        yield mark and column + mark
