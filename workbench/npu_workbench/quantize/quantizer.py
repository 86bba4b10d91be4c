"""Quantize a network, by the target's own method or by Refine."""

from collections.abc import Callable, Iterable, Mapping, Sequence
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
from npu_workbench.quantize.refine.recalibration import refined_network
from npu_workbench.quantize.refine.walk import annotated, refine
from npu_workbench.quantize.statistics import Statistics, widened_ranges

_REFINING_SHARE = 0.75
_MOST_BIAS_VALUES = 2e9
"""Of all layers, frames and iterations: about half a minute. Beyond it, iterations are merged."""
_FEW_ROUNDS, _PARTS = 12, 3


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
    calibration = scheme.calibration
    ranges = statistics.ranges(graph, calibration)
    if not calibration.refines:
        if calibration.widening:
            ranges |= widened_ranges(graph, samples, calibration)
        return _calibrated(plan_for(graph, precision, falls_back, ranges), samples, tick)

    share = _REFINING_SHARE if calibration.follows_refine else 1
    plan = plan_for(graph, precision, falls_back, ranges)
    refined = refine(plan, samples, lambda done: tick(share * done))
    if not calibration.follows_refine:
        return refined
    network = refined_network(graph, refined, precision)
    plan = plan_for(
        network, precision, falls_back, ranges | widened_ranges(network, samples, calibration)
    )
    program = _calibrated(plan, samples, lambda done: tick(share + (1 - share) * done))
    return annotated(program, refined.holders)


def _calibrated(plan: Plan, samples: Samples, tick: Tick) -> Program:
    if plan.precision.scheme.calibration.bias_iterations and plan.affines:
        plan = with_calibrated_biases(plan, samples, tick)
    return plan.program()


def with_calibrated_biases(plan: Plan, samples: Samples, tick: Tick) -> Plan:
    calibration = plan.precision.scheme.calibration
    rounds, parts = _schedule(plan, samples)
    # One round moves a bias as far as the iterations that it stands for.
    rate = 1 - (1 - calibration.bias_rate) ** (calibration.bias_iterations / rounds)
    wanted = _float_means(plan, parts)
    for number in ticking(range(rounds), tick):
        affines, turn = dict(plan.affines), number % len(parts)
        for name, found in _quantized_means(plan.program(), parts[turn]).items():
            correction = rate * (wanted[turn][name] - found)
            affines[name] = replace(affines[name], bias=affines[name].bias + correction)
        plan = replace(plan, affines=affines)
    return plan


def _schedule(plan: Plan, samples: Samples) -> tuple[int, list[Samples]]:
    """The rounds of bias calibration, and the parts of the samples that take turns in them."""
    iterations = plan.precision.scheme.calibration.bias_iterations
    values = sum(abs(layer.output.size) for layer in plan.layers)
    if iterations <= _FEW_ROUNDS or values * len(samples) * iterations <= _MOST_BIAS_VALUES:
        return iterations, [samples]
    count = min(_PARTS, len(samples))
    return _FEW_ROUNDS, [samples.take(range(at, len(samples), count)) for at in range(count)]


def _float_means(plan: Plan, parts: Sequence[Samples]) -> list[Arrays]:
    weighted = [layer for layer in plan.layers if layer.name in plan.affines]
    session = float_session(plan.graph, [layer.output for layer in weighted])
    axes = {layer.name: layer.channel_axis for layer in weighted}
    inputs = plan.graph.inputs
    return [_channel_means(map(session, part.feeds(inputs)), axes, len(part)) for part in parts]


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
