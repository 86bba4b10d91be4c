"""A program's weighted ops, each on its own, with rounded weights and nothing else rounded."""

from collections.abc import Sequence

import numpy as np

from npu_workbench.base.arrays import Array, along
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.engines.emulator import Lowering
from npu_workbench.program import ops
from npu_workbench.program.program import Program

WeightedOp = ops.WeightedOp


class Unrounded:
    """Takes each op's input and gives its unclamped output, as centred fractional steps."""

    def __init__(self, program: Program, weighted: Sequence[WeightedOp]) -> None:
        self._steps = [op.requantize for op in weighted]
        self._session = OnnxSession(_Sums(program).of(weighted)) if weighted else None

    def __call__(self, inputs: Sequence[Array]) -> list[Array]:
        sums = self._session.by_position(inputs) if self._session else []
        return [_scaled(total, step) for total, step in zip(sums, self._steps, strict=True)]


class _Sums(Lowering):
    def of(self, weighted: Sequence[WeightedOp]) -> bytes:
        for op in weighted:
            total, _ = self._accumulate(op, [self._draft.input("float32")])
            self._draft.output(self._draft.cast(total, np.float32))
        return self._draft.encoded()


def _scaled(total: Array, step: ops.Requantize) -> Array:
    gain = np.ldexp(step.multiplier.astype(np.float64), -step.shift)
    addend = step.offset * gain - (0.0 if step.rounds else 0.5)
    gain, addend = (along(x.astype(np.float32), step.axis, total.ndim) for x in (gain, addend))
    return np.asarray(total * gain + addend)
