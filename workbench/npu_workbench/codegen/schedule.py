"""A program as C functions in running order, with a layout for each tensor.

Windows want their channels last, and callers want ONNX's order. Everything else takes a tensor as
it lies, so a transpose costs nothing and data is reordered only where two wishes meet.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import prod
from typing import assert_never

import numpy as np

from npu_workbench.base.arrays import Shape
from npu_workbench.codegen.coverage import check_coverage, nodes_in
from npu_workbench.codegen.layers.elementwise import ElementwiseOp, write_copy, write_elementwise
from npu_workbench.codegen.layers.floats import write_floats
from npu_workbench.codegen.layers.recurrent import write_recurrent
from npu_workbench.codegen.layers.windows import WindowOp, write_window
from npu_workbench.codegen.options import COptions
from npu_workbench.codegen.steps import CStep, CTable
from npu_workbench.codegen.syntax import C_TYPES, identifier
from npu_workbench.codegen.views import Storage, TensorView, channels_last, row_major
from npu_workbench.program import ops
from npu_workbench.program.program import Buffer, Program, StateWire

_Exit = ops.Dequantize | ops.Softmax
"""These turn integers into an output, in a public function."""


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
    constants: tuple[CTable, ...]
    """The operands that lie in flash."""
    has_floats: bool
    """Some layer runs a float kernel."""

    @property
    def is_exact(self) -> bool:
        return all(step.is_exact for step in self.layers)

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
        self._constants: list[CTable] = []
        self._writers = {name: i for i, op in enumerate(program.ops) for name in op.outputs}

    def run(self) -> Schedule:
        program = self._program
        for buffer in program.input_buffers:
            stem = identifier(buffer.name, _stems(list(self._inputs.values())))
            self._inputs[buffer.name] = CPort(f"in_{stem}", buffer, self._new(buffer).storage)
        readers = {
            name: index
            for index, op in reversed(list(enumerate(program.ops)))
            for name in self._operands(index)
            if not self._is_entry(op)
        }
        for port in self._inputs.values():
            if port.buffer.name in readers:
                self._enter(readers[port.buffer.name], port, port.buffer)
        for index, op in enumerate(program.ops):
            result = program.buffers[op.outputs[0]]
            if self._is_entry(op):
                self._enter(index, self._inputs[op.inputs[0]], result)
            elif not isinstance(op, _Exit) or result.name in readers:
                self._add_layer(index)
        for name in dict.fromkeys(program.outputs):
            self._leave(self._writers[name], program.buffers[name])
        return Schedule(
            inputs=tuple(self._inputs.values()),
            entries=tuple(self._entries),
            layers=tuple(self._layers),
            exits=tuple(self._exits),
            state=tuple(map(self._state, program.state)),
            constants=tuple(self._constants),
            has_floats=any(type(op) is ops.Float for op in program.ops),
        )

    def _is_entry(self, op: ops.Op) -> bool:
        return isinstance(op, ops.Quantize) and op.inputs[0] in self._inputs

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
        view = self._new(integers)
        source = replace(view, storage=real.storage)
        quantized = CPort(f"in_{stem}", integers, view.storage)
        step = self._convert(index, integers is real.buffer, quantized.name, source, view)
        self._entries.append(PortConversion(real, quantized, step))

    def _leave(self, index: int, result: Buffer) -> None:
        is_copy = not isinstance(self._program.ops[index], _Exit)
        name = result.name if is_copy else self._operands(index)[0]
        view = self._ordered(index, name, row_major(len(result.shape)))
        taken = [each.quantized.storage for each in self._entries + self._exits]
        if view.storage in taken or view.storage.table:
            view = self._copied(index, name, view.order)
        stem = identifier(result.name, _stems([each.real for each in self._exits]))
        target = TensorView.of(result, view.order)
        real = CPort(f"out_{stem}", result, target.storage)
        quantized = CPort(real.name, self._program.buffers[name], view.storage)
        step = self._convert(index, is_copy, real.name, view, target)
        self._exits.append(PortConversion(real, quantized, step))

    def _convert(
        self, index: int, is_copy: bool, name: str, source: TensorView, result: TensorView
    ) -> CStep:
        """A port that the layers take or give as the model declares it is only copied."""
        kind = "Copy" if is_copy else type(self._program.ops[index]).__name__
        step = CStep(f"{self._options.module}_{kind.lower()}_{name}", name, index, kind)
        if is_copy:
            write_copy(step, source, result)
        else:
            op = self._program.ops[index]
            assert isinstance(op, ops.Quantize | _Exit)
            write_elementwise(step, op, self._program, [source], result)
        return step

    def _add_layer(self, index: int) -> None:
        program, op = self._program, self._program.ops[index]
        result = program.buffers[op.outputs[0]]
        plain = row_major(len(result.shape))
        match op:
            case ops.Constant():
                name, ctype = f"constant{len(self._constants)}", C_TYPES[result.dtype]
                self._constants.append(CTable(name, ctype, op.values.ravel().tolist()))
                storage = Storage(result.tensor, ctype, op.values.size, table=name)
                self._views[result.name] = TensorView(storage, result.shape, plain)
            case ops.Transpose():
                self._views[result.name] = self._views[op.inputs[0]].transposed(op.order)
            case ops.Reshape():
                (source,) = self._sources(index, row_major)
                self._views[result.name] = TensorView(source.storage, result.shape, plain)
            case ops.Recurrent():
                sources = self._sources(index, row_major)
                write_recurrent(
                    self._new_layer(index, op.cell), op, program, sources, self._results(op)
                )
            case _ if isinstance(op, WindowOp):
                order = row_major if isinstance(op, ops.Dense) else channels_last
                (source,) = self._sources(index, order)
                step, y = self._new_layer(index, type(op).__name__), self._new(result, source.order)
                write_window(step, op, program, source, y, tuned=self._options.tuned)
            case _ if isinstance(op, ElementwiseOp):
                self._add_loops(index, op)
            case ops.Float():
                sources, graph = self._sources(index, row_major), nodes_in(op, program)
                assert graph, "the coverage was checked"
                step = self._new_layer(index, f"{op.operator} in float")
                write_floats(step, graph, sources, self._results(op))
            case _:
                assert_never(op)

    def _add_loops(self, index: int, op: ElementwiseOp) -> None:
        """They take their operands as these lie, unless they run over several axes as one."""
        is_flat = isinstance(op, ops.Gather) or (isinstance(op, ops.Softmax) and len(op.axes) > 1)
        sources = self._sources(index, row_major if is_flat else None)
        result = self._program.buffers[op.outputs[0]]
        largest = max(sources, key=lambda view: (len(view.shape), prod(view.shape)))
        order = () if is_flat or isinstance(op, ops.MatMul) else largest.order
        step = self._new_layer(index, type(op).__name__)
        write_elementwise(step, op, self._program, sources, self._new(result, order))

    def _sources(self, index: int, order: Callable[[int], Shape] | None) -> list[TensorView]:
        """What an op reads. `order` gives the order that it wants for each rank."""
        names = self._operands(index)
        if order is None:
            return [self._views[name] for name in names]
        return [self._ordered(index, name, order(len(self._views[name].shape))) for name in names]

    def _results(self, op: ops.Op) -> list[TensorView]:
        return [self._new(self._program.buffers[name]) for name in op.outputs]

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
