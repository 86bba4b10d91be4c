"""The ops that combine values without weights, as TFLite operators."""

from collections.abc import Sequence
from functools import reduce
from math import prod

import numpy as np

from npu_workbench.base.arrays import Shape
from npu_workbench.model.graph import Node
from npu_workbench.model.operators import window_of
from npu_workbench.model.tflite.records import TfliteTensor
from npu_workbench.program import ops
from npu_workbench.quantize.exchange.tflite.draft import (
    Draft,
    Layout,
    NoForm,
    arranged,
    channels_last,
    in_order,
    int8_grid,
)
from npu_workbench.quantize.exchange.tflite.layers import (
    hold_clamped,
    write_activated,
    write_average,
)
from npu_workbench.quantize.lower.builder import TFLITE_GRIDS
from npu_workbench.quantize.lower.scales import encoding_for

_BILINEAR = {
    "half_pixel": {"half_pixel_centers": True},
    "pytorch_half_pixel": {"half_pixel_centers": True},
    "align_corners": {"align_corners": True},
    "asymmetric": {},
}


def write_constant(draft: Draft, op: ops.Constant) -> None:
    """Its readers take any scale, so one of 16 bits is rounded to 8."""
    buffer = draft.program.buffers[op.outputs[0]]
    real, grid = buffer.real(op.values), buffer.grid
    if grid.bits > 8:
        grid = encoding_for((real.min(), real.max()), 8, symmetric=False)
    draft.hold(buffer.name, draft.quantized_constant(real, int8_grid(grid)))


def write_sum(draft: Draft, op: ops.Sum) -> None:
    match np.sign(op.multipliers).tolist():
        case [1]:
            hold_clamped(draft, op, *draft.held(op.inputs[0]))
        case [-1]:
            x, layout = draft.held(op.inputs[0])
            zero = draft.quantized_constant(np.zeros(1), draft.grid(op.inputs[0]))
            write_activated(draft, op, "SUB", [zero, x], "SubOptions", layout, x.shape)
        case [0 | 1, second]:
            write_pairwise(draft, op, "SUB" if second < 0 else "ADD")
        case signs:
            raise NoForm(f"it has {len(signs)} terms")


def write_pairwise(draft: Draft, op: ops.Accumulating, kind: str) -> None:
    operands, layout = _broadcasting(draft, op)
    write_activated(draft, op, kind, operands, f"{kind.title()}Options", layout)


def write_prelu(draft: Draft, op: ops.PRelu) -> None:
    (x, slope), layout = _broadcasting(draft, op)
    result = draft.add("PRELU", [x, slope], x.shape, draft.grid(op.outputs[0]))
    hold_clamped(draft, op, result, layout)


def write_extremum(draft: Draft, op: ops.Extremum) -> None:
    def extreme(a: TfliteTensor, b: TfliteTensor) -> TfliteTensor:
        kind = "MAXIMUM" if op.is_largest else "MINIMUM"
        return draft.moved(kind, [a, b], np.broadcast_shapes(a.shape, b.shape))

    operands, layout = _broadcasting(draft, op)
    draft.hold(op.outputs[0], reduce(extreme, operands), layout)


def _broadcasting(draft: Draft, op: ops.BaseOp) -> tuple[list[TfliteTensor], Layout]:
    """The operands in one layout, that of the largest."""
    rank = len(draft.shape(op.outputs[0]))
    whole = [name for name in op.inputs if len(draft.shape(name)) == rank]
    flowing = [name for name in whole if draft.held(name)[0].data is None] or whole
    layout = draft.handy_layout(max(flowing, key=lambda name: prod(draft.shape(name))))

    def operand(name: str) -> TfliteTensor:
        missing = rank - len(shape := draft.shape(name))
        own = tuple(axis - missing for axis in layout if axis is not None and axis >= missing)
        return draft.laid_out(name, own, arranged((1,) * missing + shape, layout))

    return list(map(operand, op.inputs)), layout


def write_matrix_product(draft: Draft, op: ops.MatMul) -> None:
    """Attention multiplies by a transposed matrix, which the operator can read as it lies."""
    left, right = op.inputs
    *stack, rows, columns = in_order(len(draft.shape(right)))
    is_turned = draft.handy_layout(right)[-1] == rows
    inputs = [
        draft.laid_out(left, in_order(len(draft.shape(left)))),
        draft.laid_out(right, (*stack, columns, rows) if is_turned else (*stack, rows, columns)),
    ]
    shape, grid = draft.shape(op.outputs[0]), draft.grid(op.outputs[0])
    result = draft.add("BATCH_MATMUL", inputs, shape, grid, "BatchMatMulOptions", adj_y=is_turned)
    hold_clamped(draft, op, result, in_order(len(shape)))


def softmax_of(draft: Draft, source: str, axes: Shape) -> tuple[TfliteTensor, Layout]:
    shape = draft.shape(source)
    others = (axis for axis in draft.handy_layout(source) if axis not in axes)
    layout, count = (*others, *axes), prod(shape[axis] for axis in axes)
    x = draft.laid_out(source, layout, (prod(shape) // count, count) if len(axes) > 1 else None)
    grid = TFLITE_GRIDS["Sigmoid"]
    return draft.add("SOFTMAX", [x], x.shape, grid, "SoftmaxOptions", beta=1.0), layout


def write_resampling(draft: Draft, steps: Sequence[ops.Resample], node: Node | None) -> None:
    """A program takes one axis at a time, and TFLite the whole node."""
    source, op = steps[0].inputs[0], steps[-1]
    old, new = draft.shape(source), draft.shape(op.outputs[0])
    if node is None or len(old) not in (3, 4) or old[:2] != new[:2]:
        raise NoForm
    if node.op == "AveragePool" and not node.argument("count_include_pad"):
        write_average(draft, op, source, window_of(node), counts_pads=False)
        return
    if node.argument("mode") != "linear" or node.argument("antialias"):
        raise NoForm
    is_old = node.op == "Upsample" or node.opset < 11
    origin = node.argument(
        "coordinate_transformation_mode", "asymmetric" if is_old else "half_pixel"
    )
    if origin not in _BILINEAR:
        raise NoForm(f"it samples as {origin}")
    layout = channels_last(len(old))
    x, shape = draft.laid_out(source, layout), arranged(new, layout)
    inputs, table = [x, shape[1:3]], "ResizeBilinearOptions"
    result = draft.moved("RESIZE_BILINEAR", inputs, shape, table, **_BILINEAR[origin])
    hold_clamped(draft, op, result, layout)


def write_extreme_position(draft: Draft, op: ops.Float, node: Node | None) -> None:
    if node is None or node.argument("select_last_index"):
        raise NoForm("it selects the last of equal values")
    rank = len(draft.shape(op.inputs[0]))
    axis = node.argument("axis", 0) % rank
    x = draft.laid_out(op.inputs[0], (*(each for each in range(rank) if each != axis), axis))
    kind, table = f"ARG_{op.operator[3:].upper()}", f"{op.operator}Options"
    result = draft.add(kind, [x, rank - 1], x.shape[:-1], "int32", table, output_type="INT32")
    draft.hold(op.outputs[0], result)
