"""A program with made-up ranges, for questions that depend on types and sizes alone."""

from collections.abc import Callable

from npu_workbench.model.graph import Graph, Node
from npu_workbench.program.program import Program
from npu_workbench.quantize.plan import plan_for
from npu_workbench.quantize.precision import Precision

_ANY_RANGE = (-4.0, 4.0)


def stand_in_program(
    graph: Graph, precision: Precision, falls_back: Callable[[Node], bool]
) -> Program:
    activations = (t for t in graph.tensors.values() if t.is_float and not t.is_constant)
    ranges = {tensor.name: _ANY_RANGE for tensor in activations if tensor.size}
    return plan_for(graph, precision, falls_back, ranges).program()
