"""From a window of a signal to one input: its steps, fitted to the model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from math import prod

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from npu_workbench.base.arrays import Array, Shape, shape_text
from npu_workbench.base.errors import InputError
from npu_workbench.base.wording import counted
from npu_workbench.data.features.decision import DecisionRule
from npu_workbench.data.features.notation import step_text, steps_text
from npu_workbench.data.features.operations import Fourier, Operation, Sliding
from npu_workbench.data.features.presets import SPECTRA, steps_for
from npu_workbench.data.features.steps import Computation, Frames, Operand, Stack, Step
from npu_workbench.data.preprocessing import (
    AUTO,
    CHANNELS_FIRST,
    CHANNELS_LAST,
    Normalization,
    Preprocessing,
)
from npu_workbench.data.samples import Port, squeezed

LONGEST_WINDOW = 2**24


@dataclass(frozen=True)
class Stage:
    step: Step
    operation: Operation


@dataclass(frozen=True)
class SignalPlan:
    """Every size is settled here, so that the operations decide nothing.

    Its filters have finite length, so an input depends on nothing but the samples of its window.
    """

    channels: int
    sample_rate: float
    """In hertz. 0 if it is unknown."""
    window: int
    hop: int
    on_signal: tuple[Stage, ...]
    framing: Frames
    """Without features, each sample is a frame."""
    on_frames: tuple[Stage, ...]
    frames: int
    bins: int
    """The values that a frame ends up as, for each channel."""
    is_frequency_first: bool
    normalize: Normalization
    layout: str
    steps: tuple[Step, ...]
    """As they would be written, also for a preset."""
    decision: DecisionRule | None

    @property
    def frame_length(self) -> int:
        """In raw samples, as is the step."""
        return _reach(self.on_signal, self.framing.length)

    @property
    def frame_step(self) -> int:
        return self.framing.step * _decimation(self.on_signal)

    @property
    def span(self) -> int:
        """The samples of a window that its frames use."""
        return self.frame_length + (self.frames - 1) * self.frame_step

    @property
    def size(self) -> int:
        return self.channels * self.frames * self.bins

    @property
    def spectrum(self) -> Fourier | None:
        operations = (stage.operation for stage in self.on_frames)
        return next((each for each in operations if isinstance(each, Fourier)), None)

    def __call__(self, window: Array) -> Array:
        """From time × channels to the input's values, in its order."""
        *_, (_, values) = self.trace(window)
        values = self.normalize(
            values.transpose((2, 1, 0) if self.is_frequency_first else (1, 2, 0))
        )
        return np.moveaxis(values, -1, 0) if self.layout == CHANNELS_FIRST else values

    def trace(self, window: Array) -> Iterator[tuple[Step, Array]]:
        """The result of each step, as channels × time and later as channels × frames × values."""
        values = np.asarray(window[: self.span].T, np.float64)
        for stage in self.on_signal:
            values = stage.operation(values)
            yield stage.step, values
        values = sliding_window_view(values, self.framing.length, axis=-1)[:, :: self.framing.step]
        yield next((step for step in self.steps if isinstance(step, Frames)), self.framing), values
        for stage in self.on_frames:
            values = stage.operation(values)
            yield stage.step, values

    def __str__(self) -> str:
        rate = f" at {self.sample_rate:g} Hz" * bool(self.sample_rate)
        parts = [f"Windows of {self.window} every {self.hop}{rate}", steps_text(self.steps)]
        if self.channels > 1:
            parts.append(f"{self.channels} {self.layout.replace('_', ' ')}")
        return "; ".join(str(part) for part in (*parts, self.normalize) if part)


def plan_signal(
    port: Port, channels: int, sample_rate: float, settings: Preprocessing
) -> SignalPlan:
    stack = _stack_in(settings)
    wanted = stack.layout if settings.layout == AUTO else settings.layout
    layout, sizes = _channel_layout(port, channels, wanted)
    steps = steps_for(sizes, settings)
    before, framing, after = _parted(steps, prod(sizes))
    on_signal, operand = _stages(before, Operand(0, sample_rate))
    on_frames, operand = _stages(after, replace(operand, size=framing.length))
    is_frequency_first = bool(steps) and settings.spectrum_order == "frequency_first"
    plan = SignalPlan(
        channels=channels,
        sample_rate=sample_rate,
        window=0,
        hop=0,
        on_signal=on_signal,
        framing=Frames(framing.length, framing.step or framing.length),
        on_frames=on_frames,
        frames=stack.frames or prod(sizes) // operand.size,
        bins=operand.size,
        is_frequency_first=is_frequency_first,
        normalize=Normalization.of(settings, channels),
        layout=layout,
        steps=steps,
        decision=DecisionRule.of(settings),
    )
    _check_fit(plan, port, sizes[::-1] if is_frequency_first else sizes)
    window = _window(plan, port, settings)
    # Windows that follow each other keep the same samples of a decimated signal.
    hop = stack.every * plan.frame_step or window + -window % _decimation(on_signal)
    if (longest := max(window, hop, plan.frame_step)) > LONGEST_WINDOW:
        raise InputError(f"features reach over {longest:,} steps; the limit is {LONGEST_WINDOW:,}.")
    return replace(plan, window=window, hop=settings.hop or hop)


