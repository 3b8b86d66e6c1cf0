"""Saving and loading: nothing is lost, old files open, and bad files are refused."""

import json
import os
import pickle
import re
import zipfile
from dataclasses import replace

import joblib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone

import gpucart
from gpucart import CARTClassifier, CARTRegressor, InputError, load
from gpucart.storage.archive import Archive, read_archive, write_archive
from gpucart.storage.files import load_model, save_model
from gpucart.table.writing import atomic_path
from gpucart.targets.marked import OutcomeNames
from tests.support.engines import assert_same_table
from tests.support.ensembles import estimates
from tests.support.files import reloaded
from tests.support.mixed import as_classes, as_counts, assert_same_model, mixed
from tests.support.tables import DATA, read

STORED = DATA / "models"
KINDS = ["regression", "classification", "poisson"]
X, Y = mixed(120)


def fitted(kind, **settings):
    settings |= {"cv": 3, "max_depth": 4}
    if kind == "classification":
        costs = {"p": {"r": 4}, "q": {"p": 3}}
        model = CARTClassifier(priors=[2, 1, 1], costs=costs, **settings)
        return model.fit(X, as_classes(Y, 3), 1.0 + np.arange(120) % 7)
    if kind == "poisson":
        events, exposure = as_counts(Y)
        return CARTRegressor(criterion="poisson", **settings).fit(X, events, exposure=exposure)
    return CARTRegressor(cv_repeats=2, **settings).fit(X, Y)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.cart"


@pytest.mark.parametrize("kind", KINDS)
def test_nothing_is_lost(kind, path):
    model = fitted(kind)
    for chosen in (model, model.prune(depth=2), model.prune(leaves=6).collapse(1)):
        loaded = reloaded(chosen, path)
        assert type(loaded) is type(model)
        assert_same_model(loaded, chosen)
        assert_same_table(loaded.choices_, chosen.choices_)
        assert loaded.get_params() == chosen.get_params()
        assert loaded.predict(X).tolist() == chosen.predict(X).tolist()
        assert (
            loaded.summary(full=True).splitlines()[:5] == chosen.summary(full=True).splitlines()[:5]
        )
    with pytest.raises(InputError, match="saved and loaded"):
        loaded.held_out_predictions()


@pytest.mark.parametrize("kind", KINDS)
def test_every_engine_writes_the_same_arrays(kind, engine, path):
    fitted(kind, device="numpy").save(path)
    expected = read_archive(path).arrays
    loaded = reloaded(fitted(kind, **engine), path)
    assert_same_table(read_archive(path).arrays, expected)
    assert loaded.device == "auto"
    assert loaded.set_params(**engine).apply(X).tolist() == fitted(kind).apply(X).tolist()


@pytest.mark.parametrize("name", [n for n in gpucart.__all__ if n.endswith(("sor", "fier"))])
def test_load_opens_every_kind_of_estimator(name, path):
    model = getattr(gpucart, name)(max_depth=2)
    model.set_params(**{"cv": None} if name.startswith("CART") else {"n_estimators": 2})
    dated = X.assign(day=pd.to_datetime(np.round(9 * Y), unit="D"))
    loaded = reloaded(model.fit(dated, Y > 0), path)
    assert type(loaded) is type(model)
    assert loaded.predict(dated).tolist() == model.predict(dated).tolist()


def test_pickle_and_joblib_keep_everything_on_the_host(engine, path):
    model = fitted("classification", **engine)
    expected = model.predict_proba(X)
    joblib.dump(model, path)
    for loaded in (pickle.loads(pickle.dumps(model)), joblib.load(path, mmap_mode="r")):
        assert_same_model(loaded, model)
        assert_same_table(loaded.held_out_predictions(), model.held_out_predictions())
        assert loaded.set_params(device="auto").predict_proba(X).tolist() == expected.tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_files_of_version_1_open(kind):
    model, rows = load(STORED / f"{kind}-1.cart"), read(STORED / "rows.csv")
    assert model.predict(rows).tolist() == rows[kind].tolist()
    assert model.prune(select="largest").apply(rows).tolist() == rows[f"{kind}_node"].tolist()
    if kind == "classification":
        assert model.predict_proba(rows)[:, 0] == pytest.approx(rows["probability_p"], rel=1e-12)


@pytest.mark.parametrize("kind", ["tree", "survival", "forest", "boosting"])
def test_files_of_version_2_predict_as_they_did(kind):
    model, expected = load(STORED / f"{kind}-2.cart"), read(STORED / "predictions-2.csv")[kind]
    found = estimates(model, read(STORED / "rows.csv"))
    assert found.reshape(len(expected), -1)[:, 0].tolist() == expected.tolist()


