"""Flaws that onnx's own checks let through, and that would crash or mislead a later stage."""

from math import prod

from npu_workbench.arrays import LARGEST_TENSOR, MOST_AXES
from npu_workbench.model.graph import Node, Tensor


def excess_in(tensor: Tensor) -> str | None:
    if tensor.rank > MOST_AXES:
        return f"has {tensor.rank:,} axes, and the limit is {MOST_AXES}."
    if (size := prod(max(size, 1) for size in tensor.shape)) > LARGEST_TENSOR:
        return f"has {size:,} elements, and the limit is {LARGEST_TENSOR:,}."
    return None


def flaw_in(node: Node) -> str | None:
    if node.domain:
        return None
    for name in ("strides", "dilations", "kernel_shape", "group", "blocksize"):
        value = node.attributes.get(name, 1)
        sizes = value if isinstance(value, tuple) else (value,)
        if any(isinstance(size, int) and size < 1 for size in sizes):
            return f"{name} is {value}, but must be positive."
    data, weights = node.input(0), node.input(1)
    if node.op in ("Conv", "ConvTranspose") and data.is_static and weights.is_static:
        if data.rank < 3 or weights.rank != data.rank:
            return "its input and weights need the same rank, of at least 3."
        groups = node.argument("group", 1)
        expected = weights.shape[1] * groups if node.op == "Conv" else weights.shape[0]
        if data.shape[1] != expected:
            return f"its weights take {expected} channels, but its input has {data.shape[1]}."
        if weights.shape[0] % groups:
            return f"its {weights.shape[0]} filters do not divide into {groups} groups."
    return None
