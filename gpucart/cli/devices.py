"""`gpucart devices`."""

import ctypes
import os
from dataclasses import dataclass
from importlib import metadata

import click
import numpy as np

from gpucart.engine.choice import SelfCheckError, choose_engine, self_check_is_on
from gpucart.errors import DeviceError

_CAPABILITY = 75, 76  # the driver's numbers for its major and minor part
_OLDEST_FOR_CUDA_13 = 7, 5


@dataclass(frozen=True)
class _Gpu:
    name: str
    memory: int
    capability: tuple[int, ...]


@click.command()
def devices() -> None:
    """Say which engines can run here, and what to install to use a GPU."""
    from joblib import cpu_count

    click.echo(f"numpy: ready\ncpu: ready, threads: {cpu_count()}")
    try:
        version, gpus = _ask_driver()
    except DeviceError as error:
        click.echo(f"cuda: not available, because {error}.")
        return
    installed = sorted(set(metadata.packages_distributions().get("cupy", [])))
    packages = ", ".join(f"{name} {metadata.version(name)}" for name in installed)
    click.echo(f"NVIDIA driver: for CUDA up to {version[0]}.{version[1]}")
    click.echo(f"CuPy: {packages or 'not installed'}")
    faults = [_fault(index) for index in range(len(gpus))]
    ready = "ready; " + ("it passed the self-check" if self_check_is_on() else "self-check off")
    for index, (gpu, fault) in enumerate(zip(gpus, faults, strict=True)):
        capability = ".".join(map(str, gpu.capability))
        about = f"{gpu.name}, {gpu.memory / 2**30:.0f} GiB, compute capability {capability}"
        state = f"not usable: {fault}" if fault and installed else "needs CuPy" if fault else ready
        click.echo(f"cuda:{index} ({about}): {state}")
    if all(fault and not isinstance(fault, SelfCheckError) for fault in faults):
        click.echo(f"\n{_advice(version[0], gpus, installed)}")


def _ask_driver() -> tuple[tuple[int, int], list[_Gpu]]:
    """The newest CUDA that the driver runs, and its GPUs. This works before CuPy is installed."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        raise DeviceError(
            "no NVIDIA driver was found. If this machine has an NVIDIA GPU, install its driver, "
            "or start the container with --gpus all, and run this again"
        ) from None

    def number(function: str, *arguments: int) -> int:
        result = ctypes.c_int()
        getattr(driver, function)(ctypes.byref(result), *arguments)
        return result.value

    if (status := driver.cuInit(0)) or not (count := number("cuDeviceGetCount")):
        raise DeviceError(
            f"the NVIDIA driver finds no GPU (CUDA status {status}). "
            "Check nvidia-smi, and that CUDA_VISIBLE_DEVICES does not hide it"
        )
    gpus = []
    for index in range(count):
        device = number("cuDeviceGet", index)
        name, memory = ctypes.create_string_buffer(256), ctypes.c_size_t()
        driver.cuDeviceGetName(name, len(name), device)
        driver.cuDeviceTotalMem_v2(ctypes.byref(memory), device)
        capability = tuple(number("cuDeviceGetAttribute", part, device) for part in _CAPABILITY)
        gpus.append(_Gpu(name.value.decode(), memory.value, capability))
    return divmod(number("cuDriverGetVersion") // 10, 100), gpus


def _fault(index: int) -> DeviceError | None:
    """An engine starts only if its GPU runs the kernels, and gets them right."""
    try:
        choose_engine(f"cuda:{index}", 1, np.empty((0, 0)), 0, may_copy=False)
    except DeviceError as error:
        return error
    return None


def _advice(driver_major: int, gpus: list[_Gpu], installed: list[str]) -> str:
    if driver_major < 12:
        return "To use the GPU, update the driver to one for CUDA 12 or later."
    is_recent = driver_major >= 13 and min(gpu.capability for gpu in gpus) >= _OLDEST_FOR_CUDA_13
    major = 13 if is_recent else 12
    commands = [f'pip install "gpucart[cuda{major}]"']
    if installed not in ([], [f"cupy-cuda{major}x"]):  # CuPy's builds overwrite each other
        commands.insert(0, f"pip uninstall {' '.join(installed)}")
    return "\n  ".join(["To use the GPU, run:", *commands])
