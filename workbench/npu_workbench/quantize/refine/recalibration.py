"""Refine's result as a float network, for a vendor's tool that insists on calibrating it anew.

Its weights lie on the grid that the tool will choose for them, and a Clip after each convolution
shows the tool the range that Refine chose.
"""

from dataclasses import replace

import numpy as np
from msgspec import structs

from npu_workbench.base.arrays import Array
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.onnx.names import FreshNames
from npu_workbench.program import ops
from npu_workbench.program.program import Program
from npu_workbench.quantize.exchange.rounded import nodes_of, rounded_network
from npu_workbench.quantize.lower.scales import weight_range
from npu_workbench.quantize.precision import Precision
from npu_workbench.quantize.scheme import WIDE_BITS, Scheme

_NEARLY_FULL = 3
"""Steps from the end of the weights' range."""
_OPSET_WITH_BOUNDS_AS_INPUTS = 11


def refined_network(network: Graph, program: Program, precision: Precision) -> Graph:
    """The program must have been quantized from this network, or from its refined form."""
    weighted = [op for op in program.ops if isinstance(op, ops.Weighted)]
    filled = {op.outputs: _filled(op, precision.scheme) for op in weighted}
    whole = tuple(filled.get(op.outputs, op) for op in program.ops)
    rounded = rounded_network(network, structs.replace(program, ops=whole)).network

    fresh = FreshNames([*rounded.tensors, *(node.name for node in rounded.nodes)])
    clipped: dict[Node, list[Node]] = {}
    for op in weighted:
        is_narrow = program.buffers[op.outputs[0]].tensor not in precision.wide_tensors
        is_narrow &= precision.scheme.activation_bits < WIDE_BITS
        if isinstance(op, ops.Conv) and is_narrow and (bounds := _bounds(op, program)):
            conv, *clamps = nodes_of(op, program, rounded)
            clipped |= {each: [] for each in clamps}
            clipped[conv] = _with_clip(conv, clamps[-1] if clamps else conv, bounds, fresh)
    nodes = (new for node in rounded.nodes for new in clipped.get(node, [node]))
    return replace(rounded, nodes=tuple(nodes))


def _filled(op: ops.Weighted, scheme: Scheme) -> ops.Weighted:
    """The tool scales weights by the largest, so that one is moved to the end of their range."""
    if op.weight_bits == WIDE_BITS or isinstance(op, ops.Scale):
        return op
    end = -weight_range(op.weight_bits, scheme)[0]
    rows: Array = op.weights.astype(np.int16).reshape(
        len(op.weights) if scheme.per_channel else 1, -1
    )
    largest = np.arange(len(rows)), np.abs(rows).argmax(axis=1)
    peaks = rows[largest]
    rows[largest] = np.where(np.abs(peaks) >= end - _NEARLY_FULL, np.sign(peaks) * end, peaks)
    return structs.replace(op, weights=rows.reshape(op.weights.shape))


def _bounds(op: ops.Conv, program: Program) -> tuple[float, float] | None:
    """None where a Clip would not hold zero."""
    grid, step = program.encoding(op.outputs[0]), op.requantize
    low, high = max(step.low, -grid.highest) - grid.zero_point, step.high - grid.zero_point
    return (low * grid.scale, high * grid.scale) if low <= 0 < high else None


def _with_clip(
    conv: Node, last: Node, bounds: tuple[float, float], fresh: FreshNames
) -> list[Node]:
    """The Clip writes the layer's output, by which the 16-bit lists know the layer."""
    result = last.output
    between = replace(result, name=fresh(f"{result.name}/unclipped"))
    named = dict(zip(("min", "max"), bounds, strict=True))
    name = fresh(f"{conv.name}/Clip") if last is conv else last.name
    clip = Node("Clip", (between,), (result,), named, conv.opset, origins=last.origins, name=name)
    if conv.opset >= _OPSET_WITH_BOUNDS_AS_INPUTS:
        ends = (
            Tensor.constant(fresh(f"{result.name}/{role}"), np.array(end, result.dtype))
            for role, end in named.items()
        )
        clip = replace(clip, inputs=(between, *ends), attributes={})
    return [replace(conv, outputs=(between,)), clip]
