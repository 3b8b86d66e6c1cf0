"""Numba set-up: options, a disk cache that notices edits, and a word before a long compile.

Importing this loads Numba, which small jobs never need.
"""

import hashlib
import logging
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any

import numba
from numba.core import event

from gpucart.compile_cache import HealingCache

_njit: Any = numba.njit  # its type hints lack the options that shorten compiles
_INLINED: Any = {"error_model": "numpy", "forceinline": True, "_nrt": False}
_PACKAGE = Path(__file__).parent

# Numba checks only the file of a cached function, not those of the functions it calls.
_SOURCES = sorted([*_PACKAGE.glob("compil*.py"), *(_PACKAGE / "engine").rglob("*.py")])
_DIGEST = hashlib.sha256(b"".join(path.read_bytes() for path in _SOURCES)).hexdigest()[:12]


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile an entry point. It releases the GIL, and is cached across processes."""
    versioned = FunctionType(function.__code__, function.__globals__)
    versioned.__qualname__ = f"{function.__qualname__}_{_DIGEST}"
    compiled = _njit(versioned, nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)
    with suppress(RuntimeError):  # no writable folder: compile in every process
        compiled._cache = HealingCache(versioned)
    return compiled


def is_cached(compiled: Any) -> bool:
    """Whether a kernel can be loaded without compiling it."""
    return isinstance(compiled._cache, HealingCache) and compiled._cache.has_code()


def lean_kernel(function: Callable[..., Any]) -> Any:
    """One that cannot allocate. In short tasks, threads would fight over reference counts."""
    return kernel(function, _nrt=False)


def helper(function: Callable[..., Any], inline: bool = False) -> Any:
    """Compile a function for kernels to call. It counts no references, so it cannot allocate."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return _njit(function, error_model="numpy", forceinline=inline, **options)


def inlined(function: Callable[..., Any]) -> Any:
    return helper(function, inline=True)


def make_callable(function: Callable[..., Any]) -> None:
    """Let compiled code call a plain function, which stays as it is for Python."""
    numba.extending.register_jitable(**_INLINED)(function)


def compile_as(function: Callable[[Any], Any], twin: Callable[[Any], Any]) -> None:
    """Where compiled code calls `function`, which Numba cannot compile, it gets `twin`."""
    twin.__qualname__ = function.__qualname__  # it names the machine code
    numba.extending.overload(function, _INLINED)(lambda x: twin)


def allocating(function: Callable[..., Any]) -> Any:
    """A function that makes arrays, for both kernels and Python to call."""
    return numba.extending.register_jitable(function)


def intrinsic(definition: Callable[..., Any]) -> Any:
    """Numba's decorator, whose own type hints count the typing context as an argument."""
    return numba.extending.intrinsic(definition)


class _CompileNotice(event.Listener):
    """Fires for real compiles only, not for loads from the cache."""

    given = False

    def on_start(self, started: Any) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("gpucart."):
            self.given = True
            logging.getLogger("gpucart").warning(
                "Compiling gpucart's CPU code, which takes up to a minute and is then cached."
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
