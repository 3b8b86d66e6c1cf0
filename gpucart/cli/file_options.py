"""The options that say how to read a data file."""

import codecs
import json
import re
from collections.abc import Mapping
from dataclasses import fields, replace
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from gpucart.cli.options import section
from gpucart.errors import InputError
from gpucart.table.files.base import Reading

DATA = click.Path(exists=True, allow_dash=True, path_type=Path)

_SAVED_MISSING = "missing"
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}

reading_section = section(
    "Reading the file (by default, found out)",
    click.option("--encoding", metavar="NAME", help="Such as utf-8, cp1252 or shift_jis."),
    click.option("--delimiter", metavar="CHARACTER", help="Between fields; or tab, or space."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option(
        "--skip-rows", type=click.IntRange(0), metavar="N", help="Lines above the header."
    ),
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
        help="More values that mean missing, such as '?' or age=-1; '' makes NA text. Repeatable.",
    ),
)


def take_reading(values: dict[str, Any]) -> Reading:
    """Remove the options of `reading_section` from a command's values, and check them."""
    reading = Reading(**{field.name: values.pop(field.name) for field in fields(Reading)})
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
    missing = reading.missing
    if reading.decimal != ",":
        missing = tuple(value.strip() for values in missing for value in values.split(","))
    return replace(reading, delimiter=delimiter, missing=missing)


def saved_reading(reading: Reading) -> dict[str, str]:
    """What a model file keeps beside its roles. A code for missing must never score as a value."""
    return {_SAVED_MISSING: json.dumps(reading.missing)} if reading.missing else {}


def with_saved(reading: Reading, saved: Mapping[str, str]) -> Reading:
    try:
        missing = tuple(map(str, json.loads(saved.get(_SAVED_MISSING, "[]"))))
    except (ValueError, TypeError):
        raise InputError("the model file is damaged: its missing values are invalid") from None
    return replace(reading, missing=(*missing, *reading.missing))
