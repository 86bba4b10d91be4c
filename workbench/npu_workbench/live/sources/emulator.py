"""The emulator as a source: ADC, scaling and features, the network, dequantization and DAC."""

import time
from collections.abc import Sequence
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array, Arrays, Shape
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.preprocessing import assignments
from npu_workbench.data.samples import squeezed
from npu_workbench.live.signals import (
    INFER,
    MOST_ELEMENTS,
    Block,
    Channel,
    Health,
    Origin,
    Role,
    State,
    Timings,
    Trace,
    joined,
    unique_names,
)
from npu_workbench.live.sources.feeder import Batch, Feeder
from npu_workbench.live.sources.generator import convert
from npu_workbench.live.sources.stack import emulator_stack, float_stack
from npu_workbench.live.sources.taps import Shown, Tap, instants_before, is_picture, picture_of
from npu_workbench.model.graph import Tensor
from npu_workbench.project.project import Stimulus

_STAGES = ("sample", "normalise", INFER, "output")
_BASIS = "measured in the emulator on this computer, not on the target"
_TOLERATED_LAG_SECONDS = 0.25
_CLIPPING_SECONDS = 2.0
_MOST_VALUES_A_BATCH = 2**16
_MOST_TAPS = 16
_INFER_TIME = Channel("infer time", "s", Role.TIMING, Origin.EMULATOR)
_TRUTH = Channel("label", role=Role.CLASS, origin=Origin.EMULATOR)


