"""One line of progress on a terminal, for work that takes more than a moment."""

import multiprocessing
import sys
import threading
from typing import Any

_QUIET_SECONDS = 0.7
_BAR = "{desc} [{bar:24}] {percentage:3.0f}%"


class Progress:
    """Silent unless standard error is a terminal. Leaves nothing behind on the screen."""

    def __init__(self) -> None:
        in_front = (
            threading.current_thread() is threading.main_thread()
            and multiprocessing.parent_process() is None
        )
        self._bar: Any = None
        if in_front and sys.stderr is not None and sys.stderr.isatty():
            from tqdm import tqdm

            self._bar = tqdm(total=1, leave=False, delay=_QUIET_SECONDS, miniters=0, nrows=2)

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def announce(self, label: str) -> None:
        """Name a long step that cannot report as it goes."""
        if self._bar is not None:
            self._bar.bar_format, self._bar.desc, self._bar.delay = "{desc}", label, 0
            self._bar.refresh()

    def update(self, label: str, share: float) -> None:
        if self._bar is not None:
            self._bar.bar_format, self._bar.desc = _BAR, label
            self._bar.update(share - self._bar.n)
