"""The manual's examples run, its links lead somewhere, and its reference is complete.

Each page runs by itself, block by block, in a folder that has the repository's data:

- `python` blocks share their names.
- In `sh` blocks, the `gpucart` commands run and must succeed. One on standard input has only its
  options checked.
- Each line of an `output` block was printed by an example above it.
- A block below the line `<!-- not run: why -->` is left out, but Python must still parse, and
  commands must have valid options.
"""

import itertools
import re
import shlex

import click
import pytest
from click.testing import CliRunner

from gpucart import CARTClassifier, CARTRegressor
from gpucart.cli import commands
from tests.support.tables import ROOT

PAGES = ["README.md", *sorted(f"docs/{path.name}" for path in (ROOT / "docs").glob("*.md"))]
DATA_FOLDERS = "examples", "tests"
BLOCK = re.compile(r"(?ms)^(<!-- not run: [^\n]+ -->\n+)?```(\w*)\n(.*?)^```$")


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def run_commands(script, only_options=False):
    for line in script.replace("\\\n", " ").splitlines():
        words = shlex.split(line, comments=True)
        if "gpucart" not in words:
            continue
        start = words.index("gpucart") + 1
        arguments = list(itertools.takewhile(lambda w: w not in ("|", ">", "<"), words[start:]))
        if only_options or start > 1 or "<" in words:
            command = commands.get_command(None, arguments[0])
            command.make_parser(click.Context(command)).parse_args(arguments[1:])
            continue
        result = CliRunner().invoke(commands, arguments, catch_exceptions=False)
        assert result.exit_code == 0, f"{line}\n{result.output}"
        print(result.output)


@pytest.mark.parametrize("page", PAGES)
def test_examples_run(page, tmp_path, monkeypatch, capsys):
    for folder in DATA_FOLDERS:
        (tmp_path / folder).symlink_to(ROOT / folder)
    monkeypatch.chdir(tmp_path)
    names, printed = {}, set()
    for not_run, language, block in BLOCK.findall(text_of(page)):
        code = compile(block, page, "exec") if language == "python" else None
        if language == "sh":
            run_commands(block, only_options=bool(not_run))
        elif not_run:
            continue
        elif code:
            exec(code, names)
        elif language == "output":
            printed.update(capsys.readouterr().out.splitlines())
            assert [line for line in block.splitlines() if line not in printed] == []


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", BLOCK.sub("", text_of(page))):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", text_of(target).lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_reference_lists_every_setting_and_method():
    page = text_of("docs/reference.md")
    first_cells = " ".join(re.findall(r"(?m)^\| (`.*?) \|", page))
    settings = CARTRegressor().get_params() | CARTClassifier().get_params()
    assert [name for name in settings if f"`{name}`" not in first_cells] == []
    ours = (kind for kind in CARTClassifier.__mro__ if kind.__module__.startswith("gpucart."))
    methods = {name for kind in ours for name, value in vars(kind).items() if callable(value)}
    assert [m for m in methods if not m.startswith("_") and f"`{m}(" not in page] == []
