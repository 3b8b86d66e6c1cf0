"""What the system may do to a run: stop it, fill its output, or cap its memory."""

import errno
import io
import os
import re
import signal
import sys
import threading
from typing import Any

from gpucart.errors import InputError

_GRACE_SECONDS = 5.0  # for cleaning up, which may be stuck behind a pipe that nobody reads
# How the loader, threads and C++ libraries say that memory ran out.
_NO_MEMORY = re.compile(
    r"failed to map segment|cannot map zero-fill|cannot allocate memory|bad_alloc"
    r"|can't start new thread|failed to launch worker thread",
    re.IGNORECASE,
)


class Stopped(KeyboardInterrupt):
    """Unwinds as Ctrl-C does, which removes partial and temporary files."""

    def __init__(self, status: int) -> None:
        self.status = status


def unwind_on_signals() -> None:
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

    def stop(number: int, _: Any) -> None:
        for each in numbers:  # `timeout` sends its signal twice
            signal.signal(each, signal.SIG_IGN)
        threading.Timer(_GRACE_SECONDS, os._exit, [128 + number]).start()
        raise Stopped(128 + number)

    for number in numbers:
        if signal.getsignal(number) == signal.SIG_DFL:  # nohup must keep its effect
            signal.signal(number, stop)


class _Output(io.FileIO):
    """Names itself when a write fails, then takes no more, or the exit would fail again."""

    _has_failed = False

    def write(self, data: Any) -> int:
        try:
            return len(data) if self._has_failed else super().write(data)
        except OSError as error:
            self._has_failed = True
            if error.errno == errno.EPIPE:  # as under `head`, where click ends quietly
                raise
            raise InputError(f"cannot write standard output: {error.strerror}".lower()) from None


def guard_standard_output() -> None:
    given: Any = sys.stdout
    if given is None:  # it was closed
        sys.stdout = io.TextIOWrapper(_Output(os.devnull, "w"), "utf-8")
    elif given is sys.__stdout__ and not sys.stdout.isatty():
        raw = _Output(sys.stdout.fileno(), "w", closefd=False)
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(raw), sys.stdout.encoding)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals without ± and ²


def is_lack_of_memory(error: BaseException | None) -> bool:
    """Under a cap, loading a library fails in that library's words, with the cause behind them."""
    while error is not None:
        if isinstance(error, MemoryError):
            return True
        if not isinstance(error, InputError) and _NO_MEMORY.search(str(error)):
            return True
        error = error.__cause__ or error.__context__
    return False