@pytest.mark.filterwarnings("ignore::gpucart.UnseenLevelWarning")
def test_stored_ensembles_predict_as_they_did():
    rows, expected = read(STORED / "rows.csv"), read(STORED / "ensembles.csv")
    forest, boosting = load(STORED / "forest-1.cart"), load(STORED / "boosting-1.cart")
    assert forest.predict(rows).tolist() == expected["forest"].tolist()
    assert forest.predict_proba(rows)[:, 0].tolist() == expected["forest_p"].tolist()
    assert boosting.predict(rows).tolist() == expected["boosting"].tolist()


@pytest.mark.filterwarnings("ignore::gpucart.UnseenLevelWarning")
@pytest.mark.parametrize(("kind", "y"), [("forest", as_classes(Y, 3)), ("boosting", Y)])
def test_their_settings_fit_them_again(kind, y):
    stored, rows = load(STORED / f"{kind}-1.cart"), read(STORED / "rows.csv")
    assert_array_equal(estimates(clone(stored).fit(X, y), rows), estimates(stored, rows))


@pytest.mark.parametrize(
    "labels",
    [
        np.array([False, True]),
        np.array([7, 200], np.uint8),
        np.array([0.1, 2.5]),
        np.array([2**70, 2**70 + 1], object),
        np.array(["1", "é\n"]),
        np.array(["", "a\0"], object),
    ],
    ids=lambda labels: str(labels.dtype),
)
def test_labels_keep_their_types(labels, path):
    y = labels[np.arange(20) % 2]
    model = CARTClassifier(categorical_features=[0], cv=None).fit(y[:, None], y)
    loaded = reloaded(model, path)
    assert repr(loaded.predict(y[:, None])) == repr(model.predict(y[:, None]))
    assert repr(loaded.nodes()["left_levels"]) == repr(model.nodes()["left_levels"])


def test_labels_that_only_a_pickle_could_hold_are_refused(path):
    y = pd.date_range("2020", periods=2).date
    with pytest.raises(InputError, match="cannot hold the label"):
        CARTClassifier().fit([[0], [1]], y).save(path)
    assert not path.exists()


def test_restored_settings_fit_the_same_model(path):
    y = (Y > 0).astype(int)
    model = CARTClassifier(
        criterion="entropy",
        cv=np.int64(2),
        priors=pd.Series({1: 0.3, 0: 0.7}),
        costs=pd.DataFrame([[0, 2], [1, 0]]),
        penalties={0: 0.5},
        forced_splits={"": ("shop", {"a", "b"}), "R": "debt"},
        categorical_features=pd.Series(["grade"]),
    ).fit(X, y)
    assert_same_model(reloaded(model, path).fit(X, y), model)


def test_a_file_holds_nothing_per_row(path):
    sizes = []
    for n in (100, 900):
        x = np.arange(n) % 2
        CARTRegressor(cv=(np.arange(n) % 3).tolist()).fit(x[:, None], x).save(path)
        sizes.append(path.stat().st_size)
    assert sizes[0] == sizes[1]


def test_the_names_of_the_outcomes_are_kept(path):
    model = load_model(STORED / "poisson-1.cart")
    assert model.outcome_names == OutcomeNames()
    save_model(model.of_file(OutcomeNames("claims"), ()), path)
    assert load_model(path).outcome_names == OutcomeNames("claims")
    with np.load(path, allow_pickle=False) as plain:
        assert json.loads(plain["header.json"])["version"] == 2
        assert plain["node_rows"][0] == 120


@pytest.mark.parametrize("kind", ["poisson", "forest"])
def test_those_names_outlast_a_visit_to_python(kind, path):
    names = OutcomeNames("claims", "policies")
    save_model(load_model(STORED / f"{kind}-1.cart").of_file(names, ("-1",)), path)
    load(path).save(path)
    assert load_model(path).outcome_names == names
    assert load(path).missing_values == ["-1"]


def test_cut_off_and_corrupted_files(path):
    whole, expected = (
        (STORED / "regression-1.cart").read_bytes(),
        load(STORED / "regression-1.cart"),
    )
    for length in range(100, len(whole), 499):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="cut off or damaged"):
            load(path)
    for place in range(0, len(whole), 97):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x41]) + whole[place + 1 :])
        try:
            loaded = load(path)
        except InputError:
            continue
        assert_same_model(loaded, expected)  # the byte was of no account, like a zip's dates


