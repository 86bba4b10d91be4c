"""Flaws that onnx's own checks let through, and that would crash or mislead a later stage."""

from functools import cache
from math import prod

import onnx
from onnx.defs import OpSchema

from npu_workbench.base.arrays import LARGEST_TENSOR, MOST_AXES
from npu_workbench.model.graph import QUANTIZERS, Node, Tensor
from npu_workbench.model.operators import CONVOLUTIONS, POOLS

_WORDS = frozenset({"auto_pad", "mode", "coordinate_transformation_mode", "nearest_mode"})


def breach_of_schema(node: Node) -> str | None:
    """Shape inference checks this too, but later, and only if it knows the inputs' types."""
    inputs, types = _demands(node.op_type, node.opset, node.domain)
    if missing := [position for position in inputs if not node.input(position).name]:
        return f"input {missing[0]} is missing."
    for name in sorted(node.attributes.keys() & types.keys()):
        if not isinstance(node.attributes[name], types[name]):
            return f"{name} has the wrong type."
    return None


@cache
def _demands(op_type: str, opset: int, domain: str) -> tuple[list[int], dict[str, type]]:
    """The inputs that must be there, and the types of the attributes that rules compute with."""
    if not onnx.defs.has(op_type, opset, domain):
        return [], {}
    schema = onnx.defs.get_schema(op_type, opset, domain)
    kind, required = OpSchema.AttrType, OpSchema.FormalParameterOption.Single
    kinds = {kind.INT: int, kind.FLOAT: float, kind.INTS: tuple}
    return (
        [at for at, each in enumerate(schema.inputs) if each.option == required],
        {name: kinds[a.type] for name, a in schema.attributes.items() if a.type in kinds},
    )


def excess_in(tensor: Tensor) -> str | None:
    if tensor.rank > MOST_AXES:
        return f"has {tensor.rank:,} axes, and the limit is {MOST_AXES}."
    if (size := prod(max(size, 1) for size in tensor.shape)) > LARGEST_TENSOR:
        return f"has {size:,} elements, and the limit is {LARGEST_TENSOR:,}."
    return None


def flaw_in_results(node: Node) -> str | None:
    if excess := next(filter(None, map(excess_in, node.writes)), None):
        return f"its output {excess}"
    has_window = node.op in CONVOLUTIONS | POOLS and node.is_static
    if has_window and node.output.rank != node.input(0).rank:
        return "its window does not fit its input."
    return None


def flaw_in(node: Node) -> str | None:
    if node.domain:
        return None
    for name in ("strides", "dilations", "kernel_shape", "group", "blocksize"):
        value = node.attributes.get(name, 1)
        sizes = value if isinstance(value, tuple) else (value,)
        if any(isinstance(size, int) and size < 1 for size in sizes):
            return f"{name} is {value}, but must be positive."
    for name in _WORDS.intersection(node.attributes):
        if not isinstance(node.attributes[name], str):
            return f"{name} is not one of ONNX's words."
    data, weights = node.input(0), node.input(1)
    order = node.attributes.get("perm", ())
    if node.op == "Transpose" and data.has_rank and len(order) not in (0, data.rank):
        return f"perm has {len(order)} axes, but its input has {data.rank}."
    zero_point = node.input(2)
    has_one_scale = node.op in QUANTIZERS and weights.size == 1
    if has_one_scale and zero_point.is_static and zero_point.size != 1:
        return f"it has one scale, but {zero_point.size} zero points."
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
