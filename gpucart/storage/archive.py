"""The container of a model file: a zip of one JSON header and named NumPy arrays."""

import io
import json
import os
import zipfile
import zlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from gpucart.errors import InputError
from gpucart.table.writing import atomic_path

FORMAT, VERSION = "gpucart model", 2
FilePath = str | os.PathLike[str]

_HEADER = "header.json"
# What zipfile, json and NumPy raise for bytes that are not what they should be.
_UNREADABLE = zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError


class Inconsistent(Exception):
    """The named part of a file is absent, or does not fit the rest."""


def require(condition: Any, part: str) -> None:
    if not np.all(condition):
        raise Inconsistent(part)


@dataclass(frozen=True)
class Archive:
    header: dict[str, Any]
    arrays: dict[str, np.ndarray]

    def array(self, name: str, dtype: str, *shape: int | None) -> np.ndarray:
        """An array of just this type and shape, in which None stands for any length."""
        require(name in self.arrays, name)
        array = self.arrays[name]
        require(array.dtype == np.dtype(dtype) and array.ndim == len(shape), name)
        require([n in (None, found) for n, found in zip(shape, array.shape, strict=True)], name)
        return array

    def entry(self, name: str, *types: type) -> Any:
        require(name in self.header and type(self.header[name]) in types, name)
        return self.header[name]

    def entries(self, name: str, *types: type) -> list[Any]:
        values = self.entry(name, list)
        require(set(map(type, values)) <= set(types), name)
        return values


def write_archive(archive: Archive, path: FilePath) -> None:
    header = json.dumps({"format": FORMAT, "version": VERSION, **archive.header}, allow_nan=False)
    with atomic_path(path) as temporary, zipfile.ZipFile(temporary, "w") as file:
        file.writestr(zipfile.ZipInfo(_HEADER), header)  # undated, so equal models give equal bytes
        for name, array in archive.arrays.items():
            with file.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                little = np.ascontiguousarray(array, array.dtype.newbyteorder("<"))
                np.save(member, little, allow_pickle=False)


def read_archive(path: FilePath) -> Archive:
    name = os.fspath(path)
    try:
        with open(path, "rb") as stream:
            # The header comes first, so its name marks even a file that has lost its end.
            is_ours = _HEADER.encode() in stream.read(64)
            try:
                return _read(stream, name)
            except InputError:
                raise
            except (*_UNREADABLE, KeyError):
                fault = "is cut off or damaged" if is_ours else "is not a gpucart model file"
                raise InputError(f"{name} {fault}") from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {(error.strerror or str(error)).lower()}") from None


def _read(stream: io.BufferedReader, name: str) -> Archive:
    with zipfile.ZipFile(stream) as file:
        if any(member.compress_type != zipfile.ZIP_STORED for member in file.infolist()):
            raise zipfile.BadZipFile  # no checksum covers this field
        header = json.loads(file.read(_HEADER))
        if not isinstance(header, dict) or header.get("format") != FORMAT:
            raise InputError(f"{name} is not a gpucart model file")
        if header["version"] not in range(1, VERSION + 1):
            raise InputError(
                f"{name} has format version {header['version']!r}, but this gpucart reads "
                f"only up to {VERSION}; upgrade gpucart"
            )
        arrays = {}
        for member in file.namelist():
            if member.endswith(".npy"):  # read whole, so that the checksum is tested first
                content = io.BytesIO(file.read(member))
                arrays[member[:-4]] = np.lib.format.read_array(content, allow_pickle=False)
        return Archive(header, arrays)
