"""A setting's one declaration gives its check, docstring, option and row in the docs."""

import inspect

import pytest

import gpucart
from gpucart.cli.fit import fit
from gpucart.settings import SETTINGS
from gpucart.settings.declaration import declarations
from tests.support import settings_table

ESTIMATORS = [getattr(gpucart, n) for n in gpucart.__all__ if n.endswith(("sor", "fier"))]


def test_the_manual_has_the_declared_tables():
    page = settings_table.PAGE.read_text(encoding="utf-8")
    assert "| `max_depth` |" in page
    assert page == settings_table.page_as_declared(), "python -m tests.support.settings_table"


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_the_docstring_explains_all_of_the_signature(estimator):
    for name, parameter in inspect.signature(estimator).parameters.items():
        own = declarations(estimator)[name]
        assert own.paragraphs[0].endswith("."), name
        assert (
            f"\n{name} : {own.allowed.phrase}, default={parameter.default!r}\n" in estimator.__doc__
        )


@pytest.mark.parametrize("settings", SETTINGS.values())
def test_defaults_pass_and_nonsense_is_refused_by_name(settings):
    settings()._check()
    for name, own in declarations(settings).items():
        if own.allowed.from_text:
            with pytest.raises(gpucart.InputError, match=f"^{name} must be .*, not 'nonsense'"):
                settings(**{name: "nonsense"})._check()


def test_a_setting_with_a_topic_is_an_option():
    options = {parameter.name: parameter for parameter in fit.params}
    for settings in SETTINGS.values():
        for own in declarations(settings).values():
            assert not own.topic or options[own.name].help.startswith(own.paragraphs[0][:10])
    assert "[default: 10; forest: 2; boosting: 2]" in options["min_samples_split"].help
    assert list(options)[:4] == ["data", "target", "exclude", "model"]
