"""What the emulator is fed: windows of a generated, stored or recorded signal, through the ADC."""

from dataclasses import dataclass
from fractions import Fraction
from math import ceil, prod
from pathlib import Path

import numpy as np

from npu_workbench.base.arrays import Array, Arrays
from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.features.plan import plan_signal
from npu_workbench.data.samples import Samples
from npu_workbench.live.inference.pair import ModelInputs
from npu_workbench.live.recording import channels_file
from npu_workbench.live.signals import Role
from npu_workbench.live.sources.generator import convert, generate
from npu_workbench.live.sources.replay import Recording, read_stretch
from npu_workbench.project.project import Stimulus, Waveform

_MOST_LISTED_CLASSES = 1024
_SLOWEST_RATE = 0.1


@dataclass(frozen=True, eq=False)
class Batch:
    """One row per inference."""

    windows: Array
    """Of the driven input, as steps × channels."""
    others: dict[str, Array]
    """The other inputs that take data."""
    labels: Array | None
    starts_afresh: bool
    """Whether a sequence begins here, so that state is reset."""
    clips: bool


class Feeder:
    """Drives the first input that is neither a constant nor state. Data feeds any others."""

    def __init__(self, pipeline: Pipeline, stimulus: Stimulus) -> None:
        steps, self.inputs = pipeline.data.preprocessing, ModelInputs(pipeline)
        self.port, *self._other_ports = self.inputs.fed
        self._file = _file_of(stimulus)
        is_recording = self._file is not None and channels_file(self._file).exists()
        self._samples: Samples | None = None
        if self._file and not is_recording:
            self._samples = pipeline.data.read(self._file)
        elif pipeline.has_data:
            self._samples = pipeline.evaluation
        reading = self._samples.readings[self.port.name] if self._samples else None
        self.channels = reading.channels if reading else ()
        """Of a raw signal. Without any, the input takes the values as they are."""
        sample_rate = reading.profile.sample_rate if reading else 0
        self.plan = None
        self._window = self.hop = prod(self.port.shape)
        if self.channels:
            self.plan = plan_signal(self.port, len(self.channels), sample_rate, steps)
            self._window, self.hop = self.plan.window, self.plan.hop
        self._width = len(self.channels) or 1
        self.own_rate = _watchable(sample_rate / self.hop)
        """The inferences a second that the signal's sample rate dictates, if it has one."""
        self._tape = self._recorded(self._file) if self._file and is_recording else None
        self._labels = _labels_of(self._samples) if self._tape is None else None
        self.classes = (self._samples.classes if self._samples else ()) or steps.classes
        found = [] if self._labels is None else np.unique(self._labels).tolist()
        self.playable = {self._class_name(label): label for label in found[:_MOST_LISTED_CLASSES]}
        self._noise = np.random.default_rng(0)
        self._clock, self._place, self._last = 0.0, 0, -2
        self._previous: Array | None = None
        self._stimulus = stimulus
        self.adjust(stimulus)

    @property
    def rate(self) -> float:
        return self.own_rate or self._stimulus.rate

    def can_play(self, stimulus: Stimulus) -> bool:
        return _file_of(stimulus) == self._file

    def adjust(self, stimulus: Stimulus) -> None:
        """A wave keeps its phase, and a class goes on from where the last one was."""
        is_stored = stimulus.waveform is Waveform.DATA and self._tape is None
        if self._samples is None and (is_stored or self._other_ports):
            raise InputError("There is no data to play. Choose some in Quantize, or a waveform.")
        order = np.arange(len(self._samples) if self._samples else 1)
        if is_stored and stimulus.label and self.playable:
            if stimulus.label not in self.playable:
                raise unknown_name("class", stimulus.label, self.playable)
            order = order[self._labels == self.playable[stimulus.label]]
        self._clock *= self._stimulus.frequency / stimulus.frequency
        self._stimulus, self._order = stimulus, order

    def take(self, count: int) -> Batch:
        places = self._place + np.arange(count)
        indices, samples = self._order[places % len(self._order)], self._samples
        labels, starts = None, self._previous is None
        if self._stimulus.waveform is not Waveform.DATA:
            windows = self._generated(count)
        elif self._tape is not None:
            places %= self._windows_on_tape
            windows = self._tape[places[:, None] * self.hop + np.arange(self._window)]
            starts = starts or places[0] == 0
        else:
            assert samples
            places, windows = indices, self._stored(samples, indices)
            labels = None if self._labels is None else self._labels[indices]
            starts = starts or int(indices[0]) in samples.starts
        windows, clips = convert(self._stimulus.adc, windows, self._noise)
        self._share_overlaps(windows, places)
        self._place += count
        others = {p.name: samples.rows[p.name][indices] for p in self._other_ports if samples}
        return Batch(windows, others, labels, starts, clips)

    def rows(self, batch: Batch) -> Arrays:
        """Of every input, with state as it is when a sequence starts."""
        plan, windows = self.plan, batch.windows
        values = np.array([plan(window) for window in windows]) if plan else windows
        return self.inputs.rows({self.port.name: values, **batch.others})

    def period(self, most: int) -> int:
        """The inferences after which the signal repeats, or nearly so. No more than `most`."""
        stimulus = self._stimulus
        match stimulus.waveform:
            case Waveform.DATA:
                return min(len(self._order) if self._tape is None else self._windows_on_tape, most)
            case Waveform.NOISE:
                return most
            case Waveform.CHIRP:
                return min(ceil(stimulus.sweep * self.rate), most)
        cycles = Fraction(stimulus.frequency / self.rate).limit_denominator(most)
        return cycles.denominator if cycles else most

    @property
    def _windows_on_tape(self) -> int:
        assert self._tape is not None
        return (len(self._tape) - self._window) // self.hop + 1

    def _generated(self, count: int) -> Array:
        steps = np.arange(1, count + 1)[:, None] * self.hop + np.arange(-self._window, 0)
        times = self._clock + steps / (self.hop * self.rate)
        self._clock += count / self.rate
        values = generate(self._stimulus, times.ravel(), self._noise)
        return np.repeat(values.reshape(count, self._window, 1), self._width, axis=2)

    def _stored(self, samples: Samples, indices: Array) -> Array:
        reading = samples.readings[self.port.name]
        if self.plan and reading.original:
            return np.array([reading.original(index) for index in indices.tolist()])
        return np.reshape(reading.rows[indices], (len(indices), self._window, 1))

    def _share_overlaps(self, windows: Array, places: Array) -> None:
        """A step is sampled once, noise and all, however many windows hold it."""
        overlap = self._window - self.hop
        is_stored = self._stimulus.waveform is Waveform.DATA and self._tape is None
        starts = self._samples.starts if self._samples and is_stored else frozenset()
        for window, place in zip(windows, places.tolist(), strict=True) if overlap > 0 else ():
            if self._previous is not None and place == self._last + 1 and place not in starts:
                window[:overlap] = self._previous[-overlap:]
            self._previous, self._last = window, place
        self._previous = windows[-1]

    def _recorded(self, path: Path) -> Array:
        """The first input of a recording, as steps × channels and without its gaps."""
        groups = Recording(path).groups
        inputs = ([c.name for c in group if c.role is Role.INPUT] for group in groups)
        names = next(filter(None, inputs), [c.name for group in groups for c in group])
        trace = read_stretch(path, names=names)
        is_whole = np.isfinite(trace.values).all(axis=1)
        times, values = trace.times[is_whole], trace.values[is_whole]
        if len(names) not in ((self._width,) if self.plan else (1, self._window)):
            raise InputError(
                f"{path.name} has {len(names)} input channels, which do not fit input "
                f"'{self.port.name}'."
            )
        tape = values.reshape(-1, self._width)
        if len(tape) < self._window:
            raise InputError(
                f"{path.name} has {len(tape):,} steps, and one window needs {self._window:,}."
            )
        interval = float(np.median(np.diff(times))) if len(times) > 1 else 0
        if interval > 0:
            self.own_rate = _watchable(len(tape) / len(times) / interval / self.hop)
        return tape

    def _class_name(self, label: int) -> str:
        return self.classes[label] if 0 <= label < len(self.classes) else str(label)


def _watchable(rate: float) -> float | None:
    """An hourly table is played at the stimulus's rate."""
    return rate if rate >= _SLOWEST_RATE else None


def _file_of(stimulus: Stimulus) -> Path | None:
    return stimulus.data if stimulus.waveform is Waveform.DATA else None


def _labels_of(samples: Samples | None) -> Array | None:
    truth = samples.truth if samples else None
    if truth is None or truth.dtype.kind not in "biu" or truth.size != len(truth):
        return None
    return truth.ravel().astype(int)
