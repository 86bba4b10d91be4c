"""An integer program as a PyTorch module."""

from collections.abc import Mapping, Sequence
from functools import reduce
from math import log
from typing import assert_never

import numpy as np
import onnx
import torch
from msgspec.structs import replace
from torch import Tensor
from torch.nn import Module, ModuleList

from npu_workbench.base.arrays import Shape
from npu_workbench.base.errors import InputError
from npu_workbench.base.wording import abridged
from npu_workbench.engines import reference
from npu_workbench.program import ops
from npu_workbench.program.program import Program
from npu_workbench.quantize.scheme import FLOAT_OUTPUT_OPS, Scheme
from npu_workbench.quantize.training import arithmetic
from npu_workbench.quantize.training.weights import TrainedLayer

_MOST_NAMED = 5
_Unweighted = ops.BroadcastOp | ops.RowOp | ops.SumPool | ops.MatMul | ops.Resample
_Trainable = ops.PlainOp | ops.Constant | ops.Float


class TrainedNetwork(Module):
    """Takes a batch for each input, and gives a batch for every buffer."""

    def __init__(self, program: Program, scheme: Scheme) -> None:
        super().__init__()
        floats = [op for op in program.ops if isinstance(op, ops.Float)]
        self._axes = {op.outputs: axes for op in floats if (axes := _softmax_axes(op, program))}
        others = (op for op in program.ops if not isinstance(op, _Trainable))
        if untrainable := [*others, *(op for op in floats if op.outputs not in self._axes)]:
            raise InputError(_refusal(untrainable, program))
        self._program = program
        self._layers = {
            op.outputs: TrainedLayer(op, program, scheme)
            for op in program.ops
            if isinstance(op, ops.Weighted)
        }
        if not self._layers:
            raise InputError("The model has no quantized weights, so there is nothing to train.")
        self.layers = ModuleList(self._layers.values())

    def forward(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        values, samples = dict(inputs), len(next(iter(inputs.values())))
        for op in self._program.ops:
            if isinstance(op, ops.Constant):
                zero_point = self._program.encoding(op.outputs[0]).zero_point
                result = torch.tensor(op.values.astype("float32")) - zero_point
                values[op.outputs[0]] = result.expand(samples, *result.shape)
            elif isinstance(op, _Trainable):
                values[op.outputs[0]] = self._run(op, [values[name] for name in op.inputs])
        return values

    def program(self) -> Program:
        rounded = {outputs: layer.rounded() for outputs, layer in self._layers.items()}
        steps = tuple(rounded.get(op.outputs, op) for op in self._program.ops)
        return replace(self._program, ops=steps)

    def restrain(self, progress: float) -> None:
        for layer in self._layers.values():
            layer.restrain(progress)

    def logits_of(self, output: str) -> tuple[str, Shape] | None:
        """The buffer and the axes of a batch that a final Softmax normalises."""
        op = next(op for op in self._program.ops if output in op.outputs)
        return (op.inputs[0], self._axes[op.outputs]) if op.outputs in self._axes else None

    def _run(self, op: ops.PlainOp | ops.Float, operands: list[Tensor]) -> Tensor:
        program, x = self._program, operands[0]
        output = program.buffers[op.outputs[0]]
        match op:
            case ops.Float():
                logs = x - x.logsumexp(self._axes[op.outputs], keepdim=True)
                return logs.exp() if op.operator == "Softmax" else logs
            case ops.Quantize():
                return arithmetic.quantize(x, op, output.grid.zero_point)
            case ops.Dequantize():
                return x * program.encoding(op.inputs[0]).scale
            case ops.Weighted():
                return self._layers[op.outputs].forward(x)
            case ops.Accumulating():
                dtype = arithmetic.exact_type(op.requantize.accumulator_bound)
                total = _accumulate(op, [each.to(dtype) for each in operands], output.shape)
                return arithmetic.requantize(total, op.requantize, output.grid.zero_point)
            case ops.MaxPool():
                lowest = output.grid.lowest - output.grid.zero_point
                return arithmetic.windows(x, op.window, output.shape, lowest).amax(-1)
            case ops.Lookup():
                source = program.encoding(op.inputs[0])
                return arithmetic.look_up(x, op.levels, source, output.grid.zero_point)
            case ops.Extremum():
                aligned = arithmetic.aligned(operands, len(output.shape))
                return reduce(torch.maximum if op.is_largest else torch.minimum, aligned)
            case ops.Gather():
                return x[0][operands[1].long().clamp(-x.shape[1], x.shape[1] - 1)]
            case ops.Concat():
                return torch.cat(operands, op.axis + 1)
            case ops.Reshape():
                return x.reshape(len(x), *output.shape)
            case ops.Transpose():
                return x.permute(0, *(axis + 1 for axis in op.order))
            case ops.Take():
                return x.index_select(op.axis + 1, torch.tensor(op.indices))
            case ops.Pad():
                return arithmetic.pad(x, op.before, op.after, op.fill)
        assert_never(op)


def _accumulate(op: _Unweighted, operands: list[Tensor], shape: Shape) -> Tensor:
    first, *others = arithmetic.aligned(operands, len(shape))
    match op:
        case ops.SumPool():
            return arithmetic.windows(first, op.window, shape).sum(-1)
        case ops.Product():
            return first * others[0]
        case ops.Sum():
            terms = (m * x for m, x in zip(op.multipliers[1:], others, strict=True))
            return sum(terms, op.multipliers[0] * first)
        case ops.MatMul():
            return first @ others[0]
        case ops.PRelu():
            return first * torch.where(first < 0, others[0], op.unit)
        case ops.Resample():
            taps = first.movedim(op.axis + 1, -1)[..., torch.tensor(op.indices)]
            return (taps * torch.tensor(op.weights)).sum(-1).movedim(-1, op.axis + 1)
    smooth = _smooth(op, first, others)
    rows = zip(*(x.detach().long().numpy() for x in operands), strict=True)
    exact = torch.tensor(np.stack([reference.accumulate(op, row, shape) for row in rows]))
    return torch.add(exact, (smooth - smooth.detach()).double())


def _smooth(
    op: ops.Quotient | ops.Magnitude | ops.RowOp, x: Tensor, others: list[Tensor]
) -> Tensor:
    """What the op's integers approximate, for its gradient."""
    match op:
        case ops.Quotient():
            return torch.div(x * (1 << op.shift), torch.where(others[0] == 0, 1, 2 * others[0]))
        case ops.Magnitude():
            terms = ((m * v).square() for m, v in zip(op.multipliers, (x, *others), strict=True))
            return sum(terms, torch.tensor(op.epsilon + 1.0)).sqrt()
        case ops.Normalise():
            spread = x - x.mean(op.axis + 1, keepdim=True) if op.centres else x
            power = spread.square().sum(op.axis + 1, keepdim=True)
            units = spread * (power + op.epsilon / 4**op.fraction_bits).rsqrt()
            gains = op.gains * 2.0 ** (ops.UNIT_BITS - ops.GAIN_BITS)
            return torch.mul(units, arithmetic.per_channel(gains, op.requantize.axis, x))
        case ops.IntegerSoftmax():
            step = log(op.fine[0] / max(op.fine[1], 1))
            return (x * step).softmax(op.axis + 1) * 2.0**ops.SHARE_BITS
    assert_never(op)


def _softmax_axes(op: ops.Float, program: Program) -> Shape:
    """Those of a batch, or none for any other op."""
    if isinstance(op, ops.Softmax):
        return tuple(axis + 1 for axis in op.axes)
    if op.operator not in FLOAT_OUTPUT_OPS:
        return ()
    nodes = onnx.load_from_string(op.model.tobytes()).graph.node
    node, *others = (node for node in nodes if node.op_type != "Cast")
    axis = next((each.i for each in node.attribute if each.name == "axis"), -1)
    return () if others else (axis % len(program.buffers[op.inputs[0]].shape) + 1,)


def _refusal(untrainable: Sequence[ops.BaseOp], program: Program) -> str:
    def kind(op: ops.BaseOp) -> str:
        return op.operator if isinstance(op, ops.Float) else type(op).__name__

    names = [f"{kind(op)} '{program.buffers[op.outputs[0]].tensor}'" for op in untrainable]
    return (
        f"Fine-tuning cannot train through {abridged(names, _MOST_NAMED)}, which this target runs "
        "in float or as a loop. Fix the node if it falls back, or cut the model before it."
    )
