"""An RNN, GRU or LSTM node as one integer op for each direction.

Nothing inside it needs calibration: gates and states have enough bits for any value.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import ceil, log2
from typing import Literal, cast

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.affine import Affine
from npu_workbench.model.graph import ABSENT, Tensor
from npu_workbench.model.layers import Layer
from npu_workbench.program import ops
from npu_workbench.program.program import Buffer
from npu_workbench.quantize.lower.builder import Builder
from npu_workbench.quantize.lower.scales import (
    Accumulator,
    Weights,
    quantize_weights,
    requantize_into,
)
from npu_workbench.quantize.lower.steps import names, recoded, reshaped, taken
from npu_workbench.quantize.scheme import WIDE_BITS, Scheme

GATE_GRID = ops.Encoding(2.0**-ops.STATE_BITS, 0, bits=32, signed=True)
_LEAST_WEIGHT_BITS = 8
"""Narrower weights are for what an accelerator runs."""


@dataclass(frozen=True, eq=False)
class Projection:
    """The weights of all gates on the input, or on the hidden state, in one direction."""

    affine: Affine
    direction: int
    is_hidden: bool
    source: ops.Encoding
    bits: int
    scheme: Scheme


Rounding = Callable[[Projection], tuple[Weights, Array]]
"""Gives the integer weights and the bias."""


def to_nearest(part: Projection) -> tuple[Weights, Array]:
    weights = quantize_weights(part.affine, part.bits, part.source, GATE_GRID, part.scheme)
    return weights, part.affine.bias


def lower_recurrent(builder: Builder, layer: Layer, rounding: Rounding = to_nearest) -> None:
    node, graph = layer.head, builder.graph
    needed = {*graph.consumers, *(tensor.name for tensor in graph.outputs)}
    results = {place: t for place, t in enumerate(node.outputs) if t.name in needed}
    # Scratch buffers are named after the layer's first output, so that is finished last.
    outputs = tuple(results.get(place, ABSENT) for place in range(len(node.outputs)))
    layer = Layer(layer.kind, (replace(node, outputs=outputs),))
    runs = [
        _direction(builder, layer, direction, results, rounding)
        for direction in range(node.inputs[1].shape[0])
    ]
    for place, tensor in reversed(results.items()):
        parts = [reshaped(builder, layer, run[place], _split(run[place])) for run in runs]
        whole = parts[0]
        if len(parts) > 1:
            whole = builder.scratch(layer.output, whole.grid, (whole.shape[0], 2, *whole.shape[2:]))
            builder.emit(ops.Concat(names(parts), (whole.name,), layer.origins, axis=1))
        if builder.precision.tensor_bits(tensor) < WIDE_BITS:
            whole = recoded(builder, layer, whole, builder.chosen(tensor))
        result = builder.result(tensor, whole.grid)
        builder.emit(ops.Reshape((whole.name,), (result.name,), layer.origins))


def _split(states: Buffer) -> tuple[int, ...]:
    """[steps, directions, batch, size]"""
    return (states.shape[0] if len(states.shape) == 3 else 1, 1, *states.shape[-2:])


def _direction(
    builder: Builder, layer: Layer, direction: int, results: dict[int, Tensor], rounding: Rounding
) -> dict[int, Buffer]:
    """What it gives for each of the node's outputs that is needed."""
    node, x = layer.head, builder.integer(layer.head.inputs[0])
    (steps, batch, _), size = x.shape, node.inputs[2].shape[-1]
    shifts = [
        _state_shift(builder, node.input(5)),
        _state_shift(builder, node.input(6), *([results[2]] if 2 in results else [])),
    ]
    grids = [ops.Encoding(2.0 ** (n - ops.STATE_BITS), 0, WIDE_BITS, signed=True) for n in shifts]
    states = [
        _first_state(builder, layer, node.input(5 + place), direction, grids[place], (batch, size))
        for place in range(1 + (node.op == "LSTM"))
    ]
    bits = max(builder.precision.weight_bits(layer), _LEAST_WEIGHT_BITS)
    scheme, sources = builder.scheme.unrestricted, (x.grid, grids[0])
    parts = [
        Projection(affine, direction, bool(place), sources[place], bits, scheme)
        for place, affine in enumerate(_affines(layer, direction))
    ]
    weights, biases = zip(*map(rounding, parts), strict=True)
    accumulator = Accumulator(
        scales=np.hstack([g.scale * w.scales for g, w in zip(sources, weights, strict=True)]),
        bounds=np.hstack([g.reach * w.gains for g, w in zip(sources, weights, strict=True)]),
        bias=np.hstack(biases),
        axis=-1,
    )
    limit = ops.GATE_LIMIT * GATE_GRID.scale
    hidden = builder.scratch(layer.output, grids[0], (steps if 0 in results else 1, batch, size))
    cell = [builder.scratch(layer.output, grids[1], (batch, size))] if 2 in results else []
    is_reversed = bool(direction) or node.argument("direction") == "reverse"
    builder.emit(
        ops.Recurrent(
            names([x, *states]),
            names([hidden, *cell]),
            layer.origins,
            cast(Literal["RNN", "GRU", "LSTM"], node.op),
            input_weights=weights[0].integers,
            hidden_weights=weights[1].integers,
            weight_scales=np.hstack([each.scales for each in weights]),
            weight_bits=bits,
            requantize=requantize_into(GATE_GRID, accumulator, (-limit, limit), scheme),
            tanh=_tanh_table(),
            hidden_shift=shifts[0],
            cell_shift=shifts[1],
            is_reversed=is_reversed,
            resets_first=node.op == "GRU" and not node.argument("linear_before_reset"),
        )
    )
    found = {0: hidden} | dict(enumerate(cell, start=2))
    if 1 in results:
        last = np.array([0 if is_reversed else hidden.shape[0] - 1])
        found[1] = taken(builder, layer, hidden, 0, last)
    return found


