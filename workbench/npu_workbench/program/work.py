"""How much each op computes, for the cost models."""

from math import prod
from typing import assert_never

from npu_workbench.program import ops
from npu_workbench.program.program import Program


def multiply_accumulates(op: ops.IntegerOp, program: Program) -> int:
    """Counted as vendors do: for convolutions and matrix products."""
    results = prod(program.buffers[op.outputs[0]].shape)
    match op:
        case ops.Conv() | ops.Dense():
            return results * prod(op.weights.shape[1:])
        case ops.ConvTranspose():
            sources = prod(program.buffers[op.inputs[0]].shape)
            return sources * len(op.weights) // op.groups * prod(op.window.kernel)
        case ops.MatMul():
            return results * program.buffers[op.inputs[0]].shape[-1]
        case ops.Recurrent():
            return prod(program.buffers[op.inputs[0]].shape[:2]) * weight_count(op)
        case _ if isinstance(op, _WithoutProducts):
            return 0
    assert_never(op)


def weight_count(op: ops.Op) -> int:
    if isinstance(op, ops.Recurrent):
        return op.input_weights.size + op.hidden_weights.size
    return op.weights.size if isinstance(op, ops.Weighted) else 0


_WithoutProducts = (
    ops.Quantize | ops.Dequantize | ops.Constant | ops.Scale | ops.SumPool | ops.Resample
) | (ops.Lookup | ops.BroadcastOp | ops.RowOp | ops.MovingOp)
