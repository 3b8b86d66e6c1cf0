"""A loaded tree has the held-out figures of the fitted one, from counts that stay small."""

import numpy as np
import pytest

from gpucart import CARTClassifier, InputError, load
from gpucart.cart import held_out_counts
from gpucart.navigator.classes import class_record
from gpucart.storage.archive import read_archive, write_archive
from gpucart.tree.shape import Shape
from tests.support.files import reloaded
from tests.support.mixed import as_classes, mixed
from tests.support.tables import DATA, awkward_analysis

X, Y = mixed(150)
LABELS, WEIGHTS = as_classes(Y, 3), 0.5 + np.arange(150) % 7
SMALL = {"device": "numpy", "cv": 3, "max_depth": 5, "max_surrogates": 1, "max_competitors": 0}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.cart"


def choices(model):
    by_size = [{"leaves": int(leaves)} for leaves in model.sequence_["leaves"]]
    return by_size + [{"depth": int(depth)} for depth in model.depth_table_["depth"]]


def assert_same_figures(loaded, fitted):
    found, expected = (model.class_report(held_out=True) for model in (loaded, fitted))
    assert found.confusion == pytest.approx(expected.confusion)
    assert found.roc_auc == pytest.approx(expected.roc_auc, nan_ok=True)
    found, expected = (model.segments()["held_out_rate"] for model in (loaded, fitted))
    assert found == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("settings", "arguments"),
    [
        ({}, {}),
        ({"cv_repeats": 2, "priors": "equal"}, {"sample_weight": WEIGHTS}),
        ({"prune_by": "impurity", "costs": {"p": {"r": 4}}}, {}),
        ({"priors": [2, 1, 1]}, {"test": (X[:60], np.append(LABELS[:59], "new"))}),
    ],
)
def test_every_tree_has_its_held_out_figures_after_loading(settings, arguments, path):
    model = CARTClassifier(**SMALL | settings).fit(X, LABELS, **arguments)
    loaded = reloaded(model, path)
    assert "Held-out rows" in loaded.summary()
    assert loaded.summary(full=True) == model.summary(full=True)
    for choice in choices(model):
        assert_same_figures(loaded.prune(**choice), model.prune(**choice))
    first = read_archive(path).arrays
    loaded.save(path)
    assert all(np.array_equal(a, read_archive(path).arrays[name]) for name, a in first.items())


@pytest.mark.parametrize("seed", range(16))
def test_awkward_trees_keep_their_confusions(seed, path):
    classify, fit, settings = awkward_analysis(seed, 60)
    if classify:
        model = CARTClassifier(**settings, device="numpy").fit(**fit)
        assert reloaded(model, path).summary() == model.summary()


def test_counts_do_not_grow_with_the_rows(path):
    sizes = []
    for n in (400, 8000):
        x = np.arange(n)[:, None] % 4
        CARTClassifier(**SMALL).fit(x, np.arange(n) // 4 % 5 < x[:, 0] + 1).save(path)
        sizes.append(sum(map(len, read_archive(path).arrays.values())))
    assert sizes[1] < 1.1 * sizes[0]


def test_too_many_splits_cost_only_the_largest_trees_their_counts(path, monkeypatch):
    monkeypatch.setattr(held_out_counts, "_SPLITS_PER_SPLIT", 2)
    monkeypatch.setattr(held_out_counts, "_SPARE_SPLITS", 0)
    model = CARTClassifier(**SMALL, cv_repeats=2).fit(X, LABELS)
    loaded = reloaded(model, path)
    splits = model.sequence_["leaves"][0] - 1
    assert np.count_nonzero(read_archive(path).arrays["fold_collapses_at"]) <= 2 * splits
    kept = [c for c in choices(model) if "Held-out rows" in loaded.prune(**c).summary()]
    assert {"depth": 1} in kept
    assert 4 < len(kept) < len(choices(model))
    for choice in kept:
        assert_same_figures(loaded.prune(**choice), model.prune(**choice))
    with pytest.raises(InputError, match="no room"):
        loaded.prune(select="largest").class_report(held_out=True)


def test_a_file_without_counts_opens_without_them():
    model = load(DATA / "models" / "classification-1.cart")
    assert "held_out_rate" not in model.segments()
    with pytest.raises(InputError, match="no held-out rows"):
        model.class_report(held_out=True)


def test_damaged_counts_are_refused(path):
    CARTClassifier(**SMALL).fit(X, LABELS).save(path)
    archive = read_archive(path)
    for name in [n for n in archive.arrays if n.startswith(("held_", "trained_", "fold_"))]:
        sound = archive.arrays[name]
        for damaged in (sound[1:], np.append(np.array(-7).astype(sound.dtype), sound[1:])):
            archive.arrays[name] = damaged
            write_archive(archive, path)
            with pytest.raises(InputError, match="is damaged"):
                load(path)
        archive.arrays[name] = sound


def test_a_shape_follows_from_which_nodes_split():
    shape = CARTClassifier(**SMALL | {"cv": None}).fit(X, LABELS)._model.tree.shape
    found = Shape.of_splits(shape.size > 1)
    assert found.size.tolist() == shape.size.tolist()
    assert found.depth.tolist() == shape.depth.tolist()


def test_a_loaded_trees_page_has_the_held_out_curves(path):
    x, y = np.arange(400)[:, None] % 4, np.arange(400) // 4 % 5 > np.arange(400) % 4
    loaded = reloaded(CARTClassifier(**SMALL, prune_by="impurity").fit(x, y, test=(x, ~y)), path)
    curves = class_record(loaded.prune(select="largest")._model, True)["curves"]
    trained, held_out = (curve for curve in curves if curve["class"] == 1)
    assert [point[2] for point in trained["points"]] == [40, 70, 90, 100]
    assert [point[2] for point in held_out["points"]] == [10, 30, 60, 100]
    assert (trained["auc"], held_out["auc"]) == ("0.750", "0.250")
