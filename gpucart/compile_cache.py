"""Numba's disk cache, made so that its worst failure is one more compile."""

import functools
import logging
import pickle
import zlib
from contextlib import suppress
from typing import Any

from numba.core import caching, serialize


class _Checksummed(caching.CompileResultCacheImpl):
    """LLVM would run damaged machine code, or abort on it."""

    def reduce(self, cres: Any) -> tuple[int, bytes]:
        content = serialize.dumps(super().reduce(cres))
        return zlib.crc32(content), content

    def rebuild(self, target_context: Any, payload: tuple[int, bytes]) -> Any:
        checksum, content = payload
        if zlib.crc32(content) != checksum:
            return None
        return super().rebuild(target_context, pickle.loads(content))


class HealingCache(caching.FunctionCache):
    _impl_class: Any = _Checksummed

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """None makes Numba compile, and save the result over what was there."""
        try:
            found = super().load_overload(sig, target_context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()  # saving reads the index too
            return None
        # After a failed write, the index may point to an older file for other argument types.
        return found if found and found.signature.args == tuple(sig) else None

    def has_code(self: Any) -> bool:
        try:
            return bool(self._cache_file._load_index())
        except Exception:  # as above
            return False

    def save_overload(self, sig: Any, data: Any) -> None:
        try:
            super().save_overload(sig, data)
        except Exception as error:  # a full disk, or a damaged index that cannot be replaced
            _warn_once(getattr(error, "strerror", None) or "it is damaged")


@functools.cache
def _warn_once(reason: str) -> None:
    logging.getLogger("gpucart").warning(
        "The cache cannot take the compiled code (%s), so the next run will compile it again. "
        "NUMBA_CACHE_DIR moves the cache.",
        reason.lower(),
    )
