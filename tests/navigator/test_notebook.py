"""The navigator in a real Jupyter notebook, which the test serves on loopback."""

import contextlib
import json
import os
import secrets
import subprocess
import sys
import time

import pytest

from tests.support.tables import ROOT

nbformat = pytest.importorskip("nbformat")
pytest.importorskip("notebook")
playwright = pytest.importorskip("playwright.sync_api")


@pytest.fixture
def notebook_url(houses, tmp_path):
    houses.prune(8).save(tmp_path / "houses.cart")
    cell = nbformat.v4.new_code_cell("import gpucart\ngpucart.load('houses.cart').to_html()")
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    nbformat.write(nbformat.v4.new_notebook(cells=[cell], metadata=kernel), tmp_path / "n.ipynb")
    token, home = secrets.token_hex(), tmp_path / "jupyter"
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    environment = os.environ | dict.fromkeys(folders, str(home))
    environment |= {"JUPYTER_TOKEN": token, "PYTHONPATH": str(ROOT)}
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0"),
        *("--LabApp.news_url=", "--LabApp.extension_manager=readonly"),
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--ServerApp.jpserver_extensions=jupyter_lsp=False",
    ]
    server = subprocess.Popen(
        [sys.executable, "-m", "notebook", *options], cwd=tmp_path, env=environment
    )
    try:
        while not list(home.glob("jpserver-*-open.html")):
            assert server.poll() is None
            time.sleep(0.1)
        port = json.loads(next(home.glob("jpserver-*.json")).read_text())["port"]
        yield f"http://127.0.0.1:{port}/notebooks/n.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait()


def run_the_cell(page):
    """Jupyter looks idle before its kernel is ready, and drops a request that comes too soon."""
    for _ in range(10):
        page.keyboard.press("Escape")  # closes the notice that says so
        page.click(".jp-Cell .cm-content")
        page.keyboard.press("Control+Enter")
        with contextlib.suppress(playwright.TimeoutError):
            return page.wait_for_selector("iframe[title='Tree navigator']", timeout=12_000)
    pytest.fail(page.inner_text(".jp-Cell"))


def test_a_cell_shows_the_page_and_hands_over_its_files(browser, notebook_url, houses):
    with browser.new_context(viewport={"width": 1280, "height": 1100}) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.goto(notebook_url)
        page.wait_for_selector(
            ".jp-Notebook-ExecutionIndicator[data-status=idle]", state="attached"
        )
        run_the_cell(page)
        inner = page.frame_locator("iframe[title='Tree navigator']")
        inner.locator("#smaller").click()
        inner.locator("#tree .leaf").nth(6).click()
        assert inner.locator("#details h2").inner_text() == "NODE 7"
        inner.get_by_role("tab", name="Take away").click()
        with page.expect_download() as download:
            inner.locator("#save-sql").click()
        assert download.value.suggested_filename == "tree-7-query.sql"
        assert download.value.path().read_text() == houses.prune(7).translate("sql")
