"""Each kind of layer as integer ops."""

from collections.abc import Mapping, Sequence
from math import prod
from typing import Any

import numpy as np
from msgspec.structs import replace

from npu_workbench.base.arrays import Array
from npu_workbench.model.affine import Affine
from npu_workbench.model.layers import WEIGHTED, Kind, Layer
from npu_workbench.model.operators import window_of
from npu_workbench.program import ops
from npu_workbench.program.program import Buffer
from npu_workbench.quantize.lower.builder import Builder
from npu_workbench.quantize.lower.movement import lower_move
from npu_workbench.quantize.lower.probes import applied_to
from npu_workbench.quantize.lower.scales import (
    Accumulator,
    Weights,
    as_fraction,
    quantize_weights,
    reachable,
    requantize_into,
)
from npu_workbench.quantize.scheme import WIDE_BITS

_UNBOUNDED = (-np.inf, np.inf)


def lower(builder: Builder, layer: Layer, affines: Mapping[str, Affine]) -> None:
    match layer.kind:
        case Kind.SCALE if normalises_an_input(builder, layer, affines[layer.name]):
            _input_stage(builder, layer, affines[layer.name])
        case kind if kind in WEIGHTED:
            _weighted(builder, layer, affines[layer.name])
        case Kind.SUM | Kind.CLAMP:
            _sum(builder, layer)
        case Kind.PRODUCT:
            _product(builder, layer)
        case Kind.AVERAGE | Kind.MAX_POOL:
            _pool(builder, layer)
        case Kind.TABLE:
            _table(builder, layer)
        case Kind.CONCAT:
            _concat(builder, layer)
        case Kind.MOVE:
            lower_move(builder, layer)
        case _:
            builder.add_float(layer.nodes, layer.inputs, layer.outputs, quantized=True)


def _weighted(builder: Builder, layer: Layer, affine: Affine) -> None:
    source = builder.integer(layer.inputs[0])
    bits, wanted = builder.precision.weight_bits(layer), builder.wanted(layer.output)
    weights = quantize_weights(affine, bits, source.grid, wanted, builder.scheme.for_layer(layer))
    lower_weighted(builder, layer, weights, affine.bias)


def lower_weighted(builder: Builder, layer: Layer, weights: Weights, bias: Array) -> None:
    """Lower a layer whose weights have been rounded already."""
    source = builder.integer(layer.inputs[0])
    accumulator = Accumulator(
        scales=source.grid.scale * weights.scales,
        bounds=source.grid.reach * weights.gains,
        bias=bias,
        axis=layer.channel_axis,
    )
    fields: dict[str, Any] = {
        "weights": weights.integers,
        "weight_scales": weights.scales,
        "weight_bits": weights.bits,
    }
    if layer.kind in (Kind.CONV, Kind.DECONV):
        fields |= {"window": window_of(layer.head), "groups": layer.head.argument("group", 1)}
    forms: dict[Kind, type[ops.AccumulatingOp]] = {
        Kind.CONV: ops.Conv,
        Kind.DECONV: ops.ConvTranspose,
        Kind.DENSE: ops.Dense,
        Kind.SCALE: ops.Scale,
    }
    _accumulate(builder, layer, forms[layer.kind], [source], accumulator, **fields)


def normalises_an_input(builder: Builder, layer: Layer, affine: Affine) -> bool:
    is_first = layer.kind is Kind.SCALE and layer.inputs[0].name not in builder.graph.producers
    return is_first and builder.scheme.normalisation_bits is not None and bool(affine.weights.all())


def _input_stage(builder: Builder, layer: Layer, affine: Affine) -> None:
    """Normalise in float before quantizing, so that the raw input's offset costs no range."""
    assert builder.scheme.normalisation_bits
    encoding = builder.chosen(layer.output)
    multipliers, shifts = as_fraction(
        np.abs(affine.weights) / encoding.scale,
        builder.scheme.normalisation_bits,
        builder.scheme.greatest_shift,
    )
    builder.emit(
        ops.Quantize(
            (layer.inputs[0].name,),
            (builder.result(layer.output, encoding).name,),
            layer.origins,
            offset=((affine.bias + encoding.scale / 2) / affine.weights).astype(np.float32),
            gain=(np.sign(affine.weights) * np.ldexp(multipliers, -shifts)).astype(np.float32),
            axis=layer.channel_axis,
            low=int(encoding.nearest(layer.bounds[0])),
            high=int(encoding.nearest(layer.bounds[1])),
        )
    )


def _sum(builder: Builder, layer: Layer) -> None:
    sources = [builder.integer(tensor) for tensor in layer.inputs]
    scales = np.array([source.grid.scale for source in sources])
    has_branch = any(source.grid.bits == builder.scheme.residual_bits for source in sources)
    if has_branch and np.allclose(scales, scales[0], rtol=1e-9, atol=0):
        _residual_sum(builder, layer, sources)
        return
    unit = scales.max() / (1 << _operand_bits(builder, layer) - 1)
    multipliers = np.rint(scales / unit).astype(int).tolist()
    if layer.head.op == "Sub":
        multipliers[1] *= -1
    bound = sum(abs(m) * source.grid.reach for m, source in zip(multipliers, sources, strict=True))
    accumulator = Accumulator(np.array([unit]), np.array([bound]))
    _accumulate(builder, layer, ops.Sum, sources, accumulator, multipliers=tuple(multipliers))


