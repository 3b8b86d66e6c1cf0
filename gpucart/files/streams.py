"""The bytes of a file, compressed or not as its name says."""

import lzma
import shutil
import sys
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

import pyarrow as pa

from gpucart.errors import InputError

STANDARD_STREAM = Path("-")
READ_ERRORS = pa.ArrowException, OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error

_ARROW_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4"}
_COMPRESSED = *_ARROW_CODECS, ".xz", ".zip"


def format_suffix(path: Path) -> str:
    """The suffix under any compression: `.csv` for DATA.CSV.gz."""
    return (Path(path.stem) if is_compressed(path) else path).suffix.lower()


def is_compressed(path: Path) -> bool:
    return path.suffix.lower() in _COMPRESSED


@contextmanager
def rereadable(path: Path) -> Iterator[Path]:
    """The path itself, or a temporary copy if it is a pipe, which can be read only once."""
    if path != STANDARD_STREAM and (path.is_file() or path.is_dir()):
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="gpucart-") as folder:
        copy = Path(folder, f"input{path.suffix}")
        pipe = nullcontext(sys.stdin.buffer) if path == STANDARD_STREAM else path.open("rb")
        with pipe as stream, copy.open("wb") as file:
            shutil.copyfileobj(stream, file)
        yield copy


def open_bytes(path: Path) -> Any:
    suffix = path.suffix.lower()
    if suffix == ".xz":
        return lzma.open(path)
    if suffix != ".zip":
        return pa.input_stream(path, compression=_ARROW_CODECS.get(suffix))
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not (n.endswith("/") or "__MACOSX/" in n)]
        if len(names) != 1:
            raise InputError(f"{path} holds {len(names)} files; unpack the one that you mean")
        try:
            return archive.open(names[0])
        except RuntimeError as error:  # a password, or a rare kind of compression
            raise OSError(error) from None


@contextmanager
def create_bytes(path: Path, final: Path) -> Iterator[Any]:
    """A stream to `path`, compressed as suits the name that the file will have in the end."""
    suffix = final.suffix.lower()
    with path.open("wb") as file:
        if suffix == ".zip":
            with (
                zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive,
                archive.open(final.stem, "w", force_zip64=True) as member,
            ):
                yield member
        elif suffix == ".xz":
            with lzma.open(file, "wb", preset=1) as stream:
                yield stream
        else:
            with pa.output_stream(file, compression=_ARROW_CODECS.get(suffix)) as stream:
                yield stream
