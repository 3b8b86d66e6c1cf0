"""Names, numbers and tables as plain text."""

import textwrap
from collections.abc import Iterable, Sequence

_WIDTH = 96
_WIDEST_COLUMN = 160


def literal(value: object) -> str:
    """Users' text with control characters spelled out, so that it cannot steer a terminal."""
    if (text := str(value)).isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def number(value: float) -> str:
    """Three decimals where they say enough, and otherwise five digits."""
    return f"{value:.3f}" if value == 0 or 1 <= abs(value) < 1e12 else f"{value:.5g}"


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def aligned(rows: Sequence[Sequence[str]], alignment: str) -> list[str]:
    """Lines of a table, with a `<` or `>` in `alignment` for each column.

    An outsized cell, such as a list of many levels, sticks out and does not pad every other line.
    """
    widths = [
        max((n for n in map(len, column) if n <= _WIDEST_COLUMN), default=0)
        for column in zip(*rows, strict=True)
    ]
    return [
        "  ".join(
            f"{c:{side}{w}}" for c, side, w in zip(row, alignment, widths, strict=True)
        ).rstrip()
        for row in rows
    ]


def amount(value: float) -> str:
    """A count of rows, or a weight."""
    return f"{value:,.0f}" if (value % 1 == 0 or value >= 1e4) and value < 1e15 else f"{value:.5g}"


def listed(items: Sequence[object], most: int) -> str:
    rest = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(map(literal, items[:most])) + rest


def remarked(text: str, remarks: Sequence[str]) -> str:
    return f"{text} ({', '.join(remarks)})" if remarks else text


def wrapped(sentences: str) -> list[str]:
    return textwrap.wrap(sentences, _WIDTH, break_long_words=False, break_on_hyphens=False)


def paragraphs(parts: Iterable[list[str]]) -> str:
    return "\n\n".join("\n".join(lines) for lines in parts if lines)
