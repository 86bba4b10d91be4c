"""Learn what a node does by running it, so that no operator's definition is written twice."""

from dataclasses import replace

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.onnx.writer import float_session


def applied_to(values: Array, node: Node, graph: Graph) -> list[Array]:
    """A node's outputs when its one variable input is replaced by the given values."""
    source = Tensor(node.inputs[0].name, values.dtype.name, values.shape, has_rank=True)
    outputs = tuple(Tensor(tensor.name, values.dtype.name) for tensor in node.writes)
    is_recast = [t.dtype == node.inputs[0].dtype != "float32" for t in node.inputs[1:]]
    constants = (
        Tensor.constant(t.name, t.contents.astype(values.dtype)) if recast else t
        for t, recast in zip(node.inputs[1:], is_recast, strict=True)
    )
    probe = replace(node, inputs=(source, *constants), outputs=outputs)
    return float_session(graph.excerpt([probe])).by_position([values])


def picked_positions(node: Node, graph: Graph) -> list[list[Array]]:
    """For a node that picks along each axis independently: per output, per axis, what it picks."""
    shape = node.inputs[0].shape
    picks: list[list[Array]] = [[] for _ in node.writes]
    for axis, positions in enumerate(np.indices(shape, np.float32, sparse=True)):
        ramp = np.ascontiguousarray(np.broadcast_to(positions, shape))
        for pick, result in zip(picks, applied_to(ramp, node, graph), strict=True):
            line = np.moveaxis(result, axis, 0).reshape(result.shape[axis], -1)[:, 0]
            pick.append(line.astype(np.int64))
    return picks
