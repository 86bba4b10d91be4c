"""The float weights and bias of a weighted layer, with all that it absorbed folded in."""

from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array, along
from npu_workbench.model.formulas import norm_of
from npu_workbench.model.graph import Node
from npu_workbench.model.layers import Kind, Layer


@dataclass(frozen=True, eq=False)
class Affine:
    weights: Array
    """Output channel first: [out, in / groups, *kernel], [out, in], or [out] for a scale."""
    bias: Array


def affine_of(layer: Layer) -> Affine:
    channels = layer.output.shape[layer.channel_axis]
    gain, bias = np.ones(channels), np.zeros(channels)
    for node in layer.nodes:
        factor, addend = _scale_and_shift(node)
        gain, bias = gain * factor, bias * factor + addend
    weights = _head_weights(layer).astype(np.float32)
    return Affine(weights * along(gain, 0, weights.ndim).astype(np.float32), bias)


def norm_affine(layer: Layer) -> Affine:
    """A gain and a bias for each channel, or for each value of a row that spans several axes."""
    norm, shape, axis = norm_of(layer.nodes), layer.output.shape, layer.channel_axis
    gain, bias = (values.astype(np.float64) for values in (norm.gain, norm.bias))
    for node in layer.scaling:
        factor, addend = (along(np.ravel(v), axis, len(shape)) for v in _scale_and_shift(node))
        gain, bias = gain * factor, bias * factor + addend
    spanned = norm.axes if axis in norm.axes else (axis,)
    sizes = [size if each in spanned else 1 for each, size in enumerate(shape)]
    return Affine(np.broadcast_to(gain, sizes).ravel(), np.broadcast_to(bias, sizes).ravel())


def _head_weights(layer: Layer) -> Array:
    head = layer.head
    if layer.kind is Kind.SCALE:
        return np.ones(1)
    weights = head.inputs[1].contents
    if layer.kind is Kind.DENSE:
        return weights if head.argument("transB") else weights.T
    if layer.kind is Kind.DECONV:
        grouped = weights.reshape(head.argument("group", 1), -1, *weights.shape[1:]).swapaxes(1, 2)
        return grouped.reshape(-1, *grouped.shape[2:])
    return weights


def _scale_and_shift(node: Node) -> tuple[Array | float, Array | float]:
    """What a node multiplies each channel by, and then adds, apart from any weights."""

    def constant(position: int) -> Array:
        value = node.input(position).value
        return np.zeros(1) if value is None else value.reshape(-1).astype(np.float64)

    side = 0 if node.inputs[0].is_constant else 1
    match node.op:
        case "Conv" | "ConvTranspose":
            return 1.0, constant(2)
        case "Gemm":
            return node.argument("alpha", 1.0), node.argument("beta", 1.0) * constant(2)
        case "BatchNormalization":
            gain = constant(1) / np.sqrt(constant(4) + node.argument("epsilon", 1e-5))
            return gain, constant(2) - constant(3) * gain
        case "Add":
            return 1.0, constant(side)
        case "Sub":
            return (1.0, -constant(1)) if side else (-1.0, constant(0))
        case "Mul":
            return constant(side), 0.0
        case "Div":
            return 1 / constant(1), 0.0
        case "Neg":
            return -1.0, 0.0
    return 1.0, 0.0
