"""Numba's compiled functions, changed so that nothing is compiled twice."""

import functools
import gc
import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba import types
from numba.core import codegen, compiler, registry
from numba.core.compiler_lock import global_compiler_lock

from gpucart.compiling.cache import CodeCache
from gpucart.progress import interlude


class Kernel(registry.CPUDispatcher):
    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function, {}, options)
        self.cache = self._cache = CodeCache(function)
        self._aliases: set[tuple[Any, ...]] = set()

    @global_compiler_lock
    def compile(self: Any, given: tuple[Any, ...]) -> Any:
        """Load the code for these types of argument, or else make it. Returns its entry point."""
        kinds = tuple(map(_writable, given))
        if kinds in self.overloads or self.cache.has_code(kinds):
            entry = super().compile(kinds)
        else:
            _announce()
            # If another process is at it, this one waits, and then finds the code cached.
            with interlude(f"Compiling {self.__name__}"), self.cache.turn(), _collector_paused():
                entry = super().compile(kinds)
        if given != kinds and given not in self._aliases:
            self._aliases.add(given)
            self._insert([kind._code for kind in given], entry, False)
        return entry


def _writable(kind: Any) -> Any:
    """Read-only arrays, such as those of a mapped file, get the same code as any others."""
    if isinstance(kind, types.Array):
        return kind.copy(readonly=False)
    if isinstance(kind, types.BaseTuple):
        members = tuple(map(_writable, kind.types))  # type: ignore[attr-defined]
        return types.BaseTuple.from_types(members, getattr(kind, "instance_class", None))
    return kind


@functools.cache
def _announce() -> None:
    logging.getLogger("gpucart").warning(
        "Compiling gpucart's CPU code, which takes up to half a minute and is then cached."
    )


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Numba makes millions of objects, and searching them for garbage takes a tenth of its time."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


class Part(registry.CPUDispatcher):
    def get_call_template(self, args: Any, kws: Any) -> Any:
        named = {name: _general(kind) for name, kind in kws.items()}
        return super().get_call_template(tuple(map(_general, args)), named)


def _general(kind: Any) -> Any:
    """Numba compiles a part again for each constant argument, even for a variable's first value.

    That pays only for a count, whose loop LLVM unrolls best if it knows it from the start.
    """
    is_count = isinstance(kind, types.IntegerLiteral) and kind.literal_value > 1
    return kind if is_count else types.unliteral(kind)


class PartCompiler(compiler.Compiler):
    """Stops short of optimising a part with all that it calls, and of making machine code.

    A part five calls deep would go through both six times, and only the kernel's copy ever runs.
    """

    def compile_extra(self, func: Any) -> Any:
        state = self.state
        state.library = _PartLibrary(state.targetctx.codegen(), func.__qualname__)
        # Numba files a function under its entry point, for which any unique built-in will do.
        state.targetctx = state.targetctx.subtarget(get_executable=lambda *_: object().__sizeof__)
        return super().compile_extra(func)


class _PartLibrary(codegen.JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
