"""A run that is stopped, has nowhere to print, or lacks memory ends cleanly."""

import os
import signal
import subprocess
import sys

import pytest

from gpucart import CARTRegressor
from tests.support.tables import BOSTON, ROOT, read


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path, table = tmp_path_factory.mktemp("model") / "m.cart", read(BOSTON)
    CARTRegressor(cv=None, max_depth=2).fit(table.drop(columns="MV"), table["MV"]).save(path)
    return path


def gpucart(line, model, before="", **options):
    arguments = [{"DATA": BOSTON, "MODEL": model}.get(word, word) for word in line.split()]
    code = f"{before}\nfrom gpucart.cli import main\nmain()"
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True} | options
    environment = os.environ | {"PYTHONPATH": str(ROOT), "TMPDIR": str(options.get("cwd", ""))}
    return subprocess.run([sys.executable, "-c", code, *arguments], env=environment, **options)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(
    "line", ["--help", "show MODEL", "show MODEL --sequence --csv", "score MODEL DATA"]
)
def test_a_full_standard_output_is_one_sentence(model, line):
    with open("/dev/full", "w") as full:
        done = gpucart(line, model, stdout=full)
    assert done.returncode == 1
    assert done.stderr == "Error: cannot write standard output: no space left on device.\n"


def test_a_reader_that_has_gone_is_no_news(model):
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        assert gpucart("score MODEL DATA", model, stdout=pipe).stderr == ""


# The signal comes when the file is written, but not yet in its place.
SIGNALLED = """
import os, pathlib, signal, time
def stop(*_):
    os.kill(os.getpid(), signal.{})
    time.sleep(60)
pathlib.Path.replace = stop
"""


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("fit DATA --target MV --cv 0 --max-depth 1 --out old.cart", "SIGTERM"),
        ("score MODEL - --out old.csv", "SIGTERM"),
        ("score MODEL DATA --out old.parquet", "SIGHUP"),
        ("translate MODEL --to c --out old.c", "SIGTERM"),
        ("report MODEL --out old.html", "SIGTERM"),
    ],
)
def test_a_signal_leaves_the_old_file_and_no_other(model, tmp_path, line, name):
    old = tmp_path / line.split()[-1]
    old.write_text("old")
    before = f"import signal; signal.signal(signal.{name}, signal.SIG_DFL)" + SIGNALLED.format(name)
    done = gpucart(line, model, before, cwd=tmp_path, input=BOSTON.read_text())
    assert done.returncode == 128 + getattr(signal, name)
    assert "Traceback" not in done.stderr
    assert (list(tmp_path.iterdir()), old.read_text()) == ([old], "old")


# The cap leaves 40 MB when llvmlite is imported, which is less than its library takes.
CAPPED = """
import resource, sys
def cap(event, arguments):
    if event == "import" and arguments[0] == "llvmlite":
        size = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (size + (40 << 20),) * 2)
sys.addaudithook(cap)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs a cap on address space")
def test_a_memory_cap_met_while_loading_llvm_is_one_sentence(model):
    done = gpucart("fit DATA --target MV --device cpu", model, CAPPED)
    assert done.stderr.splitlines()[-1] == "Error: there is not enough memory for this job."
    assert "Traceback" not in done.stderr
