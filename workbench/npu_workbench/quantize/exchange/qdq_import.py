"""A QDQ graph as a program of integer ops on the model's own scales and zero points."""

from collections.abc import Callable

import numpy as np

from npu_workbench.model.affine import affine_of
from npu_workbench.model.graph import Graph
from npu_workbench.model.layers import VALUE_PRESERVING, Kind, Layer
from npu_workbench.model.quantized.integer_form import WITH_WEIGHTS, narrowest_width
from npu_workbench.model.quantized.qdq_form import Conversion, Grid, qdq_form, stored_weights
from npu_workbench.program import ops
from npu_workbench.program.program import Program
from npu_workbench.quantize.exchange.builder import KeepingBuilder
from npu_workbench.quantize.lower.layers import lower, lower_weighted
from npu_workbench.quantize.lower.scales import Accumulator, Weights, requantize_into


def import_qdq(
    graph: Graph, in_float: Callable[[Layer], bool], follows_litert: bool = False
) -> Program:
    form = qdq_form(graph)
    encodings = {name: _encoding(grid) for name, grid in form.grids.items()}
    builder = KeepingBuilder(graph, encodings, follows_litert)
    for tensor in graph.inputs:
        if tensor.name in form.grids:
            builder.port(tensor)
    for layer in form.layers:
        if isinstance(layer, Conversion):
            _convert(builder, layer)
        elif layer.kind in VALUE_PRESERVING:
            # Moving values gives the same result in float, so it never needs to fall back.
            lower(builder, layer, {})
        elif layer.kind is Kind.OTHER or in_float(layer):
            builder.add_float(layer.nodes, layer.inputs, layer.outputs, quantized=False)
        elif layer.kind in WITH_WEIGHTS:
            _weighted(builder, layer)
        else:
            lower(
                builder, layer, {layer.name: affine_of(layer)} if layer.kind is Kind.SCALE else {}
            )
    for tensor in graph.outputs:
        if tensor.name in form.grids and (producer := graph.producers.get(tensor.name)):
            source = builder.integer(tensor)
            builder.emit(
                ops.Reshape((source.name,), (builder.port(tensor).name,), producer.origins)
            )
    return builder.finish()


def _encoding(grid: Grid) -> ops.Encoding:
    limits = np.iinfo(grid.dtype)
    return ops.Encoding(grid.scale, grid.zero_point, limits.bits, signed=limits.min < 0)


def _convert(builder: KeepingBuilder, layer: Conversion) -> None:
    """Mostly the layer before has written these very integers, and there is nothing to do."""
    source, encoding = builder.held(layer.inputs[0]), _encoding(layer.grid)
    if source is None:
        builder.quantize(layer.inputs[0], layer.output)
    elif source.grid == encoding:
        builder.bind(layer.output, source)
    else:
        accumulator = Accumulator(np.array([source.grid.scale]), np.array([source.grid.reach]))
        step = requantize_into(encoding, accumulator, (-np.inf, np.inf), builder.scheme)
        result = builder.result(layer.output, encoding)
        builder.emit(ops.Sum((source.name,), (result.name,), layer.origins, step, (1,)))


def _weighted(builder: KeepingBuilder, layer: Layer) -> None:
    integers, scales = stored_weights(layer, builder.graph)
    weights = Weights.of(integers, scales, narrowest_width(integers))
    lower_weighted(builder, layer, weights, affine_of(layer).bias)
