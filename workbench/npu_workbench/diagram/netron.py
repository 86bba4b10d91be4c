"""Serve a model to Netron, on loopback. An integer program becomes a file that cannot be run."""

import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import gettempdir
from typing import Any
from uuid import uuid4

import netron  # type: ignore[import-untyped]
import numpy as np
import onnx
from msgspec import Struct
from msgspec.structs import asdict
from onnx import helper, numpy_helper

from npu_workbench.model.onnx.protos import element_type
from npu_workbench.program import ops
from npu_workbench.program.program import Buffer, Program

DOMAIN = "npu_workbench.program"
_UNSHOWN = ("inputs", "outputs", "origins", "model")
_DESCRIPTION = (
    "The integer program that NPU Workbench emulates, for viewing only. It is not a vendor's "
    "compiled network, and no ONNX runtime knows its operators."
)

_LOOPBACK = "127.0.0.1"


def program_model(program: Program) -> onnx.ModelProto:
    graph = helper.make_graph([], "program", [], [], doc_string=_DESCRIPTION)
    graph.input.extend(map(_value_info, program.input_buffers))
    graph.output.extend(_value_info(program.buffers[name]) for name in program.outputs)
    for op in program.ops:
        results = [program.buffers[name] for name in op.outputs]
        node = helper.make_node(
            type(op).__name__, op.inputs, op.outputs, results[0].tensor, domain=DOMAIN
        )
        for name, value in _settings(op, results[0]):
            if isinstance(value, np.ndarray):
                node.input.append(f"{op.outputs[0]}:{name}")
                graph.initializer.append(numpy_helper.from_array(value, node.input[-1]))
            else:
                node.attribute.append(
                    helper.make_attribute(name, "" if _is_empty(value) else value)
                )
        graph.node.append(node)
        graph.value_info.extend(_value_info(b) for b in results if b.name not in program.outputs)
    opsets = [helper.make_opsetid(DOMAIN, 1)]
    return helper.make_model(
        graph, opset_imports=opsets, producer_name="npu-workbench", doc_string=_DESCRIPTION
    )


def _settings(op: ops.Op, result: Buffer) -> Iterator[tuple[str, Any]]:
    fields = asdict(op) | {"output": result.encoding}
    for name, value in fields.items():
        if isinstance(value, Struct):
            yield from ((f"{name}.{inner}", each) for inner, each in asdict(value).items())
        elif name not in _UNSHOWN and value is not None:
            yield name, value


def _is_empty(value: object) -> bool:
    return isinstance(value, tuple) and not value


def _value_info(buffer: Buffer) -> onnx.ValueInfoProto:
    shape = [size if size >= 0 else None for size in buffer.shape]
    return helper.make_tensor_value_info(buffer.name, element_type(buffer.dtype), shape)


def serve(model: bytes, name: str) -> str:
    """Returns the page's address. Netron holds one model a process, so the last one stops."""
    netron.stop()
    # Netron also serves the folder that the file is in, and puts the name in its page unescaped.
    nowhere = Path(gettempdir(), uuid4().hex, re.sub(r"[^\w.-]", "_", name, flags=re.ASCII))
    host, port = netron.serve(str(nowhere), bytearray(model), (_LOOPBACK, 0), browse=False)
    return f"http://{host}:{port}"
