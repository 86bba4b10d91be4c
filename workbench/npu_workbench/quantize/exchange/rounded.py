"""A float network with a program's weights, and the grids that the program puts its tensors on.

The weights are equalised and rounded, so the grids fit this network and not the original one.
Nodes without weights stay as the user wrote them, which is what vendors' tools recognise.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from npu_workbench.base.arrays import Array, along
from npu_workbench.model.affine import affine_of
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.model.onnx.names import FreshNames
from npu_workbench.program import ops
from npu_workbench.program.program import Program

BIAS_BITS = 32


@dataclass(frozen=True, eq=False)
class Parameter:
    """A constant that is integers * scales, with one scale for all or one along `axis`."""

    integers: Array
    scales: Array
    axis: int
    bits: int

    @property
    def values(self) -> Array:
        scales = self.scales.astype(np.float32)
        scales = along(scales, self.axis, self.integers.ndim) if self.integers.ndim else scales[0]
        return np.asarray(self.integers.astype(np.float32) * scales)


@dataclass(frozen=True, eq=False)
class Rounded:
    network: Graph
    activations: Mapping[str, ops.Encoding]
    weights: Mapping[str, Parameter]
    biases: Mapping[str, Parameter]


def rounded_network(network: Graph, program: Program) -> Rounded:
    """The program must have been quantized from this float network."""
    rewriter = _Rewriter(network, program)
    replacements: dict[Node, list[Node]] = {}
    for op in program.ops:
        if isinstance(op, ops.Weighted):
            old = [node for node in nodes_of(op, program, network) if not _is_clamp(node)]
            replacements |= {node: [] for node in old} | {old[-1]: rewriter.layer(op, old)}
        elif isinstance(op, ops.Constant):
            if node := _reader_of(op, program, network):
                replacements[node] = [rewriter.with_constant(replacements.get(node, [node])[0], op)]
        elif isinstance(op, ops.Recurrent):
            node = network.producers[program.buffers[op.outputs[0]].tensor]
            replacements[node] = [rewriter.with_gates(replacements.get(node, [node])[0], op)]
    nodes = tuple(new for node in network.nodes for new in replacements.get(node, [node]))
    activations = {name: each.grid for name, each in program.holders.items() if each.encoding}
    return Rounded(replace(network, nodes=nodes), activations, rewriter.weights, rewriter.biases)


def probability_grids(nodes: Iterable[Node], bits: int) -> dict[str, ops.Encoding]:
    """A program leaves a Softmax's result in float, but an accelerator needs a scale for it."""
    grid = ops.Encoding(0.5**bits, 0, bits, signed=False)
    return {node.output.name: grid for node in nodes if node.op == "Softmax"}


def nodes_of(op: ops.Weighted | ops.Float, program: Program, network: Graph) -> list[Node]:
    """The nodes that an op computes, producers first."""
    sources = {program.buffers[name].tensor for name in op.inputs}
    results = [program.buffers[name].tensor for name in op.outputs]
    return list(dict.fromkeys(_leading_to(results, sources, network)))


def input_channel_first(op: ops.ConvTranspose) -> Array:
    """The weights as ONNX lays them out."""
    grouped = op.weights.reshape(op.groups, -1, *op.weights.shape[1:]).swapaxes(1, 2)
    return grouped.reshape(-1, *grouped.shape[2:])


def _leading_to(results: Iterable[str], sources: Collection[str], network: Graph) -> list[Node]:
    nodes = []
    for name in results:
        if name not in sources and (node := network.producers.get(name)):
            nodes += [*_leading_to((t.name for t in node.variables), sources, network), node]
    return nodes


def _reader_of(op: ops.Constant, program: Program, network: Graph) -> Node | None:
    """The node that the op is an operand of. A recurrent layer's first state is none."""
    (name,) = op.outputs
    if not network.tensors[program.buffers[name].tensor].is_constant:
        return None
    user = next(each for each in program.ops if name in each.inputs)
    node = network.producers[program.buffers[user.outputs[0]].tensor]
    while _is_clamp(node):
        node = network.producers[node.inputs[0].name]
    return node


def _is_clamp(node: Node) -> bool:
    return node.op in ("Relu", "Clip")


