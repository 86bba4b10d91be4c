"""Quantize a network, by the target's own method or by Refine."""

from collections.abc import Callable

from npu_workbench.data.samples import Samples
from npu_workbench.errors import InputError
from npu_workbench.model.graph import QUANTIZERS, Graph, Node
from npu_workbench.program.program import Program
from npu_workbench.progress import Tick
from npu_workbench.quantize.biases import with_calibrated_biases
from npu_workbench.quantize.plan import plan_for
from npu_workbench.quantize.precision import Precision
from npu_workbench.quantize.refine.walk import refine
from npu_workbench.quantize.statistics import Statistics, widened_ranges


def quantize(
    graph: Graph,
    precision: Precision,
    falls_back: Callable[[Node], bool],
    statistics: Statistics,
    samples: Samples,
    tick: Tick,
) -> Program:
    scheme = precision.scheme
    if scheme.expects_quantized and not any(node.op in QUANTIZERS for node in graph.nodes):
        raise InputError(
            f"{scheme.expects_quantized} is set, but the model has no QuantizeLinear or "
            "DequantizeLinear nodes to take scales from. Switch it off to calibrate the model."
        )
    ranges = statistics.ranges(graph, scheme.calibration)
    if scheme.calibration.widening:
        ranges |= widened_ranges(graph, samples, scheme.calibration)
    plan = plan_for(graph, precision, falls_back, ranges)
    if scheme.calibration.refines:
        return refine(plan, samples, tick)
    if scheme.calibration.bias_iterations and plan.affines:
        plan = with_calibrated_biases(plan, samples, tick)
    return plan.program()
