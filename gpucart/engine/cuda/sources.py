"""The kernels' source files, and the options they are compiled with. This needs no CuPy."""

import hashlib
import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

_PACKAGE = Path(__file__).parents[2]
# Inside the package in a wheel, and beside it in a checkout.
FOLDER = _PACKAGE / "kernels" if (_PACKAGE / "kernels").is_dir() else _PACKAGE.parent / "kernels"

SCALARS = {
    "bool": np.bool_,
    "unsigned char": np.uint8,
    "signed char": np.int8,
    "int": np.int32,
    "i64": np.int64,
    "double": np.float64,
}

_KERNEL = re.compile(
    r'extern "C" __global__ void\s+(?:__launch_bounds__\([^)]*\)\s+)?(\w+)\(([^)]*)\)'
)


@dataclass(frozen=True)
class Signature:
    file: str
    parameters: tuple[tuple[str, str], ...]  # type without const, and name


def code(file: str) -> str:
    return f'#line 1 "{file}"\n' + (FOLDER / file).read_text(encoding="utf-8")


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
    text = "".join(path.read_text(encoding="utf-8") for path in FOLDER.glob("*.cu*"))
    (body,) = re.findall(rf"struct {name} {{([^}}]*)}};", re.sub("//.*", "", text))
    fields = []
    for kind, names in re.findall(r"([\w *]+?) (\w+(?:,\s+\w+)*);", body):
        scalar = np.uint64 if kind.endswith("*") else SCALARS[kind.strip()]
        fields += [(field.strip(), scalar) for field in names.split(",")]
    return np.dtype(fields, align=True)
