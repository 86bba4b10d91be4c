"""TFLite has no operator for a table, so the function in it is recognised by its values."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.model.graph import Node
from npu_workbench.model.tflite.records import Scales, TfliteTensor
from npu_workbench.program import ops
from npu_workbench.quantize.exchange.tflite.draft import Draft, NoForm, grid_of, int8_grid
from npu_workbench.quantize.lower.builder import TFLITE_GRIDS


@dataclass(frozen=True)
class _Function:
    values: Callable[[Array], Array]
    write: Callable[[Draft, TfliteTensor, ops.Encoding], TfliteTensor]


def write_lookup(draft: Draft, op: ops.Lookup, node: Node | None) -> None:
    """`node` is the last of those that the table stands for."""
    source, result = (draft.program.encoding(name) for name in (op.inputs[0], op.outputs[0]))
    int8_grid(source)  # A table of 16 bits has no form, whatever its function.
    grid = int8_grid(result)
    points = (np.arange(source.lowest, source.highest + 1) - source.zero_point) * source.scale

    def errors(function: _Function) -> Array:
        with np.errstate(all="ignore"):
            levels = result.nearest(np.nan_to_num(function.values(points)))
        return np.asarray(np.abs(levels.astype(np.int64) - op.table))

    best = min((*_functions_of(node), *_FUNCTIONS), key=lambda each: errors(each).sum())
    if errors(best).max() > 1:
        raise NoForm
    x, layout = draft.held(op.inputs[0])
    draft.hold(op.outputs[0], best.write(draft, x, grid), layout)


def _operator(
    kind: str, table: str = "", **options: object
) -> Callable[[Draft, TfliteTensor, ops.Encoding], TfliteTensor]:
    return lambda draft, x, grid: draft.add(kind, [x], x.shape, grid, table, **options)


def _squashed(
    kind: str, op_type: str, draft: Draft, x: TfliteTensor, grid: ops.Encoding
) -> TfliteTensor:
    return draft.requantized(draft.add(kind, [x], x.shape, TFLITE_GRIDS[op_type]), grid)


def _swish(draft: Draft, x: TfliteTensor, grid: ops.Encoding) -> TfliteTensor:
    gate = draft.add("LOGISTIC", [x], x.shape, TFLITE_GRIDS["Sigmoid"])
    return draft.add("MUL", [x, gate], x.shape, grid, "MulOptions")


def _ramp(
    slope: float, middle: float, draft: Draft, x: TfliteTensor, grid: ops.Encoding
) -> TfliteTensor:
    """A HardSigmoid, as a 1×1 depthwise convolution whose results saturate at 0 and 1."""
    rows = draft.reshaped(x, (1, math.prod(x.shape[:-2]), *(1, *x.shape)[-2:]))
    channels, scale, zero = rows.shape[3], np.array([slope]), np.zeros(1, np.int64)
    weight_scale, bias_scale = scale / 127, scale / 127 * grid_of(x).scale
    inputs = [
        rows,
        draft.constant(
            "slope", np.full((1, 1, 1, channels), 127, np.int8), Scales(weight_scale, zero)
        ),
        draft.constant(
            "middle",
            np.full(channels, np.rint(middle / bias_scale), np.int32),
            Scales(bias_scale, zero),
        ),
    ]
    top = min((grid.highest - grid.zero_point) * grid.scale, 1)
    unit = int8_grid(ops.Encoding(top / 255, 0, 8, signed=False))
    options = {"padding": "VALID", "stride_h": 1, "stride_w": 1, "depth_multiplier": 1}
    kind, table = "DEPTHWISE_CONV_2D", "DepthwiseConv2DOptions"
    return draft.requantized(draft.add(kind, inputs, rows.shape, unit, table, **options), grid)


def _functions_of(node: Node | None) -> Iterator[_Function]:
    """Those with parameters, which the values alone would not tell exactly."""
    if node and node.op == "LeakyRelu":
        alpha = node.argument("alpha", 0.01)
        write = _operator("LEAKY_RELU", "LeakyReluOptions", alpha=alpha)
        yield _Function(lambda x: np.where(x < 0, alpha * x, x), write)
    if node and node.op == "HardSigmoid" and (slope := node.argument("alpha", 0.2)) > 0:
        middle = node.argument("beta", 0.5)
        yield _Function(lambda x: (slope * x + middle).clip(0, 1), partial(_ramp, slope, middle))


def _sigmoid(x: Array) -> Array:
    return np.asarray(1 / (1 + np.exp(-x)))


def _gelu(x: Array) -> Array:
    return np.asarray(x * (1 + np.vectorize(math.erf)(x / math.sqrt(2))) / 2)


_FUNCTIONS = (
    _Function(_sigmoid, partial(_squashed, "LOGISTIC", "Sigmoid")),
    _Function(np.tanh, partial(_squashed, "TANH", "Tanh")),
    _Function(lambda x: x * (x / 6 + 0.5).clip(0, 1), _operator("HARD_SWISH")),
    _Function(lambda x: x * _sigmoid(x), _swish),
    _Function(_gelu, _operator("GELU", "GeluOptions")),
    _Function(lambda x: np.where(x < 0, np.expm1(x), x), _operator("ELU")),
    _Function(np.abs, _operator("ABS")),
    _Function(np.exp, _operator("EXP")),
    _Function(np.log, _operator("LOG")),
    _Function(lambda x: x**-0.5, _operator("RSQRT")),
)
