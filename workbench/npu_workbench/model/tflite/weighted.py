"""TFLite's operators with weights or windows, as ONNX nodes."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from npu_workbench.base.arrays import Shape
from npu_workbench.model.graph import ABSENT, Tensor
from npu_workbench.model.tflite.translation import Translation, Untranslatable, channels_first

_PLANAR = channels_first(4)
_LAST_AXIS_FIRST = (3, 0, 1, 2)

# The inputs of a fused LSTM. Its gates come as input, forget, cell, output; ONNX has i, o, f, c.
_INPUT_WEIGHTS, _RECURRENT_WEIGHTS, _BIASES = (1, 4, 2, 3), (5, 8, 6, 7), (12, 15, 13, 14)
_STATE = (18, 19)
_LSTM_EXTRAS = {"peepholes": 10, "a projection": 16, "layer normalisation": 21}


def same_pads(plane: Shape, reach: Shape, strides: Shape) -> tuple[Shape, Shape]:
    """Those of SAME padding, before and after. An odd one goes at the end."""
    axes = zip(plane, reach, strides, strict=True)
    totals = [max((size - 1) // step * step + span - size, 0) for size, span, step in axes]
    return tuple(total // 2 for total in totals), tuple(-(-total // 2) for total in totals)


def _strides(at: Translation) -> Shape:
    if min(strides := (at.option("stride_h"), at.option("stride_w"))) < 1:
        raise ValueError("its strides must be positive.")
    return strides


def _window(at: Translation, plane: Shape, kernel: Shape) -> dict[str, Any]:
    dilations = (at.option("dilation_h_factor", 1), at.option("dilation_w_factor", 1))
    reach = tuple((size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True))
    before, after = same_pads(plane, reach, _strides(at))
    pads = before + after if at.option("padding") == "SAME" else (0,) * 4
    window = {"kernel_shape": kernel, "strides": _strides(at), "pads": pads}
    return window | {"dilations": dilations} if dilations != (1, 1) else window


def _convolution(weight_order: Shape, at: Translation) -> None:
    x, weights = at.real(0, _PLANAR), at.real(1, weight_order)
    window, groups = _window(at, x.shape[2:], weights.shape[2:]), x.shape[1] // weights.shape[1]
    result = at.node("Conv", x, weights, *_bias(at, 2), group=groups, **window)
    at.give(at.activated(result), _PLANAR)


def _bias(at: Translation, position: int) -> list[Tensor]:
    return [at.real(position)] if at.has(position) else []


def _transposed_convolution(at: Translation) -> None:
    x, weights = at.real(2, _PLANAR), at.real(1, _LAST_AXIS_FIRST)
    plane, kernel, strides = tuple(at.integers(0)[1:3]), weights.shape[2:], _strides(at)
    before = same_pads(plane, kernel, strides)[0] if at.option("padding") == "SAME" else (0, 0)
    spare = (np.array(x.shape[2:]) - 1) * strides + kernel - before - plane
    result = at.node(
        "ConvTranspose",
        x,
        weights,
        *_bias(at, 3),
        kernel_shape=kernel,
        strides=strides,
        pads=(*before, *spare.clip(min=0).tolist()),
        output_padding=tuple((-spare).clip(min=0).tolist()),
    )
    at.give(at.activated(result), _PLANAR)


def _pool(op_type: str, at: Translation) -> None:
    x, kernel = at.real(0, _PLANAR), (at.option("filter_height"), at.option("filter_width"))
    window = _window(at, x.shape[2:], kernel)
    if kernel == x.shape[2:] and not any(window["pads"]):
        op_type, window = f"Global{op_type}", {}
    at.give(at.activated(at.node(op_type, x, **window)), _PLANAR)


def _fully_connected(at: Translation) -> None:
    if at.option("weights_format"):
        raise Untranslatable("its weights are shuffled")
    source, (_, depth) = at.input(0), at.input(1).shape
    if at.option("keep_num_dims") and source.rank != 2:
        result = at.node("MatMul", at.real(0), at.real(1, (1, 0)))
        result = at.node("Add", result, at.real(2)) if at.has(2) else result
    else:
        rows = at.reshaped(at.in_sequence(0), (source.size // depth, depth))
        result = at.node("Gemm", rows, at.real(1), *_bias(at, 2), transB=1)
    at.give(at.activated(result))


def _batch_matmul(at: Translation) -> None:
    def operand(position: int, is_transposed: bool) -> Tensor:
        *stack, rows, columns = range(at.input(position).rank)
        return at.real(position, (*stack, columns, rows) if is_transposed else None)

    at.give(at.node("MatMul", operand(0, at.option("adj_x")), operand(1, at.option("adj_y"))))


def _resize(mode: str, at: Translation) -> None:
    x = at.real(0, _PLANAR)
    form = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    if at.option("align_corners") or at.option("half_pixel_centers"):
        origin = "align_corners" if at.option("align_corners") else "half_pixel"
        form = {"coordinate_transformation_mode": origin, "nearest_mode": "round_prefer_ceil"}
    sizes = at.constant([*x.shape[:2], *at.integers(1)])
    at.give(at.node("Resize", x, ABSENT, ABSENT, sizes, mode=mode, **form), _PLANAR)


def _lstm(at: Translation) -> None:
    """A sequence starts from zeros, as in the converter's source. A single step is a stream's."""
    if extras := [name for name, position in _LSTM_EXTRAS.items() if at.has(position)]:
        raise Untranslatable(f"it has {' and '.join(extras)}")
    if not at.has(1) or at.option("fused_activation_function") != "TANH":
        raise Untranslatable("its gates are not the usual ones")
    if at.option("diagonal_recurrent_tensors"):
        raise Untranslatable("its recurrent weights are diagonal")

    def gates(positions: Shape) -> Tensor:
        return at.node("Unsqueeze", at.node("Concat", *map(at.real, positions), axis=0), first)

    first, order = at.constant([0]), (0, 1, 2) if at.option("time_major") else (1, 0, 2)
    x, biases, width = at.real(0, order), gates(_BIASES), at.input(1).shape[0]
    biases = at.node("Concat", biases, at.constant(np.zeros(biases.shape), "float32"), axis=1)
    weights = gates(_INPUT_WEIGHTS), gates(_RECURRENT_WEIGHTS)
    if x.shape[0] == 1:
        steps = _lstm_step(at, x, *weights, biases)
    else:
        steps = at.node("LSTM", x, *weights, biases, hidden_size=width)
    at.give(at.reshaped(at.rounded(steps, at.operator.name), (*x.shape[:2], width)), order)


def _lstm_step(at: Translation, *inputs: Tensor) -> Tensor:
    variables = [at.variable(position) for position in _STATE]
    before = [at.rounded(at.reshaped(each, (1, *each.shape)), each.name) for each in variables]
    width = variables[0].shape[-1]
    step, hidden, cell = at.node_with(3, "LSTM", *inputs, ABSENT, *before, hidden_size=width)
    cell = at.rounded(cell, variables[1].name)
    if (limit := at.option("cell_clip")) > 0 and not at.result.is_quantized:
        cell = at.node("Clip", cell, *(at.constant(end, "float32") for end in (-limit, limit)))
    at.carry(variables[0], at.rounded(hidden, variables[0].name))
    at.carry(variables[1], cell)
    return step


WEIGHTED: dict[str, Callable[[Translation], None]] = {
    "CONV_2D": partial(_convolution, _PLANAR),
    "DEPTHWISE_CONV_2D": partial(_convolution, _LAST_AXIS_FIRST),
    "TRANSPOSE_CONV": _transposed_convolution,
    "AVERAGE_POOL_2D": partial(_pool, "AveragePool"),
    "MAX_POOL_2D": partial(_pool, "MaxPool"),
    "FULLY_CONNECTED": _fully_connected,
    "BATCH_MATMUL": _batch_matmul,
    "RESIZE_BILINEAR": partial(_resize, "linear"),
    "RESIZE_NEAREST_NEIGHBOR": partial(_resize, "nearest"),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": _lstm,
}
