"""The rule that gives the fields of a CSV column their type.

Spaces around a field do not count, and an empty field or an unquoted NA is missing. A column whose
other fields are all numbers is int64 or float64, unless they are codes such as 007. One that is all
true or false is boolean. Anything else is text, which `misreads` checks before it is used.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_PROBE_ROWS = 64  # a cast that fails is slow, so try a few rows first


def as_text(fields: pa.ChunkedArray) -> pa.ChunkedArray:
    trimmed = pc.utf8_trim_whitespace(fields)
    # The parser has taken the bare unquoted NA, so one that is left without padding was quoted.
    padded_na = pc.and_(pc.equal(trimmed, "NA"), pc.not_equal(fields, "NA"))
    return _without(trimmed, pc.or_(pc.equal(trimmed, ""), padded_na))


def as_typed(fields: pa.ChunkedArray, codes: bool = True) -> pa.ChunkedArray:
    """The column in its type. Without `codes`, 007 is the number 7."""
    numbers = _parse(fields)
    if numbers is None:
        text = as_text(fields)
        fields = _without(text, pc.equal(text, "NA"))  # among numbers, quotes mean nothing
        if fields.null_count == len(fields):
            return text
        numbers = _parse(fields)
        if numbers is None:
            return _as_booleans(fields) or text
        return text if codes and _are_codes(fields, numbers) else numbers
    return fields if codes and _are_codes(fields, numbers) else numbers


def _parse(fields: pa.ChunkedArray) -> pa.ChunkedArray | None:
    for kind in (pa.int64(), pa.float64()):
        try:
            fields[:_PROBE_ROWS].cast(kind)
            return fields.cast(kind)
        except pa.ArrowInvalid:
            continue
    return None


def _are_codes(fields: pa.ChunkedArray, numbers: pa.ChunkedArray) -> bool:
    """Whether reading the fields as numbers would lose a leading zero or merge long integers."""
    if any(map(_has_leading_zero, fields.chunks)):
        return True
    return (
        pa.types.is_floating(numbers.type)
        and pc.all(pc.ascii_is_decimal(fields[:_PROBE_ROWS]), min_count=0).as_py()
        and pc.all(pc.ascii_is_decimal(fields)).as_py()
        and len(numbers.unique()) < len(fields.unique())
    )


def _has_leading_zero(numerals: pa.StringArray) -> bool:
    """Whether one starts like 007 or 0x1F. A pattern would take longer than parsing the file."""
    _, offsets, data = numerals.buffers()
    if not data:
        return False
    bounds = np.frombuffer(offsets, np.int32, len(numerals) + 1, 4 * numerals.offset)
    characters = np.frombuffer(data, np.uint8)
    zero = characters.take(bounds[:-1], mode="clip") == ord("0")
    second = characters.take(bounds[:-1] + 1, mode="clip")
    code = ((second >= ord("0")) & (second <= ord("9"))) | (second | 0x20 == ord("x"))
    rows = np.flatnonzero(zero & code)
    # The byte after a lone 0 is the next field's.
    return bool((bounds[rows + 1] - bounds[rows] > 1).any())


def _as_booleans(fields: pa.ChunkedArray) -> pa.ChunkedArray | None:
    lower = pc.ascii_lower(fields)
    true = pc.equal(lower, "true")
    return true if pc.all(pc.or_(true, pc.equal(lower, "false"))).as_py() else None


def _without(fields: pa.ChunkedArray, missing: pa.ChunkedArray) -> pa.ChunkedArray:
    if not pc.any(missing).as_py():
        return fields
    return pc.if_else(missing, pa.scalar(None, fields.type), fields)
