"""Board against emulator: a source that repeats another's inferences, sample by sample."""

import time
from dataclasses import replace
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.codegen.signal.wiring import flattened
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.engines.emulator import Emulator
from npu_workbench.live.flat import size_of, tensors_in
from npu_workbench.live.protocols.decoder import MOST_CHANNELS, Lane
from npu_workbench.live.signals import (
    Block,
    Channel,
    Inferences,
    Origin,
    Role,
    Source,
    element_names,
)
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.program.program import program_hash

_BUDGET_SECONDS = 0.25
"""Of processor time for one block. The board's own traces must not wait for a slow emulator."""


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


class Compared:
    """Adds the emulator's outputs, the float model's, and the board's less the emulator's."""

    def __init__(self, source: Source, pipeline: Pipeline) -> None:
        self._source, self._twin = source, Twin(pipeline)
        self._compared = self._mismatches = self._skipped = 0
        self._model_notice = ""
        self._columns: list[int] = []
        self._names: list[str] = []
        start = 0
        for buffer in self._twin.outputs:
            names = element_names(buffer.name, prod(buffer.shape))
            self._columns += range(start, start + len(names))
            self._names += names
            start += prod(buffer.shape)
        del self._columns[MOST_CHANNELS:], self._names[MOST_CHANNELS:]
        self._lanes: list[Lane] = []

    def read(self, seconds: float) -> Block:
        block = self._source.read(seconds)
        if inferences := block.inferences:
            misfit = self._twin.misfit(inferences.inputs.shape[1], inferences.outputs.shape[1])
            self._model_notice = misfit or self._twin.stranger(inferences.model)
            if not misfit:
                self._lanes = self._lanes or self._lanes_beside(block)
                self._repeat(inferences)
        health = replace(
            block.health,
            compared=self._compared,
            mismatches=self._mismatches,
            notices=(*filter(None, self._notices(block)), *block.health.notices),
        )
        traces = filter(None, (lane.take() for lane in self._lanes))
        return replace(block, health=health, traces=(*block.traces, *traces))

    def send(self, line: str) -> None:
        self._source.send(line)

    def close(self) -> None:
        self._source.close()

    def _lanes_beside(self, block: Block) -> list[Lane]:
        """With the units and roles that the board gives its outputs."""
        of_board = {channel.name: channel for trace in block.traces for channel in trace.channels}
        outputs = [of_board.get(n, Channel(n, role=Role.OUTPUT, quantity=n)) for n in self._names]
        emulated, in_float = (
            [
                replace(channel, name=f"{channel.name} ({origin})", origin=origin)
                for channel in outputs
            ]
            for origin in (Origin.EMULATOR, Origin.FLOAT)
        )
        residual = [Channel(f"{c.name} (residual)", c.unit, Role.RESIDUAL) for c in outputs]
        return [Lane(tuple(channels)) for channels in (emulated, in_float, residual)]

    def _repeat(self, inferences: Inferences) -> None:
        end = time.thread_time() + _BUDGET_SECONDS
        results = []
        for row in inferences.inputs:
            results.append((self._twin.emulated(row), self._twin.in_float(row)))
            if time.thread_time() > end:
                break
        count = len(results)
        emulated, in_float = np.swapaxes(results, 0, 1)
        on_board = inferences.outputs[:count]
        self._compared += count
        self._mismatches += int((on_board != emulated).any(axis=1).sum())
        self._skipped += len(inferences.times) - count
        with np.errstate(all="ignore"):
            residual = on_board - emulated
        breaks = np.flatnonzero(inferences.follows_gap[:count]).tolist()
        for lane, values in zip(self._lanes, (emulated, in_float, residual), strict=True):
            lane.add_broken(inferences.times[:count], values[:, self._columns], breaks)
            if count < len(inferences.times):
                lane.interrupt()

    def _notices(self, block: Block) -> list[str]:
        notices = [self._model_notice]
        if self._skipped:
            notices.append(
                f"The emulator is slower than the board, and has skipped {self._skipped:,} samples."
            )
        if block.health.samples and not self._lanes and not self._model_notice:
            notices.append(
                "Nothing is compared with the emulator. That needs the model's inputs and outputs, "
                "over the workbench protocol."
            )
        return notices
