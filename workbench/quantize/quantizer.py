"""Quantize a network: lower its layers, then calibrate their biases if the scheme asks for it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from npu_workbench.arrays import Array, Arrays
from npu_workbench.data.samples import Samples
from npu_workbench.emulator.fast import Emulator
from npu_workbench.errors import InputError
from npu_workbench.model.affine import Affine, affine_of
from npu_workbench.model.graph import Graph, Node
from npu_workbench.model.layers import WEIGHTED, Layer, fuse
from npu_workbench.model.writing import float_session
from npu_workbench.program import ops
from npu_workbench.program.program import Program
from npu_workbench.progress import Tick, ticking
from npu_workbench.quantize.builder import Builder
from npu_workbench.quantize.lowering import lower
from npu_workbench.quantize.precision import Precision, symmetric_tensors
from npu_workbench.quantize.statistics import Statistics


def quantize(
    graph: Graph,
    precision: Precision,
    falls_back: Callable[[Node], bool],
    statistics: Statistics,
    samples: Samples,
    tick: Tick,
) -> Program:
    def in_float(node: Node) -> bool:
        return precision.scheme.falls_back_in_float and falls_back(node)

    layers = fuse(graph, side=in_float)
    integer_layers = [layer for layer in layers if not in_float(layer.head)]
    ranges = statistics.ranges(graph, precision.scheme.calibration)
    symmetric = symmetric_tensors(integer_layers, precision.scheme)

    def build(affines: Mapping[str, Affine]) -> Program:
        builder = Builder(graph, ranges, precision, symmetric)
        for layer in layers:
            if in_float(layer.head):
                builder.add_float(layer.nodes, layer.inputs, layer.outputs, quantized=False)
            else:
                lower(builder, layer, affines)
        return builder.finish()

    weighted = [layer for layer in integer_layers if layer.kind in WEIGHTED]
    affines = {layer.name: _finite_affine(layer) for layer in weighted}
    calibration = precision.scheme.calibration
    if calibration.bias_iterations and weighted:
        means = _ChannelMeans(graph, weighted, samples)
        wanted = means.in_float()
        for _ in ticking(range(calibration.bias_iterations), tick):
            for name, found in means.in_program(build(affines)).items():
                correction = calibration.bias_rate * (wanted[name] - found)
                affines[name] = Affine(affines[name].weights, affines[name].bias + correction)
    return build(affines)


def _finite_affine(layer: Layer) -> Affine:
    with np.errstate(all="ignore"):
        affine = affine_of(layer)
    if not (np.isfinite(affine.weights).all() and np.isfinite(affine.bias).all()):
        raise InputError(f"The weights of '{layer.head.label}' hold NaN or infinity.")
    return affine


@dataclass(frozen=True)
class _ChannelMeans:
    """The mean of each output channel of some layers, over the samples."""

    graph: Graph
    layers: Sequence[Layer]
    samples: Samples

    def in_float(self) -> Arrays:
        session = float_session(self.graph, [layer.output for layer in self.layers])
        axes = {layer.name: layer.channel_axis for layer in self.layers}
        return self._means(map(session, self.samples.feeds(self.graph.inputs)), axes)

    def in_program(self, program: Program) -> Arrays:
        weighted = [op for op in program.ops if isinstance(op, ops.Weighted)]
        axes = {op.outputs[0]: op.requantize.axis for op in weighted}
        emulator = Emulator(program, probes=list(axes))
        means = self._means(map(emulator, self.samples.feeds(program.input_buffers)), axes)
        buffers = [program.buffers[name] for name in axes]
        return {b.tensor: (means[b.name] - b.grid.zero_point) * b.grid.scale for b in buffers}

    def _means(self, frames: Iterable[Arrays], axes: Mapping[str, int]) -> dict[str, Array]:
        totals = dict.fromkeys(axes, np.zeros(1))
        for frame in frames:
            for name, axis in axes.items():
                others = tuple(other for other in range(frame[name].ndim) if other != axis)
                totals[name] = totals[name] + frame[name].mean(axis=others, dtype=np.float64)
        return {name: total / len(self.samples) for name, total in totals.items()}
