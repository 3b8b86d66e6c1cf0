"""Names, numbers and tables as plain text."""

from collections.abc import Sequence


def literal(value: object) -> str:
    """Users' text with control characters spelled out, so that it cannot steer a terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def number(value: float) -> str:
    """Three decimals where they say enough, and otherwise five digits."""
    return f"{value:.3f}" if value == 0 or 1 <= abs(value) < 1e12 else f"{value:.5g}"


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"


def aligned(rows: Sequence[Sequence[str]], alignment: str) -> list[str]:
    """Lines of a table, with a `<` or `>` in `alignment` for each column."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [
        "  ".join(
            f"{c:{side}{w}}" for c, side, w in zip(row, alignment, widths, strict=True)
        ).rstrip()
        for row in rows
    ]
