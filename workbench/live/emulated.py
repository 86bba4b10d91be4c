"""A live source that feeds the emulator and the float model side by side."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from npu_workbench.arrays import Array, Arrays
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.samples import Samples
from npu_workbench.emulator.fast import Emulator
from npu_workbench.errors import InputError
from npu_workbench.live.blocks import Block, Trace
from npu_workbench.live.generator import generate
from npu_workbench.model.writing import float_session
from npu_workbench.project.project import Waveform

MOST_CHANNELS = 16
_MOST_INPUT_POINTS_A_SECOND = 4000


@dataclass(frozen=True, eq=False)
class Inference:
    index: int
    input: Array
    emulated: Array
    in_float: Array


class EmulatedSource:
    """The stimulus drives the first input, one value per element. Other inputs replay the data."""

    def __init__(self, pipeline: Pipeline) -> None:
        self._stimulus = pipeline.project.stimulus
        self._network, self._program = pipeline.network, pipeline.program
        needs_data = self._stimulus.waveform is Waveform.DATA or len(self._network.inputs) > 1
        if needs_data and not pipeline.has_data:
            raise InputError("There is no data to play. Choose some in Quantize, or a waveform.")
        self._rows = pipeline.evaluation.rows if needs_data else {}
        self._emulator, self._float_model = Emulator(self._program), float_session(self._network)
        self._input, self._output = self._network.inputs[0], self._network.outputs[0]
        self._noise = np.random.default_rng(0)
        self._instants = np.arange(self._input.size) / self._input.size
        shown = max(int(_MOST_INPUT_POINTS_A_SECOND / self._stimulus.rate), 1)
        self._shown = slice(None, None, -(-self._input.size // shown))

    def infer(self, index: int) -> Inference:
        rows = {name: row[index % len(row)][None] for name, row in self._rows.items()}
        if self._stimulus.waveform is not Waveform.DATA:
            times = (index + self._instants) / self._stimulus.rate
            rows[self._input.name] = generate(self._stimulus, times, self._noise)[None]
        sample = Samples(rows)
        feed = sample.feed(0, self._program.input_buffers)
        return Inference(
            index,
            feed[self._input.name].reshape(-1)[self._shown],
            self._channels(self._emulator(feed)),
            self._channels(self._float_model(sample.feed(0, self._network.inputs))),
        )

    def block(self, inferences: Sequence[Inference], is_late: bool) -> Block:
        indices = np.array([inference.index for inference in inferences])
        times = indices / self._stimulus.rate
        input_times = (indices[:, None] + self._instants[self._shown]) / self._stimulus.rate
        inputs = np.array([inference.input for inference in inferences], np.float32)
        return Block(
            self._input.name,
            self._output.name,
            self._output.size,
            Trace(input_times.reshape(-1), inputs.reshape(-1, 1)),
            Trace(times, np.array([inference.emulated for inference in inferences])),
            Trace(times, np.array([inference.in_float for inference in inferences])),
            is_late,
        )

    def _channels(self, outputs: Arrays) -> Array:
        values = np.ravel(outputs[self._output.name])[:MOST_CHANNELS]
        channels = np.full(min(self._output.size or MOST_CHANNELS, MOST_CHANNELS), np.nan)
        channels[: len(values)] = values
        return channels
