"""Wrap float nodes as the self-contained ONNX model that a Float op carries."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from onnx import version_converter

from npu_workbench.base.arrays import Array
from npu_workbench.base.errors import InputError
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.onnx.protos import element_type
from npu_workbench.model.onnx.writer import to_onnx
from npu_workbench.program.ops import OLDEST_OPSET


def program_dtype(tensor: Tensor) -> str:
    """Every float is float32 in a program."""
    return "float32" if tensor.is_float else tensor.dtype


def float_model(
    graph: Graph, nodes: Sequence[Node], inputs: Sequence[Tensor], outputs: Sequence[Tensor]
) -> Array:
    def outside(tensor: Tensor) -> Tensor:
        if tensor.dtype == program_dtype(tensor):
            return tensor
        return Tensor(f"{tensor.name}:float32", "float32", tensor.shape, tensor.has_rank)

    def cast(source: Tensor, result: Tensor) -> Node:
        to = element_type(result.dtype)
        return Node("Cast", (source,), (result,), {"to": to}, graph.opsets[""], origins=())

    entries = [cast(outside(t), t) for t in inputs if outside(t) is not t]
    exits = [cast(t, outside(t)) for t in outputs if outside(t) is not t]
    model = to_onnx(
        replace(
            graph,
            nodes=(*entries, *nodes, *exits),
            inputs=tuple(map(outside, inputs)),
            outputs=tuple(map(outside, outputs)),
        )
    )
    if graph.opsets.get("", OLDEST_OPSET) < OLDEST_OPSET:
        try:
            model = version_converter.convert_version(model, OLDEST_OPSET)
        except (RuntimeError, version_converter.ConvertError) as error:
            raise InputError(
                f"'{outputs[0].name}' comes from an operator of opset {graph.opsets['']} "
                f"that cannot be upgraded to opset {OLDEST_OPSET}: {error}"
            ) from error
    return np.frombuffer(model.SerializeToString(), np.uint8)
