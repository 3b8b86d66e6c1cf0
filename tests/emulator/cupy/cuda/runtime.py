"""Stands in for `cupy.cuda.runtime`: one device, with the limits of `settings.gpu`."""

from types import SimpleNamespace

from ...state import settings

SHARED_BYTES = 48 << 10

_INVALID_DEVICE = 101
_MESSAGES = {
    35: "cudaErrorInsufficientDriver: CUDA driver version is insufficient for CUDA runtime version",
    100: "cudaErrorNoDevice: no CUDA-capable device is detected",
    _INVALID_DEVICE: "cudaErrorInvalidDevice: invalid device ordinal",
}


class CUDARuntimeError(RuntimeError):
    def __init__(self, status):
        super().__init__(_MESSAGES.get(status, f"CUDA error {status}"))
        self.status = status


def require_device(device):
    if not 0 <= device < getDeviceCount():
        raise CUDARuntimeError(_INVALID_DEVICE)


def driverGetVersion():
    return 13000


def getDeviceCount():
    return 1


def getDeviceProperties(device):
    require_device(device)
    return {
        "name": settings.gpu.name.encode(),
        "major": settings.gpu.capability[0],
        "minor": settings.gpu.capability[1],
        "totalGlobalMem": settings.total_memory,
        "multiProcessorCount": settings.gpu.multiprocessors,
        "sharedMemPerBlock": SHARED_BYTES,
        "sharedMemPerBlockOptin": settings.gpu.block_shared_bytes,
    }


def pointerGetAttributes(address):
    return SimpleNamespace(device=0)
