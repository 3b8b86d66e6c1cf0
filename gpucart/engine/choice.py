"""Pick an engine. The fast ones are imported only when chosen, which keeps start-up short."""

import functools
import importlib.util
import logging
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

from gpucart.engine.base import Engine, Recipe
from gpucart.engine.reference.engine import NumpyEngine
from gpucart.errors import DeviceError, InputError
from gpucart.table.arrays import Array, device_index, on_device
from gpucart.table.sample import Sample

# Work is that of a whole job, counted in seconds of the NumPy engine. The CPU engine takes it from:
_IF_LOADED = 0.01
_IF_CACHED = 1.5  # below this, the job ends before Numba could load
_IF_UNCOMPILED = 5.0  # far less than a compile takes, since later jobs gain by it too
_GPU_FROM = 100.0  # a guess at when starting CUDA pays

# The largest of the CPU's kernels for each kind of job, as a module and a name.
Kernels = tuple[tuple[str, str], ...]
GROWING = "gpucart.engine.cpu.subtrees", "grow_subtree"
GROWING_BINNED = "gpucart.engine.cpu.binned", "grow_binned"
ROUTING = "gpucart.engine.cpu.routing", "route_rows"
WALKING = "gpucart.engine.ensemble.cpu_walk", "walk"
SWEEPING = "gpucart.engine.ensemble.cpu_sweep", "sweep_rows"
TESTING = "gpucart.engine.cpu.losses", "_sum_terms"
SOFTMAX = "gpucart.engine.ensemble.cpu", "softmax"
EXPLAINING = "gpucart.engine.ensemble.cpu_contributions", "add_contributions"
# By a fit's first kernel, the jobs in `gpucart.rehearsals` that compile such fits.
_REHEARSALS = {GROWING: ("large_tree", "small_tree"), GROWING_BINNED: ("boosting",)}


class SelfCheckError(DeviceError):
    """The GPU runs gpucart's kernels, but not correctly."""


def fitting_work(sample: Sample, n_trees: int, recipe: Recipe) -> float:
    n_rows, n_columns = sample.X.shape
    levels = min(recipe.max_depth, n_rows.bit_length()) + 1
    splits = min(2 * n_rows / recipe.min_split, 2.0 ** min(recipe.max_depth, 40))
    per_split = 250e-6 + 60e-6 * int((sample.n_levels > 0).sum())
    per_cell = 40e-9 * (1 + sample.n_classes / 2)
    return n_trees * (per_split * splits + per_cell * n_rows * n_columns * levels)


def routing_work(X: Array, depth: int, n_trees: int = 1) -> float:
    # Ten times its real cost, since a model that scores many rows tends to do so again. NumPy's
    # calls alone take longer than code that is loaded.
    return _IF_LOADED + 10 * 30e-9 * n_trees * len(X) * min(depth, 20)


def check_device(device: object) -> str:
    if not (isinstance(device, str) and re.fullmatch(r"auto|numpy|cpu|cuda(:[0-9]+)?", device)):
        raise InputError(f"device must be auto, numpy, cpu, cuda or cuda:N, not {device!r}")
    return device


def choose_engine(
    device: str,
    n_jobs: int | None,
    X: Array,
    work: float,
    may_copy: bool,
    turn: int | None = None,
    kernels: Kernels = (GROWING,),
    has_begun: bool = False,
) -> Engine:
    """`may_copy` says whether the work is worth copying host data to a GPU.

    `turn` numbers the processes that share out a machine's GPUs. A job that `has_begun`, as a
    scorer has after its first batch, may move to the CPU engine but never waits for a compile.
    """
    if check_device(device).startswith("cuda") or (device == "auto" and on_device(X)):
        if ":" in device:
            engine = _cuda_engine(int(device.removeprefix("cuda:")), n_jobs)
        else:
            engine = _cuda_engine(device_index(X) if on_device(X) else None, n_jobs, turn)
        if _passes_self_check(engine, required=device != "auto"):
            return engine
        _cuda_engine(device_index(X))  # after a crash, X cannot be copied back: this says so
    elif device == "auto" and may_copy and work >= _GPU_FROM and _gpu_is_usable(turn):
        with suppress(DeviceError):  # the GPU may have filled up since, or the process forked
            engine = _cuda_engine(None, n_jobs, turn)
            if engine.has_room_for(X) and _passes_self_check(engine, required=False):
                return engine
    if device == "numpy" or (device == "auto" and not _cpu_pays(work, kernels, has_begun)):
        return NumpyEngine()
    from gpucart.engine.cpu.engine import CpuEngine

    cpu = CpuEngine(count_threads(n_jobs))
    is_first_tree = cpu.threads.count > 1 and kernels[0] == GROWING and not _is_at_hand(GROWING)
    if is_first_tree and _compile_ahead("small_tree"):
        cpu.compile_testing()  # the helper's one kernel takes longer than all the others
    return cpu


