"""Rewrites of pools that are too large."""

from dataclasses import dataclass
from math import prod

import numpy as np

from npu_workbench.base.arrays import Shape
from npu_workbench.model.graph import Node, Tensor
from npu_workbench.model.operators import reduced_axes, window_of
from npu_workbench.model.rewrites.cascade import Pool, factor
from npu_workbench.model.rewrites.edit import Edit
from npu_workbench.model.rewrites.rewrite import Rewrite


@dataclass(frozen=True)
class PoolCascade(Rewrite):
    """The max of maxima is the max, and the mean of means the mean if no windows overlap."""

    op: str
    parts: tuple[Pool, ...]

    def matches(self, node: Node) -> bool:
        return node.op == self.op and len(self._stages(node)) > 1

    def allows(self, node: Node) -> bool:
        window = window_of(node)
        if self.op == "MaxPool":
            return not window.is_dilated
        tiles = all(pool.kernel == pool.strides for pool, _ in self._stages(node))
        return tiles and not window.is_dilated and not any(window.pads)

    def replace(self, node: Node, edit: Edit) -> Tensor:
        data = node.inputs[0]
        for pool, pads in self._stages(node):
            data = edit.add(
                self.op, data, kernel_shape=pool.kernel, strides=pool.strides, pads=pads
            )
        return data

    def _stages(self, node: Node) -> list[tuple[Pool, Shape]]:
        """Each pool with its share of the padding; none if the padding cannot be shared out."""
        window = window_of(node)
        left = np.array(window.pads)
        stages = []
        for pool in factor(Pool(window.kernel, window.strides), self.parts, any(left)) or ():
            pads = np.minimum(left, np.tile(pool.kernel, 2) // 2)
            left -= pads
            stages.append((pool, tuple(pads.tolist())))
        return [] if any(left) else stages


class PlaneAsGlobalPool(Rewrite):
    """A pool or a mean that covers the whole plane is a global pool."""

    def matches(self, node: Node) -> bool:
        data = node.input(0)
        if node.op == "ReduceMean":
            return data.rank == 4 and data.is_float and reduced_axes(node) == (-2, -1)
        if node.op not in ("AveragePool", "MaxPool"):
            return False
        window = window_of(node)
        return window.kernel == data.shape[2:] and not any(window.pads)

    def keeps_scales(self, node: Node) -> bool:
        return node.output.rank == node.inputs[0].rank

    def replace(self, node: Node, edit: Edit) -> Tensor:
        op = "GlobalMaxPool" if node.op == "MaxPool" else "GlobalAveragePool"
        return edit.reshape(edit.add(op, node.inputs[0]), node.output.shape)


class CeilAsPads(Rewrite):
    """A max pool that rounds its size up is one that pads the end of each axis."""

    def matches(self, node: Node) -> bool:
        return node.op == "MaxPool" and bool(node.argument("ceil_mode"))

    def keeps_scales(self, node: Node) -> bool:
        return True

    def replace(self, node: Node, edit: Edit) -> Tensor:
        kept = {
            k: value for k, value in node.attributes.items() if k not in ("ceil_mode", "auto_pad")
        }
        return edit.add("MaxPool", node.inputs[0], **kept | {"pads": window_of(node).pads})


class HalvingAsPool(Rewrite):
    """Each pixel of a linear Resize to half the size lies midway between four."""

    def matches(self, node: Node) -> bool:
        return node.op == "Resize" and node.argument("mode") == "linear" and node.opset >= 11

    def allows(self, node: Node) -> bool:
        before, after = node.inputs[0].shape, node.output.shape
        coordinates = node.argument("coordinate_transformation_mode", "half_pixel")
        is_centred = coordinates.endswith("half_pixel") and not node.argument("antialias")
        halves = len(after) == 4 and before == (*after[:2], 2 * after[2], 2 * after[3])
        return is_centred and halves and min(after[2:]) > 1

    def keeps_scales(self, node: Node) -> bool:
        return True

    def replace(self, node: Node, edit: Edit) -> Tensor:
        return edit.add("AveragePool", node.inputs[0], kernel_shape=(2, 2), strides=(2, 2))


class GlobalAverageAsProduct(Rewrite):
    """The mean of n values is their product with a column of 1/n."""

    def matches(self, node: Node) -> bool:
        return node.op == "GlobalAveragePool"

    def replace(self, node: Node, edit: Edit) -> Tensor:
        data = node.inputs[0]
        area = prod(data.shape[2:])
        rows = edit.reshape(data, (data.shape[0], 1, data.shape[1], area))
        means = edit.add("MatMul", rows, np.full((area, 1), 1 / area, data.dtype))
        return edit.reshape(means, node.output.shape)


class AverageAsConv(Rewrite):
    """The mean of a window of n values is a depthwise convolution with weights of 1/n."""

    def matches(self, node: Node) -> bool:
        return node.op == "AveragePool"

    def allows(self, node: Node) -> bool:
        counts_pads = node.argument("count_include_pad") and not node.argument("ceil_mode")
        return counts_pads or not any(window_of(node).pads)

    def replace(self, node: Node, edit: Edit) -> Tensor:
        data, window = node.inputs[0], window_of(node)
        channels = data.shape[1]
        return edit.add(
            "Conv",
            data,
            np.full((channels, 1, *window.kernel), 1 / prod(window.kernel), data.dtype),
            kernel_shape=window.kernel,
            strides=window.strides,
            dilations=window.dilations,
            pads=window.pads,
            group=channels,
        )
