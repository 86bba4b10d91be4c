"""A program as an int8 TFLite model, with the shapes and names of its own inputs and outputs.

The file states the program's weights and scales. Its ports are integers, since converting floats
is work for the CPU that few applications need.
"""

from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.base.errors import InputError
from npu_workbench.base.wording import abridged
from npu_workbench.model.graph import Graph, Node
from npu_workbench.model.tflite.file import is_numeric
from npu_workbench.model.tflite.records import Operator, TfliteModel, TfliteTensor
from npu_workbench.program import ops
from npu_workbench.program.program import Buffer, Program
from npu_workbench.quantize.exchange.tflite import arithmetic, layers, movement
from npu_workbench.quantize.exchange.tflite.draft import Draft, NoForm, in_order, int8_grid
from npu_workbench.quantize.exchange.tflite.tables import write_lookup
from npu_workbench.quantize.lower.builder import TFLITE_GRIDS

PLACEHOLDER = "NO_INT8_FORM"
_ANY_GRID = TFLITE_GRIDS["Tanh"]


@dataclass(frozen=True)
class Gap:
    """An op that has no int8 form in TFLite."""

    origins: tuple[int, ...]
    text: str
    """It names the node, and says why."""


@dataclass(frozen=True)
class Export:
    model: TfliteModel
    """A custom operator stands in each gap, so that a compiler can still place the rest."""
    gaps: tuple[Gap, ...] = ()

    @property
    def whole(self) -> TfliteModel:
        if self.gaps:
            causes = abridged((gap.text for gap in self.gaps), most=3)
            raise InputError(
                f"The model cannot be written as int8 TFLite, which has no form for {causes}."
            )
        return self.model


def export_tflite(network: Graph, program: Program) -> Export:
    """The program must have been made from this network."""
    return _Writer(network, program).export()


