"""Lines that are short enough to read."""

from collections.abc import Iterable, Iterator

WIDTH = 100


def filled(pieces: Iterable[str], margin: int) -> Iterator[str]:
    """The pieces with spaces between, on as few lines as fit. No piece is broken."""
    line = ""
    for piece in pieces:
        if line and margin + len(line) + 1 + len(piece) > WIDTH:
            yield line
            line = ""
        line = f"{line} {piece}" if line else piece
    yield line
