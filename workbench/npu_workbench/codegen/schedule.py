"""A program as C functions in running order, with a layout for each tensor.

Windows want their channels last, and callers want ONNX's order. Everything else takes a tensor as
it lies, so a transpose costs nothing and data is reordered only where two wishes meet.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from npu_workbench.base.arrays import Shape
from npu_workbench.codegen.coverage import check_coverage
from npu_workbench.codegen.elementwise import ElementwiseOp, write_copy, write_elementwise
from npu_workbench.codegen.options import COptions
from npu_workbench.codegen.steps import CStep
from npu_workbench.codegen.syntax import identifier
from npu_workbench.codegen.views import Storage, TensorView, channels_last, row_major
from npu_workbench.codegen.windows import WindowOp, write_window
from npu_workbench.program import ops
from npu_workbench.program.program import Buffer, Program, StateWire


@dataclass(frozen=True)
class CPort:
    """An input or output, as the model declares it or quantized."""

    name: str
    """In C."""
    buffer: Buffer
    storage: Storage


@dataclass(frozen=True)
class PortConversion:
    """The public function between a port of the model and its integers."""

    real: CPort
    quantized: CPort
    step: CStep

    @property
    def is_softmax(self) -> bool:
        return self.step.summary == ops.Softmax.__name__


@dataclass(frozen=True)
class CState:
    """One array that is an input, and then the output that feeds it."""

    name: str
    input: CPort
    output: CPort
    first: float | int


@dataclass(frozen=True)
class Schedule:
    inputs: tuple[CPort, ...]
    entries: tuple[PortConversion, ...]
    """One for each input, unless an input is unused or is normalised in two ways."""
    layers: tuple[CStep, ...]
    exits: tuple[PortConversion, ...]
    state: tuple[CState, ...]

    @property
    def outputs(self) -> tuple[CPort, ...]:
        return tuple(conversion.real for conversion in self.exits)

    @property
    def step_inputs(self) -> tuple[CPort, ...]:
        """What the caller still gives where the C carries the state."""
        return tuple(p for p in self.inputs if all(p is not each.input for each in self.state))

    @property
    def step_outputs(self) -> tuple[CPort, ...]:
        """A model that gives nothing but its state still gives that."""
        rest = tuple(p for p in self.outputs if all(p is not each.output for each in self.state))
        return rest or self.outputs

    @property
    def steps(self) -> tuple[CStep, ...]:
        return (*(c.step for c in self.entries), *self.layers, *(c.step for c in self.exits))


def schedule_of(program: Program, options: COptions, labels: Sequence[str]) -> Schedule:
    check_coverage(program, labels)
    return _Scheduler(program, options, labels).run()


class _Scheduler:
    def __init__(self, program: Program, options: COptions, labels: Sequence[str]) -> None:
        self._program, self._options, self._labels = program, options, labels
        self._views: dict[str, TensorView] = {}
        self._layers: list[CStep] = []
        self._entries: list[PortConversion] = []
        self._exits: list[PortConversion] = []
        self._inputs: dict[str, CPort] = {}
        self._writers = {op.outputs[0]: index for index, op in enumerate(program.ops)}

    def run(self) -> Schedule:
        program = self._program
        for buffer in program.input_buffers:
            stem = identifier(buffer.name, _stems(list(self._inputs.values())))
            self._inputs[buffer.name] = CPort(f"in_{stem}", buffer, self._new(buffer).storage)
        readers = {name: i for i in reversed(range(len(program.ops))) for name in self._operands(i)}
        for port in self._inputs.values():
            if port.buffer.encoding and port.buffer.name in readers:
                self._enter(readers[port.buffer.name], port, port.buffer)
        for index, op in enumerate(program.ops):
            result = program.buffers[op.outputs[0]]
            if isinstance(op, ops.Quantize) and op.inputs[0] in self._inputs:
                self._enter(index, self._inputs[op.inputs[0]], result)
            elif result.encoding or result.name in readers:
                self._add_layer(index)
        for name in dict.fromkeys(program.outputs):
            self._leave(self._writers[name], program.buffers[name])
        inputs = tuple(self._inputs.values())
        state = tuple(map(self._state, program.state))
        return Schedule(
            inputs, tuple(self._entries), tuple(self._layers), tuple(self._exits), state
        )

    def _state(self, wire: StateWire) -> CState:
        port = self._inputs[wire.input]
        output = next(each.real for each in self._exits if each.real.buffer.name == wire.output)
        first = np.array(wire.first).astype(port.buffer.dtype).item()
        return CState(f"state_{port.name}", port, output, first)

    def _operands(self, index: int) -> tuple[str, ...]:
        """A Softmax reads integers, so it needs no floats from the Dequantize before it."""
        op = self._program.ops[index]
        if isinstance(op, ops.Softmax):
            return self._operands(self._writers[op.inputs[0]])
        return op.inputs

    def _enter(self, index: int, real: CPort, integers: Buffer) -> None:
        (stem,) = _stems([real])
        if any(entry.real is real for entry in self._entries):
            taken = [*self._inputs.values(), *(entry.quantized for entry in self._entries)]
            stem = identifier(stem, _stems(taken))
        source, view = self._views[real.buffer.name], self._new(integers)
        quantized = CPort(f"in_{stem}", integers, view.storage)
        step = self._convert(index, real, quantized.name, source, view)
        self._entries.append(PortConversion(real, quantized, step))

    def _leave(self, index: int, result: Buffer) -> None:
        name = result.name if result.encoding else self._operands(index)[0]
        view = self._ordered(index, name, row_major(len(result.shape)))
        if any(view.storage is each.quantized.storage for each in self._entries + self._exits):
            view = self._copied(index, name, view.order)
        stem = identifier(result.name, _stems([each.real for each in self._exits]))
        target = TensorView.of(result, view.order)
        real = CPort(f"out_{stem}", result, target.storage)
        quantized = CPort(real.name, self._program.buffers[name], view.storage)
        step = self._convert(index, real, real.name, view, target)
        self._exits.append(PortConversion(real, quantized, step))

    def _convert(
        self, index: int, real: CPort, name: str, source: TensorView, result: TensorView
    ) -> CStep:
        """A port that the model itself declares as quantized is only copied."""
        kind = "Copy" if real.buffer.encoding else type(self._program.ops[index]).__name__
        step = CStep(f"{self._options.module}_{kind.lower()}_{name}", name, index, kind)
        if real.buffer.encoding:
            write_copy(step, source, result)
        else:
            self._write(step, [source], result)
        return step

    def _add_layer(self, index: int) -> None:
        op = self._program.ops[index]
        result = self._program.buffers[op.outputs[0]]
        sources = [self._views[name] for name in self._operands(index)]
        rank = len(sources[0].shape)
        match op:
            case ops.Transpose():
                self._views[result.name] = sources[0].transposed(op.order)
                return
            case ops.Reshape():
                storage = self._ordered(index, op.inputs[0], row_major(rank)).storage
                self._views[result.name] = TensorView(
                    storage, result.shape, row_major(len(result.shape))
                )
                return
            case ops.Dense() | ops.Softmax(axes=(_, _, *_)):
                sources = [self._ordered(index, self._operands(index)[0], row_major(rank))]
            case ops.Conv() | ops.ConvTranspose() | ops.SumPool() | ops.MaxPool():
                sources = [self._ordered(index, op.inputs[0], channels_last(rank))]
        largest = max(sources, key=lambda view: (len(view.shape), prod(view.shape)))
        step = self._new_layer(index, type(op).__name__)
        self._write(step, sources, self._new(result, largest.order))

    def _write(self, step: CStep, sources: Sequence[TensorView], result: TensorView) -> None:
        op = self._program.ops[step.op]
        if isinstance(op, WindowOp):
            write_window(step, op, self._program, sources[0], result, tuned=self._options.tuned)
        else:
            assert isinstance(op, ElementwiseOp)
            write_elementwise(step, op, self._program, sources, result)

    def _ordered(self, index: int, name: str, order: Shape) -> TensorView:
        """A buffer that an op reads, with its axes in this order."""
        view = self._views[name]
        if view.has_order(order):
            return replace(view, order=order)
        return self._copied(index, name, order)

    def _copied(self, index: int, name: str, order: Shape) -> TensorView:
        """Later readers get the copy too, which frees the original."""
        buffer = self._program.buffers[name]
        original, copy = self._views[buffer.name], self._new(buffer, order)
        write_copy(self._new_layer(index, "Reordered input"), original, copy)
        return copy

    def _new(self, buffer: Buffer, order: Shape = ()) -> TensorView:
        self._views[buffer.name] = TensorView.of(buffer, order or row_major(len(buffer.shape)))
        return self._views[buffer.name]

    def _new_layer(self, index: int, summary: str) -> CStep:
        op = self._program.ops[index]
        tensor = self._program.buffers[op.outputs[0]].tensor
        label = self._labels[op.origins[0]] if self._labels and op.origins else tensor
        tag = f"step{len(self._layers)}"
        self._layers.append(CStep(f"{tag}_{identifier(label)}", tag, index, summary))
        return self._layers[-1]


def _stems(ports: Sequence[CPort]) -> set[str]:
    return {port.name.partition("_")[2] for port in ports}
