"""One line of progress on a terminal, for work that takes more than a moment."""

import multiprocessing
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

_QUIET_SECONDS = 0.7
_BAR = "{desc} [{bar:24}] {percentage:3.0f}%"
_open_bars: list[Any] = []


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
        if self._bar is not None:
            _open_bars.append(self._bar)
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            _open_bars.pop()
            self._bar.close()

    def announce(self, label: str) -> None:
        """Name a long step that cannot report as it goes."""
        if self._bar is not None:
            _relabel(self._bar, "{desc}", label)

    def update(self, label: str, share: float) -> None:
        if self._bar is not None:
            self._bar.bar_format, self._bar.desc = _BAR, label
            self._bar.update(share - self._bar.n)


@contextmanager
def interlude(label: str) -> Iterator[None]:
    """Name a step that holds up whatever is being shown, such as a compile."""
    with ExitStack() as own:
        if not _open_bars:
            own.enter_context(Progress())
        for bar in _open_bars[-1:]:
            own.callback(_relabel, bar, bar.bar_format or "{desc}", bar.desc)
            _relabel(bar, "{desc}", label)
        yield


def _relabel(bar: Any, layout: str, label: str) -> None:
    bar.bar_format, bar.desc, bar.delay = layout, label, 0
    bar.refresh()
