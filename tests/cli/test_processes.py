"""What only a fresh process shows: imports, caches, terminals, signals and the wheel."""

import os
import pty
import select
import signal
import subprocess
import sys
import zipfile

import pandas as pd
import pytest

from tests.support.tables import BOSTON, ROOT, friedman

FIT_BOSTON = ["fit", str(BOSTON), "--target", "MV"]


def gpucart(arguments, before="", after="", cwd=ROOT, **environment):
    code = f"import sys, atexit\n{before}\natexit.register(lambda: {after or None})\n"
    command = [sys.executable, "-c", code + "import gpucart.cli; gpucart.cli.main()", *arguments]
    return subprocess.run(
        command, cwd=cwd, env=os.environ | environment, capture_output=True, text=True
    )


def test_a_small_table_loads_nothing_heavy():
    heavy = {"numba", "sklearn", "cupy", "pandas", "scipy.special"}
    done = gpucart(FIT_BOSTON, after=f"print({heavy} & sys.modules.keys())")
    assert "numpy engine" in done.stdout
    assert done.stdout.endswith("set()\n")


@pytest.mark.parametrize(
    ("before", "cause"),
    [("sys.modules['cupy'] = None", "CuPy is not installed"), ("", "GPU")],
)
def test_an_absent_gpu_is_one_sentence(before, cause):
    done = gpucart([*FIT_BOSTON, "--device", "cuda"], before, CUDA_VISIBLE_DEVICES="")
    assert (done.returncode, done.stdout) == (1, "")
    assert cause in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr


def test_a_compile_is_announced_then_cached(tmp_path):
    arguments = [*FIT_BOSTON, "--device", "cpu", "--cv", "0"]
    first, second = (
        gpucart(arguments, "sys.modules['cupy'] = None", NUMBA_CACHE_DIR=str(tmp_path))
        for _ in range(2)
    )
    assert first.stderr.count("Compiling") == 1
    assert "Compiling" not in second.stderr
    assert "cpu engine" in first.stdout
    assert first.stdout == second.stdout


def test_progress_on_a_terminal_and_ctrl_c(tmp_path):
    X, y = friedman(200_000)
    pd.DataFrame(X, columns=list("abcdef")).assign(y=y).to_parquet(tmp_path / "big.parquet")
    ours, theirs = pty.openpty()
    arguments = [
        "fit",
        tmp_path / "big.parquet",
        "--target",
        "y",
        "--cv",
        "9999",
        "--device",
        "cpu",
    ]
    process = subprocess.Popen(
        [sys.executable, "-m", "gpucart", *arguments], stderr=theirs, cwd=ROOT
    )
    try:
        shown = b""
        while b"of 10000 [" not in shown:
            assert select.select([ours], [], [], 120)[0], shown
            shown += os.read(ours, 1000)
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
        shown = os.read(ours, 10_000)
    finally:
        process.kill()
        os.close(ours), os.close(theirs)
    assert b"Interrupted" in shown
    assert b"Traceback" not in shown


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder into which the wheel is unpacked."""
    folder = tmp_path_factory.mktemp("wheel")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder]
    subprocess.run(build, cwd=ROOT, check=True, capture_output=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        wheel.extractall(folder / "site")
    return folder / "site"


def installed_python(site, *arguments, **environment):
    environment = os.environ | {"PYTHONPATH": str(site), "NUMBA_CACHE_DIR": ""} | environment
    command = [sys.executable, "-B", *arguments]
    return subprocess.check_output(command, cwd=site.parent, env=environment, text=True)


def test_the_wheel_holds_the_whole_package_and_no_data(site):
    def files(folder):
        paths = (path for path in folder.rglob("*") if "__pycache__" not in path.parts)
        return {str(path.relative_to(folder)) for path in paths if path.is_file()}

    kernels = {f"kernels/{name}" for name in files(ROOT / "kernels")}
    assert files(site / "gpucart") == files(ROOT / "gpucart") | kernels
    assert (site / "gpucart" / "py.typed").exists()
    assert [path.name for path in site.iterdir() if path.suffix != ".dist-info"] == ["gpucart"]


def test_the_wheel_runs_and_finds_its_kernels(site):
    assert "506 rows" in installed_python(site, "-m", "gpucart", *FIT_BOSTON, "--cv", "0")
    listing = "from gpucart.engine.cuda import sources; print(sources.FOLDER)"
    assert installed_python(site, "-c", listing).strip() == str(site / "gpucart" / "kernels")


def test_a_read_only_install_caches_in_the_users_folder(site, tmp_path):
    # Root ignores permissions, but cannot make a folder where a file is.
    (site / "gpucart" / "__pycache__").touch()
    where = "from gpucart.compiling import cache; print(cache.writable_folder())"
    folder = installed_python(site, "-c", where, XDG_CACHE_HOME=str(tmp_path))
    assert folder.startswith(str(tmp_path / "numba"))
