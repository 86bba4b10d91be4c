"""Bias calibration: run the quantized network, nudge each channel's mean to float's, repeat."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from npu_workbench.arrays import Array, Arrays
from npu_workbench.data.samples import Samples
from npu_workbench.emulator.fast import Emulator
from npu_workbench.model.writing import float_session
from npu_workbench.program import ops
from npu_workbench.program.program import Program
from npu_workbench.progress import Tick, ticking
from npu_workbench.quantize.plan import Plan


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
