"""Savings for a process that runs one command. Loading and unloading is most of a small job."""

import atexit
import gc
import os
import sys

_OBJECTS_BETWEEN_COLLECTIONS = 50_000  # imports make hundreds of thousands, and little garbage


def tune_for_a_short_life() -> None:
    """Before NumPy is imported."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # others would only spin, waiting for work
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # or the exit would search all those objects several times


class _NoPandas:
    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name)


def keep_arrow_from_pandas() -> None:
    """At its first conversion Arrow imports pandas if it can, though no command has a use for it.

    Arrow remembers a failure, and anything else can still import pandas afterwards.
    """
    import pyarrow as pa

    sys.meta_path.insert(0, finder := _NoPandas())
    try:
        pa.scalar(0)
    finally:
        sys.meta_path.remove(finder)
