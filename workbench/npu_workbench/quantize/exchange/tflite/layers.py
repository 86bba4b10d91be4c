"""The ops with weights or windows, as TFLite operators with the same weights and scales."""

from collections.abc import Sequence
from math import inf, prod
from typing import Any

import numpy as np

from npu_workbench.base.arrays import Array, Shape
from npu_workbench.base.geometry import Window
from npu_workbench.model.tflite.records import Scales, TfliteTensor
from npu_workbench.model.tflite.translation import CLAMPS
from npu_workbench.model.tflite.weighted import same_pads
from npu_workbench.program import ops
from npu_workbench.quantize.exchange.tflite.draft import (
    Draft,
    Layout,
    NoForm,
    arranged,
    channels_last,
    grid_of,
)

_FUSED = {"NONE": (-inf, inf)} | {name: CLAMPS[name] for name in ("RELU", "RELU6", "RELU_N1_TO_1")}
_LONGEST_FREE_STRIDE = 3
"""Ethos-U takes longer ones only without padding, and in a depthwise convolution not at all."""
_LARGEST_WEIGHT = 127
_FINEST_SCALE = 1e-20
"""A dead channel's may be 0, which no runtime accepts."""


def write_convolution(draft: Draft, op: ops.Conv) -> None:
    weights = op.weights.reshape(*op.weights.shape[:2], *_planar(op.window).kernel)
    channels = draft.shape(op.inputs[0])[1]
    x, window = _windowed(draft, op.inputs[0], op.window)
    window |= _dilations(op.window)
    if op.groups == channels > 1:
        _depthwise(draft, op, x, weights.transpose(1, 2, 3, 0), window)
    else:
        constants = _constants(draft, op, weights.transpose(0, 2, 3, 1), axis=0)
        write_activated(draft, op, "CONV_2D", [x, *constants], "Conv2DOptions", **window)