class EmulatedSource:
    """The float model runs beside the emulator, on the same inputs and with its own state."""

    def __init__(self, pipeline: Pipeline) -> None:
        project, network = pipeline.project, pipeline.network
        self._pipeline, self._program = pipeline, pipeline.program
        self._stimulus = project.stimulus
        self.feeder = Feeder(pipeline, self._stimulus)
        self._wires = assignments(project.preprocessing.feedback)
        self._is_bgr = project.preprocessing.channel_order == "bgr"
        fed = [port for port in network.inputs if port.name not in self.feeder.fixed]
        self._inputs = [Tap(port.name, port.shape, Role.INPUT) for port in fed[:_MOST_TAPS]]
        results = [port for port in network.outputs if port.name not in self._wires.values()]
        self._noise = np.random.default_rng(1)
        self._time, self._count, self._owed, self._batch = 0.0, 0, 0.0, 1
        self._clock = time.perf_counter()
        self._clipped_at: dict[str, float] = {}
        self._late_until = 0.0
        self._start_engines(project.monitor.probes)
        self._outputs = [self._tap_for(port) for port in results[:_MOST_TAPS]]

    def adjust(self, stimulus: Stimulus, probes: Sequence[str]) -> None:
        """Time and state go on. After an InputError, so does the former stimulus."""
        if tuple(probes) != self._asked:
            states = self._emulator.state, self._float_model.state
            self._start_engines(probes)
            self._emulator.state, self._float_model.state = states
        if self.feeder.can_play(stimulus):
            self.feeder.adjust(stimulus)
        else:
            self.feeder = Feeder(self._pipeline, stimulus)
        self._stimulus = stimulus

    def read(self, seconds: float) -> Block:
        start, rate = time.perf_counter(), self.feeder.rate
        self._owed += start - self._clock
        if self._owed > _TOLERATED_LAG_SECONDS + 1 / rate:
            self._owed, self._late_until = _TOLERATED_LAG_SECONDS + 1 / rate, start + 1
        self._clock, end = start, start + seconds
        blocks = []
        while (due := int(self._owed * rate)) and (now := time.perf_counter()) < end:
            count = min(due, self._batch)
            blocks.append(self.advance(count))
            self._owed -= count / rate
            fitting = int(count * seconds / max(time.perf_counter() - now, 1e-6))
            self._batch = max(min(fitting, _MOST_VALUES_A_BATCH // self.feeder.hop), 1)
        time.sleep(max(end - time.perf_counter(), 0))
        return joined([*blocks, Block(self._health(is_late=start < self._late_until))])

    def resume(self) -> None:
        """Owe nothing for the time in which nobody read."""
        self._clock = time.perf_counter()

    def advance(self, count: int) -> Block:
        """The next inferences, without regard to the clock."""
        if self._wires and count > 1:  # Any of them may start a sequence.
            return joined([self.advance(1) for _ in range(count)])
        feeder, laps = self.feeder, [time.perf_counter()]
        batch = feeder.take(count)
        laps.append(time.perf_counter())
        rows = feeder.rows(batch)
        laps.append(time.perf_counter())
        if batch.starts_afresh:
            self._emulator.state, self._float_model.state = {}, {}
        emulated = self._emulator(rows)
        laps.append(time.perf_counter())
        converted = self._through_dac(emulated)
        laps.append(time.perf_counter())
        in_float = self._float_model(rows)

        period, shown = 1 / feeder.rate, Shown()
        times = self._time + np.arange(1, count + 1) * period
        self._time, self._count = float(times[-1]), self._count + count
        if batch.clips:
            self._clipped_at["ADC"] = self._time
        self._show_inputs(shown, times, batch, rows)
        for tap in self._outputs:
            tap.compare(shown, times, period, emulated[tap.name], in_float[tap.name])
            if tap.name in converted:
                tap.show_converted(shown, times, period, converted[tap.name])
        for tap, buffer in self._probes:
            real = buffer.real(emulated[buffer.name].reshape(-1, *buffer.shape[1:]))
            found = real.reshape(in_float[tap.name].shape)
            tap.compare(shown, times, period, found, in_float[tap.name])
        seconds = np.tile(np.diff(laps) / count, (count, 1)).astype(np.float32)
        shown.traces.append(Trace((_INFER_TIME,), times, seconds[:, [_STAGES.index(INFER)]]))
        return Block(
            self._health(is_late=False),
            tuple(shown.traces),
            Timings(_STAGES, seconds, _BASIS, period),
            images=shown.images,
            leaders=shown.leaders,
        )

    def send(self, line: str) -> None:
        """The emulator hears nothing."""

    def close(self) -> None:
        """It holds nothing but memory."""

    def _start_engines(self, probes: Sequence[str]) -> None:
        network, holders = self._pipeline.network, self._program.holders
        ports = {port.name for port in (*network.inputs, *network.outputs)}
        self._asked, inner = tuple(probes), [n for n in dict.fromkeys(probes) if n not in ports]
        known = [
            name
            for name in inner
            if name in holders and name in network.tensors and network.tensors[name].is_static
        ]
        self._unknown = [name for name in inner if name not in known]
        self._probes = [(Tap(n, network.tensors[n].shape, Role.PROBE), holders[n]) for n in known]
        buffers = [buffer.name for _, buffer in self._probes]
        self._emulator = emulator_stack(self._program, buffers, self._wires)
        self._float_model = float_stack(network, known, self._wires)

    def _tap_for(self, output: Tensor) -> Tap:
        """A shape that the file leaves open, as behind an If, is found by trying."""
        shape = output.shape
        if not output.is_static:
            trial = Feeder(self._pipeline, self._stimulus)
            rows = trial.rows(trial.take(1))
            shape = self._float_model(rows)[output.name].shape[1:]
            self._float_model.state = {}
        return Tap(output.name, shape, self._role_of(output.name, shape))

    def _role_of(self, output: str, shape: Shape) -> Role:
        """A long vector is taken for a waveform, unless there is a sign of classes."""
        if prod(shape) < 2 or len(squeezed(shape)) != 1:
            return Role.OUTPUT
        producer = self._pipeline.network.producers.get(output)
        is_softmax = producer is not None and producer.op == "Softmax"
        has_classes = is_softmax or self.feeder.classes or self.feeder.playable
        return Role.SCORE if has_classes or prod(shape) <= MOST_ELEMENTS else Role.OUTPUT

    def _through_dac(self, outputs: Arrays) -> dict[str, Array]:
        converted = {}
        for tap in self._outputs if self._stimulus.dac.bits else ():
            if tap.role is Role.OUTPUT and outputs[tap.name].size:
                values, clips = convert(self._stimulus.dac, outputs[tap.name], self._noise)
                converted[tap.name] = values
                if clips:
                    self._clipped_at["DAC"] = self._time
        return converted

    def _show_inputs(self, shown: Shown, times: Array, batch: Batch, rows: Arrays) -> None:
        feeder, period = self.feeder, 1 / self.feeder.rate
        if feeder.plan:
            fresh = batch.windows[:, -feeder.hop :, :MOST_ELEMENTS]
            names = feeder.channels[:MOST_ELEMENTS]
            channels = tuple(
                Channel(n, "", Role.INPUT, Origin.EMULATOR) for n in unique_names(names)
            )
            instants = instants_before(times, period / feeder.hop, fresh.shape[1])
            values = fresh.reshape(prod(fresh.shape[:2]), -1).astype(np.float32)
            shown.traces.append(Trace(channels, instants, values))
            if feeder.plan.spectrum and is_picture(feeder.port.shape):
                shown.images[feeder.port.name] = picture_of(rows[feeder.port.name][-1])
        for tap in self._inputs[bool(feeder.plan) :]:
            tap.show(shown, times, period, rows[tap.name])
            if self._is_bgr and tap.name in shown.images:
                shown.images[tap.name] = shown.images[tap.name][..., ::-1]
        if batch.labels is not None:
            shown.traces.append(Trace((_TRUTH,), times, batch.labels[:, None].astype(np.float32)))

    def _health(self, is_late: bool) -> Health:
        notices = [
            f"The {name} clips: the signal leaves its range. Raise its reference, or make it "
            "bipolar."
            for name, at in self._clipped_at.items()
            if self._time - at < _CLIPPING_SECONDS
        ]
        notices += [
            f"'{name}' cannot be probed: it is not in the model, or lies inside a fused layer."
            for name in self._unknown
        ]
        slow = "This computer cannot keep up, so the signal runs slower than the clock."
        return Health(
            State.LATE if is_late else State.STREAMING,
            slow if is_late else "",
            samples=self._count,
            notices=tuple(notices),
            device="Emulator",
        )
