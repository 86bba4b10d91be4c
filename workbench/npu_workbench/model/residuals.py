"""Sums that an accelerator can take into the 1×1 convolution before them."""

from collections.abc import Sequence
from dataclasses import dataclass

from npu_workbench.model.graph import Graph, Tensor
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.model.operators import is_depthwise


@dataclass(frozen=True)
class Residual:
    branch: Layer
    skip: Tensor
    total: Layer


def residual_of(branch: Layer, total: Layer, graph: Graph) -> Residual | None:
    """By the structure alone, whatever the branch clips to."""
    if branch.kind is not Kind.CONV or total.kind is not Kind.SUM or total.head.op == "Sub":
        return None
    is_pointwise = max(branch.head.inputs[1].shape[2:]) == 1 and not is_depthwise(branch.head)
    others = [tensor for tensor in total.inputs if tensor.name != branch.name]
    fits = len(total.inputs) == 2 and [each.shape for each in others] == [branch.output.shape]
    if is_pointwise and fits and graph.sole_consumer(branch.output) is total.head:
        return Residual(branch, others[0], total)
    return None


def find_residuals(layers: Sequence[Layer], graph: Graph) -> list[Residual]:
    """In a float network. Of two convolutions that would do, the first operand is the branch."""
    unclamped = {layer.name: layer for layer in layers if not layer.is_clamped}
    residuals = []
    for total in layers:
        branches = (unclamped[tensor.name] for tensor in total.inputs if tensor.name in unclamped)
        found = (residual_of(branch, total, graph) for branch in branches)
        if residual := next(filter(None, found), None):
            residuals.append(residual)
    return residuals
