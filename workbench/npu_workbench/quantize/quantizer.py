"""Quantize a network, by the target's own method or by Refine."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Tick, ticking
from npu_workbench.data.samples import Samples
from npu_workbench.engines.emulator import Emulator
from npu_workbench.model.graph import QUANTIZERS, Graph, Node
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.program import ops
from npu_workbench.program.program import Program
from npu_workbench.quantize.plan import Plan, plan_for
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


def with_calibrated_biases(plan: Plan, samples: Samples, tick: Tick) -> Plan:
    calibration = plan.precision.scheme.calibration
    wanted = _float_means(plan, samples)
    for _ in ticking(range(calibration.bias_iterations), tick):
        affines = dict(plan.affines)
        for name, found in _quantized_means(plan.program(), samples).items():
            correction = calibration.bias_rate * (wanted[name] - found)
            affines[name] = replace(affines[name], bias=affines[name].bias + correction)
        plan = replace(plan, affines=affines)
    return plan


def _float_means(plan: Plan, samples: Samples) -> Arrays:
    weighted = [layer for layer in plan.layers if layer.name in plan.affines]
    session = float_session(plan.graph, [layer.output for layer in weighted])
    axes = {layer.name: layer.channel_axis for layer in weighted}
    return _channel_means(map(session, samples.feeds(plan.graph.inputs)), axes, len(samples))


def _quantized_means(program: Program, samples: Samples) -> Arrays:
    weighted = [op for op in program.ops if isinstance(op, ops.Weighted)]
    axes = {op.outputs[0]: op.requantize.axis for op in weighted}
    frames = map(Emulator(program, probes=list(axes)), samples.feeds(program.input_buffers))
    means = _channel_means(frames, axes, len(samples))
    buffers = [program.buffers[name] for name in axes]
    return {buffer.tensor: buffer.real(means[buffer.name]) for buffer in buffers}


def _channel_means(
    frames: Iterable[Arrays], axes: Mapping[str, int], count: int
) -> dict[str, Array]:
    totals = dict.fromkeys(axes, np.zeros(1))
    for frame in frames:
        for name, axis in axes.items():
            others = tuple(other for other in range(frame[name].ndim) if other != axis)
            totals[name] = totals[name] + frame[name].mean(axis=others, dtype=np.float64)
    return {name: total / count for name, total in totals.items()}
