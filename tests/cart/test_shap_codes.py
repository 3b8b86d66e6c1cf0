"""shap sees the codes of `--missing` as the gaps that they stand for."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

shap = pytest.importorskip("shap")

from gpucart import CARTClassifier, CARTRegressor, InputError, load  # noqa: E402
from tests.support.commands import LARGEST, run  # noqa: E402


def fitted(seed, task):
    """One tree, from codes on the command line and from gaps in Python; and both tables."""
    rng = np.random.default_rng(seed)
    clean = pd.DataFrame(rng.integers(1, 9, (150, 3)) - 4.5, columns=list("abc"))
    y = (clean["a"] * clean["b"] + clean["c"]).round() // 8
    clean = clean.mask(rng.random(clean.shape) < 0.2)
    coded = clean.where(clean.notna(), rng.choice([-99.9, 999], clean.shape)).assign(
        b=clean["b"].fillna(0)  # a code among the values
    )
    coded.assign(y=y).to_csv("data.csv", index=False)
    options = f"--task {task} --missing -99.9,999,b=0 --max-surrogates 0 --max-depth 5 {LARGEST}"
    run(f"fit data.csv --target y {options} --out m.cart")
    kind = CARTRegressor if task == "regression" else CARTClassifier
    plain = kind(cv=None, min_samples_split=2, max_surrogates=0, max_depth=5).fit(clean, y)
    return load("m.cart"), plain, coded, clean


@pytest.mark.parametrize("task", ["regression", "classification"])
@pytest.mark.parametrize("seed", range(3))
def test_codes_get_the_values_of_gaps(seed, task, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model, plain, coded, clean = fitted(seed, task)
    ours, reference = (shap.TreeExplainer(m.to_shap()) for m in (model, plain))
    assert_allclose(ours.expected_value, reference.expected_value, atol=1e-12)
    for X in (coded, coded.astype("float32"), clean):
        assert_allclose(ours.shap_values(X), reference.shap_values(clean), atol=1e-10)
    beyond = clean.fillna(-1000.0)  # which is no code
    assert_allclose(ours.shap_values(beyond), reference.shap_values(beyond), atol=1e-10)


def test_too_many_copies_are_refused(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("gpucart.cart.shap_codes._MOST_COPIES", 10)
    with pytest.raises(InputError, match="codes for missing values"):
        fitted(0, "regression")[0].to_shap()
