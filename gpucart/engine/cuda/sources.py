"""The kernels' source files, and the options they are compiled with. This needs no CuPy."""

import hashlib
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from gpucart.engine.base import Recipe
from gpucart.engine.staged.stages import CUT, FACTS, SUBTREE, TILE
from gpucart.tree.packed import STEP
from gpucart.tree.records import NODE, ROUTE, RULE
from gpucart.tree.tour import MOVE

_PACKAGE = Path(__file__).parents[2]
# Inside the package in a wheel, and beside it in a checkout.
FOLDER = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"

SCALARS = {
    "bool": np.bool_,
    "unsigned char": np.uint8,
    "signed char": np.int8,
    "unsigned short": np.uint16,
    "int": np.int32,
    "i64": np.int64,
    "u64": np.uint64,
    "double": np.float64,
}

# The structs that are written in Python. `struct_type` reads the others from the kernels.
_RECORDS = {
    "Recipe": np.dtype(
        [(k, "f8" if v is float else "i8") for k, v in Recipe.__annotations__.items()]
    ),
    "Tile": TILE,
    "Facts": FACTS,
    "Cut": CUT,
    "Subtree": SUBTREE,
    "Node": NODE,
    "Rule": RULE,
    "Route": ROUTE,
    "Step": STEP,
    "Move": MOVE,
}

_KERNEL = re.compile(
    r'extern "C" __global__ void\s+(?:__launch_bounds__\([^)]*\)\s+)?(\w+)\(([^)]*)\)'
)


@dataclass(frozen=True)
class Signature:
    file: str
    parameters: tuple[tuple[str, str], ...]  # type without const, and name


def code(file: str) -> str:
    return f'{declarations()}#line 1 "{file}"\n' + (FOLDER / file).read_text(encoding="utf-8")


@cache
def declarations() -> str:
    spelling = {np.dtype(scalar): name for name, scalar in SCALARS.items()}
    text = "typedef long long i64;\ntypedef unsigned long long u64;\n"
    for name, record in _RECORDS.items():
        fields = "".join(f" {spelling[record[field]]} {field};" for field in record.names or ())
        alignment = "__align__(16) " if record.itemsize == 16 else ""  # so that one load reads it
        text += f"struct {alignment}{name} {{{fields} }};\n"
        text += f'static_assert(sizeof({name}) == {record.itemsize}, "NumPy pads it otherwise");\n'
    return text


@cache
def options() -> tuple[str, ...]:
    # CuPy's disk cache does not notice a changed header, but it does notice a changed option.
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(FOLDER.glob("*.cuh"))))
    return "--fmad=false", f"-I{FOLDER}", f"-DHEADERS_{digest.hexdigest()[:16]}"


@cache
def signatures() -> dict[str, Signature]:
    found = {}
    for path in sorted(FOLDER.glob("*.cu")):
        for name, listed in _KERNEL.findall(code(path.name)):
            parts = (
                part.strip().removeprefix("const ").rpartition(" ") for part in listed.split(",")
            )
            found[name] = Signature(path.name, tuple((kind, label) for kind, _, label in parts))
    return found


@cache
def struct_type(name: str) -> np.dtype:
    """The layout of a struct of scalars and pointers, from its declaration."""
    if name in _RECORDS:
        return _RECORDS[name]
    text = "".join(path.read_text(encoding="utf-8") for path in FOLDER.glob("*.cu*"))
    (body,) = re.findall(rf"struct {name} {{([^}}]*)}};", re.sub("//.*", "", text))
    fields = []
    for kind, names in re.findall(r"([\w *]+?) (\w+(?:,\s+\w+)*);", body):
        scalar = np.uint64 if kind.endswith("*") else SCALARS[kind.strip()]
        fields += [(field.strip(), scalar) for field in names.split(",")]
    return np.dtype(fields, align=True)