def _cpu_pays(work: float, kernels: Kernels, has_begun: bool) -> bool:
    if work >= _IF_UNCOMPILED and not has_begun:
        return True
    if all(_is_loaded(*kernel) for kernel in kernels):
        return work >= _IF_LOADED
    is_one_of_many = _expects_more_jobs()
    if work < (_IF_LOADED if is_one_of_many else _IF_CACHED):
        return False
    is_cached = all(_is_cached(*kernel) for kernel in kernels)
    if is_one_of_many and not is_cached and kernels[0] in _REHEARSALS:
        _compile_ahead(*_REHEARSALS[kernels[0]])
    return is_cached


def _expects_more_jobs() -> bool:
    """A notebook, grid search or service has scikit-learn, which is slower to load than Numba.

    The command line never has it.
    """
    return "sklearn" in sys.modules


def _compile_ahead(*rehearsals: str) -> bool:
    from gpucart.compiling.ahead import compile_ahead

    return compile_ahead(rehearsals)


def _is_at_hand(kernel: tuple[str, str]) -> bool:
    return _is_loaded(*kernel) or _is_cached(*kernel)


def _is_loaded(module: str, name: str) -> bool:
    return bool(getattr(getattr(sys.modules.get(module), name, None), "overloads", ()))


def _is_cached(module: str, name: str) -> bool:
    from gpucart.compiling import is_cached

    return is_cached(getattr(importlib.import_module(module), name))


def absolute_error_engine(device: str, n_jobs: int | None, X: Array) -> Engine:
    from gpucart.engine.absolute.engine import AbsoluteErrorEngine

    if device.startswith("cuda") or on_device(X):
        logging.getLogger("gpucart").warning(
            "Absolute error is fitted on the CPU, because medians cannot be summed in histograms."
        )
    return AbsoluteErrorEngine(count_threads(n_jobs))


def _cuda_engine(index: int | None, n_jobs: int | None = 1, turn: int | None = None) -> Engine:
    try:
        from gpucart.engine.cuda.engine import CudaEngine
    except ImportError as error:
        cause = "is not installed" if error.name == "cupy" else "failed to load"
        raise DeviceError(
            f"no GPU can be used because CuPy {cause}; "
            "install gpucart's cuda12 or cuda13 extra, or use device auto"
        ) from error
    return CudaEngine(index, count_threads(n_jobs), turn)


def compile_for_gpus() -> list[str]:
    """Compile every kernel for each GPU, and check its results. Returns the GPUs' names."""
    if not _gpu_is_usable():
        return []
    import cupy

    from gpucart.engine.cuda.launch import compile_all

    names = []
    for index in range(cupy.cuda.runtime.getDeviceCount()):
        _passes_self_check(_cuda_engine(index), required=True)
        compile_all(index)
        names.append(f"cuda:{index}")
    return names


def self_check_is_on() -> bool:
    return os.environ.get("GPUCART_SELF_CHECK") != "off"


def _passes_self_check(engine: Engine, required: bool) -> bool:
    if not self_check_is_on():
        return True
    from gpucart.engine.self_check.verdicts import find_fault

    fault = find_fault(int(engine.name.partition(":")[2] or 0))
    if fault and required:
        raise SelfCheckError(fault)
    if fault:
        _explain_once(fault)
    return not fault


@functools.cache
def _explain_once(reason: str) -> None:
    logging.getLogger("gpucart").warning("Using the CPU: %s.", reason)


@functools.cache
def _gpu_is_usable(turn: int | None = None) -> bool:
    """Says why not, once, if a GPU seems to be present."""
    present = Path("/proc/driver/nvidia/gpus").exists() or Path("/dev/dxg").exists()
    if not present and (os.name == "posix" or importlib.util.find_spec("cupy") is None):
        return False
    try:
        _cuda_engine(None, turn=turn)
    except DeviceError as error:
        _explain_once(str(error))
        return False
    return True


def count_threads(n_jobs: int | None) -> int:
    """As in scikit-learn: None is one thread, -1 is all cores, and -2 is all but one."""
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    from joblib import cpu_count  # respects affinity and container limits

    return max(1, cpu_count() + 1 + n_jobs)
