"""One layer's weights, bias and scale as parameters, and the integer op that they round to."""

import numpy as np
import torch
from msgspec.structs import replace
from torch import Tensor
from torch.nn import Module, Parameter

from npu_workbench.program import ops
from npu_workbench.program.program import Program
from npu_workbench.quantize.lower.scales import (
    Accumulator,
    Weights,
    largest_offset,
    requantize_into,
    weight_range,
)
from npu_workbench.quantize.scheme import Scheme
from npu_workbench.quantize.training import arithmetic

# What one unit of each parameter is worth, so that a single learning rate suits them all.
_BIAS_SHARE_OF_RANGE = 1 / 32
_GAIN_NEPERS = 0.1
_FIXING_PHASE = (0.3, 0.85)
"""The shares of the training between which the weights are fixed."""


class TrainedLayer(Module):
    """The parameters are departures from the op that it starts with, so they begin as zeros."""

    def __init__(self, op: ops.WeightedOp, program: Program, scheme: Scheme) -> None:
        super().__init__()
        self._op, self._scheme = op, scheme
        self._source, self._output = program.encoding(op.inputs[0]), program.buffers[op.outputs[0]]
        self._limits = weight_range(op.weight_bits, scheme)
        self._first_weights = torch.tensor(op.weights.astype(np.float32))
        ratios = self._source.scale * op.weight_scales / self._output.grid.scale
        rounding = np.rint(0.5 / ratios) if scheme.rounds_in_offset else 0
        self._first_ratios = torch.tensor(ratios)
        self._first_bias = torch.tensor((op.requantize.offset - rounding) * ratios)

        self.weights = Parameter(torch.zeros(op.weights.shape))
        self._before = torch.zeros(op.weights.shape)
        self._fixed_at = torch.empty(op.weights.shape).uniform_(*_FIXING_PHASE)
        self.bias = Parameter(torch.zeros(len(ratios)))
        can_rescale = scheme.multiplier_bits > 1 and not scheme.power_of_two_scales
        self.gain = Parameter(torch.zeros(len(ratios) if scheme.per_channel else 1), can_rescale)

    def forward(self, x: Tensor) -> Tensor:
        op, latent = self.rounded(), self._latent_weights()
        step, dtype = op.requantize, arithmetic.exact_type(op.requantize.accumulator_bound)
        weights = arithmetic.with_gradient_of(latent, latent.round())
        total = arithmetic.weigh(x.to(dtype), weights.to(dtype), op, self._output.shape)
        bias, ratios = (
            arithmetic.per_channel(values.to(dtype), step.axis, total)
            for values in (self._bias(), self._first_ratios * self._growth())
        )
        smooth = torch.addcmul(bias, total, ratios)
        return arithmetic.requantize(total, step, self._output.grid.zero_point, smooth)

    @torch.no_grad()
    def rounded(self) -> ops.WeightedOp:
        op, source, output = self._op, self._source, self._output.grid
        scales = op.weight_scales * self._growth().numpy()
        weights = Weights.of(self._latent_weights().round().numpy(), scales, op.weight_bits)
        unit = source.scale * scales
        room = largest_offset(max(op.weight_bits, source.bits), self._scheme) * unit - output.scale
        bias = np.clip(self._bias().numpy() * output.scale, -room, room)
        accumulator = Accumulator(unit, source.reach * weights.gains, bias, op.requantize.axis)
        step = requantize_into(output, accumulator, (-np.inf, np.inf), self._scheme)
        step = replace(step, low=op.requantize.low, high=op.requantize.high)
        return replace(op, weights=weights.integers, weight_scales=scales, requantize=step)

    @torch.no_grad()
    def restrain(self, progress: float) -> None:
        """Keep the weights in range, and fix those whose time has come.

        A weight between two integers would flip back and forth to the end. As they are fixed one
        by one, the others can make up for each choice.
        """
        lowest, highest = ((limit - self._first_weights) / self._stride for limit in self._limits)
        self.weights.clamp_(lowest, highest)
        self._before = torch.where(self._fixed_at < progress, self._before, self.weights)
        self.weights.copy_(self._before)

    @property
    def _stride(self) -> float:
        """Wider weights move more steps at a time, but a smaller share of their range."""
        return float(np.sqrt(self._limits[1]))

    def _latent_weights(self) -> Tensor:
        return self._first_weights + self.weights * self._stride

    def _bias(self) -> Tensor:
        """In steps of the output."""
        return self._first_bias + self.bias * (_BIAS_SHARE_OF_RANGE * (1 << self._output.grid.bits))

    def _growth(self) -> Tensor:
        return torch.exp(self.gain.double() * _GAIN_NEPERS)
