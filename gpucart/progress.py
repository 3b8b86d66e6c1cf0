"""One line of progress on a terminal, for work that takes more than a moment."""

import multiprocessing
import sys
import threading
import time

_QUIET_SECONDS = 0.7
_REDRAW_SECONDS = 0.1
_BAR_WIDTH = 24


class Progress:
    """Silent unless standard error is a terminal. Leaves nothing behind on the screen."""

    def __init__(self) -> None:
        in_front = (
            threading.current_thread() is threading.main_thread()
            and multiprocessing.parent_process() is None
        )
        self._visible = in_front and sys.stderr is not None and sys.stderr.isatty()
        self._next_draw = time.monotonic() + _QUIET_SECONDS
        self._width = 0

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._width:
            self._draw("")

    def announce(self, label: str) -> None:
        """Name a long step that cannot report as it goes."""
        if self._visible:
            self._draw(label)

    def update(self, label: str, share: float) -> None:
        if self._visible and time.monotonic() >= self._next_draw:
            self._next_draw = time.monotonic() + _REDRAW_SECONDS
            self._draw(f"{label} [{'#' * int(share * _BAR_WIDTH):{_BAR_WIDTH}}] {share:4.0%}")

    def _draw(self, line: str) -> None:
        sys.stderr.write(f"\r{line:{self._width}}\r")
        sys.stderr.flush()
        self._width = len(line)
