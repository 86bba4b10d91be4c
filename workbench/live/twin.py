"""The emulator and the float model, fed as a board is: with all inputs side by side in one row."""

from collections.abc import Sequence
from math import prod

import numpy as np

from npu_workbench.arrays import Array, Arrays
from npu_workbench.codegen.firmware import flattened
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.samples import Port
from npu_workbench.emulator.fast import Emulator
from npu_workbench.model.writing import float_session
from npu_workbench.program.identity import program_hash


class Twin:
    def __init__(self, pipeline: Pipeline) -> None:
        program, network = pipeline.program, pipeline.network
        self.hash = program_hash(program)
        self.inputs = program.input_buffers
        self.outputs = [program.buffers[name] for name in dict.fromkeys(program.outputs)]
        self.input_size, self.output_size = _size(self.inputs), _size(self.outputs)
        self._emulator, self._float_model = Emulator(program), float_session(network)
        self._float_inputs, self._output_names = network.inputs, program.outputs

    def emulated(self, row: Array) -> Array:
        return flattened(self._emulator(tensors_in(row, self.inputs)), self._output_names)

    def in_float(self, row: Array) -> Array:
        outputs = self._float_model(tensors_in(row, self._float_inputs))
        return flattened(outputs, self._output_names)

    def misfit(self, input_size: int, output_size: int) -> str:
        """Why a board with this many values cannot be compared, if it cannot."""
        if (input_size, output_size) == (self.input_size, self.output_size):
            return ""
        return (
            f"The board runs another model, with {input_size:,} input and {output_size:,} output "
            f"values; this one has {self.input_size:,} and {self.output_size:,}. Compile, and "
            "flash the bundle's firmware."
        )

    def stranger(self, board_hash: str) -> str:
        """What to say about a board with this hash, if anything."""
        if board_hash in (self.hash, ""):
            return ""
        return (
            f"The board runs another model: its hash is {board_hash}, and this project's is "
            f"{self.hash}. Compile, and flash the bundle's firmware."
        )


def tensors_in(row: Array, ports: Sequence[Port]) -> Arrays:
    tensors, start = {}, 0
    for port in ports:
        end = start + prod(port.shape)
        with np.errstate(invalid="ignore"):  # A board may send anything for an integer.
            tensors[port.name] = row[start:end].astype(port.dtype).reshape(port.shape)
        start = end
    return tensors


def _size(ports: Sequence[Port]) -> int:
    return sum(prod(port.shape) for port in ports)
