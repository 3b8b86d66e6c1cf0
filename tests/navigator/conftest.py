"""Browsers and models are costly, so the navigator's tests share them."""

import itertools

import numpy as np
import pandas as pd
import pytest

from gpucart import CARTClassifier, CARTRegressor
from gpucart.navigator import to_html
from tests.support.browsers import LAPTOP, ChromiumTab, FirefoxTab, launch_chromium
from tests.support.tables import boston


@pytest.fixture(scope="package")
def browser():
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield launch_chromium(playwright)


@pytest.fixture(scope="package")
def chromium_tab(browser):
    return ChromiumTab(browser)


@pytest.fixture(scope="package")
def firefox_tab(tmp_path_factory):
    tab = FirefoxTab(tmp_path_factory.mktemp("firefox"))
    yield tab
    tab.close()


@pytest.fixture(params=["chromium", "firefox"])
def browse(request, tmp_path):
    """Opens a model's page in each browser in turn. Anything logged or thrown fails the test."""
    tab, numbers = request.getfixturevalue(f"{request.param}_tab"), itertools.count()
    tab.faults.clear()

    def open_page(model, size=LAPTOP, address="", **options):
        path = tmp_path / f"{next(numbers)}.html"
        to_html(model._model, path, **options)
        return tab.open(path.as_uri() + address, size)

    yield open_page
    assert tab.faults == []


@pytest.fixture(scope="package")
def houses():
    return CARTRegressor(device="numpy").fit(*boston())


@pytest.fixture(scope="package")
def trips():
    """A rare class under equal priors, with gaps and many levels: the model and its predictors."""
    rng = np.random.default_rng(0)
    hour, port = rng.integers(5, 23, 900).astype(float), rng.integers(0, 90, 900)
    is_late = rng.random(900) < (hour - 4) / 50 + 0.25 * (port % 3 == 0)
    X = pd.DataFrame({"hour": hour, "port": [f"=Port {p}" for p in port], "km": rng.random(900)})
    X.loc[::17, "hour"] = np.nan
    model = CARTClassifier(
        textbook=True, device="numpy", cv=2, priors="equal", max_depth=5, max_surrogates=2
    )
    return model.fit(X, np.where(is_late, "=late", 'on "time"')).prune(8), X
