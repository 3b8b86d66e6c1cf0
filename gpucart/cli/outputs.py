"""The files that commands write."""

import tempfile
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa

from gpucart.cart.assessment import held_out_predictions
from gpucart.cart.model import TreeModel
from gpucart.errors import InputError
from gpucart.files.output import write_rows
from gpucart.files.streams import STANDARD_STREAM


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Called before the work, so that a mistyped path does not cost a long fit."""
    named = (Path("/dev/stdin") if path == STANDARD_STREAM else path for path in inputs)
    sources, taken = [path for path in named if path and path.exists()], set()
    for path in filter(None, outputs):
        try:
            if path.is_file() and any(map(path.samefile, sources)):
                raise InputError(f"{path} is an input, so it will not be overwritten")
            if any(source.resolve() in path.resolve().parents for source in sources):
                raise InputError(f"{path} would become part of the folder that is being read")
            if path.is_dir():
                raise InputError(f"cannot write {path}: it is a folder")
            if path.resolve() in taken:
                raise InputError(f"{path} is named for two outputs")
            taken.add(path.resolve())
            if path.is_file() or not path.exists():  # a pipe is written in place
                tempfile.TemporaryFile(dir=path.resolve().parent).close()
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}") from None


def write_held_out(model: TreeModel, file_rows: np.ndarray, path: Path) -> None:
    table = held_out_predictions(model)
    table["row"] = file_rows[table["row"]] + 1
    write_rows(path, [pa.table(dict(table))])
