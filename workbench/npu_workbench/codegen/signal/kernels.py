"""The operations of a frame as calls of C kernels, with their tables and buffers."""

from dataclasses import dataclass, field, replace
from math import log2
from typing import assert_never

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.codegen.steps import CTable
from npu_workbench.codegen.syntax import C_TYPES, literal
from npu_workbench.data.features import operations
from npu_workbench.data.features.notation import step_text
from npu_workbench.data.features.operations import Operation
from npu_workbench.data.features.plan import SignalPlan

FLOAT = C_TYPES["float32"]
_FRAME, _SPARE = "frame", "spare"


@dataclass
class FrameCode:
    """What is done to one channel of one frame. Most kernels work in place."""

    size: int
    """Of the latest result, which is in the buffer `holder`."""
    holder: str = _FRAME
    buffers: dict[str, int] = field(default_factory=dict)
    kernels: set[str] = field(default_factory=set)
    lines: list[str] = field(default_factory=list)
    tables: list[CTable] = field(default_factory=list)
    products: float = 0
    calls: int = 0

    def add(self, operation: Operation) -> None:
        size, result = self.size, len(operation(np.zeros(self.size)))
        match operation:
            case operations.Affine(gain, offset):
                self._call("affine", size, float(gain), float(offset))
                self.products += size
            case operations.Pointwise(function):
                self._call("pointwise", size, f"{function}f")
                self.products += size
            case operations.Logarithm(gain, offset):
                self._call("logarithm", size, float(gain), float(offset))
                self.calls += size
            case operations.Sliding(taps, stride, first):
                table = self._table("taps", taps)
                self._call("slide", size, table, len(taps), first, stride, result)
                self.products += result * len(taps)
            case operations.Centring():
                self._call("centre", size)
                self.products += size
            case operations.Weighting(weights):
                self._call("weigh", size, self._table("taper", weights))
                self.products += size
            case operations.Fourier():
                self._fourier(operation, result)
            case operations.Bank(weights):
                self._bank(weights)
            case operations.Summary(statistics):
                self.kernels.add("summarise")
                name = f"summary{len(self.lines)}"
                self.lines.append(f"const summary {name} = summarise({self.holder}, {size});")
                self.lines += [
                    f"{self.holder}[{i}] = {name}.{s};" for i, s in enumerate(statistics)
                ]
                self.products += 6 * size
            case _:
                assert_never(operation)
        self.hold(result)

    def hold(self, size: int) -> None:
        self.size, self.buffers[self.holder] = size, max(self.buffers.get(self.holder, 0), size)

    def _fourier(self, operation: operations.Fourier, bins: int) -> None:
        length, size = self.size, operation.size
        is_fast = size > 1 and size.bit_count() == 1
        phases = 2 * np.pi * np.arange(bins if is_fast else size) / size
        turns = self._table("cosine", np.cos(phases)), self._table("sine", np.sin(phases))
        self.hold(size)
        self._call("fft" if is_fast else "dft", length, size, *turns, is_in_place=False)
        self.products += size * (log2(size) + 3) if is_fast else 2 * bins * length
        if not operation.is_power:
            self._call("pointwise", bins, "sqrtf")
            self.calls += bins

    def _bank(self, weights: Array) -> None:
        """Only the run between a column's first and last weight is stored."""
        used = [np.flatnonzero(column) if column.any() else [0] for column in weights.T]
        runs = [column[at[0] : at[-1] + 1] for column, at in zip(weights.T, used, strict=True)]
        firsts = self._table("firsts", np.array([at[0] for at in used]))
        lengths = self._table("lengths", np.array([len(run) for run in runs]))
        table = self._table("weights", np.concatenate(runs))
        self._call("bank", firsts, lengths, table, len(runs), is_in_place=False)
        self.products += sum(map(len, runs))

    def _call(self, kernel: str, *arguments: object, is_in_place: bool = True) -> None:
        listed = [self.holder, *map(literal, arguments)]
        if not is_in_place:
            self.holder = _SPARE if self.holder == _FRAME else _FRAME
            listed.append(self.holder)
        self.kernels.add(kernel)
        self.lines.append(f"{kernel}({', '.join(listed)});")

    def _table(self, name: str, values: Array) -> str:
        ctype = FLOAT if values.dtype.kind == "f" else C_TYPES["int32"]
        self.tables.append(CTable(f"{name}{len(self.tables)}", ctype, values.tolist()))
        return self.tables[-1].name


def frame_code(plan: SignalPlan) -> FrameCode:
    code = FrameCode(plan.frame_length)
    code.hold(plan.frame_length)
    for title, operation in _fused(plan):
        code.lines.append(f"/* {title} */")
        code.add(operation)
    return code


def _fused(plan: SignalPlan) -> list[tuple[str, Operation]]:
    """A filter does not compute what a decimation after it would drop."""
    fused: list[tuple[str, Operation]] = []
    for stage in plan.on_signal + plan.on_frames:
        title, operation = step_text(stage.step).partition("(")[0], stage.operation
        match fused[-1:], operation:
            case [(name, operations.Sliding(count=None) as earlier)], operations.Sliding(
                taps, stride, 0, None
            ) if taps.tolist() == [1]:
                fused[-1] = f"{name} and {title}", replace(earlier, stride=earlier.stride * stride)
            case _:
                fused.append((title, operation))
    return fused