class _Writer:
    def __init__(self, network: Graph, program: Program) -> None:
        self._network, self._program, self._draft = network, program, Draft(program)
        self._readers: dict[str, list[ops.Op]] = defaultdict(list)
        for op in program.ops:
            for name in op.inputs:
                self._readers[name].append(op)
        self._sequences: dict[str, Array] = {}
        """Of the values in each buffer that was flattened as it lay."""
        self._resamplings: dict[str, list[ops.Resample]] = {}
        """The steps so far of each that is not finished."""

    def export(self) -> Export:
        gaps: dict[tuple[int, ...], Gap] = {}
        for port in self._program.input_buffers:
            self._add_input(port)
        for op in self._program.ops:
            self._draft.begin(op)
            try:
                self._write(op)
            except NoForm as cause:
                gaps.setdefault(op.origins, self._gap(op, str(cause)))
                self._stand_in(op)
        return Export(self._draft.finish(self._outputs()), tuple(gaps.values()))

    def _write(self, op: ops.Op) -> None:
        draft = self._draft
        match op:
            case ops.Quantize():
                self._quantize(op)
            case ops.Dequantize():
                draft.hold(op.outputs[0], *draft.held(op.inputs[0]))
            case ops.Conv():
                layers.write_convolution(draft, op)
            case ops.ConvTranspose():
                layers.write_transposed_convolution(draft, op)
            case ops.Dense():
                layers.write_dense(draft, op, self._sequences.get(op.inputs[0]))
            case ops.Scale():
                layers.write_scale(draft, op)
            case ops.Sum():
                arithmetic.write_sum(draft, op)
            case ops.Product():
                arithmetic.write_pairwise(draft, op, "MUL")
            case ops.PRelu():
                arithmetic.write_prelu(draft, op)
            case ops.Extremum():
                arithmetic.write_extremum(draft, op)
            case ops.MatMul():
                arithmetic.write_matrix_product(draft, op)
            case ops.Constant():
                arithmetic.write_constant(draft, op)
            case ops.Resample():
                self._resample(op)
            case ops.SumPool():
                layers.write_sum_pool(draft, op)
            case ops.MaxPool():
                layers.write_max_pool(draft, op)
            case ops.Lookup():
                write_lookup(draft, op, self._node_of(op))
            case ops.Reshape():
                self._reshape(op)
            case ops.Transpose():
                movement.write_transpose(draft, op)
            case ops.Concat():
                movement.write_concat(draft, op)
            case ops.Pad():
                movement.write_pad(draft, op)
            case ops.Take():
                movement.write_take(draft, op)
            case ops.Gather():
                movement.write_gather(draft, op)
            case ops.Softmax():
                draft.hold(op.outputs[0], *arithmetic.softmax_of(draft, op.inputs[0], op.axes))
            case ops.IntegerSoftmax():
                layers.hold_clamped(
                    draft, op, *arithmetic.softmax_of(draft, op.inputs[0], (op.axis,))
                )
            case ops.Float(operator="ArgMax" | "ArgMin"):
                arithmetic.write_extreme_position(draft, op, self._node_of(op))
            case _:
                raise NoForm

    def _add_input(self, port: Buffer) -> None:
        """An unsigned input stays so, and is converted as its first reader's work."""
        if port.encoding and port.encoding.bits > 8:
            raise InputError(f"Input '{port.name}' has 16 bits, and the TFLite model takes int8.")
        self._draft.add_input(port, port.encoding or self._grid_after(port.name))
        if port.encoding and port.dtype == "uint8" and (readers := self._readers[port.name]):
            self._draft.begin(readers[0])
            stored, _ = self._draft.held(port.name)
            self._draft.hold(port.name, self._draft.requantized(stored, int8_grid(port.encoding)))

    def _grid_after(self, name: str) -> ops.Encoding | None:
        """That on which a buffer of floats is held in the file."""
        if self._program.buffers[name].dtype != "float32":
            return None
        for op in self._readers[name]:
            with suppress(NoForm):
                if isinstance(op, ops.Quantize):
                    return self._draft.grid(op.outputs[0])
        return _ANY_GRID

    def _quantize(self, op: ops.Quantize) -> None:
        grid = self._draft.grid(op.outputs[0])
        if not np.allclose([op.gain * grid.scale, op.offset / grid.scale * 2], 1, rtol=1e-4):
            raise NoForm("it normalises floats")
        x, layout = self._draft.held(op.inputs[0])
        self._draft.hold(op.outputs[0], self._draft.requantized(x, grid), layout)

    def _reshape(self, op: ops.Reshape) -> None:
        source, result = op.inputs[0], op.outputs[0]
        if source in self._sequences:
            self._draft.hold(result, self._draft.held(source)[0])
            self._sequences[result] = self._sequences[source]
        elif self._feeds_only_dense(result):
            self._sequences[result] = movement.flatten_in_place(self._draft, op)
        else:
            movement.write_reshape(self._draft, op)

    def _feeds_only_dense(self, name: str) -> bool:
        shape = self._draft.shape(name)
        is_inner_row = shape[-1:] == (prod(shape),) and name not in self._program.outputs
        return is_inner_row and all(
            isinstance(op, ops.Dense)
            or (isinstance(op, ops.Reshape) and self._feeds_only_dense(op.outputs[0]))
            for op in self._readers[name]
        )

    def _resample(self, op: ops.Resample) -> None:
        steps = [*self._resamplings.pop(op.inputs[0], ()), op]
        result, buffers = op.outputs[0], self._program.buffers
        following = (each for each in self._readers[result] if isinstance(each, ops.Resample))
        if any(buffers[each.outputs[0]].tensor == buffers[result].tensor for each in following):
            self._resamplings[result] = steps
            self._draft.hold(result, *self._draft.held(op.inputs[0]))
            return
        node = self._node_of(op)
        while node and node.op in ("Relu", "Clip"):
            node = self._network.producers.get(node.inputs[0].name)
        arithmetic.write_resampling(self._draft, steps, node)

    def _node_of(self, op: ops.Op) -> Node | None:
        return self._network.producers.get(self._program.buffers[op.outputs[0]].tensor)

    def _gap(self, op: ops.Op, cause: str) -> Gap:
        own = [node for node in self._network.nodes if set(node.origins) & set(op.origins)]
        working = (n for n in own if not n.is_adapter and not n.op.endswith("uantizeLinear"))
        node = next(working, None) or self._node_of(op)
        subject = f"the {node.op_type} '{node.label}'" if node else f"'{op.outputs[0]}'"
        return Gap(op.origins, f"{subject} ({cause})" if cause else subject)

    def _stand_in(self, op: ops.Op) -> None:
        draft, results = self._draft, []
        for buffer in (self._program.buffers[name] for name in op.outputs):
            grid = self._grid_after(buffer.name)
            if buffer.encoding:
                grid = int8_grid(buffer.encoding) if buffer.encoding.bits <= 8 else _ANY_GRID
            shape = tuple(max(size, 1) for size in buffer.shape)
            form = grid or (buffer.dtype if is_numeric(buffer.dtype) else "int32")
            results.append(draft.result(shape, form, PLACEHOLDER))
            draft.hold(buffer.name, results[-1])
        inputs = tuple(draft.held(name)[0].name for name in op.inputs)
        outputs = tuple(tensor.name for tensor in results)
        draft.operators.append(
            Operator(PLACEHOLDER, inputs, outputs, op.origins, custom_options=b"")
        )

    def _outputs(self) -> Mapping[str, TfliteTensor]:
        draft, outputs = self._draft, dict[str, TfliteTensor]()
        writers = {name: op for op in self._program.ops for name in op.outputs}
        for port in (self._program.buffers[name] for name in self._program.outputs):
            tensor = draft.held(port.name)[0]
            if port.name in writers and min(port.shape, default=1) > 0:
                draft.begin(writers[port.name])
                tensor = draft.laid_out(port.name, in_order(len(port.shape)))
                if port.encoding and port.dtype == "uint8":
                    tensor = draft.requantized(tensor, port.encoding)
                if tensor.name in self._program.inputs or tensor in outputs.values():
                    tensor = draft.moved("RESHAPE", [tensor, tensor.shape], tensor.shape)
            outputs[port.name] = tensor
        return outputs