def _depthwise(
    draft: Draft, op: ops.Accumulating, x: TfliteTensor, weights: Array, window: dict[str, Any]
) -> None:
    inputs = [x, *_constants(draft, op, weights, axis=3)]
    window |= {"depth_multiplier": weights.shape[3] // x.shape[3]}
    write_activated(draft, op, "DEPTHWISE_CONV_2D", inputs, "DepthwiseConv2DOptions", **window)


def write_transposed_convolution(draft: Draft, op: ops.ConvTranspose) -> None:
    window, layout = _planar(op.window), channels_last(len(draft.shape(op.inputs[0])))
    if op.groups > 1 or window.is_dilated:
        raise NoForm("it has groups or dilation")
    x, wanted = draft.laid_out(op.inputs[0], layout), arranged(draft.shape(op.outputs[0]), layout)
    plane, before = np.array(wanted[1:3]), window.pads_before
    is_same = same_pads(wanted[1:3], window.kernel, window.strides)[0] == before
    if is_same := is_same and (plane == np.multiply(x.shape[1:3], window.strides)).all():
        shape = wanted
    else:
        uncropped = plane + before + np.maximum(window.pads_after, 0)
        shape = (wanted[0], *uncropped.tolist(), wanted[3])
    kernels = op.weights.reshape(*op.weights.shape[:2], *window.kernel).transpose(0, 2, 3, 1)
    weights, bias = _constants(draft, op, kernels, axis=0)
    options = {"padding": "SAME" if is_same else "VALID", **_strides(window.strides)}
    grid, inputs = draft.grid(op.outputs[0]), [shape, weights, x, bias]
    result = draft.add("TRANSPOSE_CONV", inputs, shape, grid, "TransposeConvOptions", **options)
    if shape != wanted:
        result = draft.moved("SLICE", [result, (0, *before, 0), wanted], wanted)
    hold_clamped(draft, op, result, layout)


def write_dense(draft: Draft, op: ops.Dense, sequence: Array | None) -> None:
    """`sequence` is that of the inputs, where they were flattened as they lay."""
    source, shape = op.inputs[0], draft.shape(op.outputs[0])
    last, layout = len(shape) - 1, draft.handy_layout(source)
    layout = (*(axis for axis in layout if axis != last), last)
    weights = op.weights if sequence is None else op.weights[:, sequence]
    inputs = [draft.in_sequence(source, layout), *_constants(draft, op, weights, axis=0)]
    rows = (prod(shape[:-1]), shape[-1])
    write_activated(draft, op, "FULLY_CONNECTED", inputs, "FullyConnectedOptions", layout, rows)


def write_scale(draft: Draft, op: ops.Scale) -> None:
    """A 1×1 depthwise convolution has a weight and a bias for each channel, and MUL has not."""
    source, shape = op.inputs[0], draft.shape(op.inputs[0])
    layout, step = draft.handy_layout(source), op.requantize
    if max(op.weights.size, step.offset.size, step.multiplier.size) > 1:
        axis = step.axis % len(shape)
        layout = (*(each for each in layout if each != axis), axis)
    *lead, width, channels = (1, 1, *arranged(shape, layout))
    x = draft.laid_out(source, layout, (1, prod(lead), width, channels))
    weights = np.broadcast_to(op.weights.ravel(), channels)
    # Each channel has a scale of its own, so any weight can become the largest.
    stretch = np.where(np.abs(weights) > _LARGEST_WEIGHT, np.abs(weights) / _LARGEST_WEIGHT, 1)
    narrowed = np.rint(weights / stretch).reshape(1, 1, 1, -1)
    inputs = [x, *_constants(draft, op, narrowed, axis=3, stretch=stretch)]
    window = {"padding": "VALID", "depth_multiplier": 1, **_strides((1, 1))}
    kind, table = "DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions"
    write_activated(draft, op, kind, inputs, table, layout, x.shape, **window)


def write_sum_pool(draft: Draft, op: ops.SumPool) -> None:
    """TFLite's own pool cannot change the scale, but MEAN and a convolution with ones can."""
    source, window = op.inputs[0], _planar(op.window)
    shape = draft.shape(source)
    axes = zip(op.window.kernel, op.window.strides, shape[2:], strict=True)
    is_whole = all(size == kernel or kernel == stride == 1 for kernel, stride, size in axes)
    keeps_scale = draft.grid(source) == draft.grid(op.outputs[0])
    if is_whole and not any(window.pads):
        _reduce(draft, op)
    elif window.is_dilated or (not keeps_scale and max(window.strides) <= _LONGEST_FREE_STRIDE):
        x, options = _windowed(draft, source, op.window)
        _depthwise(
            draft, op, x, np.ones((1, *window.kernel, shape[1])), options | _dilations(window)
        )
    else:
        write_average(draft, op, source, op.window, counts_pads=True)


def _reduce(draft: Draft, op: ops.SumPool) -> None:
    source, output, step = op.inputs[0], op.outputs[0], op.requantize
    shape, count = draft.shape(source), prod(op.window.kernel)
    layout = channels_last(len(shape))
    if len(shape) == 4 and shape[1] == 1:  # A reduction of any axes. Ethos-U wants a batch of 1.
        layout = (1, *(axis for axis in draft.handy_layout(source) if axis != 1))
    axes = [layout.index(axis) for axis, size in enumerate(op.window.kernel, 2) if size > 1]
    gain = np.ldexp(step.multiplier[0], -step.shift[0]) * draft.grid(output).scale
    kind = "SUM" if gain / draft.grid(source).scale > count**-0.5 else "MEAN"
    inputs, pooled = (
        [draft.laid_out(source, layout), sorted(axes)],
        arranged(draft.shape(output), layout),
    )
    result = draft.add(kind, inputs, pooled, draft.grid(output), "ReducerOptions", keep_dims=True)
    hold_clamped(draft, op, result, layout)


def write_average(
    draft: Draft, op: ops.Accumulating, source: str, window: Window, counts_pads: bool
) -> None:
    """TFLite's pool leaves SAME padding out of its count, and counts what an operator padded."""
    x, options = _windowed(draft, source, window, may_be_same=not counts_pads)
    if any(window.pads) and not counts_pads and options["padding"] != "SAME":
        raise NoForm("it leaves out padding that is not SAME")
    layout = channels_last(len(draft.shape(source)))
    shape = arranged(draft.shape(op.outputs[0]), layout)
    hold_clamped(draft, op, _pool(draft, "AVERAGE_POOL_2D", x, shape, window, options), layout)


def write_max_pool(draft: Draft, op: ops.MaxPool) -> None:
    if op.window.is_dilated:
        raise NoForm("it is dilated")
    x, options = _windowed(draft, op.inputs[0], op.window, pads_lowest=True)
    layout = channels_last(len(draft.shape(op.inputs[0])))
    shape = arranged(draft.shape(op.outputs[0]), layout)
    draft.hold(op.outputs[0], _pool(draft, "MAX_POOL_2D", x, shape, op.window, options), layout)


def _pool(
    draft: Draft, kind: str, x: TfliteTensor, shape: Shape, window: Window, options: dict[str, Any]
) -> TfliteTensor:
    height, width = _planar(window).kernel
    return draft.moved(
        kind, [x], shape, "Pool2DOptions", filter_height=height, filter_width=width, **options
    )


def _planar(window: Window) -> Window:
    if len(window.kernel) == 2:
        return window
    steps = ((1, *each) for each in (window.kernel, window.strides, window.dilations))
    return Window(*steps, *((0, *each) for each in (window.pads_before, window.pads_after)))


def _windowed(
    draft: Draft, source: str, window: Window, may_be_same: bool = True, pads_lowest: bool = False
) -> tuple[TfliteTensor, dict[str, Any]]:
    """The input and the options. Padding that is not TFLite's SAME takes an operator."""
    x = draft.laid_out(source, channels_last(len(draft.shape(source))))
    window, plane = _planar(window), np.array(x.shape[1:3])
    padded = plane + window.pads_before + window.pads_after
    counts = (padded - window.reach) // window.strides + 1
    # A window that fills its axis never takes a step.
    strides = tuple(np.where(padded == window.reach, 1, window.strides).tolist())
    is_same = same_pads(x.shape[1:3], window.reach, window.strides)[0] == window.pads_before
    is_same &= (counts == -(-plane // window.strides)).all()
    if any(window.pads) and may_be_same and is_same and max(window.strides) <= _LONGEST_FREE_STRIDE:
        return x, {"padding": "SAME", **_strides(window.strides)}
    if any(window.pads):
        pairs = [(0, 0), *zip(window.pads_before, window.pads_after, strict=True), (0, 0)]
        shape, lowest = (x.shape[0], *padded.tolist(), x.shape[3]), grid_of(x).lowest
        if pads_lowest and grid_of(x).zero_point != lowest:
            value = draft.constant("lowest", np.array([lowest], np.int8), x.scales)
            x = draft.moved("PADV2", [x, pairs, value], shape)
        else:
            x = draft.moved("PAD", [x, pairs], shape)
    return x, {"padding": "VALID", **_strides(strides)}


def _strides(strides: Shape) -> dict[str, int]:
    return {"stride_h": strides[0], "stride_w": strides[1]}


def _dilations(window: Window) -> dict[str, int]:
    height, width = _planar(window).dilations
    return {"dilation_h_factor": height, "dilation_w_factor": width}


def _constants(
    draft: Draft, op: ops.Accumulating, weights: Array, axis: int, stretch: Array | float = 1.0
) -> tuple[TfliteTensor, TfliteTensor]:
    """Weights and bias, with the scales from which a runtime derives the op's multipliers."""
    step, channels = op.requantize, weights.shape[axis]
    if weights.min() < -_LARGEST_WEIGHT - 1 or weights.max() > _LARGEST_WEIGHT:
        raise NoForm("its weights have more than 8 bits")
    gains = np.ldexp(step.multiplier.astype(np.float64), -step.shift)
    offsets = step.offset if step.rounds else step.offset - 0.5 / np.maximum(gains, _FINEST_SCALE)
    bias = np.broadcast_to(np.rint(offsets / stretch), channels)
    if np.abs(bias).max() > np.iinfo(np.int32).max:
        raise NoForm("its bias has more than 32 bits")
    source, result = (draft.grid(name).scale for name in (op.inputs[0], op.outputs[0]))
    scales = np.broadcast_to(np.maximum(gains * stretch * result / source, _FINEST_SCALE), channels)
    zeros = np.zeros(channels, np.int64)
    return (
        draft.constant("weights", weights.astype(np.int8), Scales(scales, zeros, axis)),
        draft.constant("bias", bias.astype(np.int32), Scales(scales * source, zeros)),
    )


def write_activated(
    draft: Draft,
    op: ops.Accumulating,
    kind: str,
    inputs: Sequence[TfliteTensor],
    table: str,
    layout: Layout | None = None,
    shape: Shape | None = None,
    **options: Any,
) -> None:
    """Add the operator, with the op's clamp as its activation if TFLite has that one."""
    output, levels = op.outputs[0], _levels(draft, op)
    layout = channels_last(len(draft.shape(output))) if layout is None else layout
    shape, grid = shape or arranged(draft.shape(output), layout), draft.grid(output)
    activation = _activation(grid, levels)
    options["fused_activation_function"] = activation or "NONE"
    result = draft.add(kind, inputs, shape, grid, table, **options)
    if activation:
        draft.hold(output, result, layout)
    else:
        hold_clamped(draft, op, result, layout)


def _levels(draft: Draft, op: ops.Accumulating) -> tuple[int, int]:
    """The ends of the op's clamp, as the file stores them."""
    output = op.outputs[0]
    move = draft.grid(output).zero_point - draft.program.encoding(output).zero_point
    return op.requantize.low + move, op.requantize.high + move


def _activation(grid: ops.Encoding, levels: tuple[int, int]) -> str | None:
    clamps = ((name, grid.nearest(np.array(ends)).tolist()) for name, ends in _FUSED.items())
    return next((name for name, ends in clamps if tuple(ends) == levels), None)


def hold_clamped(draft: Draft, op: ops.Accumulating, x: TfliteTensor, layout: Layout) -> None:
    """End an op whose operator has no activation, and may have another scale."""
    grid = draft.grid(op.outputs[0])
    x = draft.requantized(x, grid)
    ends = zip(("MAXIMUM", "MINIMUM"), _levels(draft, op), (grid.lowest, grid.highest), strict=True)
    for kind, level, end in ends:
        if level != end:
            limit = draft.constant("limit", np.array([level], np.int8), x.scales)
            x = draft.moved(kind, [x, limit], x.shape)
    draft.hold(op.outputs[0], x, layout)
