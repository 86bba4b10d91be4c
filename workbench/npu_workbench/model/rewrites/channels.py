"""Widen layers to a multiple of channels."""

from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.graph import Node, Tensor
from npu_workbench.model.layers import Kind, kind_of
from npu_workbench.model.operators import CONVOLUTIONS, is_depthwise, window_of
from npu_workbench.model.rewrites.edit import Edit, Operand
from npu_workbench.model.rewrites.rewrite import Rewrite

_KINDS = frozenset({Kind.CONV, Kind.DECONV, Kind.MAX_POOL, Kind.AVERAGE, Kind.SUM})


@dataclass(frozen=True)
class PadChannels(Rewrite):
    """Extra inputs meet zero weights, and extra outputs are sliced away.

    An extra filter is a copy of the last one, so that it widens no range that is quantized.
    """

    multiple: int

    def matches(self, node: Node) -> bool:
        if kind_of(node) not in _KINDS or node.output.rank < 2:
            return False
        return bool(self._missing_inputs(node) or self._missing(node.output))

    def allows(self, node: Node) -> bool:
        if node.op in CONVOLUTIONS:
            return node.argument("group", 1) == 1 or is_depthwise(node)
        return kind_of(node) is not Kind.SUM or {t.shape for t in node.reads} == {node.output.shape}

    def replace(self, node: Node, edit: Edit) -> Tensor:
        extra = self._missing_inputs(node)
        operands: list[Operand] = [
            _padded(edit, tensor, extra) if tensor in node.variables else tensor
            for tensor in node.inputs
        ]
        attributes = dict(node.attributes)
        if node.op in CONVOLUTIONS:
            operands[1:] = self._constants(node)
            attributes["group"] = operands[0].shape[1] if is_depthwise(node) else 1
        wide = edit.finish_layer(edit.add(node.op, *operands, **attributes))
        return edit.adapted(wide, edit.slice(wide, 1, range(node.output.shape[1])))

    def _missing(self, tensor: Tensor) -> int:
        return -tensor.shape[1] % self.multiple

    def _missing_inputs(self, node: Node) -> int:
        if kind_of(node) is Kind.SUM:
            return self._missing(node.output)
        # A filter over a single channel is a kind of layer of its own, unless it is 1×1.
        is_single = node.op == "Conv" and node.inputs[0].shape[1] == 1
        return 0 if is_single and max(window_of(node).kernel) > 1 else self._missing(node.inputs[0])

    def _constants(self, node: Node) -> list[Array]:
        weights, *biases = (tensor.contents for tensor in node.reads[1:])
        extra = self._missing(node.output)
        outputs, inputs = (0, 1) if node.op == "Conv" or is_depthwise(node) else (1, 0)
        weights = _with_copies(weights, outputs, extra)
        if not is_depthwise(node):
            pads = np.zeros((weights.ndim, 2), int)
            pads[inputs, 1] = self._missing_inputs(node)
            weights = np.pad(weights, pads)
        return [weights, *(_with_copies(bias, 0, extra) for bias in biases)]


def _with_copies(values: Array, axis: int, copies: int) -> Array:
    return values.take(range(values.shape[axis] + copies), axis, mode="clip")


def _padded(edit: Edit, data: Tensor, channels: int) -> Tensor:
    pads = (*(0,) * data.rank, 0, channels, *(0,) * (data.rank - 2))
    return edit.adapted(data, edit.pad(data, pads))
