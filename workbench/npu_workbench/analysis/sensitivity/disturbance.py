"""Run the float model with an error added to one tensor, to see how much of it comes out."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import helper

from npu_workbench.analysis.accuracy.parts import Part, parts_of
from npu_workbench.analysis.accuracy.score import paired
from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.model.graph import Graph, Tensor
from npu_workbench.model.onnx.protos import element_type
from npu_workbench.model.onnx.writer import to_onnx
from npu_workbench.tasks.task import PictureTask, Task

_ERROR, _CLEAN = ":added error", ":without error"


class Disturbed:
    def __init__(self, graph: Graph, tensors: Sequence[Tensor], task: Task[Any]) -> None:
        """Boxes and masks count by how they change, and other outputs by their values."""
        self._task = task if isinstance(task, PictureTask) else None
        inner = {tensor.name: tensor for tensor in tensors if tensor.name in graph.producers}
        self._calm = {name + _ERROR: np.zeros((), t.dtype) for name, t in inner.items()}
        # A joined output counts part by part, or its large values would take all the blame.
        joined = [part for part in parts_of(graph) if part.join]
        whole = (t.name for t in graph.outputs if all(part.output != t.name for part in joined))
        self._parts = [*joined, *(Part(name, name, slice(None)) for name in whole)]
        self._session = OnnxSession(_with_inlets(graph, inner), one_thread=True)

    def start(self, feed: Arrays) -> Array:
        """Turn to a sample, and give the power of each part of its outputs."""
        self._feed = {**feed, **self._calm}
        self._expected = self._session(self._feed)
        if self._task:
            return np.array([self._task.power(self._expected)])
        return self._powers({name: np.ravel(values) for name, values in self._expected.items()})

    def noise(self, tensor: str, error: Array) -> Array:
        """The power of the change in each part."""
        port = tensor + _ERROR if tensor + _ERROR in self._calm else tensor
        disturbed = np.asarray(self._feed[port] + error, self._feed[port].dtype)
        found = self._session(self._feed | {port: disturbed})
        if self._task:
            return np.array([self._task.harm(self._expected, found)])
        pairs = {name: paired(values, found[name]) for name, values in self._expected.items()}
        return self._powers({name: pair[0] - pair[1] for name, pair in pairs.items()})

    def _powers(self, rows: Arrays) -> Array:
        parts = (part.of(rows[part.output]) for part in self._parts)
        return np.array([np.square(values, dtype=np.float64).sum() for values in parts])


def _with_inlets(graph: Graph, tensors: dict[str, Tensor]) -> bytes:
    model = to_onnx(graph)
    nodes = []
    for node in model.graph.node:
        nodes.append(node)
        for place, name in enumerate(node.output):
            if name in tensors:
                node.output[place] = name + _CLEAN
                nodes.append(helper.make_node("Add", [name + _CLEAN, name + _ERROR], [name]))
                kind = element_type(tensors[name].dtype)
                model.graph.input.append(helper.make_tensor_value_info(name + _ERROR, kind, None))
    count = len(model.graph.node)
    model.graph.node.extend(nodes)
    del model.graph.node[:count]
    return model.SerializeToString()
