"""Softmax of quantized values, without the exp and the sum of floats that differ by machine."""

from math import log

import numpy as np

from npu_workbench.base.arrays import Array, Shape
from npu_workbench.engines.draft import GraphDraft
from npu_workbench.model.graph import Node
from npu_workbench.model.operators import softmax_axes
from npu_workbench.program import ops

_UNIT = 2**30
"""The weight of the largest input. Truncating the others then costs less than float32 does."""
_LEAST_EXPONENT = -45 * log(2)
"""Smaller factors become zero, so no result is subnormal: some processors flush those."""
_OPSET_WITH_AXES_INPUT = 18


def exact_softmax(node: Node, source: str, result: str, grid: ops.Encoding) -> ops.Softmax:
    """`source` holds the dequantized values of `grid`."""
    axes = softmax_axes(node)
    digits = np.arange(1 << -(-grid.bits // 2))
    coarse, fine = _UNIT * _decay(digits * len(digits) * grid.scale), _decay(digits * grid.scale)
    model = _model(np.outer(coarse, fine).ravel(), grid.scale, axes, node.opset)
    return ops.Softmax((source,), (result,), node.origins, "Softmax", model, axes, coarse, fine)


def integer_decays(grid: ops.Encoding) -> tuple[Array, Array]:
    """The tables of an IntegerSoftmax."""
    digits = np.arange(1 << -(-grid.bits // 2))
    coarse, fine = (np.exp(-digits * place * grid.scale) for place in (len(digits), 1))
    unit = 2**ops.SHARE_BITS
    return np.rint(unit * coarse).astype(np.int32), np.rint(unit * fine).astype(np.int32)


def _decay(distances: Array) -> Array:
    return np.where(-distances < _LEAST_EXPONENT, 0, np.exp(-distances)).astype(np.float32)


def _model(table: Array, scale: float, axes: Shape, opset: int) -> Array:
    draft = GraphDraft(max(opset, ops.OLDEST_OPSET))
    x, along = draft.input("float32"), draft.constant(axes, np.int64)
    if opset >= _OPSET_WITH_AXES_INPUT:
        largest = draft.node("ReduceMax", x, along)
    else:
        largest = draft.node("ReduceMax", x, axes=axes)
    distance = draft.node("Div", draft.node("Sub", largest, x), draft.constant(scale, np.float32))
    steps = draft.cast(draft.node("Round", distance), np.int32)
    weights = draft.node("Gather", draft.constant(table, np.float32), steps)
    total = draft.node("ReduceSum", draft.cast(weights, np.int64), along)
    draft.output(draft.node("Div", weights, draft.cast(total, np.float32)))
    return np.frombuffer(draft.encoded(), np.uint8)
