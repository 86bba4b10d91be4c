"""Run the float model with an error added to one tensor, to see how much of it comes out."""

from collections.abc import Sequence

import numpy as np
from onnx import helper

from npu_workbench.analysis.accuracy import paired
from npu_workbench.arrays import Array, Arrays
from npu_workbench.model.graph import Graph, Tensor
from npu_workbench.model.protos import element_type
from npu_workbench.model.writing import to_onnx
from npu_workbench.runtime import Session

_ERROR, _CLEAN = ":added error", ":without error"


class Disturbed:
    def __init__(self, graph: Graph, tensors: Sequence[Tensor]) -> None:
        inner = {tensor.name: tensor for tensor in tensors if tensor.name in graph.producers}
        self._calm = {name + _ERROR: np.zeros((), t.dtype) for name, t in inner.items()}
        self._session = Session(_with_inlets(graph, inner), one_thread=True)

    def start(self, feed: Arrays) -> Array:
        """Turn to a sample, and give the power of each of its outputs."""
        self._feed = {**feed, **self._calm}
        self._expected = self._session(self._feed)
        return np.array([np.square(x, dtype=np.float64).sum() for x in self._expected.values()])

    def noise(self, tensor: str, error: Array) -> Array:
        """The power of the change in each output."""
        port = tensor + _ERROR if tensor + _ERROR in self._calm else tensor
        disturbed = np.asarray(self._feed[port] + error, self._feed[port].dtype)
        found = self._session(self._feed | {port: disturbed})
        pairs = (paired(values, found[name]) for name, values in self._expected.items())
        return np.array([np.square(pair[0] - pair[1]).sum() for pair in pairs])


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
