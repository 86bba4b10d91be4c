"""A graph in TI's integer form as a program with the same weights, offsets, scales and shifts.

Such a graph does not say what its integers stand for, so every encoding has a scale of 1.
"""

from collections.abc import Callable, Sequence
from math import prod

import numpy as np
from msgspec.structs import replace

from npu_workbench.base.arrays import Shape
from npu_workbench.model.graph import Graph
from npu_workbench.model.layers import VALUE_PRESERVING, Kind, Layer
from npu_workbench.model.operators import window_of
from npu_workbench.model.quantized.integer_form import (
    IntegerLayer,
    Normalisation,
    OutputScaling,
    Rescale,
    Span,
    narrowest_width,
)
from npu_workbench.program import ops
from npu_workbench.program.program import Buffer, Program
from npu_workbench.quantize.exchange.builder import KeepingBuilder
from npu_workbench.quantize.lower.layers import lower
from npu_workbench.quantize.lower.scales import Weights

_UNCHANGED = Rescale(np.zeros(1, np.int64), np.ones(1, np.int64), np.zeros(1, np.int64), axis=-1)
_ENCODINGS = tuple(
    ops.Encoding(1.0, 0, bits, signed) for bits, signed in ((8, False), (8, True), (16, True))
)


def import_integer_form(
    graph: Graph, layers: Sequence[Layer], in_float: Callable[[Layer], bool]
) -> Program:
    encodings = {
        tensor.name: _encoding_for(layer.span)
        for layer in layers
        if isinstance(layer, IntegerLayer | Normalisation)
        for tensor in layer.outputs
    }
    builder = KeepingBuilder(graph, encodings)
    for layer in layers:
        match None if in_float(layer) else layer:
            case Normalisation() as normalisation:
                _normalise(builder, normalisation)
            case IntegerLayer(kind) if kind in VALUE_PRESERVING or kind is Kind.CONCAT:
                lower(builder, layer, {})
            case IntegerLayer() as computing:
                _accumulate(builder, computing)
            case OutputScaling(factor=factor):
                source = builder.integer(layer.inputs[0])
                _relabel(builder, layer, source, replace(source.grid, scale=factor))
            case _:
                builder.add_float(layer.nodes, layer.inputs, layer.outputs, quantized=False)
    return builder.finish()


def _encoding_for(span: Span) -> ops.Encoding:
    return next(each for each in _ENCODINGS if each.lowest <= span[0] and span[1] <= each.highest)


def _normalise(builder: KeepingBuilder, layer: Normalisation) -> None:
    source, rescale = builder.real(layer.inputs[0]), layer.rescale
    offset, gain = np.broadcast_arrays(rescale.offset, rescale.gain)
    result = _scratch(builder, layer, source.shape)
    builder.emit(
        ops.Quantize(
            (source.name,),
            (result.name,),
            layer.origins,
            offset=offset.astype(np.float32),
            gain=gain.astype(np.float32),
            axis=rescale.axis % len(source.shape),
            low=layer.span[0],
            high=layer.span[1],
        )
    )
    _fit_shape(builder, layer, result)


def _accumulate(builder: KeepingBuilder, layer: IntegerLayer) -> None:
    sources = [builder.integer(tensor) for tensor in layer.inputs]
    shape = layer.head.output.shape
    if layer.kind is Kind.AVERAGE:
        shape += (1,) * (len(sources[0].shape) - len(shape))
    result = _scratch(builder, layer, shape)
    ends = tuple(source.name for source in sources), (result.name,), layer.origins
    reach = sum(source.grid.reach for source in sources)
    if layer.weights is not None:
        builder.emit(_weighted(layer, ends, reach))
    elif layer.kind is Kind.AVERAGE:
        window = window_of(layer.head)
        builder.emit(ops.SumPool(*ends, _requantize(layer, reach * prod(window.kernel)), window))
    else:
        builder.emit(ops.Sum(*ends, _requantize(layer, reach), (1,) * len(sources)))
    _fit_shape(builder, layer, result)


def _weighted(
    layer: IntegerLayer, ends: tuple[tuple[str, ...], tuple[str], tuple[int, ...]], reach: int
) -> ops.Op:
    assert layer.weights is not None
    assert layer.rescale
    scales = np.broadcast_to(layer.rescale.gain, len(layer.weights)).copy()
    weights = Weights.of(layer.weights, scales, narrowest_width(layer.weights))
    step = _requantize(layer, reach * int(weights.gains.max()))
    fields = (*ends, step, weights.integers, weights.scales, weights.bits)
    if layer.kind is Kind.DENSE:
        return ops.Dense(*fields)
    form = ops.Conv if layer.kind is Kind.CONV else ops.ConvTranspose
    return form(*fields, window_of(layer.head), layer.head.argument("group", 1))


def _requantize(layer: IntegerLayer, largest_sum: int) -> ops.Requantize:
    rescale = layer.rescale or _UNCHANGED
    offset, scale, shift = np.array(
        np.broadcast_arrays(rescale.offset, rescale.scale, rescale.shift)
    )
    return ops.Requantize(
        offset=offset,
        multiplier=scale,
        shift=shift,
        rounds=False,
        axis=rescale.axis % layer.head.output.rank,
        low=layer.span[0],
        high=layer.span[1],
        accumulator_bound=largest_sum + int(np.abs(offset).max()),
    )


def _scratch(builder: KeepingBuilder, layer: Layer, shape: Shape) -> Buffer:
    buffer = builder.scratch(layer.output, builder.wanted(layer.output), shape)
    return builder.bind(layer.output, buffer)


def _fit_shape(builder: KeepingBuilder, layer: Layer, result: Buffer) -> None:
    """A reduction drops axes, and constants of a higher rank add some."""
    if result.shape != layer.output.shape:
        _relabel(builder, layer, result, result.grid)


def _relabel(builder: KeepingBuilder, layer: Layer, source: Buffer, encoding: ops.Encoding) -> None:
    """The same integers as the layer's output."""
    result = builder.result(layer.output, encoding)
    builder.emit(ops.Reshape((source.name,), (result.name,), layer.origins))
