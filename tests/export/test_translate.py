"""What all languages share: options, refusals, size and the command."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from gpucart import InputError
from gpucart.cli import commands
from gpucart.ensemble.losses import loss_for
from gpucart.export import LANGUAGES, translate
from gpucart.export.ensemble.links import LINKS
from gpucart.targets import BY_LOSS
from tests.export.cases import Case, case, grown, repeated
from tests.support.programs import package
from tests.support.tables import ROOT


def skip_without_its_package(to):
    if to == "onnx":
        package("onnx")


@pytest.mark.parametrize("to", LANGUAGES)
@pytest.mark.parametrize("name", ["bushy", "deep_chain"])
def test_size_is_linear_in_the_leaves(to, name):
    skip_without_its_package(to)
    large = case(name)
    small = Case(large.model.prune(depth=6 if name == "bushy" else 60), large.rows)
    per_leaf = [len(tree.code(to)) / tree.model.get_n_leaves() for tree in (small, large)]
    assert per_leaf[1] < 1.6 * per_leaf[0]  # indentation grows with the logarithm


@pytest.mark.parametrize(
    ("to", "options", "message"),
    [
        ("cobol", {}, "language"),
        ("sql", {"dialect": "oracle"}, "dialect"),
        ("sql", {"table": "a..b"}, "not a table's name"),
        ("sql", {"table": ""}, "not a table's name"),
        ("sql", {"table": 3}, "table must be text"),
        ("python", {"table": "t"}, "table goes with sql and sas, not with python"),
        ("c", {"name": "a;b"}, "must be a letter followed by"),
        ("java", {"name": "class"}, "not a keyword"),
        ("java", {"name": "Row"}, "uses that name"),
        ("sql", {"probabilities": True}, "only a model of classes"),
    ],
)
def test_bad_options(to, options, message):
    with pytest.raises(InputError, match=message):
        case("root_only").code(to, **options)


@pytest.mark.parametrize(
    ("to", "name", "levels", "message"),
    [
        ("sql", "x", ["a", "a\0"], "NUL"),
        ("sql", "", ["a", "b"], "cannot be a name"),
        ("sql", "x", [1.5, np.inf], "inf cannot be written"),
        ("c", "x", ["a", "a\0"], "NUL"),
        ("java", "x", ["a", "b" * 10_001], "limit is 10,000"),
        ("pmml", "x", [1.5, np.inf], "inf cannot be written"),
        ("pmml", "x\1", ["a", "b"], "XML cannot"),
        ("sas", "x", ["a", "a "], "cannot tell 'a ' from 'a'"),
        ("sas", "x", ["a", ""], "from a missing value"),
        ("sas", "x", ["a", "b" * 6000], "lines of 6,000 bytes"),
        ("sas", "x" * 33, ["a", "b"], "1 to 32 bytes"),
    ],
)
def test_what_a_language_cannot_say_is_refused(to, name, levels, message):
    example = grown(pd.DataFrame({name: levels}), [1, 2], categorical_features=[0])
    with pytest.raises(InputError, match=message):
        example.code(to)


@pytest.mark.parametrize("to", LANGUAGES)
@pytest.mark.parametrize(
    ("name", "off_in"), [("costs", ("sql", "sas")), ("boolean_classes", ("sas",))]
)
def test_probabilities_by_default(to, name, off_in):
    skip_without_its_package(to)
    model = case(name).model
    on, off = (model.translate(to, probabilities=wanted) for wanted in (True, False))
    assert on != off
    assert model.translate(to) == (off if to in off_in else on)


@pytest.mark.parametrize("to", ["sas", "pmml", "dot"])
def test_a_format_for_single_trees_refuses_an_ensemble(to):
    with pytest.raises(
        InputError, match=f"{to} holds only a single tree.*sql, python, c, java, onnx"
    ):
        case("forest").model.translate(to)


@pytest.mark.parametrize(
    ("to", "name", "times", "message"),
    [
        ("sql", "boosted_stumps", 49, "5,047 rounds"),
        ("sql", "long_lists_forest", 500, "rules, levels and leaves"),
        *((to, "long_lists_forest", 5000, "limit is 3,000,000") for to in ("python", "c", "java")),
    ],
)
def test_an_ensemble_past_a_language_s_limit_is_refused(to, name, times, message):
    with pytest.raises(InputError, match=message):
        repeated(case(name), times).code(to)


def test_exported_code_can_spell_the_link_of_every_loss():
    assert {loss_for(target).link for target in BY_LOSS.values()} | {"mean"} == set(LINKS)


def test_a_damaged_tree_whose_branches_meet_is_refused():
    fitted = case("forest").model._fitted
    steps = fitted.trees.steps.copy()
    first = steps[: fitted.trees.starts[1, 0]]
    first["left"][:-1] = first["right"][:-1] = np.arange(1, len(first))
    with pytest.raises(InputError, match="damaged"):
        translate(replace(fitted, trees=replace(fitted.trees, steps=steps)), "sql")


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case("hostile_levels").model.save("m.cart")
    return lambda *arguments: CliRunner().invoke(commands, ["translate", "m.cart", *arguments])


def test_command_prints_the_chosen_tree(command):
    result = command("--to", "SQL", "--leaves", "3", "--table", "new", "--dialect", "duckdb")
    small = case("hostile_levels").model.prune(3)._fitted
    assert result.stdout_bytes.decode() == translate(small, "sql", table="new", dialect="duckdb")


def test_command_names_a_java_class_after_its_file(command, tmp_path):
    assert command("--to", "java", "--out", "Prices.java").exit_code == 0
    assert (tmp_path / "Prices.java").read_text() == case("hostile_levels").code(
        "java", name="Prices"
    )


@pytest.mark.parametrize("to", ["sql", "onnx"])
def test_command_writes_an_ensemble(command, tmp_path, to):
    skip_without_its_package(to)
    case("boosted_stumps").model.save("m.cart")
    assert command("--to", to, "--out", "code").exit_code == 0
    code = case("boosted_stumps").code(to)
    assert (tmp_path / "code").read_bytes() == (code if to == "onnx" else code.encode())


def test_command_loses_nothing_when_it_fails(command, tmp_path):
    (tmp_path / "old.c").write_text("old")
    assert "is an input" in command("--to", "c", "--out", "m.cart").stderr
    assert "goes with" in command("--to", "c", "--out", "old.c", "--table", "t").stderr
    assert (tmp_path / "old.c").read_text() == "old"


def test_the_manual_s_example_runs(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    page = (ROOT / "docs" / "export.md").read_text(encoding="utf-8")
    example, shown = (page.split(f"```{kind}\n")[1].split("```")[0] for kind in ("python", "sql"))
    exec(example, {})
    assert shown in capsys.readouterr().out
