"""Live inference on a signal: its channels, cut into windows as the calibration data was."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.base.errors import InputError
from npu_workbench.base.wording import abridged
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.features.plan import plan_signal
from npu_workbench.data.features.stream import WindowStream
from npu_workbench.data.rows import Reading
from npu_workbench.data.samples import Port, spread, squeezed
from npu_workbench.live.alignment import Aligner, unbroken
from npu_workbench.live.inference.matching import Likeness, matched
from npu_workbench.live.inference.pair import HOST_BASIS, ModelInputs, ModelPair
from npu_workbench.live.inference.taps import Shown
from npu_workbench.live.protocols.decoder import Lane
from npu_workbench.live.signals import (
    INFER,
    MOST_ELEMENTS,
    Block,
    Channel,
    Feed,
    Origin,
    Role,
    State,
    Timings,
    Trace,
    element_names,
)

_PATIENT_SECONDS, _HASTY_SECONDS = 3.0, 0.1
"""Of processor time for one block. A burst is worked off, but a lasting excess is skipped."""
_LARGEST_BATCH = 64
_PAUSE_SECONDS, _PAUSE_SAMPLES = 3.0, 5
"""A silence of more than both is a gap."""
_EARLY_BLOCKS = 30
_KNOWN_WINDOWS = 128
_UNNAMED = "value 1"


@dataclass(frozen=True, eq=False)
class _Due:
    time: float
    windows: tuple[Array, ...]
    """One for each input that takes data."""
    is_first: bool


class SignalInference:
    """Adds the outputs to each block, once it knows which channels the model takes."""

    def __init__(self, pipeline: Pipeline, assigned: Sequence[str] = ()) -> None:
        self._inputs, self._pair = ModelInputs(pipeline), ModelPair(pipeline)
        self._steps, self._assigned = pipeline.data.preprocessing, tuple(assigned)
        self.sample_rate = self._steps.sample_rate or self._steps.like.sample_rate
        is_real = pipeline.project.calibration and not pipeline.calibration.is_random
        readings = pipeline.calibration.readings if is_real else {}
        self._readings = [readings.get(port.name) for port in self._inputs.fed]
        self._columns = list(map(self._columns_of, self._inputs.fed, self._readings))
        self._is_counted = len(self._columns) > 1 or bool(
            self._readings[0] and self._readings[0].channels
        )
        if assigned and not self._is_counted:
            self._columns = [element_names(self._inputs.fed[0].name, len(assigned))]
        self.feed = Feed(tuple(c for each in self._columns for c in each), (), self._is_counted)
        self._seen: dict[str, Channel] = {}
        self._regular: set[str] = set()
        """Those with more than one sample. The others may be from a message at start-up."""
        self._early: deque[tuple[Trace, ...]] = deque(maxlen=_EARLY_BLOCKS)
        """A row may have begun before its last channel shows that the model can be fed."""
        self._lanes: dict[tuple[Channel, ...], Lane] = {}
        self._inferred = self._skipped = 0
        self._budget, self._late_until, self._latest = _PATIENT_SECONDS, 0.0, np.inf
        self._fault = ""

    def __call__(self, block: Block) -> Block:
        news = [
            (c, len(t.times))
            for t in block.traces
            for c in t.channels
            if c.name not in self._regular
        ]
        for channel, count in news:
            if count > 1 or channel.name in self._seen:
                self._regular.add(channel.name)
            self._seen[channel.name] = channel
        if news:
            self._match()
        if block.traces:
            self._early.append(block.traces)
        if not self.feed.channels:
            notices = (*block.health.notices, *filter(None, [self._fault]))
            return replace(block, health=replace(block.health, feed=self.feed, notices=notices))
        due = [each for traces in self._early for each in self._windows_in(traces)]
        self._early.clear()
        shown, timings = self._infer(due)
        departures, remarks = self._likeness.findings()
        health = replace(
            block.health,
            inferred=self._inferred,
            skipped=self._skipped,
            feed=replace(self.feed, departures=departures),
            notices=(*block.health.notices, *remarks, *filter(None, [self._fault])),
        )
        if time.monotonic() < self._late_until and health.state is State.STREAMING:
            advice = "This computer cannot keep up, and skips windows. No sample is lost by that."
            health = replace(health, state=State.LATE, advice=advice)
        outputs = filter(None, (lane.take() for lane in self._lanes.values()))
        return replace(
            block,
            health=health,
            traces=(*map(_as_recorded, block.traces), *outputs),
            timings=timings,
            images={**block.images, **shown.images},
            leaders=shown.leaders,
        )

    def _columns_of(self, port: Port, reading: Reading | None) -> Sequence[str]:
        """Arrays do not say how many channels their signal had, so that is proposed."""
        if reading and reading.channels:
            return reading.channels
        sizes = squeezed(port.shape)
        count = min(sizes) if len(sizes) > 1 else prod(sizes)
        is_raw = self._steps.features == "none" and count <= MOST_ELEMENTS
        return self._steps.columns or element_names(port.name, count if is_raw else 1)

    def _is_raw(self, channel: Channel) -> bool:
        """A recording may hold the network's own inputs, which must not be prepared again."""
        is_own = channel.quantity.partition("[")[0] in (port.name for port in self._inputs.fed)
        is_prepared = self._steps.features != "none" or self._steps.normalizes or self._is_counted
        return channel.role in (Role.INPUT, Role.OTHER) and not (is_own and is_prepared)

    def _match(self) -> None:
        columns = self.feed.columns
        offered = [name for name, channel in self._seen.items() if self._is_raw(channel)]
        # Without names on either side, or with one channel on each, there is nothing to mix up.
        regular = tuple(name for name in offered if name in self._regular)
        is_nameless = regular[:1] == (_UNNAMED,) and not self._steps.like.columns
        is_plain = len(regular) == len(columns) and (len(columns) == 1 or is_nameless)
        channels = matched(columns, offered) or (regular if is_plain else ())
        if len(self._assigned) == len(columns) and self._seen.keys() >= set(self._assigned):
            channels = self._assigned
        elif self._assigned and not matched(columns, offered):
            channels = ()
        if channels and channels == self.feed.channels:
            return
        self.feed = replace(self.feed, channels=())
        self._fault = (
            f"The model is not running: it takes {abridged(columns, 8)}, and the stream has "
            f"{abridged(offered, 8) or 'no signal'}. Assign its channels."
        )
        try:
            if channels:
                self._start(channels)
        except InputError as error:
            self._fault = f"The model is not running. {error}"

    def _start(self, channels: tuple[str, ...]) -> None:
        widths = list(map(len, self._columns))
        self._plans = [
            plan_signal(port, width, self.sample_rate, self._steps)
            for port, width in zip(self._inputs.fed, widths, strict=True)
        ]
        if len({(plan.window, plan.hop) for plan in self._plans}) > 1:
            raise InputError("Its inputs take windows of different lengths.")
        self._edges = np.cumsum(widths)[:-1]
        self._aligner = Aligner(channels)
        self._stream = WindowStream(replace(self._plans[0], channels=len(channels)))
        self._likeness = Likeness(channels, self.sample_rate, self._known_windows())
        self.feed, self._fault = replace(self.feed, channels=channels), ""

    def _known_windows(self) -> Array | None:
        """Raw ones of the calibration data. Arrays hold those only if nothing is done to them."""
        parts = []
        for reading, plan in zip(self._readings, self._plans, strict=True):
            if reading is None:
                return None
            indices = spread(len(reading.rows), min(len(reading.rows), _KNOWN_WINDOWS))
            if reading.channels and reading.original:
                parts.append(np.array(list(map(reading.original, indices))))
            elif not plan.steps and not self._steps.normalizes:
                places = np.arange(plan.size).reshape(-1, plan.channels)
                order = plan(places).ravel().argsort().reshape(places.shape)
                parts.append(np.reshape(reading.rows[indices], (len(indices), -1))[:, order])
            else:
                return None
        return np.concatenate(parts, axis=2).astype(float)

    def _windows_in(self, traces: Sequence[Trace]) -> Iterator[_Due]:
        times, rows = self._aligner.rows(traces)
        if self.sample_rate and len(times):
            longest = max(_PAUSE_SECONDS, _PAUSE_SAMPLES / self.sample_rate)
            pauses = np.flatnonzero(np.diff(times, prepend=self._latest) > longest)
            self._latest = times[-1]
            if len(pauses):
                self._likeness.restart()
                times, rows = np.insert(times, pauses, 0), np.insert(rows, pauses, np.nan, axis=0)
        runs = unbroken(rows)
        for run in runs:
            if run.start:
                self._stream.restart()
            self._likeness.add(times[run], rows[run])
            for window in self._stream.push(rows[run]):
                parts = tuple(np.split(window.samples, self._edges, axis=1))
                yield _Due(times[run.start + window.last], parts, window.is_first)
        if len(rows) > (runs[-1].stop if runs else 0):
            self._stream.restart()

    def _infer(self, due: list[_Due]) -> tuple[Shown, Timings | None]:
        latest, seconds = Shown(), []
        end, done, size = time.thread_time() + self._budget, 0, 1
        while done < len(due) and (not done or time.thread_time() < end):
            batch = due[done : done + size]
            batch = batch[: [*(each.is_first for each in batch[1:]), True].index(True) + 1]
            if batch[0].is_first:
                self._interrupt()
            try:
                seconds += [self._run(batch, latest)] * len(batch)
            except InputError as error:  # Such as state that is no longer finite.
                self._fault = f"The model was restarted. {error}"
                self._interrupt()
            done, size = done + len(batch), min(2 * size, _LARGEST_BATCH)
        if done < len(due):
            self._skipped += len(due) - done
            self._budget, self._late_until = _HASTY_SECONDS, time.monotonic() + 1
            self._interrupt()
        elif time.monotonic() > self._late_until:
            self._budget = _PATIENT_SECONDS
        period = self._period if self.sample_rate else None
        timings = Timings(("features", INFER), np.array(seconds), HOST_BASIS, period)
        return latest, timings if seconds else None

    @property
    def _period(self) -> float:
        rate = self.sample_rate or self._likeness.rate
        return self._plans[0].hop / rate if rate else 0.0

    def _run(self, batch: Sequence[_Due], latest: Shown) -> Array:
        """Returns the seconds of the features and of the emulator, for one window."""
        laps = [time.perf_counter()]
        fed = {
            port.name: np.array([plan(each.windows[index]) for each in batch])
            for index, (port, plan) in enumerate(zip(self._inputs.fed, self._plans, strict=True))
        }
        rows = self._inputs.rows(fed)
        laps.append(time.perf_counter())
        emulated = self._pair.emulator(rows)
        laps.append(time.perf_counter())
        shown, times = Shown(images=latest.images), np.array([each.time for each in batch])
        self._pair.show(shown, times, self._period, emulated, self._pair.float_model(rows))
        for trace in shown.traces:
            lane = self._lanes.setdefault(trace.channels, Lane(trace.channels))
            lane.add(trace.times, trace.values)
        latest.leaders, self._inferred = shown.leaders, self._inferred + len(batch)
        return np.diff(laps) / len(batch)

    def _interrupt(self) -> None:
        self._pair.restart()
        for lane in self._lanes.values():
            lane.interrupt()


def _as_recorded(trace: Trace) -> Trace:
    """The outputs that a recording holds must not pass for those of this model."""
    channels = tuple(
        channel
        if channel.origin is Origin.BOARD or channel.role is Role.INPUT
        else replace(channel, name=f"{channel.name} (recorded)")
        for channel in trace.channels
    )
    return replace(trace, channels=channels)
