"""An ONNX model in the float type and the opset that another tool can read."""

from itertools import chain

import numpy as np
import onnx
from onnx import TensorProto, helper, inliner, numpy_helper, version_converter

from npu_workbench.base.errors import InputError
from npu_workbench.model.onnx.names import graphs_in

_OTHER_FLOATS = (TensorProto.FLOAT16, TensorProto.DOUBLE)
_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype")
# These are newer than some tools, and ONNX defines them by older operators.
_EXPANDED = {"Gelu": 20, "Swish": 24}


def opset_of(model: onnx.ModelProto) -> int:
    return next((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), 1)


def make_float32(model: onnx.ModelProto) -> None:
    graphs = list(graphs_in(model.graph))
    for graph in graphs:
        for value in (*graph.input, *graph.output, *graph.value_info):
            if value.type.tensor_type.elem_type in _OTHER_FLOATS:
                value.type.tensor_type.elem_type = TensorProto.FLOAT
        for tensor in graph.initializer:
            _store_as_float32(tensor)
    for node in chain(*(graph.node for graph in graphs), *(each.node for each in model.functions)):
        for attribute in node.attribute:
            if attribute.HasField("t"):
                _store_as_float32(attribute.t)
            elif attribute.name in _TYPE_ATTRIBUTES and attribute.i in _OTHER_FLOATS:
                attribute.i = TensorProto.FLOAT


def at_opset(model: onnx.ModelProto, opset: int) -> onnx.ModelProto:
    """Nodes and tensors keep their names."""
    found = opset_of(model)
    if found == opset:
        return model
    too_new = [("", op) for op, since in _EXPANDED.items() if opset < since <= found]
    try:
        if model.functions:
            model = inliner.inline_local_functions(model)
        if too_new:
            model = inliner.inline_selected_functions(model, too_new, inline_schema_functions=True)
        converted = version_converter.convert_version(model, opset)
    except (RuntimeError, version_converter.ConvertError) as error:
        # The converter puts a position in its own source before the cause.
        cause = str(error).rpartition("failed: ")[2]
        raise InputError(
            f"The model cannot be converted from opset {found} to {opset}: {cause}"
        ) from error
    needed = helper.find_min_ir_version_for([helper.make_opsetid("", opset)])
    converted.ir_version = max(converted.ir_version, needed)
    return converted


def _store_as_float32(tensor: TensorProto) -> None:
    if tensor.data_type in _OTHER_FLOATS:
        values = numpy_helper.to_array(tensor).astype(np.float32)
        tensor.CopyFrom(numpy_helper.from_array(values, tensor.name))
