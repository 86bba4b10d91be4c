"""Rewrites of a convolution's stride, direction and rank."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from npu_workbench.base.arrays import Shape
from npu_workbench.model.graph import Node, Tensor
from npu_workbench.model.operators import CONVOLUTIONS, POOLS, window_of
from npu_workbench.model.rewrites.cascade import Pool, factor, subsample
from npu_workbench.model.rewrites.edit import Edit
from npu_workbench.model.rewrites.rewrite import Rewrite


@dataclass(frozen=True)
class LowerStride(Rewrite):
    """A convolution at stride a·b is one at stride a, of which every b-th result is kept."""

    stride: int
    pools: tuple[Pool, ...]

    def matches(self, node: Node) -> bool:
        return node.op == "Conv" and bool(self._subsampling(node))

    def replace(self, node: Node, edit: Edit) -> Tensor:
        window = window_of(node)
        attributes = {name: value for name, value in node.attributes.items() if name != "auto_pad"}
        attributes |= {"strides": (self.stride,) * len(window.kernel), "pads": window.pads}
        dense = edit.finish_layer(edit.add("Conv", *node.inputs, **attributes))
        return subsample(edit, dense, self._subsampling(node))

    def allows(self, node: Node) -> bool:
        return all(stride % self.stride == 0 for stride in window_of(node).strides)

    def _subsampling(self, node: Node) -> list[Pool]:
        rest = tuple(ceil(stride / self.stride) for stride in window_of(node).strides)
        return factor(Pool((1,) * len(rest), rest), self.pools) or []


class LineAsPlane(Rewrite):
    """A 1-D convolution or pool is a 2-D one over a plane of one row."""

    def matches(self, node: Node) -> bool:
        return node.op in CONVOLUTIONS | POOLS and node.inputs[0].rank == 3

    def allows(self, node: Node) -> bool:
        return "output_shape" not in node.attributes

    def replace(self, node: Node, edit: Edit) -> Tensor:
        attributes = dict(node.attributes)
        for name in attributes.keys() & {"kernel_shape", "strides", "dilations"}:
            attributes[name] = (1, *attributes[name])
        for name in attributes.keys() & {"pads", "output_padding"}:
            attributes[name] = tuple(size for pad in attributes[name] for size in (0, pad))
        planes = [edit.reshape(t, (*t.shape[:2], 1, t.shape[2])) for t in node.inputs[:2]]
        result = edit.finish_layer(edit.add(node.op, *planes, *node.inputs[2:], **attributes))
        return edit.reshape(result, edit.old_result.shape)


class SubsampleFirst(Rewrite):
    """A 1×1 convolution treats each pixel alone, so the pixels can be picked beforehand."""

    def matches(self, node: Node) -> bool:
        return node.op == "Conv" and max((w := window_of(node)).kernel) == 1 < max(w.strides)

    def allows(self, node: Node) -> bool:
        return not any(window_of(node).pads)

    def replace(self, node: Node, edit: Edit) -> Tensor:
        window = window_of(node)
        pixels = subsample(edit, node.inputs[0], [Pool(window.kernel, window.strides)])
        group = node.argument("group", 1)
        return edit.add("Conv", pixels, *node.inputs[1:], kernel_shape=window.kernel, group=group)


class TransposedAsConv(Rewrite):
    """At stride 1, a transposed convolution is a convolution with the kernel mirrored."""

    def matches(self, node: Node) -> bool:
        return node.op == "ConvTranspose" and max(window_of(node).strides) == 1

    def allows(self, node: Node) -> bool:
        return node.inputs[1].is_constant and min(self._pads(node)) >= 0

    def replace(self, node: Node, edit: Edit) -> Tensor:
        window, (data, weights, *bias) = window_of(node), node.inputs
        group = node.argument("group", 1)
        swapped = weights.contents.reshape(group, -1, *weights.shape[1:]).swapaxes(1, 2)
        filters = swapped.reshape(-1, *swapped.shape[2:])
        return edit.add(
            "Conv",
            data,
            np.flip(filters, tuple(range(2, data.rank))),
            *bias,
            kernel_shape=window.kernel,
            dilations=window.dilations,
            pads=self._pads(node),
            group=group,
        )

    def _pads(self, node: Node) -> Shape:
        window = window_of(node)
        return tuple(r - 1 - crop for r, crop in zip(window.reach * 2, window.pads, strict=True))
