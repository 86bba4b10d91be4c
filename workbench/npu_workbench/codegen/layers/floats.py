"""Float kernels: the nodes that have no integer form, as plain loops over row-major tensors."""

import re
from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np

from npu_workbench.base.arrays import Shape, resized
from npu_workbench.codegen.layers import float_moves
from npu_workbench.codegen.layers.expressions import EXACT, expression_of
from npu_workbench.codegen.layers.float_arrays import (
    FloatArrays,
    FloatKernel,
    ctype_of,
    loops_over,
    strides_of,
)
from npu_workbench.codegen.steps import CStep
from npu_workbench.codegen.syntax import C_TYPES, literal
from npu_workbench.codegen.views import TensorView, repeated
from npu_workbench.model.formulas import NORMS, norm_of
from npu_workbench.model.graph import Graph, Node, Tensor
from npu_workbench.model.operators import RESHAPES, reduced_axes, softmax_axes, window_of

# For each reduction: where its total starts, how that takes in a value a, and the result.
_REDUCTIONS = {
    "ReduceSum": ("0", "total + a", "total"),
    "ReduceMean": ("0", "total + a", "total / count"),
    "GlobalAveragePool": ("0", "total + a", "total / count"),
    "ReduceProd": ("1", "total * a", "total"),
    "ReduceL1": ("0", "total + (a < 0 ? -a : a)", "total"),
    "ReduceL2": ("0", "total + a * a", "sqrtf(total)"),
    "ReduceSumSquare": ("0", "total + a * a", "total"),
    "ReduceLogSum": ("0", "total + a", "logf(total)"),
    "ReduceMax": ("first", "a > total ? a : total", "total"),
    "ReduceMin": ("first", "a < total ? a : total", "total"),
    "ReduceLogSumExp": (
        "-INFINITY",
        "fmaxf(total, a) + log1pf(expf(-fabsf(total - a)))",
        "total",
    ),
}
_MOVES = (
    RESHAPES
    | {"Transpose", "Slice", "Split", "Concat", "Tile"}
    | {"Gather", "GatherElements", "GatherND", "ScatterND"}
)
_EXACT_OPS = EXACT.keys() | _MOVES | {"ArgMax", "ArgMin", "ReduceMax", "ReduceMin", "Clip", "TopK"}


def has_float_kernel(node: Node) -> bool:
    return all(map(is_storable, node.variables + node.writes)) and _kernel_for(node) is not None


def is_storable(tensor: Tensor) -> bool:
    return tensor.size > 0 and (tensor.is_float or tensor.dtype in C_TYPES)


def write_floats(
    step: CStep, graph: Graph, sources: Sequence[TensorView], results: Sequence[TensorView]
) -> None:
    """The views are those of the graph's inputs and outputs."""
    arrays = FloatArrays(step)
    for tensor, view in zip(graph.inputs, sources, strict=True):
        step.reads(name := arrays.name(tensor, "x"), view.storage)
        if tensor.name not in graph.consumers:
            step.body.append(f"(void){name};")
    for tensor, view in zip(graph.outputs, results, strict=True):
        known = replace(tensor, name="") if tensor.name not in graph.producers else None
        step.writes(y := arrays.name(known or tensor, "y"), view.storage)
        if known:
            step.body += repeated("i", tensor.size, f"{y}[i] = {arrays[tensor]}[i];")
    for node in graph.nodes:
        kernel = _kernel_for(node)
        assert kernel, "the coverage was checked"
        step.body += _scoped(kernel(node, arrays))
        step.is_exact &= node.op in _EXACT_OPS


