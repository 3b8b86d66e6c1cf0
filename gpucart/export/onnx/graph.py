"""A few words in which to write an ONNX graph. A tensor is known by its name."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, ValueInfoProto, helper, numpy_helper

from gpucart.export.names import Namer


def declared(name: str, dtype: Any, *shape: int | str | None) -> ValueInfoProto:
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    return helper.make_tensor_value_info(name, kind, shape)


class Graph:
    """The body of a loop is a graph too, and may read the tensors of those around it."""

    def __init__(self, namer: Namer, outer: "Graph | None" = None) -> None:
        self.namer = namer
        self._nodes: list[NodeProto] = []
        self._constants: list[Any] = outer._constants if outer else []
        self._is_outermost = outer is None

    def inner(self) -> "Graph":
        return Graph(self.namer, self)

    def constant(self, values: Any, name: str = "constant") -> str:
        name = self.namer.fresh(name)
        self._constants.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def op(self, kind: str, *inputs: Any, named: str = "", **attributes: Any) -> str:
        """The one result of an operator. An input that is not a name becomes a constant."""
        return self.ops(kind, inputs, [named or self.namer.fresh(kind)], **attributes)[0]

    def ops(self, kind: str, inputs: Sequence[Any], outputs: list[str], **how: Any) -> list[str]:
        names = [x if isinstance(x, str) else self.constant(x) for x in inputs]
        self._nodes.append(helper.make_node(kind, names, outputs, **how))
        return outputs

    def look_up(self, tensor: str, keys: np.ndarray, values: np.ndarray, default: Any) -> str:
        tables = {"keys": keys, "values": values, "default": np.array([default], values.dtype)}
        attributes = {f"{k}_tensor": numpy_helper.from_array(v) for k, v in tables.items()}
        return self.op("LabelEncoder", tensor, domain="ai.onnx.ml", **attributes)

    def built(self, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]) -> GraphProto:
        constants = self._constants if self._is_outermost else []
        return helper.make_graph(self._nodes, self.namer.fresh("graph"), inputs, outputs, constants)