def _stack_in(settings: Preprocessing) -> Stack:
    steps = () if settings.features in SPECTRA else steps_for((), settings)
    return steps[-1] if steps and isinstance(steps[-1], Stack) else Stack()


def _parted(steps: Sequence[Step], size: int) -> tuple[Sequence[Step], Frames, Sequence[Step]]:
    """Steps that need frames and are given none get one, as long as the input."""
    if steps and isinstance(steps[-1], Stack):
        steps = steps[:-1]
    before = list(takewhile(lambda s: isinstance(s, Computation) and not s.needs_frames, steps))
    rest = steps[len(before) :]
    if rest and isinstance(rest[0], Frames):
        return before, rest[0], rest[1:]
    return before, Frames(size if rest else 1), rest


def _stages(steps: Sequence[Step], operand: Operand) -> tuple[tuple[Stage, ...], Operand]:
    stages = []
    for step in steps:
        try:
            if not isinstance(step, Computation):
                raise InputError(
                    "frames comes once, before any step that works on a frame, and stack comes last"
                )
            operation = step.operation(operand)
        except InputError as error:
            raise InputError(f"Change the step {step_text(step)} of features: {error}.") from error
        stages.append(Stage(step, operation))
        operand = _after(operation, operand)
    return tuple(stages), operand


def _after(operation: Operation, operand: Operand) -> Operand:
    size = operand.size and len(operation(np.zeros(operand.size)))
    if isinstance(operation, Fourier):
        return Operand(size, operand.sample_rate, operation.size)
    stride = operation.stride if isinstance(operation, Sliding) else 1
    return Operand(size, operand.sample_rate / stride, operand.fft_size * (size == operand.size))


def _reach(stages: Sequence[Stage], count: int) -> int:
    for stage in reversed(stages):
        if isinstance(stage.operation, Sliding):
            count = stage.operation.reach(count)
    return count


def _decimation(stages: Sequence[Stage]) -> int:
    return prod(s.operation.stride for s in stages if isinstance(s.operation, Sliding))


def _check_fit(plan: SignalPlan, port: Port, sizes: Shape) -> None:
    """`sizes` are those of one channel, with the frames first."""
    size, bins = prod(sizes), plan.bins
    is_plane = len(sizes) == 2 and plan.frames > 1 and bins > 1
    if plan.frames * bins == size and not (is_plane and bins != sizes[1]):
        return
    culprit: Step = plan.framing
    values = np.zeros(plan.framing.length)
    for stage in plan.on_frames:
        before, values = values, stage.operation(values)
        culprit = stage.step if len(values) != len(before) else culprit
    if len(sizes) == 2 and bins == sizes[0] != sizes[1]:
        remedy = "Change spectrum_order"
    elif plan.frames * bins != size and size % bins == 0:
        remedy = f"Change the step stack of features from {plan.frames} frames to {size // bins}"
    elif Frames in map(type, plan.steps):
        remedy = (
            f"Change the step {step_text(culprit)} of features, or add bins or binning after it"
        )
    else:
        remedy = "Say in features how long a frame is, with the step frames(LENGTH)"
    raise InputError(
        f"Input '{port.name}' takes {shape_text(sizes or (1,))} values a channel, and a frame "
        f"gives {bins}. {remedy}."
    )


def _window(plan: SignalPlan, port: Port, settings: Preprocessing) -> int:
    window = settings.window or plan.span
    if not plan.span <= window < plan.span + plan.frame_step:
        raise InputError(
            f"window is {window}, but input '{port.name}' ({shape_text(port.shape)}) takes "
            f"{plan.span} steps of {counted(plan.channels, 'channel')}"
            + (f", for {steps_text(plan.steps)}." if plan.steps else ".")
        )
    return window


def _channel_layout(port: Port, channels: int, wanted: str) -> tuple[str, Shape]:
    """Where the channels go, and the sizes that are left for each."""
    sizes, size = squeezed(port.shape), prod(port.shape)
    if channels == 1:
        return CHANNELS_LAST, sizes
    if size == channels:
        return CHANNELS_LAST, ()
    fitting: dict[str, Shape]
    if len(sizes) == 1 and size % channels == 0:
        fitting = dict.fromkeys((CHANNELS_FIRST, CHANNELS_LAST), (size // channels,))
    else:
        ends = {CHANNELS_FIRST: (sizes[:1], sizes[1:]), CHANNELS_LAST: (sizes[-1:], sizes[:-1])}
        fitting = {layout: rest for layout, (end, rest) in ends.items() if end == (channels,)}
    chosen = [found for found in fitting.items() if wanted in (AUTO, found[0])]
    if len(chosen) == 1:
        return chosen[0]
    subject = f"Input '{port.name}' is {shape_text(port.shape)}"
    if chosen:
        raise InputError(
            f"{subject}, which holds {channels} channels either way. Set layout to "
            f"{CHANNELS_FIRST} (one after the other) or {CHANNELS_LAST} (interleaved)."
        )
    remedy = f"Set layout={next(iter(fitting))}" if fitting else "Choose some with columns"
    raise InputError(f"{subject}, which does not fit the data's {channels} channels. {remedy}.")