def _kernel_for(node: Node) -> FloatKernel | None:
    if not all(is_storable(t) for t in node.reads if t.size):
        return None
    has_fixed_arguments = node.variables == node.reads[:1]
    in_float = node.output.is_float
    match node.op:
        case op if op in RESHAPES | {"Transpose", "Slice", "Split"} and has_fixed_arguments:
            return float_moves.strided_copy
        case "Concat":
            return float_moves.concat
        case "Gather":
            return float_moves.gather
        case "Tile" if has_fixed_arguments and len(node.inputs) == 2:
            return float_moves.tile
        case "GatherElements":
            return float_moves.gather_elements
        case "GatherND" | "ScatterND" if not node.argument("batch_dims"):
            is_plain = node.argument("reduction", "none") == "none"
            return float_moves.by_coordinates if is_plain else None
        case "LRN":
            return _local_response
        case "ArgMax" | "ArgMin":
            return _position
        case "TopK" if has_fixed_arguments and len(node.writes) == 2:
            return _top
        case "CumSum" if has_fixed_arguments:
            return _running_sum
        case "Softmax" | "LogSoftmax":
            return _softmax
        case "MatMul" | "Gemm" if in_float:
            return _matrix_product
        case "Conv":
            return _convolution
        case op if op in _REDUCTIONS and has_fixed_arguments:
            return _reduction if in_float or op in ("ReduceSum", "ReduceMax", "ReduceMin") else None
        case op if op in NORMS and has_fixed_arguments and len(node.writes) == 1:
            return _norm if node.argument("p", 2) == 2 else None
    return _elementwise if expression_of(node) else None


def _scoped(lines: list[str]) -> list[str]:
    return lines if lines[0].startswith("for") else ["{", *(f"    {line}" for line in lines), "}"]


def _elementwise(node: Node, arrays: FloatArrays) -> list[str]:
    y, expression = node.output, expression_of(node) or ""
    pairs = zip("abc", node.inputs, strict=False)
    inputs = {name: tensor for name, tensor in pairs if re.search(rf"\b{name}\b", expression)}
    strides = {name: strides_of(tensor.shape, y.rank) for name, tensor in inputs.items()}
    loops = loops_over(y.shape, strides_of(y.shape), *strides.values())
    return loops.around(
        *(
            f"const {ctype_of(t).name} {name} = {arrays[t]}[{loops.index(strides[name])}];"
            for name, t in inputs.items()
        ),
        f"{arrays[y]}[{loops.index(strides_of(y.shape))}] = ({ctype_of(y).name})({expression});",
    )