def _residual_sum(builder: Builder, layer: Layer, sources: Sequence[Buffer]) -> None:
    """The operands share a grid, so they are only added and clipped."""
    encoding = replace(builder.wanted(layer.output), scale=sources[0].grid.scale)
    low, high = (int(encoding.nearest(end)) for end in layer.bounds)
    zero, bound = np.zeros(1, np.int64), sum(source.grid.reach for source in sources)
    step = ops.Requantize(zero, zero + 1, zero, False, 0, low, high, bound)
    names, result = tuple(source.name for source in sources), builder.result(layer.output, encoding)
    builder.emit(ops.Sum(names, (result.name,), layer.origins, step, (1, 1)))


def _operand_bits(builder: Builder, layer: Layer) -> int:
    """The width of the multipliers that bring a sum's operands to one scale."""
    is_fine = builder.scheme.multiplier_bits > 8 or builder.precision.widest(layer) == WIDE_BITS
    return 15 if is_fine else 8


def _product(builder: Builder, layer: Layer) -> None:
    a, b = (builder.integer(tensor) for tensor in layer.inputs)
    scale, bound = a.grid.scale * b.grid.scale, a.grid.reach * b.grid.reach
    accumulator = Accumulator(np.array([scale]), np.array([bound]))
    _accumulate(builder, layer, ops.Product, [a, b], accumulator)


def _pool(builder: Builder, layer: Layer) -> None:
    source, window = builder.integer(layer.inputs[0]), window_of(layer.head)
    if layer.kind is Kind.MAX_POOL:
        result = builder.result(layer.output, source.grid)
        builder.emit(ops.MaxPool((source.name,), (result.name,), layer.origins, window))
        return
    area = prod(window.kernel)
    accumulator = Accumulator(
        np.array([source.grid.scale / area]), np.array([source.grid.reach * area])
    )
    drops_axes = layer.output.rank < len(source.shape)
    shape = (*source.shape[:2], *(1 for _ in window.kernel)) if drops_axes else layer.output.shape
    encoding, step = _requantizing(builder, layer, accumulator)
    pooled = builder.bind(layer.output, builder.scratch(layer.output, encoding, shape))
    builder.emit(ops.SumPool((source.name,), (pooled.name,), layer.origins, step, window))
    if drops_axes:
        result = builder.result(layer.output, encoding)
        builder.emit(ops.Reshape((pooled.name,), (result.name,), layer.origins))


def _table(builder: Builder, layer: Layer) -> None:
    source = builder.integer(layer.inputs[0])
    grid, encoding = source.grid, builder.chosen(layer.output)
    points = (np.arange(grid.lowest, grid.highest + 1) - grid.zero_point) * grid.scale
    (values,) = applied_to(points.astype(np.float32), layer.head, builder.graph)
    table = encoding.nearest(np.nan_to_num(values))
    result = builder.result(layer.output, encoding)
    builder.emit(ops.Lookup((source.name,), (result.name,), layer.origins, table))


def _concat(builder: Builder, layer: Layer) -> None:
    sources = [builder.integer(tensor) for tensor in layer.inputs]
    encoding = builder.chosen(layer.output)
    # The coarsest input's encoding, where it will do, spares that input a second rounding.
    coarsest = max((source.grid for source in sources), key=lambda grid: grid.scale)
    forms = {(grid.dtype, grid.zero_point) for grid in (encoding, *(s.grid for s in sources))}
    if len(forms) == 1:
        encoding = coarsest
    names = tuple(_recoded(builder, layer, source, encoding).name for source in sources)
    result = builder.result(layer.output, encoding)
    axis = layer.head.argument("axis") % layer.output.rank
    builder.emit(ops.Concat(names, (result.name,), layer.origins, axis))


def _recoded(builder: Builder, layer: Layer, source: Buffer, encoding: ops.Encoding) -> Buffer:
    if source.grid == encoding:
        return source
    ratio = np.array([source.grid.scale / encoding.scale])
    # Widening from 8 to 16 bits multiplies by about 256, on top of the operand's precision.
    bits = _operand_bits(builder, layer) + max(int(np.log2(ratio[0])), 0)
    multiplier, shift = as_fraction(ratio, bits, builder.scheme.greatest_shift)
    accumulator = Accumulator(np.ldexp(encoding.scale, -shift), source.grid.reach * multiplier)
    step = requantize_into(encoding, accumulator, _UNBOUNDED, builder.scheme)
    result = builder.scratch(layer.output, encoding, source.shape)
    builder.emit(ops.Sum((source.name,), (result.name,), layer.origins, step, (multiplier.item(),)))
    return result


def _requantizing(
    builder: Builder, layer: Layer, accumulator: Accumulator
) -> tuple[ops.Encoding, ops.Requantize]:
    encoding = reachable(builder.wanted(layer.output), accumulator.scales, builder.scheme)
    return encoding, requantize_into(encoding, accumulator, layer.bounds, builder.scheme)


def _accumulate(
    builder: Builder,
    layer: Layer,
    form: type[ops.AccumulatingOp],
    sources: Sequence[Buffer],
    accumulator: Accumulator,
    **fields: Any,
) -> None:
    encoding, step = _requantizing(builder, layer, accumulator)
    result = builder.result(layer.output, encoding)
    names = tuple(source.name for source in sources)
    builder.emit(form(names, (result.name,), layer.origins, step, **fields))
