"""Forests and boosting on the command line, and `fit --compare` and `--stability`."""

import io
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import mean_poisson_deviance
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from gpucart import BoostingClassifier, BoostingRegressor, CARTRegressor, ForestRegressor, load
from tests.support.commands import figure, run
from tests.support.ensembles import assert_same_ensemble
from tests.support.mixed import as_classes, mixed
from tests.support.tables import read

FIT = "fit data.csv --target y --features age,debt,shop --max-depth 2"
FEW = "--n-estimators 3"


@pytest.fixture(autouse=True)
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = mixed(120)
    rows = np.arange(120)
    more = {"y": y, "kind": as_classes(y, 3), "w": 1 + rows % 3, "part": rows // 40}
    X.assign(**more, events=rows % 4).to_csv("data.csv", index=False)
    table = read("data.csv")
    return table[["age", "debt", "shop"]], table


def test_a_forest_is_the_one_that_python_fits(data):
    X, table = data
    options = "--max-features 2 --max-samples 0.8 --weight w --random-state 3 --out m.cart"
    report = run(f"{FIT} --model forest {FEW} {options}").stdout
    settings = {"max_features": 2, "max_samples": 0.8, "random_state": 3, "oob_score": True}
    forest = ForestRegressor(n_estimators=3, max_depth=2, **settings).fit(X, table["y"], table["w"])
    assert_same_ensemble(load("m.cart"), forest)
    assert load("m.cart").get_params() == forest.get_params()
    assert figure(report, "Test R² against the training mean") == round(forest.oob_score_, 3)
    assert run("show m.cart").stdout == report

    shown = json.loads(run("show m.cart --json").stdout)
    assert [row["share"] for row in shown["importance"]] == forest.feature_importances_.tolist()
    shares = pd.read_csv(io.StringIO(run("show m.cart --importance --csv").stdout))["share"]
    assert_allclose(shares, forest.feature_importances_)
    assert run("show m.cart --importance").stdout.startswith("Variable importance")
    run("score m.cart data.csv --out scored.csv")
    assert_array_equal(read("scored.csv")["PREDICTION"], forest.predict(X))


@pytest.mark.parametrize(
    ("options", "model", "loss"),
    [
        ("forest --criterion poisson", ForestRegressor(criterion="poisson"), "deviance"),
        ("boosting --loss poisson", BoostingRegressor(loss="poisson"), "deviance"),
        (
            "boosting --loss tweedie --power 1.2",
            BoostingRegressor(loss="tweedie", power=1.2),
            "deviance",
        ),
        (
            "boosting --loss quantile --alpha 0.3",
            BoostingRegressor(loss="quantile", alpha=0.3),
            "pinball loss",
        ),
    ],
)
def test_each_loss_is_fitted_and_judged_as_in_python(options, model, loss, data):
    X, table = data
    more = {"exposure": table["w"]} if loss == "deviance" else {}
    options += " --exposure w" * len(more)
    run(f"{FIT} --target events {FEW} --model {options} --cv 2 --out m.cart")
    model.set_params(n_estimators=3, max_depth=2).fit(X, table["events"], **more)
    expected = pytest.approx(model.evaluate(X, table["events"], **more).mean_loss, rel=1e-3)
    assert figure(run("evaluate m.cart data.csv").stdout, f"Test mean {loss}") == expected
    assert figure(run("score m.cart data.csv --out scored.csv").stdout, f"Mean {loss}") == expected
    assert_array_equal(read("scored.csv")["PREDICTION"], model.predict(X))


def test_class_weights_are_those_of_python(data):
    X, table = data
    label = table["kind"].tolist()[0]
    run(f"{FIT} --target kind --model boosting {FEW} --cv 0 --class-weight {label}=4 --out m.cart")
    model = BoostingClassifier(n_estimators=3, max_depth=2, class_weight={label: 4})
    assert_same_ensemble(load("m.cart"), model.fit(X, table["kind"]))
    assert load("m.cart").class_weight == {label: 4}


def test_a_poisson_tree_is_compared_by_its_deviance(data):
    rates = f"{FIT} --target events --criterion poisson --exposure w --cv 2 {FEW}"
    report = run(f"{rates} --compare").stdout
    line = next(line for line in report.splitlines() if line.startswith("This tree, "))
    X, table = data
    tree = CARTRegressor(criterion="poisson", cv=2, max_depth=2)
    held = tree.fit(X, table["events"], exposure=table["w"]).held_out_predictions()
    expected = held["prediction"] * table["w"][held["row"]]
    deviance = mean_poisson_deviance(table["events"][held["row"]], expected)
    assert float(line.split()[-1]) == pytest.approx(deviance, rel=1e-3)
    alone = run(f"{rates} --model boosting --max-depth 5").stdout
    assert figure(report, "Boosting, 3 rounds") == figure(alone, "Test mean deviance")


def test_boosted_classes_are_scored_with_probabilities(data):
    X, table = data
    options = "--subsample 0.8 --n-iter-no-change 2 --validation-fraction 0.2 --cv 0 --out m.cart"
    run(f"{FIT} --target kind --model boosting {FEW} {options}")
    settings = {"subsample": 0.8, "n_iter_no_change": 2, "validation_fraction": 0.2}
    model = BoostingClassifier(n_estimators=3, max_depth=2, **settings).fit(X, table["kind"])
    report, scored = run("score m.cart data.csv --out scored.csv").stdout, read("scored.csv")
    assert_array_equal(scored.filter(like="PROBABILITY_"), model.predict_proba(X))
    assert_array_equal(scored["PREDICTION"], model.predict(X))
    error = 100 - 100 * model.score(X, table["kind"])
    assert figure(report, "Misclassification rate") == round(error, 2)


@pytest.mark.parametrize(
    ("name", "kind"), [("forest", ForestRegressor), ("boosting", BoostingRegressor)]
)
def test_given_folds_replace_the_bag(name, kind, data):
    X, table = data
    report = run(f"{FIT} --model {name} {FEW} --fold-column part").stdout
    model = kind(n_estimators=3, max_depth=2)
    found = cross_val_predict(model, X, table["y"], cv=PredefinedSplit(table["part"]))
    error = np.mean((found - table["y"]) ** 2)
    assert figure(report, "Test mean squared error") == pytest.approx(error, rel=1e-3)
    assert "out-of-bag" not in report.lower()


@pytest.mark.parametrize(
    ("options", "method"),
    [
        ("--model boosting", "by 10-fold cross-validation"),
        ("--model forest --no-bootstrap", "by 10-fold cross-validation"),
        ("--model forest --group-column part", "by 3-fold cross-validation"),
        ("--model forest --time-column part --cv 2", "by cross-validation on 2 given splits"),
        ("--model boosting --test-fraction 0.25", "on 30 held-out rows"),
    ],
)
def test_each_way_of_testing(options, method):
    report = run(f"{FIT} --n-estimators 1 {options}").stdout
    assert method in report
    assert "out-of-bag" not in report.lower()


def test_an_ensemble_is_evaluated_as_in_python(data):
    X, table = data
    run(f"{FIT} --target kind --model forest {FEW} --out m.cart")
    report, found = (
        run("evaluate m.cart data.csv").stdout,
        load("m.cart").evaluate(X, table["kind"]),
    )
    assert figure(report, "Test misclassification rate") == round(100 * found.mean_loss, 2)
    assert "on 120 held-out rows" in report
    assert "True \\ predicted" in report


def test_compare_repeats_the_trees_own_error():
    report = run(f"{FIT} --cv 2 --leaves 2 --compare {FEW} --learning-rate 0.5").stdout
    line = next(line for line in report.splitlines() if line.startswith("This tree, 2 terminal"))
    assert float(line.split()[-1]) == figure(report, "Test R²")
    boosting = f"{FIT} --cv 2 --model boosting {FEW} --learning-rate 0.5 --max-depth 5"
    alone = figure(run(boosting).stdout, "Test mean squared error")
    assert figure(report, "Boosting, 3 rounds") == alone


@pytest.mark.parametrize(
    "options",
    [
        "--criterion absolute_error",
        "--target events --criterion poisson --exposure w",
        "--target kind --priors equal --test-fraction 0.3",
        "--force shop=a,b --weight w",
    ],
)
def test_stability_goes_with_any_tree(options):
    report = run(f"{FIT} --cv 0 --leaves 4 --stability --stability-samples 5 {options}").stdout
    assert "Stability of the top splits in 5 bootstrap samples\nNode" in report


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (FEW, "--n-estimators needs --model forest or boosting"),
        ("--model forest --learning-rate 0.5", "--learning-rate needs --model boosting"),
        ("--model boosting --no-bootstrap", "--no-bootstrap needs --model forest"),
        ("--model forest --leaves 3", "--leaves is for a single tree"),
        ("--model forest --compare", "--compare is for a single tree"),
        ("--model forest --criterion absolute_error", "criterion must be 'squared_error'"),
        ("--model forest --max-features half", "max_features must be"),
        ("--model boosting --criterion gini", "boosting fits classes by log loss"),
        (f"--model boosting {FEW} --tol 0.1", "--tol needs --n-iter-no-change"),
        ("--loss gamma", "--loss needs --model boosting"),
        ("--model boosting --alpha 0.2", "--alpha needs --model boosting and --loss quantile"),
        ("--model boosting --exposure w", "--exposure needs --loss poisson or gamma or tweedie"),
        ("--model boosting --loss gamma --target events", "a gamma target must lie between"),
        ("--model forest --class-weight balanced", "--class-weight is for classification"),
        ("--target kind --class-weight balanced", "a tree takes --priors"),
        ("--compare --cv 0", "--compare needs held-out rows"),
        ("--compare --collapse L", "needs a test sample"),
        ("--compare --criterion absolute_error", "which the ensembles lack"),
        ("--compare --max-features 9", "the number of predictors is 3"),
        ("--stability-samples 5", "needs --stability"),
    ],
)
def test_contradictions_are_named(options, message):
    assert message in run(f"{FIT} {options}", 1).stderr


@pytest.mark.parametrize(
    "line",
    [
        "verify m.cart data.csv",
        "translate m.cart --to pmml",
        "translate m.cart --to sql --leaves 2",
        "report m.cart --out m.html",
        "plot m.cart --kind tree --out m.svg",
        "show m.cart --rules",
        "show m.cart --leaves 2",
        "score m.cart data.csv --select 1se",
    ],
)
def test_what_needs_one_tree_says_so(line, data):
    X, table = data
    BoostingRegressor(n_estimators=1, max_depth=1).fit(X, table["y"]).save("m.cart")
    assert "a single tree" in run(line, 1).stderr


def test_a_bad_setting_for_the_comparison_stops_the_fit_before_it_starts():
    result = run(f"{FIT} --compare --learning-rate 9", 1)
    assert "learning_rate must be" in result.stderr
    assert not result.stdout
