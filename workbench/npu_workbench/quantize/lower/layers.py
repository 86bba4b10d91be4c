"""Each kind of layer as integer ops."""

from collections.abc import Mapping
from typing import Any, assert_never

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.affine import Affine, norm_affine
from npu_workbench.model.layers import Kind, Layer
from npu_workbench.model.operators import window_of
from npu_workbench.program import ops
from npu_workbench.quantize.lower import arithmetic, movement, reductions
from npu_workbench.quantize.lower.builder import Builder
from npu_workbench.quantize.lower.recurrent import lower_recurrent
from npu_workbench.quantize.lower.scales import (
    Accumulator,
    Weights,
    as_fraction,
    quantize_weights,
)
from npu_workbench.quantize.lower.steps import accumulate


def lower(builder: Builder, layer: Layer, affines: Mapping[str, Affine]) -> None:
    match layer.kind:
        case Kind.SCALE if normalises_an_input(builder, layer, affines[layer.name]):
            _input_stage(builder, layer, affines[layer.name])
        case Kind.CONV | Kind.DECONV | Kind.DENSE | Kind.SCALE:
            _weighted(builder, layer, affines[layer.name])
        case Kind.SUM | Kind.CLAMP:
            arithmetic.lower_sum(builder, layer)
        case Kind.PRODUCT:
            arithmetic.lower_product(builder, layer)
        case Kind.MATMUL:
            arithmetic.lower_matrix_product(builder, layer)
        case Kind.QUOTIENT:
            arithmetic.lower_quotient(builder, layer)
        case Kind.PRELU:
            arithmetic.lower_prelu(builder, layer)
        case Kind.MAGNITUDE:
            arithmetic.lower_magnitude(builder, layer)
        case Kind.TABLE:
            arithmetic.lower_table(builder, layer)
        case Kind.AVERAGE | Kind.MAX_POOL:
            reductions.lower_pool(builder, layer)
        case Kind.REDUCE:
            reductions.lower_reduction(builder, layer)
        case Kind.RESAMPLE:
            reductions.lower_resampling(builder, layer)
        case Kind.NORM:
            reductions.lower_norm(builder, layer, affines.get(layer.name) or norm_affine(layer))
        case Kind.SOFTMAX:
            reductions.lower_softmax(builder, layer)
        case Kind.RECURRENT:
            lower_recurrent(builder, layer)
        case Kind.CONCAT | Kind.EXTREMUM:
            movement.lower_merge(builder, layer)
        case Kind.MOVE | Kind.PAD:
            movement.lower_move(builder, layer)
        case Kind.EMBEDDING:
            movement.lower_embedding(builder, layer)
        case Kind.OTHER:
            # An accelerator rounds every tensor. Our own C need not, between float kernels.
            is_accelerated = builder.scheme.falls_back_in_float
            builder.add_float(layer.nodes, layer.inputs, layer.outputs, quantized=is_accelerated)
        case _:
            assert_never(layer.kind)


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
    accumulate(builder, layer, forms[layer.kind], [source], accumulator, **fields)


def normalises_an_input(builder: Builder, layer: Layer, affine: Affine) -> bool:
    is_first = layer.kind is Kind.SCALE and layer.inputs[0].name not in builder.graph.producers
    return is_first and builder.scheme.normalisation_bits is not None and bool(affine.weights.all())


def _input_stage(builder: Builder, layer: Layer, affine: Affine) -> None:
    """Normalise in float before quantizing, so that the raw input's offset costs no range."""
    assert builder.scheme.normalisation_bits
    encoding = builder.chosen(layer.output)
    gains, bits = np.abs(affine.weights) / encoding.scale, builder.scheme.normalisation_bits
    # A faint signal needs more gain than the multiplier holds, which costs nothing in float.
    excess = np.ceil(np.log2(gains / ((1 << bits) - 1))).clip(0).astype(np.int64)
    multipliers, shifts = as_fraction(np.ldexp(gains, -excess), bits, builder.scheme.greatest_shift)
    builder.emit(
        ops.Quantize(
            (layer.inputs[0].name,),
            (builder.result(layer.output, encoding).name,),
            layer.origins,
            offset=((affine.bias + encoding.scale / 2) / affine.weights).astype(np.float32),
            gain=(np.sign(affine.weights) * np.ldexp(multipliers, excess - shifts)).astype(
                np.float32
            ),
            axis=layer.channel_axis,
            low=int(encoding.nearest(layer.bounds[0])),
            high=int(encoding.nearest(layer.bounds[1])),
        )
    )
