"""The settings of a fit as JSON, so that a loaded model can show them and be fitted again."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from typing import Any

from gpucart.checks import is_whole
from gpucart.settings.common import Settings
from gpucart.table.times import TIME_TYPES

_OF_THE_MACHINE = ("device", "n_jobs")


def plain_settings(settings: Settings) -> dict[str, Any]:
    """Leaves out what JSON cannot hold, and given folds, which describe the training rows."""
    plain = {}
    for name in _names(settings):
        value = getattr(settings, name)
        if name in ("priors", "costs", "monotonic_cst") and hasattr(value, "iloc"):  # by its index
            value = value.T.to_dict()
        if name != "cv" or value is None or is_whole(value):
            with suppress(TypeError):
                plain[name] = _encoded(value)
    return plain


def restored_settings(plain: dict[str, Any], kind: type[Settings]) -> dict[str, Any]:
    restored = {}
    for name in _names(kind):
        with suppress(KeyError, TypeError, ValueError):
            restored[name] = _decoded(plain[name])
    return restored


def _names(settings: Any) -> list[str]:
    return [field.name for field in fields(settings) if field.name not in _OF_THE_MACHINE]


def _encoded(value: Any) -> Any:
    if isinstance(value, TIME_TYPES):  # a forced cut, which may be given as ISO text too
        return str(value)
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):  # the keys of a JSON object could only be text
        return {"pairs": [_encoded(pair) for pair in value.items()]}
    if isinstance(value, set | frozenset):
        value = sorted(value)
    if isinstance(value, list | tuple | range):
        return [_encoded(item) for item in value]
    if isinstance(value, str | int | None) or (isinstance(value, float) and math.isfinite(value)):
        return value
    raise TypeError


def _decoded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _decoded(item) for key, item in value["pairs"]}
    return [_decoded(item) for item in value] if isinstance(value, list) else value
