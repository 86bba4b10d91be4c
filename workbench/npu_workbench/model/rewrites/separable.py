"""Linear operators that treat rows and columns apart, as two matrix products.

Y = Rᵀ·X·C. Row i of R or C is the operator's own answer to an impulse at i, so every padding and
coordinate mode comes out as ONNX defines it.
"""

from abc import abstractmethod

import numpy as np

from npu_workbench.model.graph import Node, Tensor
from npu_workbench.model.rewrites.edit import Edit, Operand
from npu_workbench.model.rewrites.rewrite import Rewrite

_LONGEST_SIDE = 4096
"""The matrices grow with its square."""


class _Separable(Rewrite):
    def allows(self, node: Node) -> bool:
        data, result = node.inputs[0], node.output
        is_planar = data.rank == 4 and data.shape[:2] == result.shape[:2]
        is_small = max(data.shape[2:] + result.shape[2:], default=0) <= _LONGEST_SIDE
        return is_planar and is_small and data.is_float and node.variables == (data,)

    def replace(self, node: Node, edit: Edit) -> Tensor:
        data = node.inputs[0]
        for axis in (3, 2):
            size = node.inputs[0].shape[axis]
            impulses = np.eye(size, dtype=data.dtype).reshape(1, size, 1, size)
            matrix = edit.reshape(self._along_rows(node, axis, impulses, edit), (size, -1))
            data = edit.transpose(edit.add("MatMul", data, matrix), (0, 1, 3, 2))
        return data

    @abstractmethod
    def _along_rows(self, node: Node, axis: int, rows: Operand, edit: Edit) -> Tensor:
        """Do to the last axis of `rows` what the node does to `axis`."""


class AverageAsProducts(_Separable):
    def matches(self, node: Node) -> bool:
        return node.op == "AveragePool"

    def _along_rows(self, node: Node, axis: int, rows: Operand, edit: Edit) -> Tensor:
        attributes = dict(node.attributes)
        for name in attributes.keys() & {"kernel_shape", "strides", "dilations"}:
            attributes[name] = (1, attributes[name][axis - 2])
        if pads := attributes.get("pads"):
            attributes["pads"] = (0, pads[axis - 2], 0, pads[axis])
        return edit.add(node.op, rows, **attributes)


class ResizeAsProducts(_Separable):
    def matches(self, node: Node) -> bool:
        return node.op in ("Resize", "Upsample")

    def allows(self, node: Node) -> bool:
        crops = node.argument("coordinate_transformation_mode") == "tf_crop_and_resize"
        stretches = node.argument("keep_aspect_ratio_policy", "stretch") == "stretch"
        return super().allows(node) and stretches and not crops and "axes" not in node.attributes

    def _along_rows(self, node: Node, axis: int, rows: Operand, edit: Edit) -> Tensor:
        operands: list[Operand] = [rows, *node.inputs[1:]]
        attributes = dict(node.attributes)
        if sizes := node.argument("sizes"):
            operands[3] = np.array([1, rows.shape[1], 1, sizes[axis]], np.int64)
        elif "scales" in attributes:
            attributes["scales"] = (1.0, 1.0, 1.0, attributes["scales"][axis])
        else:
            scales = np.array([1, 1, 1, node.argument("scales")[axis]], np.float32)
            operands[2 if node.opset >= 11 else 1] = scales
        return edit.add(node.op, *operands, **attributes)
