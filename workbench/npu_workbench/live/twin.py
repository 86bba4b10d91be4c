"""The emulator and the float model, fed as a board is: with all inputs side by side in one row."""

from npu_workbench.arrays import Array
from npu_workbench.codegen.firmware import flattened
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.emulator.fast import Emulator
from npu_workbench.live.flat import size_of, tensors_in
from npu_workbench.model.writing import float_session
from npu_workbench.program.identity import program_hash


class Twin:
    def __init__(self, pipeline: Pipeline) -> None:
        program, network = pipeline.program, pipeline.network
        self.hash = program_hash(program)
        self.inputs = program.input_buffers
        self.outputs = [program.buffers[name] for name in dict.fromkeys(program.outputs)]
        self.input_size, self.output_size = size_of(self.inputs), size_of(self.outputs)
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
