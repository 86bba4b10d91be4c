"""Quantize the layers in order, fitting each to what the quantized layers before it deliver."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import closing

import numpy as np
from msgspec.structs import replace

from npu_workbench.base.arrays import Array, along
from npu_workbench.base.progress import Tick
from npu_workbench.data.samples import Samples
from npu_workbench.model.graph import Tensor
from npu_workbench.program.program import Buffer, ChannelFactors, Program
from npu_workbench.quantize.lower.layers import lower_weighted, normalises_an_input
from npu_workbench.quantize.plan import Plan
from npu_workbench.quantize.refine.activations import Activations
from npu_workbench.quantize.refine.equalisation import equalise
from npu_workbench.quantize.refine.patches import measure_patches
from npu_workbench.quantize.refine.rounding import Limits, round_layer

_EQUALISING_SHARE = 0.2
_OVERSHOOT = 1.02
_FINE_MULTIPLIER_BITS = 31


def refine(plan: Plan, samples: Samples, tick: Tick) -> Program:
    if plan.precision.scheme.power_of_two_scales and plan.precision.scheme.activation_bits == 8:
        plan = _without_overshoot(plan)
    plan, factors = equalise(plan, samples, lambda share: tick(share * _EQUALISING_SHARE))
    if plan.precision.scheme.calibration.follows_refine:
        plan = _without_rounding(plan)
    with closing(_Walk(plan, factors, samples)) as walk:
        for index in range(len(plan.layers)):
            tick(_EQUALISING_SHARE + (1 - _EQUALISING_SHARE) * index / len(plan.layers))
            walk.add_layer(index)
        return walk.finish()


def annotated(program: Program, notes: Mapping[str, Buffer]) -> Program:
    """With what Refine has noted on the buffers that hold the same tensors."""
    marked = {
        buffer.name: replace(buffer, factors=note.factors, weight_noise=note.weight_noise)
        for name, buffer in program.holders.items()
        if (note := notes.get(name))
    }
    return replace(program, buffers=program.buffers | marked)


def _without_overshoot(plan: Plan) -> Plan:
    """Clip a range that only just passes a power of two, rather than double its step."""
    ranges = {
        name: (low / _OVERSHOOT, high / _OVERSHOOT) for name, (low, high) in plan.ranges.items()
    }
    return dataclasses.replace(plan, ranges=ranges)


def _without_rounding(plan: Plan) -> Plan:
    """With the same ranges and widths of weights, but activations so fine that only those count.

    A tool that calibrates anew rounds on other grids. Weights that made up for the errors of
    Refine's own would add those errors there.
    """
    precision, every = plan.precision, frozenset(plan.graph.tensors)
    scheme = dataclasses.replace(precision.scheme, multiplier_bits=_FINE_MULTIPLIER_BITS)
    fine = dataclasses.replace(precision, scheme=scheme, wide_tensors=every)
    return dataclasses.replace(plan, precision=fine)


class _Walk:
    """Builds the quantized program and a float one side by side, and runs both as they grow."""

    def __init__(self, plan: Plan, factors: Mapping[str, ChannelFactors], samples: Samples) -> None:
        self._plan, self._factors, self._count = plan, factors, len(samples)
        self.quantized, self._float = plan.builder(), plan.builder()
        self._quantized_replay, self._float_replay = Activations(samples), Activations(samples)
        self._noises: dict[str, float] = {}

    def close(self) -> None:
        self._quantized_replay.close()
        self._float_replay.close()

    def finish(self) -> Program:
        program = self.quantized.finish()
        notes = {
            name: replace(
                each, factors=self._factors.get(name), weight_noise=self._noises.get(name)
            )
            for name, each in program.holders.items()
        }
        return annotated(program, notes)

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
            pairs = self._pairs(layer.inputs[0], live)
            moments = measure_patches(layer, pairs, self._count, limits.source.scale)
            rounded = round_layer(affine, moments, limits)
            lower_weighted(builder, layer, rounded.weights, rounded.bias)
            stretch = self._factors[layer.name].values if layer.name in self._factors else 1
            self._noises[layer.name] = float(np.mean(rounded.noise / np.square(stretch)))
        self._float.add_float(layer.nodes, layer.inputs, layer.outputs, quantized=False)

    def _pairs(self, tensor: Tensor, live: set[str]) -> Iterator[tuple[Array, Array]]:
        """For each sample, a tensor as quantized and as the float model has it."""
        source, float_program = self.quantized.integer(tensor), self._float.so_far()
        found = self._quantized_replay.values(self.quantized.so_far(), source, live)
        exact = self._float_replay.values(float_program, float_program.buffers[tensor.name], live)
        if factors := self._factors.get(tensor.name):
            stretch = along(np.array(factors.values, np.float32), factors.axis, tensor.rank)
            exact = (values * stretch for values in exact)
        return zip(map(source.real, found), exact, strict=True)
