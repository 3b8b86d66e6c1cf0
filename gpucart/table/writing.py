"""Write a file whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gpucart.errors import InputError


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path with the same suffix, which takes the place of `path` on success."""
    try:
        if os.path.isdir(path):
            raise InputError(f"cannot write {os.fspath(path)}: it is a directory")
        if os.path.exists(path) and not os.path.isfile(path):
            yield Path(path)  # a pipe or a device must not be replaced by a file
            return
        target = Path(os.path.realpath(path))  # so that a link stays a link
        temporary = target.with_name(f".partial-{secrets.token_hex(6)}{Path(path).suffix}")
        temporary.touch(exist_ok=False)  # tempfile would make it private to its owner
        try:
            if target.exists():
                shutil.copymode(target, temporary)
            yield temporary
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
    except OSError as error:
        reason = os.strerror(error.errno).lower() if error.errno else error
        raise InputError(f"cannot write {os.fspath(path)}: {reason}") from None
