"""The ops that only move values, as TFLite operators or as none at all."""

from math import prod

import numpy as np

from npu_workbench.base.arrays import Array, Shape
from npu_workbench.program import ops
from npu_workbench.quantize.exchange.tflite.draft import (
    Draft,
    Layout,
    arranged,
    channels_last,
    in_order,
)

_RESIZE = "RESIZE_NEAREST_NEIGHBOR"


def write_transpose(draft: Draft, op: ops.Transpose) -> None:
    tensor, layout = draft.held(op.inputs[0])
    turned = tuple(None if axis is None else op.order.index(axis) for axis in layout)
    draft.hold(op.outputs[0], tensor, turned)


def write_reshape(draft: Draft, op: ops.Reshape) -> None:
    """Values move only if axes are joined that do not follow each other in memory."""
    source, old, new = op.inputs[0], draft.shape(op.inputs[0]), draft.shape(op.outputs[0])
    tensor, held = draft.held(source)
    if (layout := _reshaped_layout(old, held, new)) is None:
        layout = channels_last(4)
        needed = _reshaped_layout(new, layout, old) if len(new) == 4 else None
        if needed is None:
            layout, needed = in_order(len(new)), in_order(len(old))
        tensor = draft.in_sequence(source, needed)
    draft.hold(op.outputs[0], tensor, layout)


def flatten_in_place(draft: Draft, op: ops.Reshape) -> Array:
    """For dense layers, whose weights can take any sequence. Gives the one that they need."""
    tensor, layout = draft.held(op.inputs[0])
    shape = draft.shape(op.inputs[0])
    draft.hold(op.outputs[0], tensor)
    return np.arange(prod(shape)).reshape(shape).transpose(_axes(layout)).ravel()


def _axes(layout: Layout) -> list[int]:
    return [axis for axis in layout if axis is not None]


def _reshaped_layout(old: Shape, layout: Layout, new: Shape) -> Layout | None:
    """NumPy knows when a view can be reshaped without a copy, and with which strides."""
    if old == new:
        return layout
    axes = _axes(layout)
    view = np.empty([old[axis] for axis in axes], bool).transpose(np.argsort(axes))
    try:
        strides = view.reshape(new, copy=False).strides
    except ValueError:
        return None
    long_axes = iter(sorted((a for a, n in enumerate(new) if n > 1), key=lambda a: -strides[a]))
    return tuple(next(long_axes) if size > 1 else axis for axis, size in enumerate(new))


def write_concat(draft: Draft, op: ops.Concat) -> None:
    layout = draft.handy_layout(max(op.inputs, key=lambda name: prod(draft.shape(name))))
    parts = [draft.laid_out(name, layout) for name in op.inputs]
    shape, axis = arranged(draft.shape(op.outputs[0]), layout), layout.index(op.axis)
    result = draft.moved("CONCATENATION", parts, shape, "ConcatenationOptions", axis=axis)
    draft.hold(op.outputs[0], result, layout)


def write_pad(draft: Draft, op: ops.Pad) -> None:
    layout = draft.handy_layout(op.inputs[0])
    pairs = np.transpose([arranged(ends, layout, added=0) for ends in (op.before, op.after)])
    shape = arranged(draft.shape(op.outputs[0]), layout)
    inputs, grid = [draft.laid_out(op.inputs[0], layout), pairs], draft.grid(op.outputs[0])
    if op.fill:
        inputs.append(draft.quantized_constant(np.array([op.fill * grid.scale]), grid))
    draft.hold(op.outputs[0], draft.moved("PADV2" if op.fill else "PAD", inputs, shape), layout)


def write_gather(draft: Draft, op: ops.Gather) -> None:
    inputs = [draft.laid_out(name, in_order(len(draft.shape(name)))) for name in op.inputs]
    result = draft.moved("GATHER", inputs, draft.shape(op.outputs[0]), "GatherOptions", axis=0)
    draft.hold(op.outputs[0], result)


def write_take(draft: Draft, op: ops.Take) -> None:
    source, indices = op.inputs[0], op.indices
    old, new = draft.shape(source), draft.shape(op.outputs[0])
    factor = len(indices) // old[op.axis]
    is_spatial = len(old) in (3, 4) and op.axis >= 2
    if (
        is_spatial
        and factor > 1
        and np.array_equal(indices, np.arange(old[op.axis]).repeat(factor))
    ):
        _repeat(draft, op)
        return
    layout = draft.handy_layout(source)
    x, shape, axis = draft.laid_out(source, layout), arranged(new, layout), layout.index(op.axis)
    steps = set(np.diff(indices).tolist()) or {1}
    begin, end, strides = [0] * len(shape), list(x.shape), [1] * len(shape)
    begin[axis], end[axis], strides[axis] = indices[0], indices[-1] + 1, min(steps)
    if steps == {1}:
        result = draft.moved("SLICE", [x, begin, shape], shape)
    elif len(steps) == 1 and min(steps) > 0:
        result = draft.moved(
            "STRIDED_SLICE", [x, begin, end, strides], shape, "StridedSliceOptions"
        )
    else:
        result = draft.moved("GATHER", [x, indices], shape, "GatherOptions", axis=axis)
    draft.hold(op.outputs[0], result, layout)


def _repeat(draft: Draft, op: ops.Take) -> None:
    """A program resizes an axis at a time, and Ethos-U both at once."""
    layout = channels_last(len(draft.shape(op.inputs[0])))
    x, shape = draft.laid_out(op.inputs[0], layout), arranged(draft.shape(op.outputs[0]), layout)
    last = draft.operators[-1] if draft.operators else None
    is_scratch = len({draft.program.buffers[name].tensor for name in op.inputs + op.outputs}) == 1
    if last and last.kind == _RESIZE and last.name == x.name and is_scratch:
        x = draft.take_back()
    result = draft.moved(_RESIZE, [x, shape[1:3]], shape, "ResizeNearestNeighborOptions")
    draft.hold(op.outputs[0], result, layout)
