"""Stands in for `cupy.cuda.runtime`: one device, with the limits of sm_75, the oldest target."""

from types import SimpleNamespace

from ...state import settings

SHARED_BYTES = 48 << 10
SHARED_BYTES_OPT_IN = 64 << 10
MULTIPROCESSORS = 2  # few, so that grids sized by this stay cheap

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


def getDeviceCount():
    return 1


def getDeviceProperties(device):
    require_device(device)
    return {
        "name": b"Emulated GPU",
        "major": 7,
        "minor": 5,
        "totalGlobalMem": settings.total_memory,
        "multiProcessorCount": MULTIPROCESSORS,
        "sharedMemPerBlock": SHARED_BYTES,
        "sharedMemPerBlockOptin": SHARED_BYTES_OPT_IN,
    }


def pointerGetAttributes(address):
    return SimpleNamespace(device=0)
