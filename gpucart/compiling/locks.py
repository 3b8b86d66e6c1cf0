"""Locks on files, which the system frees when their process ends. They only ever save work."""

import errno
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)  # a fork does not inherit this kind


@contextmanager
def locked(path: Path, patience: float) -> Iterator[bool]:
    """False if another process still holds it after so many seconds."""
    with ExitStack() as stack:
        try:
            is_free = _wait_for(stack.enter_context(open(path, "ab")).fileno(), patience)
        except OSError:  # another user's file, or a file system without locks
            is_free = True
        yield is_free


def _wait_for(descriptor: int, patience: float) -> bool:
    deadline = time.monotonic() + patience
    while True:
        try:
            _lock(descriptor)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EAGAIN):
                raise
            if time.monotonic() >= deadline:
                return False
            time.sleep(0.03)
        else:
            return True
