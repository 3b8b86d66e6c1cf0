"""Run the trial once for each set-up, and remember how it went."""

import functools
import hashlib
import json
import logging
import os
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import cupy

from gpucart.engine.cuda import sources
from gpucart.errors import DeviceError

# Statuses, which the driver and the runtime share.
_OUT_OF_MEMORY = 2
_KERNEL_CRASHED = 700, 714, 715, 716, 717, 718, 719  # a bad address, instruction or stack


@functools.cache
def find_fault(index: int) -> str | None:
    """Why this GPU must not be used, in words for a bug report; or None.

    Running out of memory is no verdict: it raises DeviceError, and the next call tries again.
    """
    setup = describe_setup(index)
    path = _folder() / f"{hashlib.sha256(setup.encode()).hexdigest()[:20]}.json"
    try:
        outcome, remembered = _recall(path, setup), True
    except (OSError, ValueError, LookupError, TypeError):  # absent or damaged
        try:
            outcome = _try_out(index)
        except DeviceError:
            raise
        except Exception as error:  # perhaps passing, like a full disk, so it is not written down
            return _report(f"it stopped with {type(error).__name__}: {error}".strip(), setup)
        remembered = _remember(path, setup, outcome)
    if not outcome:
        return None
    report = _report(outcome, setup)
    return f"{report}. To check again, delete {path}" if remembered else report


def describe_setup(index: int) -> str:
    """All that could change what the kernels compute."""
    gpu, runtime = cupy.cuda.runtime.getDeviceProperties(index), cupy.cuda.runtime
    code = [*sources.FOLDER.rglob("*.cu*"), *Path(__file__).parents[1].rglob("*.py")]
    texts = [sources.declarations().encode(), *(path.read_bytes() for path in sorted(code))]
    digest = hashlib.sha256(b"".join(texts)).hexdigest()
    version, build = "not installed", ""
    with suppress(metadata.PackageNotFoundError):
        version = metadata.version("gpucart")
    with suppress(OSError):  # CUDA itself does not tell the driver's builds apart
        build = f" {Path('/sys/module/nvidia/version').read_text().strip()}"
    return (
        f"gpucart {version} (source {digest[:12]}), {gpu['name'].decode()} "
        f"(sm_{gpu['major']}{gpu['minor']}), driver{build} for CUDA {runtime.driverGetVersion()}, "
        f"CuPy {cupy.__version__}, NVRTC {'.'.join(map(str, cupy.cuda.nvrtc.getVersion()))}"
    )


def _try_out(index: int) -> str:
    """What went wrong, which is empty if the GPU passed."""
    from gpucart.engine.self_check.trial import find_difference

    logging.getLogger("gpucart").warning(
        "Compiling gpucart's GPU code and checking its results, which is done once."
    )
    try:
        difference = find_difference(index)
    except Exception as error:
        status = getattr(error, "status", None)
        if isinstance(error, MemoryError) or status == _OUT_OF_MEMORY:
            raise DeviceError("the GPU has too little free memory for its self-check") from error
        if status in _KERNEL_CRASHED:  # it ends all CUDA work of a process, so it must not recur
            return f"a kernel crashed with {error}"
        raise
    return f"it differs from the NumPy engine at {difference}" if difference else ""


def _report(outcome: str, setup: str) -> str:
    return (
        f"the GPU failed gpucart's self-check, as {outcome}. "
        f"Please report this whole message. Set-up: {setup}"
    )


def _folder() -> Path:
    caches = os.environ.get("LOCALAPPDATA" if os.name == "nt" else "XDG_CACHE_HOME")
    return Path(caches or os.path.expanduser("~/.cache"), "gpucart", "self-check")


def _recall(path: Path, setup: str) -> str:
    outcome = json.loads(path.read_bytes())[setup]
    if not isinstance(outcome, str):
        raise TypeError(outcome)
    return outcome


def _remember(path: Path, setup: str, outcome: str) -> bool:
    """A reader that meets half a file cannot parse it, and runs the trial itself."""
    if not path.is_absolute():  # there is no home folder
        return False
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps({setup: outcome}))
    except OSError:
        return False
    return True
