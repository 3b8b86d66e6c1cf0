"""Dates and times become whole days or microseconds since 1970, which are split like numbers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from gpucart.errors import InputError, RowError
from gpucart.table.arrays import first_true

# A column of dates is split as a number: days since 1970, or microseconds for one with times.
TimeUnit = Literal["D", "us"]

TIME_TYPES = date, np.datetime64  # datetime and pandas' Timestamp derive from date

YEARS_1_TO_9999 = np.array(["0001-01-01", "10000-01-01"], "M8[D]")  # what other programs can hold


@dataclass(frozen=True)
class Times:
    values: np.ndarray  # datetime64, with NaT for the missing; in UTC if they had a zone
    local: Callable[[], np.ndarray] | None = None  # if they had one: what its clocks showed

    @classmethod
    def from_arrow(cls, column: pa.Array | pa.ChunkedArray) -> "Times":
        values = column.to_numpy(zero_copy_only=False)
        if getattr(column.type, "tz", None) is None:
            return cls(values)
        return cls(values, lambda: pc.local_timestamp(column).to_numpy(zero_copy_only=False))

    @classmethod
    def from_objects(cls, objects: Iterable[Any], name: str) -> "Times":
        """Each is one of `TIME_TYPES`, or None."""
        local = list(objects)
        zoned = [i for i, value in enumerate(local) if getattr(value, "tzinfo", None)]
        offsets: list[timedelta] = [local[i].utcoffset() for i in zoned]
        for i in zoned:
            local[i] = local[i].replace(tzinfo=None)
        shown = np.array(local, "M8[us]")
        if not zoned:
            return cls(shown)
        if len(zoned) < np.count_nonzero(~np.isnat(shown)):
            raise InputError(f"column {name!r} has times with a zone and times with none")
        values = shown.copy()
        values[zoned] -= np.array(offsets, "m8[us]")
        return cls(values, lambda: shown)

    def unit(self) -> TimeUnit:
        """Days if nothing has a zone or a time of day, since pandas keeps dates as midnights."""
        present = self.values[~np.isnat(self.values)]
        return "us" if self.local or (present != present.astype("M8[D]")).any() else "D"

    def require_zone(self, had_zone: bool, name: str) -> None:
        """Times with a zone and times without could only be compared by guessing the zone."""
        if had_zone != bool(self.local) and not np.isnat(self.values).all():
            raise InputError(
                f"the times in column {name!r} have no zone, but had one in training; add theirs"
                if had_zone
                else f"the times in column {name!r} have a zone, but had none in training; "
                "convert them to the clock that training used, and drop the zone"
            )

    def ticks(self, unit: TimeUnit, name: str) -> np.ndarray:
        """Rounded down, as float64 with NaN. The day of a time in a zone is its day there."""
        values = self.local() if unit == "D" and self.local else self.values
        days = values.astype("M8[D]")
        if (outside := (days < YEARS_1_TO_9999[0]) | (days >= YEARS_1_TO_9999[1])).any():
            row = first_true(outside)
            raise RowError(f"column {name!r} must lie in years 1 to 9999, but is {days[row]}", row)
        whole = days if unit == "D" else values.astype("M8[us]", copy=False)
        return np.where(np.isnat(whole), np.nan, whole.view(np.int64))


def parse_time(text: str) -> datetime | None:
    """ISO 8601 only, since 03/04/2020 could be either of two days."""
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        return None