def _affines(layer: Layer, direction: int) -> list[Affine]:
    node = layer.head
    weights = [node.inputs[place].contents[direction].astype(np.float32) for place in (1, 2)]
    biases = np.zeros((2, len(weights[0])))
    if node.input(3).name:
        biases += node.inputs[3].contents[direction].reshape(2, -1)
    return [Affine(*pair) for pair in zip(weights, biases, strict=True)]


def _state_shift(builder: Builder, *tensors: Tensor) -> int:
    """How many whole bits a state needs. A hidden one has none, unless it starts beyond 1."""
    peaks = (
        float(np.abs(t.contents).max()) if t.is_constant else max(map(abs, builder.wanted(t).span))
        for t in tensors
        if t.name
    )
    return min(ceil(log2(max([1.0, *peaks]))), ops.STATE_BITS - 1)


def _first_state(
    builder: Builder,
    layer: Layer,
    tensor: Tensor,
    direction: int,
    grid: ops.Encoding,
    shape: tuple[int, int],
) -> Buffer:
    if tensor.name and not tensor.is_constant:
        own = taken(builder, layer, builder.finest(tensor), 0, np.array([direction]))
        return reshaped(builder, layer, recoded(builder, layer, own, grid), shape)
    values = grid.nearest(tensor.contents[direction] if tensor.name else np.zeros(shape))
    buffer = builder.scratch(layer.output, grid, shape)
    builder.emit(ops.Constant((), (buffer.name,), layer.origins, values))
    return buffer


def _tanh_table() -> Array:
    steps = np.arange(ops.TANH_POINTS) - ops.TANH_POINTS // 2
    levels = np.tanh(steps * 2.0 ** (ops.TANH_SHIFT - ops.STATE_BITS)) * 2**ops.STATE_BITS
    return np.asarray(np.rint(levels).clip(-32767, 32767), np.int16)
