"""Quantize the layers in order, fitting each to what the quantized layers before it deliver."""

import dataclasses
from collections.abc import Mapping
from contextlib import closing

import numpy as np
from msgspec.structs import replace

from npu_workbench.base.arrays import along
from npu_workbench.base.progress import Tick
from npu_workbench.data.samples import Samples
from npu_workbench.model.layers import Layer
from npu_workbench.program.program import ChannelFactors, Program
from npu_workbench.quantize.lower.layers import lower_weighted, normalises_an_input
from npu_workbench.quantize.plan import Plan
from npu_workbench.quantize.refine.activations import Activations
from npu_workbench.quantize.refine.equalisation import equalise
from npu_workbench.quantize.refine.patches import Moments, measure_patches
from npu_workbench.quantize.refine.rounding import Limits, round_layer

_EQUALISING_SHARE = 0.1
_OVERSHOOT = 1.02


def refine(plan: Plan, samples: Samples, tick: Tick) -> Program:
    if plan.precision.scheme.power_of_two_scales and plan.precision.scheme.activation_bits == 8:
        plan = _without_overshoot(plan)
    plan, factors = equalise(plan, samples, lambda share: tick(share * _EQUALISING_SHARE))
    with closing(_Walk(plan, factors, samples)) as walk:
        for index in range(len(plan.layers)):
            tick(_EQUALISING_SHARE + (1 - _EQUALISING_SHARE) * index / len(plan.layers))
            walk.add_layer(index)
        program = walk.quantized.finish()
    holders = program.holders
    marked = [replace(holders[name], factors=each) for name, each in factors.items()]
    return replace(program, buffers=program.buffers | {buffer.name: buffer for buffer in marked})


def _without_overshoot(plan: Plan) -> Plan:
    """Clip a range that only just passes a power of two, rather than double its step."""
    ranges = {
        name: (low / _OVERSHOOT, high / _OVERSHOOT) for name, (low, high) in plan.ranges.items()
    }
    return dataclasses.replace(plan, ranges=ranges)


class _Walk:
    """Builds the quantized program and a float one side by side, and runs both as they grow."""

    def __init__(self, plan: Plan, factors: Mapping[str, ChannelFactors], samples: Samples) -> None:
        self._plan, self._factors, self._count = plan, factors, len(samples)
        self.quantized, self._float = plan.builder(), plan.builder()
        self._quantized_replay, self._float_replay = Activations(samples), Activations(samples)

    def close(self) -> None:
        self._quantized_replay.close()
        self._float_replay.close()

    def add_layer(self, index: int) -> None:
        plan, builder = self._plan, self.quantized
        layer = plan.layers[index]
        affine = plan.affines.get(layer.name)
        if affine is None or normalises_an_input(builder, layer, affine):
            plan.lower(builder, layer)
        else:
            limits = Limits(
                plan.precision.weight_bits(layer),
                builder.integer(layer.inputs[0]).grid,
                builder.wanted(layer.output),
                builder.scheme.for_layer(layer),
            )
            live = {tensor.name for later in plan.layers[index:] for tensor in later.inputs}
            lower_weighted(builder, layer, *round_layer(affine, self._measure(layer, live), limits))
        self._float.add_float(layer.nodes, layer.inputs, layer.outputs, quantized=False)

    def _measure(self, layer: Layer, live: set[str]) -> Moments:
        tensor, float_program = layer.inputs[0], self._float.so_far()
        source = self.quantized.integer(tensor)
        found = self._quantized_replay.values(self.quantized.so_far(), source, live)
        exact = self._float_replay.values(float_program, float_program.buffers[tensor.name], live)
        if factors := self._factors.get(tensor.name):
            stretch = along(np.array(factors.values, np.float32), factors.axis, tensor.rank)
            exact = (values * stretch for values in exact)
        return measure_patches(layer, zip(map(source.real, found), exact, strict=True), self._count)
