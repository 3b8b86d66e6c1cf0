"""Published figures: Salford Systems' Boston sequence, and the textbook's Hitters tree."""

import numpy as np
import pytest

from gpucart import CARTRegressor
from tests.support.tables import DATA, boston, read

BOSTON_SEQUENCE = [  # tree, leaves, training error, alpha, relative alpha
    (1, 103, 0.034, 0, 0.000),
    (70, 27, 0.076, 89.376205, 0.002),
    (86, 10, 0.141, 310.350128, 0.007),
    (87, 9, 0.148, 317.400177, 0.007),
    (88, 8, 0.161, 556.640015, 0.013),
    (89, 7, 0.185, 1006.924927, 0.024),
    (90, 6, 0.212, 1136.809204, 0.027),
    (91, 5, 0.245, 1441.926392, 0.034),
    (92, 4, 0.304, 2520.323730, 0.059),
    (93, 3, 0.376, 3060.958496, 0.072),
    (94, 2, 0.547, 7311.859863, 0.171),
    (95, 1, 1.000, 19339.6, 0.453),
]


def test_boston(engine):
    X, y = boston()
    model = CARTRegressor(cv=None, **engine).fit(X, y)
    sequence = model.sequence_
    assert len(sequence["leaves"]) == 95
    for tree, leaves, error, alpha, relative_alpha in BOSTON_SEQUENCE:
        assert sequence["leaves"][tree - 1] == leaves
        assert round(sequence["train_error"][tree - 1], 3) == error
        assert sequence["alpha"][tree - 1] == pytest.approx(alpha, rel=5e-6)
        assert round(sequence["relative_alpha"][tree - 1], 3) == relative_alpha

    small = model.prune(leaves=8)
    assert np.bincount(small.apply(X)).tolist() == [0, 5, 195, 55, 101, 74, 43, 3, 30]
    means = small.nodes()["value"][small.nodes()["leaf"] > 0].round(3)
    assert means.tolist() == [45.580, 21.630, 27.427, 17.138, 11.978, 33.349, 14.400, 45.097]
    assert round(small.score(X, y), 5) == 0.83852


def test_boston_cross_validation_in_distribution():
    """The published folds are unknown. Medians over 200 draws are 0.248, 0.229, 21 and 8."""
    X, y = boston()
    draws = []
    for seed in range(60):
        model = CARTRegressor(device="cpu", random_state=seed).fit(X, y)
        error = dict(zip(model.sequence_["leaves"], model.sequence_["test_error"], strict=True))
        assert 1 < error[1] < 1.02
        sizes = model.get_n_leaves(), model.prune(select="1se").get_n_leaves()
        draws.append((error[8], error[27], *sizes))
    at_8, at_27, optimal, one_se = np.median(draws, axis=0)
    assert at_8 == pytest.approx(0.248, abs=0.015)
    assert at_27 == pytest.approx(0.229, abs=0.015)
    assert 14 <= optimal <= 28
    assert 7 <= one_se <= 9


def test_hitters(engine):
    frame = read(DATA / "oracle" / "hitters.csv")
    model = CARTRegressor(cv=None, **engine).fit(frame[["Years", "Hits"]], frame["LogSalary"])
    nodes = model.prune(leaves=3).nodes()
    assert nodes["feature_name"].tolist() == ["Years", None, "Hits", None, None]
    assert nodes["threshold"][[0, 2]].tolist() == [4.5, 117.5]
    assert nodes["value"][[1, 3, 4]].round(5).tolist() == [5.10679, 5.99838, 6.73969]
    assert nodes["n"][[1, 3, 4]].tolist() == [90, 90, 83]
    assert nodes["leaf"].tolist() == [0, 1, 0, 2, 3]
