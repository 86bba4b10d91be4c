"""Float kernels that only move values, of any type."""

from math import prod

import numpy as np

from npu_workbench.base.arrays import Shape, resized
from npu_workbench.codegen.layers.float_arrays import FloatArrays, loops_over, strides_of
from npu_workbench.codegen.views import repeated
from npu_workbench.model.graph import Node, Tensor
from npu_workbench.model.operators import RESHAPES


def _copy(
    shape: Shape, x: str, source: tuple[Shape, int], y: str, target: tuple[Shape, int]
) -> list[str]:
    """Each side has its strides and its start."""
    loops = loops_over(shape, source[0], target[0])
    return loops.around(f"{y}[{loops.index(*target)}] = {x}[{loops.index(*source)}];")


def strided_copy(node: Node, arrays: FloatArrays) -> list[str]:
    x, lines = node.inputs[0], []
    strides, start = strides_of(x.shape), 0
    if node.op in RESHAPES:
        strides = strides_of(node.output.shape)
    elif node.op == "Transpose":
        strides = tuple(strides[axis] for axis in node.argument("perm", range(x.rank)[::-1]))
    elif node.op == "Slice":
        starts, ends = node.argument("starts"), node.argument("ends")
        axes, steps = (
            node.argument("axes", range(len(ends))),
            node.argument("steps", [1] * len(ends)),
        )
        for axis, *limits in zip(axes, starts, ends, steps, strict=True):
            kept = range(x.shape[axis])[slice(*limits)]
            start += kept.start * strides[axis]
            strides = resized(strides, axis, strides[axis] * kept.step)
    for y in node.writes:
        lines += _copy(y.shape, arrays[x], (strides, start), arrays[y], (strides_of(y.shape), 0))
        if node.op == "Split":
            start += y.shape[axis := node.argument("axis", 0)] * strides[axis]
    return lines


def concat(node: Node, arrays: FloatArrays) -> list[str]:
    y, axis, start, lines = node.output, node.argument("axis"), 0, []
    for x in (tensor for tensor in node.reads if tensor.size):
        target = (strides_of(y.shape), start)
        lines += _copy(x.shape, arrays[x], (strides_of(x.shape), 0), arrays[y], target)
        start += x.shape[axis] * target[0][axis]
    return lines


def gather(node: Node, arrays: FloatArrays) -> list[str]:
    (x, indices), y = node.inputs, arrays[node.output]
    axis = node.argument("axis", 0) % x.rank
    rows, width = x.shape[axis], prod(x.shape[axis + 1 :])
    row = f"{arrays.step.kernel('row_within')}({arrays[indices]}[j], {rows})"
    copy = f"{y}[({indices.size} * i + j) * {width} + k] = {arrays[x]}[start + k];"
    start = f"const int32_t start = ({rows} * i + {row}) * {width};"
    picks = repeated("j", indices.size, start, *repeated("k", width, copy))
    return repeated("i", prod(x.shape[:axis]), *picks)


def tile(node: Node, arrays: FloatArrays) -> list[str]:
    x, y = node.inputs[0], node.output
    sizes = zip(x.shape, y.shape, strict=True)
    shape = tuple(each for own, whole in sizes for each in (whole // own, own))
    source = tuple(each for stride in strides_of(x.shape) for each in (0, stride))
    return _copy(shape, arrays[x], (source, 0), arrays[y], (strides_of(shape), 0))


def gather_elements(node: Node, arrays: FloatArrays) -> list[str]:
    (x, indices), y, axis = node.inputs, node.output, node.argument("axis", 0)
    own, others = strides_of(y.shape), resized(strides_of(x.shape), axis, 0)
    loops, within = loops_over(y.shape, own, others), arrays.step.kernel("row_within")
    row = f"{within}({arrays[indices]}[{loops.index(own)}], {x.shape[axis]})"
    source = f"{loops.index(others)} + {strides_of(x.shape)[axis]} * {row}"
    return loops.around(f"{arrays[y]}[{loops.index(own)}] = {arrays[x]}[{source}];")


def by_coordinates(node: Node, arrays: FloatArrays) -> list[str]:
    """GatherND and ScatterND."""
    (x, indices, *updates), y = node.inputs, arrays[node.output]
    depth = indices.shape[-1]
    width = prod(x.shape[depth:])
    if indices.is_constant:
        places = np.ravel_multi_index(
            indices.contents.reshape(-1, depth).T, x.shape[:depth], "wrap"
        )
        narrowest = np.int16 if x.size <= np.iinfo(np.int16).max else np.int32
        starts = Tensor.constant(f"{node.output.name}:starts", np.array(width * places, narrowest))
        start = f"{arrays[starts]}[i]"
    else:
        within = arrays.step.kernel("row_within")
        start = " + ".join(
            f"{stride} * {within}({arrays[indices]}[{depth} * i + {axis}], {x.shape[axis]})"
            for axis, stride in enumerate(strides_of(x.shape)[:depth])
        )
    lines, copy = [], f"{y}[{width} * i + k] = {arrays[x]}[start + k];"
    if updates:
        lines = repeated("i", x.size, f"{y}[i] = {arrays[x]}[i];")
        copy = f"{y}[start + k] = {arrays[updates[0]]}[{width} * i + k];"
    each = (f"const int32_t start = {start};", *repeated("k", width, copy))
    return lines + repeated("i", indices.size // depth, *each)
