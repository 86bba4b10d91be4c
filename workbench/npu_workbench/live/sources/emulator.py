"""The emulator as a source: ADC, scaling and features, the network, dequantization and DAC."""

import time
from collections.abc import Sequence
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.pixels import Raster
from npu_workbench.live.inference.pair import HOST_BASIS, MOST_TAPS, ModelPair
from npu_workbench.live.inference.taps import Shown, Tap, instants_before, is_picture, picture_of
from npu_workbench.live.signals import (
    INFER,
    MOST_ELEMENTS,
    Block,
    Channel,
    Health,
    Origin,
    Overlay,
    Role,
    State,
    Timings,
    Trace,
    joined,
    unique_names,
)
from npu_workbench.live.sources.feeder import Batch, Feeder
from npu_workbench.live.sources.generator import convert
from npu_workbench.project.project import Stimulus

_STAGES = ("sample", "normalise", INFER, "output")
_TOLERATED_LAG_SECONDS = 0.25
_CLIPPING_SECONDS = 2.0
_MOST_VALUES_A_BATCH = 2**16
_INFER_TIME = Channel("infer time", "s", Role.TIMING, Origin.EMULATOR)
_TRUTH = Channel("label", role=Role.CLASS, origin=Origin.EMULATOR)


class EmulatedSource:
    """The float model runs beside the emulator, on the same inputs and with its own state."""

    def __init__(self, pipeline: Pipeline) -> None:
        project, self._pipeline = pipeline.project, pipeline
        self._pair, self._stimulus = ModelPair(pipeline, project.monitor.probes), project.stimulus
        self.feeder = Feeder(pipeline, self._stimulus)
        self._is_bgr = pipeline.data.preprocessing.channel_order == "bgr"
        self._inputs = [
            Tap(p.name, p.shape, Role.INPUT) for p in self.feeder.inputs.fed[:MOST_TAPS]
        ]
        self._noise = np.random.default_rng(1)
        self._time, self._count, self._owed, self._batch = 0.0, 0, 0.0, 1
        self._clock = time.perf_counter()
        self._clipped_at: dict[str, float] = {}
        self._late_until = 0.0

    def adjust(self, stimulus: Stimulus, probes: Sequence[str]) -> None:
        """Time and state go on. After an InputError, so does the former stimulus."""
        self._pair.probe(probes)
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
        if self._pair.has_memory and count > 1:  # Any of them may start a sequence.
            return joined([self.advance(1) for _ in range(count)])
        feeder, laps = self.feeder, [time.perf_counter()]
        batch = feeder.take(count)
        laps.append(time.perf_counter())
        rows = feeder.rows(batch)
        laps.append(time.perf_counter())
        if batch.starts_afresh:
            self._pair.restart()
        emulated = self._pair.emulator(rows)
        laps.append(time.perf_counter())
        in_float = self._pair.float_model(rows)

        period, shown = 1 / feeder.rate, Shown()
        times = self._time + np.arange(1, count + 1) * period
        self._time, self._count = float(times[-1]), self._count + count
        if batch.clips:
            self._clipped_at["ADC"] = self._time
        self._show_inputs(shown, times, batch, rows)
        self._pair.show(shown, times, period, emulated, in_float)
        port = feeder.port
        if self._pair.reads_pictures and (canvas := Raster.fitting(port.shape)):
            shown.overlays[port.name] = Overlay(self._pair.result(emulated, -1, None), canvas.size)
        converting = time.perf_counter()
        converted = self._through_dac(emulated)
        laps.append(laps[-1] + time.perf_counter() - converting)
        for tap in self._pair.taps:
            if tap.name in converted:
                tap.show_converted(shown, times, period, converted[tap.name])
        seconds = np.tile(np.diff(laps) / count, (count, 1)).astype(np.float32)
        shown.traces.append(Trace((_INFER_TIME,), times, seconds[:, [_STAGES.index(INFER)]]))
        return Block(
            self._health(is_late=False),
            tuple(shown.traces),
            Timings(_STAGES, seconds, HOST_BASIS, period),
            images=shown.images,
            leaders=shown.leaders,
            overlays=shown.overlays,
        )

    def send(self, line: str) -> None:
        """The emulator hears nothing."""

    def close(self) -> None:
        """It holds nothing but memory."""

    def _through_dac(self, outputs: Arrays) -> dict[str, Array]:
        converted = {}
        for tap in self._pair.taps if self._stimulus.dac.bits else ():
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
            for name in self._pair.unknown_probes
        ]
        slow = "This computer cannot keep up, so the signal runs slower than the clock."
        return Health(
            State.LATE if is_late else State.STREAMING,
            slow if is_late else "",
            samples=self._count,
            notices=tuple(notices),
            device="Emulator",
        )
