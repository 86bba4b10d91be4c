"""An integer program as a PyTorch module."""

from collections.abc import Mapping, Sequence
from typing import assert_never

import onnx
import torch
from msgspec.structs import replace
from torch import Tensor
from torch.nn import Module, ModuleList

from npu_workbench.base.arrays import Shape
from npu_workbench.base.errors import InputError
from npu_workbench.base.wording import abridged
from npu_workbench.program import ops
from npu_workbench.program.program import Program
from npu_workbench.quantize.scheme import FLOAT_OUTPUT_OPS, Scheme
from npu_workbench.quantize.training import arithmetic
from npu_workbench.quantize.training.weights import TrainedLayer

_MOST_NAMED = 5


class TrainedNetwork(Module):
    """Takes a batch for each input, and gives a batch for every buffer."""

    def __init__(self, program: Program, scheme: Scheme) -> None:
        super().__init__()
        floats = [op for op in program.ops if isinstance(op, ops.Float)]
        self._axes = {op.outputs: axes for op in floats if (axes := _softmax_axes(op, program))}
        if untrainable := [op for op in floats if op.outputs not in self._axes]:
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
        values = dict(inputs)
        for op in self._program.ops:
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

    def _run(self, op: ops.Op, operands: list[Tensor]) -> Tensor:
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
                return arithmetic.look_up(x, op.table, source, output.grid.zero_point)
            case ops.Concat():
                return torch.cat(operands, op.axis + 1)
            case ops.Reshape():
                return x.reshape(len(x), *output.shape)
            case ops.Transpose():
                return x.permute(0, *(axis + 1 for axis in op.order))
            case ops.Take():
                return x.index_select(op.axis + 1, torch.tensor(op.indices))
            case ops.Pad():
                return arithmetic.pad(x, op.before, op.after)
        assert_never(op)


def _accumulate(
    op: ops.Sum | ops.Product | ops.SumPool, operands: list[Tensor], shape: Shape
) -> Tensor:
    if isinstance(op, ops.SumPool):
        return arithmetic.windows(operands[0], op.window, shape).sum(-1)
    first, *others = arithmetic.aligned(operands, len(shape))
    if isinstance(op, ops.Product):
        return first * others[0]
    terms = (multiplier * x for multiplier, x in zip(op.multipliers[1:], others, strict=True))
    return sum(terms, op.multipliers[0] * first)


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


def _refusal(untrainable: Sequence[ops.Float], program: Program) -> str:
    names = [f"{op.operator} '{program.buffers[op.outputs[0]].tensor}'" for op in untrainable]
    return (
        f"Fine-tuning cannot train through {abridged(names, _MOST_NAMED)}, which this "
        "target runs in float. Fix the node if it falls back, or cut the model before it."
    )
