"""Rows are paired by position, so a pandas index must not pair them another way."""

from typing import Any

from gpucart.errors import InputError
from gpucart.table.arrays import is_lazy

NAMES = {"y": "y", "w": "sample_weight", "group": "groups", "fold": "cv"}
NAMES |= {"exposure": "exposure", "event": "event"}


def index_of(table: Any) -> Any:
    """That of a frame or series like pandas', or else None."""
    return table.index if hasattr(table, "iloc") and not is_lazy(table) else None


def check_row_order(index: Any, **vectors: Any) -> None:
    """Refuse a series that has the labels of X's `index` in another order. Vectors go by role."""
    for role, vector in vectors.items():
        own = index_of(vector)
        if index is None or own is None or len(own) != len(index) or own.equals(index):
            continue
        if own.nlevels == index.nlevels and own.isin(index).all() and index.isin(own).all():
            name = NAMES[role]
            raise InputError(
                f"{name} has the index labels of X in another order; pass {name}.loc[X.index] to "
                f"pair the rows by label, or {name}.to_numpy() to pair them by position"
            )
