"""A network that is ready to be lowered. Calibration methods work by revising it."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from npu_workbench.base.errors import InputError
from npu_workbench.model.affine import Affine, affine_of
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.layers import (
    VALUE_PRESERVING,
    WEIGHTED,
    Kind,
    Layer,
    Residual,
    find_residuals,
)
from npu_workbench.program.program import Program
from npu_workbench.quantize.lower.builder import Builder
from npu_workbench.quantize.lower.layers import lower
from npu_workbench.quantize.lower.scales import encoding_for
from npu_workbench.quantize.precision import HEADROOM, Precision, symmetric_tensors
from npu_workbench.quantize.statistics import Range


@dataclass(frozen=True, eq=False)
class Plan:
    graph: Graph
    precision: Precision
    layers: Sequence[Layer]
    in_float: frozenset[Layer]
    """The layers that fall back, and see no quantized value."""
    symmetric: frozenset[str]
    ranges: Mapping[str, Range]
    affines: Mapping[str, Affine]
    """For each weighted layer that is to be quantized, by its name."""
    residuals: Sequence[Residual]

    def builder(self) -> Builder:
        return Builder(self.graph, self.ranges, self.precision, self.symmetric, self.residuals)

    def lower(self, builder: Builder, layer: Layer) -> None:
        if layer in self.in_float:
            builder.add_float(layer.nodes, layer.inputs, layer.outputs, quantized=False)
        else:
            lower(builder, layer, self.affines)

    def program(self) -> Program:
        builder = self.builder()
        for layer in self.layers:
            self.lower(builder, layer)
        return builder.finish()


def plan_for(
    graph: Graph,
    precision: Precision,
    falls_back: Callable[[Node], bool],
    ranges: Mapping[str, Range],
) -> Plan:
    scheme = precision.scheme

    def in_float(node: Node) -> bool:
        return scheme.falls_back_in_float and falls_back(node)

    layers = scheme.layers_of(graph, side=in_float)
    quantized = [layer for layer in layers if not in_float(layer.head)]
    residuals = find_residuals(quantized, graph) if scheme.residual_bits else []
    ranges = _within_bounds(_with_headroom(ranges, precision), layers)
    return Plan(
        graph,
        precision,
        with_branches_last(layers, residuals),
        in_float=frozenset(layers).difference(quantized),
        symmetric=symmetric_tensors(quantized, scheme, graph.inputs),
        ranges=with_room_for_sums(ranges, layers, residuals, scheme.activation_bits),
        affines={each.name: _finite_affine(each) for each in quantized if each.kind in WEIGHTED},
        residuals=residuals,
    )


def _with_headroom(ranges: Mapping[str, Range], precision: Precision) -> dict[str, Range]:
    roomy = precision.delicate_tensors & ranges.keys()
    return {**ranges, **{n: (HEADROOM * ranges[n][0], HEADROOM * ranges[n][1]) for n in roomy}}


def _within_bounds(ranges: Mapping[str, Range], layers: Sequence[Layer]) -> dict[str, Range]:
    """A widened range may have passed the end of its layer's clamp."""
    bounded = dict(ranges)
    for layer in layers:
        if layer.name in ranges:
            low, high = np.clip(ranges[layer.name], *layer.bounds).tolist()
            bounded[layer.name] = (low, high)
    return bounded


def _finite_affine(layer: Layer) -> Affine:
    with np.errstate(all="ignore"):
        affine = affine_of(layer)
    if not (np.isfinite(affine.weights).all() and np.isfinite(affine.bias).all()):
        raise InputError(f"The weights of '{layer.head.label}' hold NaN or infinity.")
    return affine


def with_branches_last(layers: Sequence[Layer], residuals: Sequence[Residual]) -> list[Layer]:
    """Each branch just before its sum, when the grid of the other operand is known."""
    moved: dict[Layer, list[Layer]] = {each.branch: [] for each in residuals}
    moved |= {each.total: [each.branch, each.total] for each in residuals}
    return [each for layer in layers for each in moved.get(layer, [layer])]


def with_room_for_sums(
    ranges: Mapping[str, Range], layers: Sequence[Layer], residuals: Sequence[Residual], bits: int
) -> dict[str, Range]:
    """Widen the range of each skipped tensor, and of all that hands its grid on to it.

    Some accelerators rescale neither a residual's operands nor their sum. The branch then writes
    on the grid of the skipped tensor, with more bits, so that grid must be coarse enough for the
    sum.
    """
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
