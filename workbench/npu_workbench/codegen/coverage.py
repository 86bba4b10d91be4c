"""What the C does not cover, in the user's names."""

from collections.abc import Sequence
from math import prod

from npu_workbench.base.errors import InputError
from npu_workbench.base.wording import abridged
from npu_workbench.codegen.layers.floats import has_float_kernel, is_storable
from npu_workbench.codegen.syntax import C_TYPES
from npu_workbench.model.graph import Graph
from npu_workbench.program import ops
from npu_workbench.program.program import Program

_MOST_NAMED = 10


class NotCovered(InputError):
    """The model has no C form. All else that is made from its program is unaffected."""

    origins: tuple[int, ...] = ()
    """The nodes of the user's file that stand in the way."""


def check_coverage(program: Program, labels: Sequence[str]) -> None:
    if floats := [op for op in program.ops if type(op) is ops.Float and not nodes_in(op, program)]:
        names = [f"{node_names(op, program, labels)} ({op.operator})" for op in floats]
        error = NotCovered(
            "The generated C has neither an integer form nor a float kernel for "
            f"{abridged(names, _MOST_NAMED)}. Replace them, or cut the model before them."
        )
        error.origins = tuple(dict.fromkeys(origin for op in floats for origin in op.origins))
        raise error
    for buffer in program.input_buffers:
        if buffer.dtype not in C_TYPES or min(buffer.shape, default=1) < 1:
            raise NotCovered(f"Input '{buffer.name}' has a type or size that the C cannot declare.")
    for name in program.outputs:
        if name in program.inputs:
            raise NotCovered(f"Output '{name}' is an input too, so the C has nothing to compute.")
    for wire in program.state:
        source, port = program.buffers[wire.output], program.buffers[wire.input]
        if (source.dtype, prod(source.shape)) != (port.dtype, prod(port.shape)):
            raise NotCovered(
                f"Output '{wire.output}' has another type or size than input '{wire.input}', "
                "so the C cannot carry it as state."
            )


def nodes_in(op: ops.Float, program: Program) -> Graph | None:
    """The op's model, if there is a float kernel for each of its nodes."""
    # The window reads memory plans, and must start without onnx.
    from google.protobuf.message import DecodeError
    from onnx import ModelProto

    from npu_workbench.model.onnx.reader import read_graph

    try:
        graph = read_graph(ModelProto.FromString(op.model.tobytes()), {}).graph.pruned()
    except (InputError, DecodeError):
        return None
    ports = [(tensor.dtype, tensor.shape) for tensor in graph.inputs + graph.outputs]
    buffers = (program.buffers[name] for name in op.inputs + op.outputs)
    fits = ports == [(buffer.dtype, buffer.shape) for buffer in buffers]
    is_declarable = all(map(is_storable, graph.inputs + graph.outputs))
    return graph if fits and is_declarable and all(map(has_float_kernel, graph.nodes)) else None


def node_names(op: ops.BaseOp, program: Program, labels: Sequence[str]) -> str:
    if labels and op.origins:
        return ", ".join(f"'{labels[origin]}'" for origin in op.origins)
    return f"the node that writes '{program.buffers[op.outputs[0]].tensor}'"
