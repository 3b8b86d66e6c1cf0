"""The hardware, the installed libraries, and which contenders they allow."""

import importlib.metadata
import importlib.util
import os
import platform
import re
import subprocess
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from bench.contenders import Contender


def _proc_field(file: str, key: str) -> str | None:
    match = re.search(rf"^{key}\s*:\s*(.*)", Path("/proc", file).read_text(), re.MULTILINE)
    return match[1] if match else None


def proc_bytes(file: str, key: str) -> int:
    """Read a size from /proc; a process that has just ended lists none, which gives 0."""
    return 1024 * int((_proc_field(file, key) or "0").removesuffix(" kB"))


def cores() -> int:
    return len(os.sched_getaffinity(0))


@cache
def _ask(*command: str) -> str | None:
    """Return what a command prints. Probes run apart so that this process never holds the GPU."""
    try:
        return subprocess.check_output(command, stderr=subprocess.DEVNULL, text=True, timeout=120)
    except (OSError, subprocess.SubprocessError):
        return None


def gpu() -> str | None:
    probe = "import cupy; print(cupy.cuda.runtime.getDeviceProperties(0)['name'].decode(), end='')"
    return _ask(sys.executable, "-c", probe)


def to_host(array: Any) -> np.ndarray:
    return np.asarray(array.get() if hasattr(array, "get") else array, dtype=np.float64)


# A module's distribution may be named otherwise: xgboost-cpu, cupy-cuda13x, cuml-cu12.
_distributions = cache(importlib.metadata.packages_distributions)


def version(library: str) -> str | None:
    if library == "rpart":
        return _ask("Rscript", "-e", "cat(format(packageVersion('rpart')))")
    if importlib.util.find_spec(library) is None:
        return None
    try:
        return importlib.metadata.version(_distributions().get(library, [library])[0])
    except importlib.metadata.PackageNotFoundError:
        return "unknown"


def why_unavailable(contender: Contender) -> str | None:
    if version(contender.library) is None:
        return "not installed"
    if contender.gpu and gpu() is None:
        return "CuPy finds no GPU"
    if contender.gpu and contender.library == "xgboost":
        probe = "import xgboost; assert xgboost.build_info()['USE_CUDA']"
        if _ask(sys.executable, "-c", probe) is None:
            return "built without CUDA"
    return None


def hardware() -> str:
    cpu = _proc_field("cpuinfo", "model name") or platform.machine()
    memory = proc_bytes("meminfo", "MemTotal")
    return f"{cpu}, {cores()} cores, {memory / 1e9:.0f} GB, {gpu() or 'no GPU'}"
