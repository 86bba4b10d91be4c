"""Rewrites of a convolution's kernel.

A convolution is a sum over the taps of its kernel. So taps that are zero can be added, taps that
only ever meet padding can be dropped, and the sum can be taken in parts.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from math import ceil, prod

import numpy as np

from npu_workbench.base.arrays import Shape, along
from npu_workbench.model.graph import Node, Tensor
from npu_workbench.model.operators import window_of
from npu_workbench.model.rewrites.edit import Edit
from npu_workbench.model.rewrites.rewrite import Rewrite

_MOST_PARTS = 16


class _KernelRewrite(Rewrite):
    def allows(self, node: Node) -> bool:
        return node.inputs[1].is_constant and all(_live_taps(node))


class CropKernel(_KernelRewrite):
    def matches(self, node: Node) -> bool:
        return node.op == "Conv" and tuple(map(len, _live_taps(node))) != window_of(node).kernel

    def replace(self, node: Node, edit: Edit) -> Tensor:
        return _convolve(edit, node, _live_taps(node), node.inputs[2:])


@dataclass(frozen=True)
class ExtendKernel(_KernelRewrite):
    sizes: Shape
    """What each side may measure, in rising order."""
    is_square: bool = False

    def matches(self, node: Node) -> bool:
        if node.op != "Conv" or max(kernel := window_of(node).kernel) > self.sizes[-1]:
            return False
        return self._extended(kernel) != kernel

    def replace(self, node: Node, edit: Edit) -> Tensor:
        kernel = window_of(node).kernel
        taps = []
        for old, new in zip(kernel, self._extended(kernel), strict=True):
            ahead = (new - old) // 2
            taps.append(range(-ahead, new - ahead))
        return _convolve(edit, node, taps, node.inputs[2:])

    def _extended(self, kernel: Shape) -> Shape:
        return tuple(_fitting(max(kernel) if self.is_square else k, self.sizes) for k in kernel)


@dataclass(frozen=True)
class SplitKernel(_KernelRewrite):
    sizes: Shape
    """What each side of a part may measure, in rising order."""

    def matches(self, node: Node) -> bool:
        return node.op == "Conv" and 1 < prod(map(len, self._parts(node))) <= _MOST_PARTS

    def replace(self, node: Node, edit: Edit) -> Tensor:
        first, *others = product(*self._parts(node))
        total = _convolve(edit, node, first, node.inputs[2:])
        for taps in others:
            total = edit.add("Add", total, _convolve(edit, node, taps, ()))
        return total

    def _parts(self, node: Node) -> list[list[range]]:
        parts = []
        for taps in _live_taps(node):
            count = max(ceil(len(taps) / self.sizes[-1]), 1)
            size = _fitting(ceil(len(taps) / count), self.sizes)
            parts.append([range(start, start + size) for start in taps[::size]])
        return parts


@dataclass(frozen=True)
class FillDilation(_KernelRewrite):
    largest_side: int

    def matches(self, node: Node) -> bool:
        if node.op != "Conv":
            return False
        window = window_of(node)
        return window.reach != window.kernel and max(window.reach) <= self.largest_side

    def replace(self, node: Node, edit: Edit) -> Tensor:
        window, (data, weights, *bias) = window_of(node), node.inputs
        filled = np.zeros(weights.shape[:2] + window.reach, weights.dtype)
        taps = tuple(slice(None, None, step) for step in (1, 1, *window.dilations))
        filled[taps] = weights.contents
        attributes = {**node.attributes, "kernel_shape": window.reach}
        del attributes["dilations"]
        return edit.add("Conv", data, filled, *bias, **attributes)


def _fitting(size: int, sizes: Shape) -> int:
    return next(each for each in sizes if each >= size)


def _live_taps(node: Node) -> list[range]:
    """Along each axis, the taps that pass over the input at all."""
    window, taps = window_of(node), []
    for axis, size in enumerate(node.inputs[0].shape[2:]):
        travel = (node.output.shape[2 + axis] - 1) * window.strides[axis]
        before, dilation = window.pads_before[axis], window.dilations[axis]
        first, stop = ceil((before - travel) / dilation), ceil((before + size) / dilation)
        taps.append(range(max(first, 0), min(stop, window.kernel[axis])))
    return taps


def _convolve(edit: Edit, node: Node, taps: Sequence[range], bias: Sequence[Tensor]) -> Tensor:
    """The node's sum over these taps alone. Those outside its kernel are zero."""
    data, weights, window = node.inputs[0], node.inputs[1].contents, window_of(node)
    before, after, dilations = [], [], []
    for side, kept in enumerate(taps):
        axis, stride, dilation = side + 2, window.strides[side], window.dilations[side]
        is_real = np.isin(kept, range(window.kernel[side]))
        weights = weights.take(kept, axis, mode="clip") * along(is_real, axis, weights.ndim)
        # The stretch of the input that these taps pass over, padding included.
        start = kept.start * dilation - window.pads_before[side]
        stop = start + (node.output.shape[axis] - 1) * stride + (len(kept) - 1) * dilation + 1
        size = data.shape[axis]
        data = edit.slice(data, axis, range(max(start, 0), size if size - stop < stride else stop))
        before.append(max(-start, 0))
        after.append(max(stop - size, 0))
        dilations.append(dilation if len(kept) > 1 else 1)
    return edit.add(
        "Conv",
        data,
        weights,
        *bias,
        kernel_shape=weights.shape[2:],
        strides=window.strides,
        dilations=tuple(dilations),
        pads=(*before, *after),
        group=node.argument("group", 1),
    )
