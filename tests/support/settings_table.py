"""`python -m tests.support.settings_table` writes the settings' tables in docs/reference.md."""

import re

from gpucart.settings import SETTINGS
from gpucart.settings.declaration import declarations
from tests.support.tables import ROOT

PAGE = ROOT / "docs" / "reference.md"
BETWEEN_MARKS = re.compile(r"(?s)(<!-- written by [^\n]*settings_table -->\n).*(<!-- end -->)")
HEADINGS = {
    ("tree", "forest", "boosting"): "Every model",
    ("tree", "forest"): "Trees and forests",
    ("tree",): "Single trees",
    ("forest", "boosting"): "Forests and boosting",
    ("forest",): "Forests",
    ("boosting",): "Boosting",
}


def who(keys, among):
    """The shortest name for some of the (model, task) pairs that take a setting."""
    for part in (0, 1):
        names = list(dict.fromkeys(key[part] for key in keys))
        if keys == [key for key in among if key[part] in names]:
            return " and ".join(names)
    return " and ".join(f"{task} {model}" for model, task in keys)


def cell(texts):
    """One text, or each with the models that it holds for."""
    groups = {}
    for key, text in texts.items():
        groups.setdefault(text, []).append(key)
    if len(groups) == 1:
        return next(iter(groups))
    return "; ".join(f"{who(keys, list(texts))}: {text}" for text, keys in groups.items())


def meaning_of(by_key):
    """What all models say of a setting, and then what only some do."""
    first = next(iter(by_key.values())).paragraphs
    shared = [text for text in first if all(text in own.paragraphs for own in by_key.values())]
    rest = {k: " ".join(t for t in own.paragraphs if t not in shared) for k, own in by_key.items()}
    for text in filter(None, dict.fromkeys(rest.values())):
        shared.append(f"*{who([k for k in rest if rest[k] == text], list(rest))}:* {text}")
    return " ".join(shared)


def tables():
    takers = {}
    for key, settings in SETTINGS.items():
        for name, own in declarations(settings).items():
            takers.setdefault(name, {})[key] = own
    rows = {heading: [] for heading in HEADINGS.values()}
    for name, by_key in takers.items():
        default = cell({key: f"`{own.default!r}`" for key, own in by_key.items()})
        allowed = cell({key: own.allowed.phrase for key, own in by_key.items()})
        meaning = meaning_of(by_key)
        models, tasks = (tuple(dict.fromkeys(part)) for part in zip(*by_key, strict=True))
        only = f" ({tasks[0]})" if len(tasks) == 1 else ""
        cells = f"`{name}`{only}", default, re.sub(r"'([\w:]+)'", r"`'\1'`", allowed), meaning
        rows[HEADINGS[models]].append(f"| {' | '.join(cells)} |\n")
    header = "| Setting | Default | May be | Meaning |\n| --- | --- | --- | --- |\n"
    return "".join(f"\n### {name}\n\n{header}{''.join(own)}" for name, own in rows.items() if own)


def page_as_declared():
    text = PAGE.read_text(encoding="utf-8")
    return BETWEEN_MARKS.sub(lambda found: f"{found[1]}{tables()}\n{found[2]}", text, 1)


if __name__ == "__main__":
    PAGE.write_text(page_as_declared(), encoding="utf-8")
