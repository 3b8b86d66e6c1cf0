"""The disk cache of compiled code, whose worst failure is one more compile.

It stands in for Numba's, which misses edits to a kernel's parts, runs damaged code, cannot read
from a folder that it cannot write, and has an index that processes overwrite for each other.
"""

import functools
import hashlib
import logging
import os
import pickle
import sys
import uuid
import zlib
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path
from typing import Any

import llvmlite
import numba
from numba.core import compiler, registry, serialize
from numba.misc.appdirs import AppDirs

from gpucart.compiling.locks import locked

_PACKAGE = Path(__file__).parents[1]
_PATIENCE_SECONDS = 120.0  # for another process's compile, which may have been suspended

# Modules of `tree` whose constants and orders of fields are built into the code.
_LAYOUTS = "records", "packed", "sweep", "tour"

# Read now, since the files may be replaced while this process runs.
_PATTERNS = "compiling/*.py", "engine/**/*.py", *(f"tree/{name}.py" for name in _LAYOUTS)
_SOURCES = sorted(path for pattern in _PATTERNS for path in _PACKAGE.glob(pattern))
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()


class CodeCache:
    """One kernel's code: a file for each set of argument types."""

    def __init__(self, function: Callable[..., Any]) -> None:
        machine = registry.cpu_target.target_context.codegen().magic_tuple()
        versions = numba.__version__, llvmlite.__version__, sys.implementation.cache_tag
        source = function.__module__, Path(function.__code__.co_filename).read_bytes(), _DIGEST
        self._stem = f"{function.__name__}-{_short_hash((source, versions, machine))}"

    @property
    def cache_path(self) -> Path | None:
        return writable_folder()

    def has_code(self, kinds: tuple[Any, ...] | None = None) -> bool:
        """For these types of argument, or else for any."""
        name = f"{self._stem}-*.nbc" if kinds is None else self._name(kinds)
        with suppress(OSError):
            return any(any(folder.glob(name)) for folder in _readable_folders())
        return False

    def turn(self) -> AbstractContextManager[object]:
        """Only one process at a time compiles this kernel."""
        folder = writable_folder()
        return locked(folder / f"{self._stem}.lock", _PATIENCE_SECONDS) if folder else nullcontext()

    def load_overload(self, kinds: tuple[Any, ...], target_context: Any) -> Any:
        """None makes Numba compile, and save the result over what was there."""
        target_context.refresh()
        for folder in _readable_folders():
            with suppress(Exception):  # absent, or a pickle of classes that have since changed
                stored = (folder / self._name(kinds)).read_bytes()
                if stored[:4] == _checksum(stored[4:]):  # LLVM would run damaged code, or abort
                    found: Any = compiler.CompileResult
                    return found._rebuild(target_context, *pickle.loads(stored[4:]))
        return None

    def save_overload(self, kinds: tuple[Any, ...], compiled: Any) -> None:
        if compiled.library.has_dynamic_globals:
            return on_failure(f"{self._stem} holds an address")  # such as a large global array's
        if (folder := writable_folder()) is None:
            return on_failure("no folder for it can be written")
        content, partial = serialize.dumps(compiled._reduce()), _partial_file(folder)
        try:
            partial.write_bytes(_checksum(content) + content)
            partial.replace(folder / self._name(kinds))
        except OSError as error:
            on_failure((error.strerror or "it cannot be written").lower())
        finally:
            with suppress(OSError):
                partial.unlink()

    def _name(self, kinds: tuple[Any, ...]) -> str:
        return f"{self._stem}-{_short_hash([*map(str, kinds)])}.nbc"


def chosen_folder() -> str:
    """NUMBA_CACHE_DIR, which may be empty."""
    return getattr(numba.config, "CACHE_DIR", "")


def writable_folder() -> Path | None:
    return _folders(chosen_folder())[1]


def _readable_folders() -> list[Path]:
    return _folders(chosen_folder())[0]


@functools.cache
def _folders(chosen: str) -> tuple[list[Path], Path | None]:
    """Code is written to the first folder that takes it, and also read from those before that."""
    folders = [Path(chosen, "gpucart").absolute()] if chosen else []
    folders.append(_PACKAGE / "__pycache__")
    if os.path.isabs(personal := AppDirs("numba", appauthor=False).user_cache_dir):
        folders.append(Path(personal, "gpucart"))
    for count, folder in enumerate(folders, 1):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            probe = _partial_file(folder)  # on Windows, `tempfile` would go on trying for hours
            probe.touch()
            probe.unlink()
            return folders[:count], folder
    return folders, None


def _partial_file(folder: Path) -> Path:
    return folder / f"{uuid.uuid4().hex}.tmp"


def _short_hash(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(4)


@functools.cache
def _warn_once(reason: str) -> None:
    logging.getLogger("gpucart").warning(
        "The cache cannot take the compiled code (%s), so the next run will compile it again. "
        "NUMBA_CACHE_DIR moves the cache.",
        reason,
    )


on_failure: Callable[[str], None] = _warn_once  # it is told why some code was not saved
