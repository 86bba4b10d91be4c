"""Prepare for residuals on an accelerator that rescales neither their operands nor their sum.

The branch writes on the grid of the skipped tensor, with more bits, and that grid must be coarse
enough for the sum.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from npu_workbench.model.graph import Tensor
from npu_workbench.model.layers import VALUE_PRESERVING, Kind, Layer
from npu_workbench.model.residuals import Residual
from npu_workbench.quantize.scales import encoding_for
from npu_workbench.quantize.statistics import Range


def with_branches_last(layers: Sequence[Layer], residuals: Sequence[Residual]) -> list[Layer]:
    """Each branch just before its sum, when the grid of the other operand is known."""
    moved: dict[Layer, list[Layer]] = {each.branch: [] for each in residuals}
    moved |= {each.total: [each.branch, each.total] for each in residuals}
    return [each for layer in layers for each in moved.get(layer, [layer])]


def with_room_for_sums(
    ranges: Mapping[str, Range], layers: Sequence[Layer], residuals: Sequence[Residual], bits: int
) -> dict[str, Range]:
    """Widen the range of each skipped tensor, and of all that hands its grid on to it."""
    skips = {each.total: each.skip for each in residuals}
    least_steps: dict[str, float] = defaultdict(float)
    for layer in reversed(layers):
        step = max((least_steps[tensor.name] for tensor in layer.outputs), default=0.0)
        sources: Sequence[Tensor] = ()
        if layer in skips:
            own = encoding_for(ranges[layer.name], bits, symmetric=True)
            step, sources = max(step, own.scale), [skips[layer]]
        elif layer.kind in VALUE_PRESERVING or layer.kind is Kind.CONCAT:
            sources = layer.inputs
        for tensor in sources:
            least_steps[tensor.name] = max(least_steps[tensor.name], step)
    return {name: _with_step(span, least_steps[name], bits) for name, span in ranges.items()}


def _with_step(span: Range, least: float, bits: int) -> Range:
    grid = encoding_for(span, bits, symmetric=True)
    if grid.scale >= least:
        return span
    return (-least * grid.highest if grid.signed else 0.0, least * grid.highest)
