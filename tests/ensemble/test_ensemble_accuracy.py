"""On real tables, the ensembles predict as well as scikit-learn's; and the benchmark is right."""

import json
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn import ensemble
from sklearn.model_selection import KFold, cross_val_predict

from tests.support.ensembles import ESTIMATORS
from tests.support.tables import BOSTON, DATA, read

THEIRS = [ensemble.RandomForestRegressor, ensemble.RandomForestClassifier]
THEIRS += [ensemble.GradientBoostingRegressor, ensemble.GradientBoostingClassifier]
TARGETS = {"boston": "MV", "carseats": "Sales", "glass": "Type", "pima": "diabetes"}


@pytest.mark.parametrize("boosts", [False, True])
@pytest.mark.parametrize("name", TARGETS)
def test_held_out_error_is_within_noise_of_scikit_learns(name, boosts):
    X = read(BOSTON if name == "boston" else DATA / "oracle" / f"{name}.csv")
    y, classify = X.pop(TARGETS[name]), name in ("glass", "pima")
    dummies = pd.get_dummies(X).astype(float)
    ours, theirs = (kinds[2 * boosts + classify](n_estimators=50) for kinds in (ESTIMATORS, THEIRS))
    ours.set_params(device="cpu", n_jobs=1)
    theirs.set_params(random_state=0)
    losses = []
    for model, table in ((ours, X), (theirs, dummies.fillna(dummies.median()))):
        found = cross_val_predict(model, table, y, cv=KFold(3, shuffle=True, random_state=0))
        losses.append(1.0 * (found != y) if classify else (found - y) ** 2)
    excess = losses[0] - losses[1]
    assert excess.mean() < 2 * excess.std() / np.sqrt(len(y))


@pytest.mark.skipif(sys.platform != "linux", reason="the benchmark reads /proc")
def test_the_benchmark_gives_both_boosters_the_same_job(tmp_path):
    from bench.ensembles import main

    options = "--tables weighted --rows 2000 --columns 5 --trees 3 --workloads boosting"
    options += " --contenders gpucart,scikit-learn --json"
    outcome = CliRunner().invoke(main, [*options.split(), str(tmp_path / "run.json")])
    assert outcome.exit_code == 0, outcome.output
    [block] = json.loads((tmp_path / "run.json").read_text())
    assert block["gpucart"]["loss"] == pytest.approx(block["scikit-learn"]["loss"], rel=0.02)
    assert f"{block['gpucart']['loss']:#.5g}" in outcome.output
