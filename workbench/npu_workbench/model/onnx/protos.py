"""Tensors, attributes and nodes to and from their ONNX messages."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import onnx
from numpy.typing import DTypeLike
from onnx import AttributeProto, helper, numpy_helper

from npu_workbench.model.graph import UNKNOWN, Encoded, Graph, Node, Tensor
from npu_workbench.model.inputs import Dimensions


def dimensions_of(kind: onnx.TypeProto) -> Dimensions | None:
    if not kind.tensor_type.HasField("shape"):
        return None
    return tuple(
        size.dim_value
        if size.HasField("dim_value") and size.dim_value >= 0
        else size.dim_param or "?"
        for size in kind.tensor_type.shape.dim
    )


def tensor_from(name: str, kind: onnx.TypeProto) -> Tensor:
    if not kind.HasField("tensor_type"):
        return Tensor(name, container_type=kind.SerializeToString())
    if not kind.tensor_type.elem_type:
        return Tensor(name)
    dtype = helper.tensor_dtype_to_np_dtype(kind.tensor_type.elem_type).name
    sizes = dimensions_of(kind)
    shape = tuple(size if isinstance(size, int) else UNKNOWN for size in sizes or ())
    return Tensor(name, dtype, shape, has_rank=sizes is not None)


def element_type(dtype: DTypeLike) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


def type_proto(tensor: Tensor) -> onnx.TypeProto:
    if not tensor.dtype:
        return onnx.TypeProto.FromString(tensor.container_type)
    sizes = [None if size == UNKNOWN else size for size in tensor.shape]
    return helper.make_tensor_type_proto(
        element_type(tensor.dtype), sizes if tensor.has_rank else None
    )


def value_info(tensor: Tensor) -> onnx.ValueInfoProto:
    if not tensor.dtype and not tensor.container_type:
        return onnx.ValueInfoProto(name=tensor.name)
    return helper.make_value_info(tensor.name, type_proto(tensor))


def attribute_value(attribute: AttributeProto) -> Any:
    match attribute.type:
        case AttributeProto.INT | AttributeProto.FLOAT:
            return helper.get_attribute_value(attribute)
        case AttributeProto.INTS | AttributeProto.FLOATS if attribute.ints or attribute.floats:
            return tuple(helper.get_attribute_value(attribute))
        case AttributeProto.INTS:
            return ()
        case AttributeProto.STRING if attribute.s.isascii():
            return attribute.s.decode()
        case AttributeProto.STRINGS if attribute.strings and b"".join(attribute.strings).isascii():
            return tuple(text.decode() for text in attribute.strings)
        case AttributeProto.TENSOR:
            return numpy_helper.to_array(attribute.t)
    return Encoded(attribute.SerializeToString())


def _attribute_proto(name: str, value: Any) -> AttributeProto:
    match value:
        case Encoded(attribute):
            return AttributeProto.FromString(attribute)
        case np.ndarray():
            return helper.make_attribute(name, numpy_helper.from_array(value))
        case ():
            return helper.make_attribute(name, [], attr_type=AttributeProto.INTS)
    return helper.make_attribute(name, value)


def node_proto(node: Node) -> onnx.NodeProto:
    return onnx.NodeProto(
        op_type=node.op_type,
        domain=node.domain or None,
        name=node.name or None,
        input=[tensor.name for tensor in node.inputs],
        output=[tensor.name for tensor in node.outputs],
        attribute=[_attribute_proto(*item) for item in node.attributes.items()],
    )


def bodies_of(proto: onnx.NodeProto) -> Iterator[tuple[str, onnx.GraphProto]]:
    return ((entry.name, entry.g) for entry in proto.attribute if entry.HasField("g"))


def captured_names(proto: onnx.NodeProto) -> list[str]:
    names: list[str] = []
    for _, body in bodies_of(proto):
        local = {port.name for port in body.input} | {tensor.name for tensor in body.initializer}
        local |= {name for node in body.node for name in node.output}
        read = [name for node in body.node for name in (*node.input, *captured_names(node))]
        read += [port.name for port in body.output]
        names += [name for name in read if name and name not in local]
    return list(dict.fromkeys(names))


def function_names(graph: Graph) -> set[str]:
    """The model's own operators, named as `Node.op` names them."""
    functions = map(onnx.FunctionProto.FromString, graph.functions)
    return {f"{each.domain}.{each.name}".lstrip(".") for each in functions}
