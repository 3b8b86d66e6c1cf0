"""How a column of text was written. A model keeps this, to read new rows as it read the old."""

import json
from dataclasses import asdict, dataclass
from typing import Literal

import pyarrow as pa

CLOCK = ":"  # the unit of 9:30
_KEY = b"gpucart notation"  # in an Arrow field's metadata


@dataclass(frozen=True)
class Notation:
    kind: Literal["numbers", "dates", "text", "codes", "unread"]  # codes are mostly digits
    unit: str = ""  # such as %, $, kg or CLOCK
    decimal: str = ""  # the mark, if any cell showed it
    date_format: str = ""  # of the day, unless it was ISO 8601
    gap: str = ""  # the first word, such as ?, that stood for a missing value
    trimmed: bool = False  # whether it came from a text file, where spaces around do not count

    @property
    def is_category(self) -> bool:
        return self.kind not in ("numbers", "dates")

    def remarks(self) -> list[str]:
        """What a reader of the model could not guess."""
        units = {"%": "5% read as 0.05", CLOCK: "9:30 read as 9.5"}
        remarks = {
            "codes": self.kind == "codes",
            units.get(self.unit, f"amounts in {self.unit}"): self.unit,
            f"read as {self.date_format}": self.date_format,
            f"{self.gap!r} read as missing": self.gap,
        }
        return [remark for remark, applies in remarks.items() if applies]


UNREAD = Notation("unread")  # text in one part of a table, until all parts have been seen


def noted_field(name: str, kind: pa.DataType, notation: Notation | None) -> pa.Field:
    """A table that was read from a file carries its notations to the model in its fields."""
    return pa.field(name, kind, metadata=notation and {_KEY: json.dumps(asdict(notation))})


def notation_of(field: pa.Field) -> Notation | None:
    stored = (field.metadata or {}).get(_KEY)
    return stored and Notation(**json.loads(stored))