class _Rewriter:
    """Writes each weighted layer anew, with all that it absorbed folded in."""

    def __init__(self, network: Graph, program: Program) -> None:
        self._program = program
        self._fresh = FreshNames([*network.tensors, *(node.name for node in network.nodes)])
        self.weights: dict[str, Parameter] = {}
        self.biases: dict[str, Parameter] = {}

    def layer(self, op: ops.Weighted, old: list[Node]) -> list[Node]:
        head = replace(old[0], name=old[0].label, outputs=(old[-1].output,), origins=op.origins)
        match op:
            case ops.Conv():
                return [self._with_bias(head, op, self._weights(head, op, op.weights, axis=0))]
            case ops.ConvTranspose():
                return [self._with_bias(head, op, self._transposed_weights(head, op))]
            case ops.Dense():
                weights = self._weights(head, op, op.weights.T, axis=1)
                if head.op == "Gemm":
                    return [self._with_bias(replace(head, attributes={}), op, weights)]
                return self._then_add(_as(head, "MatMul", weights), self._bias(head, op))
        return old if len(old) == 1 and self._only_rounds(op, old[0]) else self._scale(head, op)

    def with_constant(self, node: Node, op: ops.Constant) -> Node:
        buffer = self._program.buffers[op.outputs[0]]
        place = [tensor.name for tensor in node.inputs].index(buffer.tensor)
        integers = op.values.reshape(node.inputs[place].shape)
        parameter = Parameter(integers, np.array([buffer.grid.scale]), 0, buffer.grid.bits)
        tensor = self._constant(replace(node, name=node.label), "operand", parameter.values)
        self.weights[tensor.name] = parameter
        return replace(node, inputs=(*node.inputs[:place], tensor, *node.inputs[place + 1 :]))

    def with_gates(self, node: Node, op: ops.Recurrent) -> Node:
        """With the op's direction rounded. The weights stay floats, as QDQ has no such node."""
        named, rows = replace(node, name=node.label), len(op.input_weights)
        directions = node.inputs[1].shape[0]
        steps = np.repeat([self._program.encoding(name).scale for name in op.inputs[:2]], rows)
        rounded = {
            "input_weights": op.input_weights * op.weight_scales[:rows, None],
            "hidden_weights": op.hidden_weights * op.weight_scales[rows:, None],
            "bias": op.requantize.offset * op.weight_scales * steps,
        }
        constants = []
        for place, (role, values) in enumerate(rounded.items(), start=1):
            whole = np.zeros((directions, *values.shape))
            whole += node.inputs[place].contents if node.input(place).name else 0
            whole[op.is_reversed * (directions - 1)] = values
            constants.append(self._constant(named, role, whole))
        return replace(node, inputs=(node.inputs[0], *constants, *node.inputs[4:]))

    def _only_rounds(self, op: ops.Weighted, node: Node) -> bool:
        """Whether equalising and training have left a node's constants within a step."""
        if any(self._program.buffers[name].factors for name in op.inputs + op.outputs):
            return False
        affine, bias = affine_of(Layer(Kind.SCALE, (node,))), self._bias_of(op)
        bias_step = np.maximum(bias.scales, self._program.encoding(op.outputs[0]).scale)
        gain_steps = op.weights - affine.weights / op.weight_scales
        return bool(np.abs([gain_steps, (bias.values - affine.bias) / bias_step]).max() < 1.5)

    def _scale(self, head: Node, op: ops.Weighted) -> list[Node]:
        shape, axis = head.output.shape, op.requantize.axis
        gain = Parameter(op.weights, op.weight_scales, 0, op.weight_bits).values
        bias = self._bias_of(op).values
        if len(shape) > 1 and (axis == 1 or gain.size == 1):
            roles = {"gain": gain, "bias": bias, "mean": 0, "variance": 1}
            constants = (self._constant(head, r, np.full(shape[1], v)) for r, v in roles.items())
            return [_as(head, "BatchNormalization", *constants, epsilon=0.0)]
        product = _as(head, "Mul", self._constant(head, "gain", along(gain, axis, len(shape))))
        return self._then_add(product, self._constant(head, "bias", along(bias, axis, len(shape))))

    def _transposed_weights(self, head: Node, op: ops.ConvTranspose) -> Tensor:
        integers = input_channel_first(op)
        if op.groups == 1 or _is_uniform(op.weight_scales):
            return self._weights(head, op, integers, axis=1)
        if len(integers) == len(op.weights) == op.groups:
            return self._weights(head, op, integers, axis=0)
        # No single axis of these weights runs along the output channels.
        scales = np.repeat(op.weight_scales.reshape(op.groups, -1), op.weights.shape[1], axis=0)
        spread = scales.reshape(scales.shape + (1,) * len(op.window.kernel))
        return self._constant(head, "weights", integers * spread)

    def _weights(self, head: Node, op: ops.Weighted, integers: Array, axis: int) -> Tensor:
        parameter = Parameter(integers, _scales_of(op), axis, op.weight_bits)
        tensor = self._constant(head, "weights", parameter.values)
        self.weights[tensor.name] = parameter
        return tensor

    def _bias(self, head: Node, op: ops.Weighted) -> Tensor:
        parameter = self._bias_of(op)
        tensor = self._constant(head, "bias", parameter.values)
        if np.abs(parameter.integers).max() < 1 << BIAS_BITS - 1:
            self.biases[tensor.name] = parameter
        return tensor

    def _bias_of(self, op: ops.Weighted) -> Parameter:
        step, source = op.requantize, self._program.encoding(op.inputs[0])
        scales, offsets = source.scale * _scales_of(op), step.offset
        if not step.rounds:
            half_step = np.rint(0.5 * self._program.encoding(op.outputs[0]).scale / scales)
            offsets = offsets - half_step.astype(np.int64)
        return Parameter(offsets, scales, 0, BIAS_BITS)

    def _with_bias(self, head: Node, op: ops.Weighted, weights: Tensor) -> Node:
        return replace(head, inputs=(head.inputs[0], weights, self._bias(head, op)))

    def _then_add(self, product: Node, bias: Tensor) -> list[Node]:
        if not bias.contents.any():
            self.biases.pop(bias.name, None)
            return [product]
        between = replace(product.output, name=self._fresh(f"{product.name}/product"))
        name = self._fresh(f"{product.name}/Add")
        addition = replace(product, op_type="Add", inputs=(between, bias), name=name)
        return [replace(product, outputs=(between,)), addition]

    def _constant(self, head: Node, role: str, values: Array) -> Tensor:
        return Tensor.constant(self._fresh(f"{head.name}/{role}"), values.astype(np.float32))


def _as(head: Node, op_type: str, *constants: Tensor, **attributes: Any) -> Node:
    inputs = (head.variables[0], *constants)
    return replace(head, op_type=op_type, inputs=inputs, attributes=attributes)


def _scales_of(op: ops.Weighted) -> Array:
    """Tools expect a scale for each channel of a convolution or dense layer, and else one."""
    is_single = isinstance(op, ops.ConvTranspose) and _is_uniform(op.weight_scales)
    return op.weight_scales[:1] if is_single else op.weight_scales


def _is_uniform(scales: Array) -> bool:
    return bool((scales == scales[0]).all())
