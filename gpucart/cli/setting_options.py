"""The options that follow from the settings' declarations."""

from collections.abc import Callable
from typing import Any

import click

from gpucart.checks import FLAG
from gpucart.settings import SETTINGS
from gpucart.settings.declaration import Declaration, declarations

Decorator = Callable[[Any], Any]

DECLARED: dict[str, Declaration] = {}  # those that have an option, as the first model declares them
for _settings in SETTINGS.values():
    for _own in declarations(_settings).values():
        if _own.topic:
            DECLARED.setdefault(_own.name, _own)


def takers(name: str) -> list[tuple[str, str]]:
    """The models and tasks that have this setting."""
    return [key for key, settings in SETTINGS.items() if name in declarations(settings)]


def setting_option(name: str, **changes: Any) -> Decorator:
    """Its value is None unless typed, since each model has a default of its own."""
    own, spelling = DECLARED[name], name.replace("_", "-")
    text, allowed = own.paragraphs[0].replace("`", ""), own.allowed
    if allowed is FLAG:
        spelling = f"--{spelling}/--no-{spelling}"
        return click.option(spelling, default=None, help=text + _defaults(name))
    metavar = None if allowed.choices or allowed.from_text in (int, float, None) else "AMOUNT"
    kind = click.Choice(allowed.choices) if allowed.choices else allowed.from_text
    text += "" if "default" in changes else _defaults(name)
    return click.option(f"--{spelling}", type=kind, metavar=metavar, help=text, **changes)


def _defaults(name: str) -> str:
    """As in [default: 10; forest: 2; boosting: 2]."""
    by_taker = {key: declarations(SETTINGS[key])[name].default for key in takers(name)}
    usual, others = DECLARED[name].default, {}
    for (model, task), default in by_taker.items():
        if default != usual:
            is_for_all = all(by_taker[key] == default for key in by_taker if key[0] == model)
            others[model if is_for_all else f"{task} {model}"] = default
    if usual is None and not others:
        return ""
    shown = "; ".join(f"{who}: {value}" for who, value in ({"default": usual} | others).items())
    return f"  [{shown.replace('None', 'none')}]"
