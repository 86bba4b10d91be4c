"""An ONNX graph under construction, with names made up as it grows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import ArrayLike, DTypeLike
from onnx import compose, helper, numpy_helper

from npu_workbench.errors import InputError
from npu_workbench.model.protos import element_type
from npu_workbench.program.ops import OLDEST_OPSET


class GraphDraft:
    def __init__(self, opset: int = OLDEST_OPSET) -> None:
        self._model = helper.make_model(helper.make_graph([], "program", [], []), ir_version=7)
        self._graph = self._model.graph
        self._opsets = {"": opset}

    def input(self, dtype: str) -> str:
        name = f"in{len(self._graph.input)}"
        self._graph.input.append(helper.make_tensor_value_info(name, element_type(dtype), None))
        return name

    def output(self, value: str) -> None:
        self._graph.output.add(name=self.node("Identity", value))

    def constant(self, values: ArrayLike, dtype: DTypeLike) -> str:
        name = f"k{len(self._graph.initializer)}"
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def node(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self._graph.node)}"
        self._graph.node.append(helper.make_node(op_type, inputs, [name], **attributes))
        return name

    def cast(self, value: str, dtype: DTypeLike) -> str:
        return self.node("Cast", value, to=element_type(dtype))

    def inline(self, encoded: bytes, inputs: Sequence[str], outputs: int) -> list[str]:
        """Splice in a model. All such models of one program share their opsets."""
        model = _parsed(encoded)
        if (len(model.graph.input), len(model.graph.output)) != (len(inputs), outputs):
            raise InputError("The model of a float layer is damaged. Compile again.")
        graph = compose.add_prefix_graph(model.graph, f"m{len(self._graph.node)}/")
        for source, port in zip(inputs, graph.input, strict=True):
            self._graph.node.append(helper.make_node("Identity", [source], [port.name]))
        self._graph.node.extend(graph.node)
        self._graph.initializer.extend(graph.initializer)
        self._opsets |= {opset.domain: opset.version for opset in model.opset_import}
        self._model.ir_version = max(self._model.ir_version, model.ir_version)
        if not self._model.functions:
            self._model.functions.extend(model.functions)
        return [self.node("Identity", port.name) for port in graph.output]

    def encoded(self) -> bytes:
        del self._model.opset_import[:]
        self._model.opset_import.extend(helper.make_opsetid(*item) for item in self._opsets.items())
        return self._model.SerializeToString()


def _parsed(encoded: bytes) -> onnx.ModelProto:
    try:
        return onnx.ModelProto.FromString(encoded)
    except DecodeError:
        return onnx.ModelProto()