class _Rows:
    """Loops over the positions that a node keeps, and inside them over the axes that it spans."""

    def __init__(self, shape: Shape, axes: Sequence[int], *others: Shape) -> None:
        axes = [axis % len(shape) for axis in axes]
        kept = tuple(1 if axis in axes else size for axis, size in enumerate(shape))
        spanned = tuple(size // keep for size, keep in zip(shape, kept, strict=True))
        self._strides, self.count = strides_of(shape), prod(spanned)
        self.outer = loops_over(kept, self._strides, strides_of(kept), *others)
        self.inner = loops_over(spanned, self._strides, *others, counter="k")
        self.start, self.result = (
            self.outer.index(self._strides),
            self.outer.index(strides_of(kept)),
        )

    def index(self, strides: Shape = ()) -> str:
        return " + ".join(each.index(strides or self._strides) for each in (self.outer, self.inner))


def _reduction(node: Node, arrays: FloatArrays) -> list[str]:
    x, y = node.inputs[0], node.output
    axes = range(2, x.rank) if node.op == "GlobalAveragePool" else reduced_axes(node) or ()
    rows, ctype = _Rows(x.shape, axes), ctype_of(x).name
    start, taking, result = _REDUCTIONS[node.op]
    return rows.outer.around(
        f"{ctype} total = {start.replace('first', f'{arrays[x]}[{rows.start}]')};",
        *rows.inner.around(f"const {ctype} a = {arrays[x]}[{rows.index()}];", f"total = {taking};"),
        f"{arrays[y]}[{rows.result}] = {result.replace('count', str(rows.count))};",
    )


def _along(node: Node, axis: int, *statements: str) -> list[str]:
    """For each row along one axis, where `start`, `count` and `stride` tell its values."""
    x = node.inputs[0]
    axis %= x.rank
    sizes = f"const int32_t count = {x.shape[axis]}, stride = {prod(x.shape[axis + 1 :])};"
    start = "const int32_t start = i * count * stride + j;"
    inner = repeated("j", prod(x.shape[axis + 1 :]), start, *statements)
    return [sizes, *repeated("i", prod(x.shape[:axis]), *inner)]


def _position(node: Node, arrays: FloatArrays) -> list[str]:
    x = arrays[node.inputs[0]]
    beats = (">" if node.op == "ArgMax" else "<") + "=" * node.argument("select_last_index", 0)
    return _along(
        node,
        node.argument("axis", 0),
        "int32_t best = 0;",
        "for (int32_t k = 1; k < count; ++k) {",
        f"    best = {x}[start + k * stride] {beats} {x}[start + best * stride] ? k : best;",
        "}",
        f"{arrays[node.output]}[i * stride + j] = best;",
    )


def _top(node: Node, arrays: FloatArrays) -> list[str]:
    """By insertion. Of equal values, the earlier one comes first."""
    x, axis = arrays[node.inputs[0]], node.argument("axis", -1)
    (values, places), kept = (arrays[t] for t in node.writes), node.output.shape[axis]
    beats = ">" if node.argument("largest", 1) else "<"
    return _along(
        node,
        axis,
        f"const int32_t first = i * {kept} * stride + j, end = first + {kept} * stride;",
        "for (int32_t k = 0; k < count; ++k) {",
        f"    int32_t at = k < {kept} ? first + k * stride : end;",
        f"    const {ctype_of(node.output).name} a = {x}[start + k * stride];",
        f"    for (; at > first && a {beats} {values}[at - stride]; at -= stride) {{",
        "        if (at < end) {",
        f"            {values}[at] = {values}[at - stride];",
        f"            {places}[at] = {places}[at - stride];",
        "        }",
        "    }",
        "    if (at < end) {",
        f"        {values}[at] = a;",
        f"        {places}[at] = k;",
        "    }",
        "}",
    )


def _running_sum(node: Node, arrays: FloatArrays) -> list[str]:
    x, y = arrays[node.inputs[0]], arrays[node.output]
    place = "count - 1 - k" if node.argument("reverse") else "k"
    steps = [f"    total += {x}[at];", f"    {y}[at] = total;"]
    return _along(
        node,
        int(node.inputs[1].contents.item()),
        f"{ctype_of(node.output).name} total = 0;",
        "for (int32_t k = 0; k < count; ++k) {",
        f"    const int32_t at = start + ({place}) * stride;",
        *(steps[::-1] if node.argument("exclusive") else steps),
        "}",
    )


def _local_response(node: Node, arrays: FloatArrays) -> list[str]:
    x, y, size = arrays[node.inputs[0]], arrays[node.output], node.argument("size")
    bias, beta = (literal(node.argument(*each)) for each in (("bias", 1.0), ("beta", 0.75)))
    gain = literal(node.argument("alpha", 1e-4) / size)
    return _along(
        node,
        1,
        "for (int32_t c = 0; c < count; ++c) {",
        "    float power = 0;",
        f"    for (int32_t k = c - {(size - 1) // 2}; k <= c + {size // 2}; ++k) {{",
        f"        const float a = k >= 0 && k < count ? {x}[start + k * stride] : 0;",
        "        power += a * a;",
        "    }",
        "    const int32_t at = start + c * stride;",
        f"    {y}[at] = {x}[at] / powf({bias} + {gain} * power, {beta});",
        "}",
    )


def _softmax(node: Node, arrays: FloatArrays) -> list[str]:
    rows = _Rows(node.output.shape, softmax_axes(node))
    a, y = (f"{arrays[tensor]}[{rows.index()}]" for tensor in (node.inputs[0], node.output))
    result = "expf({} - largest) / total" if node.op == "Softmax" else "{} - largest - logf(total)"
    return rows.outer.around(
        "float largest = -INFINITY, total = 0;",
        *rows.inner.around(f"largest = fmaxf(largest, {a});"),
        *rows.inner.around(f"total += expf({a} - largest);"),
        *rows.inner.around(f"{y} = {result.format(a)};"),
    )


def _norm(node: Node, arrays: FloatArrays) -> list[str]:
    x, norm = node.inputs[0], norm_of([node])
    gain, bias = (
        Tensor.constant(f"{node.output.name}:{role}", values.astype(np.float32))
        for role, values in (("gain", norm.gain), ("bias", norm.bias))
    )
    strides = [strides_of(tensor.shape, x.rank) for tensor in (gain, bias)]
    rows = _Rows(x.shape, norm.axes, *strides)
    a, y = (f"{arrays[tensor]}[{rows.index()}]" for tensor in (x, node.output))
    scaling = f"{arrays[gain]}[{rows.index(strides[0])}] + {arrays[bias]}[{rows.index(strides[1])}]"
    epsilon = literal(max(float(norm.epsilon), 1e-30))
    return rows.outer.around(
        "float mean = 0, power = 0;",
        *(rows.inner.around(f"mean += {a} / {rows.count};") if norm.centres else ()),
        *rows.inner.around(f"power += ({a} - mean) * ({a} - mean);"),
        f"const float inverse = 1 / sqrtf(power / {rows.count} + {epsilon});",
        *rows.inner.around(f"{y} = ({a} - mean) * inverse * {scaling};"),
    )


def _matrix_product(node: Node, arrays: FloatArrays) -> list[str]:
    (a, b, *_), c, y = node.inputs, node.input(2), node.output
    # A vector counts as a row on the left, and as a column on the right.
    shapes, shape = [a.shape, b.shape], y.shape
    if b.rank == 1:
        shapes[1], shape = (*b.shape, 1), (*shape, 1)
    if a.rank == 1:
        shapes[0], shape = (1, *a.shape), (*shape[:-1], 1, shape[-1])
    left, right = (
        strides_of(sizes, len(shape))[:: -1 if node.argument(flag) else 1]
        for sizes, flag in zip(shapes, ("transA", "transB"), strict=True)
    )
    rows, columns = resized(left, -1, 0), resized(right, -2, 0)
    added = strides_of(c.shape, len(shape))
    loops = loops_over(shape, strides_of(shape), rows, columns, added)
    alpha, beta = (literal(float(node.argument(key, 1))) for key in ("alpha", "beta"))
    bias = f" + {beta} * {arrays[c]}[{loops.index(added)}]" if c.name else ""
    return loops.around(
        "float total = 0;",
        *repeated(
            "k",
            a.shape[0 if node.argument("transA") else -1],
            f"total += {arrays[a]}[{loops.index(rows)} + {left[-1]} * k] "
            f"* {arrays[b]}[{loops.index(columns)} + {right[-2]} * k];",
        ),
        f"{arrays[y]}[{loops.index(strides_of(shape))}] = {alpha} * total{bias};",
    )


def _convolution(node: Node, arrays: FloatArrays) -> list[str]:
    """In any number of dimensions."""
    (x, weights, *_), bias, y, window = node.inputs, node.input(2), node.output, window_of(node)
    filters, depth = weights.shape[0] // node.argument("group", 1), weights.shape[1]
    source = f"n * {x.shape[1]} + c / {filters} * {depth} + d"
    tap, target = f"c * {depth} + d", f"n * {y.shape[1]} + c"
    for axis, (size, kernel, count) in enumerate(
        zip(x.shape[2:], window.kernel, y.shape[2:], strict=True)
    ):
        source, tap = f"({source}) * {size} + p{axis}", f"({tap}) * {kernel} + k{axis}"
        target = f"({target}) * {count} + i{axis}"
    lines = repeated("d", depth, f"total += {arrays[x]}[{source}] * {arrays[weights]}[{tap}];")
    for axis, kernel in enumerate(window.kernel):
        position = f"{window.strides[axis]} * i{axis} + {window.dilations[axis]} * k{axis}"
        lines = repeated(
            f"k{axis}",
            kernel,
            f"const int32_t p{axis} = {position} - {window.pads_before[axis]};",
            f"if (p{axis} < 0 || p{axis} >= {x.shape[axis + 2]}) {{",
            "    continue;",
            "}",
            *lines,
        )
    start = f"{arrays[bias]}[c]" if bias.name else "0"
    lines = [f"float total = {start};", *lines, f"{arrays[y]}[{target}] = total;"]
    counters = ("n", "c", *(f"i{axis}" for axis in range(y.rank - 2)))
    for counter, count in reversed(list(zip(counters, y.shape, strict=True))):
        lines = repeated(counter, count, *lines)
    return lines