@pytest.mark.parametrize("method", [8, 12, 14, 99])
def test_a_corrupted_compression_method(method, path):
    write_archive(Archive({}, {"long": np.zeros(10_000)}), path)  # for LZMA to start on it
    whole = path.read_bytes()
    for entry in re.finditer(b"PK\1\2", whole):
        place = entry.start() + 10
        path.write_bytes(whole[:place] + bytes([method]) + whole[place + 1 :])
        with pytest.raises(InputError, match="cut off or damaged"):
            load(path)


def test_foreign_and_newer_files(path):
    with pytest.raises(InputError, match="no such file"):
        load(path)
    for content in (b"", b"x,y\n1,2\n"):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a gpucart model"):
            load(path)
    for member, text, message in [
        ("data.csv", "", "not a gpucart model"),
        ("header.json", "[]", "not a gpucart model"),
        ("header.json", '{"format": "gpucart model", "version": 3}', "version 3.*upgrade"),
    ]:
        with zipfile.ZipFile(path, "w") as file:
            file.writestr(member, text)
        with pytest.raises(InputError, match=message):
            load(path)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        *(("node_size", value) for value in (-1, 0, 2, 3, 2**31 - 1)),
        ("node_depth", 0),
        *(("node_value", value) for value in (-1, 0.5, 3, np.nan)),
        ("node_class_weight", 0),
        *((name, value) for name in ("split_feature", "rule_feature") for value in (-1, 4)),
        ("split_kind", 1),
        ("rule_kind", 3),
        ("split_cut", np.nan),
        ("split_default", 2),
        ("split_surrogates", 50),
        *(("split_collapses_at", value) for value in (0, 1000)),
        *(("subset_size", value) for value in (-1, 0, 2**31 - 1)),
        *(("subset_level", value) for value in (-1, 0, 5)),
        ("subset_side", 2),
        ("tree_test_error", np.nan),
        ("repeat_choices", 1000),
        ("priors", 0),
    ],
)
def test_a_value_out_of_range_is_refused(name, value, path):
    archive = read_archive(STORED / "classification-1.cart")
    archive.arrays[name][-1] = value
    write_archive(archive, path)
    with pytest.raises(InputError, match="is damaged"):
        load(path)


def test_every_part_is_checked(path):
    archive = read_archive(STORED / "classification-1.cart")
    faults = [
        replace(archive, arrays=archive.arrays | {name: wrong})
        for name, array in archive.arrays.items()
        for wrong in (array[:-1], array[None], np.zeros(array.shape, complex))
    ]
    wrong_entries = [(name, 0.5) for name in archive.header if name not in ("format", "version")]
    wrong_entries += [("chosen_tree", 99), ("chosen_depth", 99), ("collapsed_nodes", [-1])]
    wrong_entries += [("column_types", ["number"] * 4), ("levels_2", ["a"]), ("target", "squared")]
    faults += [replace(archive, header=archive.header | dict([pair])) for pair in wrong_entries]
    for fault in faults:
        write_archive(fault, path)
        with pytest.raises(InputError, match="is damaged"):
            load(path)


def test_a_failed_write_leaves_the_old_file(path):
    def interrupted():
        with atomic_path(path) as temporary:
            temporary.write_text("half")
            raise KeyboardInterrupt

    path.write_text("old")
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert path.read_text() == "old"
    assert os.listdir(path.parent) == [path.name]


def test_permissions_links_and_bad_paths(path, tmp_path):
    model, plain, link = load(STORED / "poisson-1.cart"), tmp_path / "plain", tmp_path / "link"
    plain.touch(0o666)
    model.save(path)
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o600)
    link.symlink_to(path)
    model.save(link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o600
    for bad, message in ((tmp_path, "it is a directory"), (tmp_path / "a" / "b", "no such file")):
        with pytest.raises(InputError, match=f"cannot write .*: {message}"):
            model.save(bad)


def test_an_exposure_is_required_if_training_had_one(path):
    model, (events, exposure) = fitted("poisson"), as_counts(Y)
    with pytest.raises(InputError, match="an exposure is required"):
        reloaded(model, path).evaluate(X, events)
    with pytest.raises(InputError, match="in the test sample, an exposure is required"):
        model.fit(X, events, exposure=exposure, test=(X, events))
    per_row = reloaded(model.fit(X, events), path)
    assert (
        per_row.evaluate(X, events, exposure=np.ones(120)).error == model.evaluate(X, events).error
    )
