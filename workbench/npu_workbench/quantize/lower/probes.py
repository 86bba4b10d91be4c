"""Learn what a node does by running it, so that no operator's definition is written twice."""

from dataclasses import replace

import numpy as np

from npu_workbench.base.arrays import Array, along
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.layers import Layer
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


def curve(layer: Layer, graph: Graph, points: Array) -> Array:
    """What a layer that is a function of one value gives for these."""

    def loosened(tensor: Tensor) -> Tensor:
        if tensor.value is None:
            return Tensor(tensor.name, "float32")
        value = tensor.value.reshape(())
        return Tensor.constant(tensor.name, value.astype(np.float32) if tensor.is_float else value)

    nodes = [
        replace(node, inputs=tuple(map(loosened, node.inputs)), outputs=(loosened(node.output),))
        for node in layer.nodes
    ]
    probe = replace(graph.excerpt(nodes), outputs=nodes[-1].outputs)
    return float_session(probe).by_position([points.astype(np.float32)])[0]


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


def mixed_positions(node: Node, graph: Graph, axis: int, reach: int) -> tuple[Array, Array]:
    """For a node that averages along each axis independently: what it reads, and the weights.

    Both are [outputs, taps]. No output reads two values that are `reach` or more apart.
    """
    shape = node.inputs[0].shape

    def response(values: Array) -> Array:
        probe = np.broadcast_to(along(values, axis, len(shape)), shape)
        (result,) = applied_to(np.ascontiguousarray(probe, np.float32), node, graph)
        return np.moveaxis(result, axis, 0).reshape(result.shape[axis], -1)[:, 0]

    positions, period = np.arange(shape[axis]), min(2 * reach, shape[axis])
    phases = np.arange(period)
    # Each comb has one tooth near an output, so it shows that tooth's weight.
    weights = np.stack([response(positions % period == phase) for phase in phases], axis=1)
    teeth = np.rint((response(positions)[:, None] - phases) / period)
    indices = phases + period * teeth.clip(0, (positions[-1] - phases) // period).astype(np.int64)
    used = np.argsort(weights == 0, axis=1, kind="stable")[:, : np.count_nonzero(weights, 1).max()]
    return np.take_along_axis(indices, used, 1), np.take_along_axis(weights, used, 1)
