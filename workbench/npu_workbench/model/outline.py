"""A graph without its weights: small enough to send to the window.

These are structs that the garbage collector ignores: they unpickle ten times as fast as
dataclasses, and the window can do nothing else meanwhile.
"""

from typing import Any

import numpy as np
from msgspec import Struct

from npu_workbench.base.arrays import Shape, shape_text
from npu_workbench.model.graph import Encoded, Node, Tensor
from npu_workbench.model.operators import (
    CONVOLUTIONS,
    POOLS,
    is_depthwise,
    multiply_accumulates,
    window_of,
)
from npu_workbench.model.tflite import operators as tflite
from npu_workbench.model.tflite.records import DOMAIN


class TensorOutline(Struct, frozen=True, gc=False):
    name: str
    dtype: str
    shape: Shape | None
    is_constant: bool

    @classmethod
    def of(cls, tensor: Tensor) -> "TensorOutline":
        shape = tensor.shape if tensor.has_rank else None
        return cls(tensor.name, tensor.dtype, shape, tensor.is_constant)

    @property
    def shape_text(self) -> str:
        return "?" if self.shape is None else shape_text(self.shape)


class NodeOutline(Struct, frozen=True, gc=False):
    name: str
    op_type: str
    detail: str
    """The attributes that tell this node from its kin, such as "3×3 s2, 64 → 128"."""
    attributes: tuple[tuple[str, str], ...]
    inputs: tuple[TensorOutline, ...]
    outputs: tuple[TensorOutline, ...]
    parameters: int
    macs: int

    @classmethod
    def of(cls, node: Node) -> "NodeOutline":
        detail, parameters, macs = _figures(node)
        return cls(
            node.name,
            node.op_type,
            detail,
            tuple((name, _attribute_text(value)) for name, value in node.attributes.items()),
            tuple(map(TensorOutline.of, node.reads)),
            tuple(map(TensorOutline.of, node.writes)),
            parameters=0 if node.is_constant else parameters,
            macs=macs,
        )

    @property
    def label(self) -> str:
        return self.name or next((tensor.name for tensor in self.outputs), "")


def _figures(node: Node) -> tuple[str, int, int]:
    if node.domain == DOMAIN:
        return tflite.detail_of(node), tflite.parameters_of(node), tflite.macs_of(node)
    weights = (tensor for tensor in node.reads if tensor.is_constant and tensor.is_float)
    return _detail(node), sum(tensor.size for tensor in weights), multiply_accumulates(node)


def _detail(node: Node) -> str:
    if node.bodies:
        return f"{sum(len(body.nodes) for body in node.bodies.values())} nodes inside"
    if not node.is_static:
        return ""
    source, result = node.input(0).shape, node.output.shape
    if node.op in CONVOLUTIONS:
        channels = f"depthwise {result[1]}" if is_depthwise(node) else f"{source[1]} → {result[1]}"
        return f"{window_of(node)}, {channels}"
    if node.op in POOLS:
        return str(window_of(node))
    if node.op in ("Gemm", "MatMul") and result:
        return f"{source[0 if node.argument('transA') else -1]} → {result[-1]}"
    for name in ("axis", "perm", "mode"):
        if name in node.attributes:
            return f"{name} {_attribute_text(node.attributes[name])}"
    return ""


def _attribute_text(value: Any) -> str:
    match value:
        case tuple():
            return ", ".join(map(_attribute_text, value))
        case float():
            return f"{value:g}"
        case np.ndarray() if value.size > 8:
            return f"{value.dtype.name} {shape_text(value.shape)}"
        case np.ndarray():
            return _attribute_text(tuple(value.reshape(-1).tolist()))
        case Encoded():
            return "…"
    return str(value)
