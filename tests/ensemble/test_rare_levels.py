"""Boosting on a category with more levels than bins."""

import numpy as np
import pandas as pd
import pytest

from gpucart import BoostingClassifier


def towns(rows_in_common):
    """255 towns, scattered among 40 more that have one row each."""
    rng = np.random.default_rng(0)
    names = rng.permutation(295)
    town = np.append(names[:255].repeat(rows_in_common), names[255:])
    y = np.where(rng.random(len(town)) < 0.9, town % 3, rng.integers(0, 3, len(town)))
    return town, np.isin(town, names[255:]), y


def probabilities(town, y, **settings):
    X = pd.DataFrame({"town": pd.Categorical(town)})
    model = BoostingClassifier(n_estimators=2, max_depth=2, group_copies=False, random_state=0)
    return model.set_params(**settings).fit(X, y).predict_proba(X)


@pytest.mark.parametrize("device", ["numpy", "cpu", "cuda"])
def test_a_few_rare_levels_count_as_missing(device):
    town, is_rare, y = towns(5)
    found = probabilities(town, y, device=device)
    assert (found.argmax(axis=1) == y).mean() > 0.8
    expected = probabilities(np.where(is_rare, np.nan, town), y, device="numpy")
    assert found.tolist() == expected.tolist()


def test_levels_that_weigh_more_are_all_kept():
    town, is_rare, y = towns(2)
    found = probabilities(town, y, device="numpy")
    assert len(np.unique(found[is_rare], axis=0)) > 1
    assert found.tolist() == probabilities(town, y, device="numpy", exact=True).tolist()
