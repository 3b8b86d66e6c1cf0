"""DLPack between emulated arrays. The capsule is NumPy's, since the memory is really the host's."""

from types import SimpleNamespace

import numpy as np

from .array import CUDA_DEVICE, ndarray


def from_dlpack(array):
    if array.__dlpack_device__() != CUDA_DEVICE:
        raise TypeError("CPU arrays cannot be directly imported to CuPy.")
    capsule = array.__dlpack__(stream=1)
    # NumPy 2.0 looks for the method on the type.
    values = np.from_dlpack(type("Lender", (), {"__dlpack__": lambda *_, **__: capsule})())
    return ndarray(values, SimpleNamespace(ptr=values.ctypes.data, owner=array))
