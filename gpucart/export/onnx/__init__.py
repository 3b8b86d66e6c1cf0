"""ONNX, from its general operators.

Its operators for trees have no surrogates, and runtimes add their trees up in any order.
"""

from gpucart.errors import InputError
from gpucart.export.exported import Exported


def write(exported: Exported) -> bytes:
    try:
        from gpucart.export.onnx.model import onnx_model
    except ModuleNotFoundError as error:
        if error.name != "onnx":
            raise
        raise InputError("writing ONNX needs its package: pip install 'gpucart[onnx]'") from None
    return onnx_model(exported).SerializeToString()
