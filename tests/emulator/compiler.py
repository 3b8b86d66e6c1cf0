"""Builds the runtime and kernel modules as shared libraries, cached by content."""

import hashlib
import os
import re
import shlex
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from .errors import CompileError

NATIVE = Path(__file__).resolve().parent / "native"
CACHE = NATIVE.parents[2] / "build" / "emulator"

COMMON_FLAGS = ("-std=c++17", "-fPIC", "-g1", "-fwrapv", "-fno-exceptions")
RUNTIME_FLAGS = (
    *COMMON_FLAGS,
    "-O2",
    "-fno-semantic-interposition",
    "-fcf-protection=none",  # a shadow stack would not survive switching fibers
)
KERNEL_FLAGS = (
    *COMMON_FLAGS,
    "-ffp-contract=off",
    "-fno-strict-aliasing",
    "-fno-math-errno",
    "-fvisibility=hidden",  # or a kernel named like a C library function would resolve to that
    "-fsanitize=bounds,shift-exponent",
    "-Werror=return-type",
    "-D__launch_bounds__(...)=",
)
FAST_FLAGS = ("-O2", "-D__global__=")
RACE_FLAGS = (
    "-fsanitize=thread",
    "-Og",  # higher levels may add loads that the source does not make, which look like races
    # GCC does not instrument structs passed to or returned from a call, so inline every call.
    "-D__global__=__attribute__((flatten))",
)

KERNEL_DECLARATION = re.compile(
    r'extern\s+"C"\s+__global__\s+void\s+(?:__launch_bounds__\s*\(([^{;]*?)\)\s*)?(\w+)\s*\('
)
LINE_MARKER = re.compile(r"^# \d+ .*$", re.MULTILINE)


@cache
def build_runtime():
    """Return the path of the runtime library."""
    # As one translation unit, it builds faster and its hot paths are inlined across files.
    source = "".join(f'#include "{path}"\n' for path in sorted(NATIVE.glob("*.cpp")))
    contents = [path.read_text() for path in sorted(NATIVE.iterdir())]
    return _build("runtime", source, RUNTIME_FLAGS, ["-ldl"], contents)


def build_module(code, options, check_races):
    """Return the path of a library that exports `emulator_kernel_<name>` for each kernel."""
    # Preprocessing brings every header and -D into the cache key, and expands macro-made kernels.
    source = _run_compiler(
        ["-E", "-std=c++17", "-nostdinc", "-include", NATIVE / "shim.h", *options, "-xc++", "-"],
        f'#line 1 "module.cu"\n{code}\n',
    )
    declarations = KERNEL_DECLARATION.findall(LINE_MARKER.sub("", source))
    for name, bounds in {name: bounds for bounds, name in declarations}.items():
        source += (
            f'extern "C" __attribute__((visibility("default"))) const emulator::Kernel '
            f"emulator_kernel_{name} = emulator::Entry<{name}>::describe({bounds});\n"
        )
    flags = KERNEL_FLAGS + (RACE_FLAGS if check_races else FAST_FLAGS)
    return _build("module", source, flags, [build_runtime()])


def _build(stem, source, flags, libraries, other_inputs=()):
    key = repr((_compiler_version(), source, flags, libraries, other_inputs))
    library = CACHE / f"{stem}-{hashlib.sha256(key.encode()).hexdigest()[:20]}.so"
    if not library.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
            compiled, linked = Path(scratch, "code.o"), Path(scratch, "code.so")
            _run_compiler([*flags, "-c", "-o", compiled, "-xc++", "-"], source)
            # Linking without the sanitizer flags leaves their hooks to our runtime.
            _run_compiler(["-shared", "-o", linked, compiled, *libraries])
            linked.replace(library)  # atomic, for test processes that share the cache
    return library


@cache
def _compiler_version():
    return _run_compiler(["--version"])


def _run_compiler(arguments, source=""):
    command = [*shlex.split(os.environ.get("CXX") or "c++"), *arguments]
    result = subprocess.run(command, input=source, capture_output=True, encoding="utf-8")
    if result.returncode:
        raise CompileError(result.stderr)
    return result.stdout
