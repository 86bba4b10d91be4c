"""From a window of a signal to one input: its plan, and the arithmetic that follows it."""

from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from npu_workbench.base.arrays import Array, Shape, shape_text
from npu_workbench.base.errors import InputError
from npu_workbench.base.wording import counted
from npu_workbench.data.preprocessing import (
    AUTO,
    CHANNELS_FIRST,
    CHANNELS_LAST,
    Normalization,
    Preprocessing,
)
from npu_workbench.data.samples import Port, squeezed

LONGEST_FFT = 65_536
MOST_BANDS = 512
_TAPER_CENTRES = {"hann": 0.5, "hamming": 0.54, "none": 1.0}


@dataclass(frozen=True)
class MelScale:
    sample_rate: int
    low: float
    high: float
    log_offset: float

    def filters(self, fft_size: int, bands: int) -> Array:
        """One triangle of height 1 a column, with corners evenly spaced in HTK's mels."""
        low, high = 2595 * np.log10(1 + np.array([self.low, self.high]) / 700)
        corners = 700 * (10 ** (np.linspace(low, high, bands + 2) / 2595) - 1)
        hertz = np.arange(fft_size // 2 + 1)[:, None] * self.sample_rate / fft_size
        rising = (hertz - corners[:-2]) / (corners[1:-1] - corners[:-2])
        falling = (corners[2:] - hertz) / (corners[2:] - corners[1:-1])
        return np.asarray(np.minimum(rising, falling).clip(min=0))


@dataclass(frozen=True)
class Spectrum:
    frames: int
    frame_length: int
    frame_step: int
    fft_size: int
    taper: str
    bins: int
    mel: MelScale | None

    @property
    def span(self) -> int:
        return self.frame_length + (self.frames - 1) * self.frame_step

    @cached_property
    def weights(self) -> Array:
        centre = _TAPER_CENTRES[self.taper]
        phases = 2 * np.pi * np.arange(self.frame_length) / self.frame_length
        return centre - (1 - centre) * np.cos(phases)

    @cached_property
    def filters(self) -> Array | None:
        return self.mel.filters(self.fft_size, self.bins) if self.mel else None

    def __call__(self, window: Array) -> Array:
        """From time × channels to frames × bins × channels."""
        starts = np.arange(self.frames)[:, None] * self.frame_step
        frames = window.T[:, starts + np.arange(self.frame_length)]
        magnitudes = np.abs(np.fft.rfft(frames * self.weights, self.fft_size))
        if self.mel:
            magnitudes = np.log(np.square(magnitudes) @ self.filters + self.mel.log_offset)
        return magnitudes[..., : self.bins].transpose(1, 2, 0)

    def __str__(self) -> str:
        kind = "log-mel bands" if self.mel else "FFT magnitudes"
        spacing = f" every {self.frame_step}" if self.frames > 1 else ""
        return f"{self.frames} × {self.bins} {kind} from frames of {self.frame_length}{spacing}"


@dataclass(frozen=True)
class SignalPlan:
    """Every size is settled here, so that the steps themselves decide nothing."""

    channels: int
    window: int
    hop: int
    spectrum: Spectrum | None
    is_frequency_first: bool
    normalize: Normalization
    layout: str

    def count(self, length: int) -> int:
        """Only whole windows count."""
        return max((length - self.window) // self.hop + 1, 0)

    def __call__(self, window: Array) -> Array:
        values = self.spectrum(window) if self.spectrum else window
        if self.is_frequency_first:
            values = values.swapaxes(0, 1)
        values = self.normalize(values)
        return np.moveaxis(values, -1, 0) if self.layout == CHANNELS_FIRST else values

    def __str__(self) -> str:
        parts = [f"Windows of {self.window} every {self.hop}", self.spectrum]
        if self.channels > 1:
            parts.append(f"{self.channels} {self.layout.replace('_', ' ')}")
        return "; ".join(str(part) for part in (*parts, self.normalize) if part)


def plan_signal(port: Port, channels: int, sample_rate: int, steps: Preprocessing) -> SignalPlan:
    layout, sizes = _channel_layout(port, channels, steps)
    spectrum = None if steps.features == "none" else _plan_spectrum(sizes, sample_rate, steps)
    needed = spectrum.span if spectrum else prod(sizes)
    window = steps.window or needed
    if not needed <= window < needed + (spectrum.frame_step if spectrum else 1):
        raise InputError(
            f"window is {window}, but input '{port.name}' ({shape_text(port.shape)}) takes "
            f"{needed} steps of {counted(channels, 'channel')}"
            + (f", as {spectrum}." if spectrum else ".")
        )
    is_frequency_first = spectrum is not None and steps.spectrum_order == "frequency_first"
    normalize = Normalization.of(steps, channels)
    return SignalPlan(
        channels, window, steps.hop or window, spectrum, is_frequency_first, normalize, layout
    )


def _channel_layout(port: Port, channels: int, steps: Preprocessing) -> tuple[str, Shape]:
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
    chosen = [found for found in fitting.items() if steps.layout in (AUTO, found[0])]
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


def _plan_spectrum(sizes: Shape, sample_rate: int, steps: Preprocessing) -> Spectrum:
    frames, bins = _frames_and_bins(sizes, steps)
    is_mel = steps.features == "log_mel"
    length = steps.frame_length or (steps.window if frames == 1 else 0) or steps.fft_size
    if not length:
        if is_mel:
            raise InputError("features=log_mel needs frame_length: the model does not tell it.")
        length = max(bins // 2 * 4, 1)  # Both 128 and 129 bins come from 256 steps.
    fft_size = steps.fft_size or length
    if not length <= fft_size <= LONGEST_FFT:
        raise InputError(
            f"The FFT size is {fft_size}; it must be from the frame length, {length}, "
            f"to {LONGEST_FFT}."
        )
    if bins > fft_size // 2 + 1:
        raise InputError(
            f"The input takes {bins} bins, but an FFT of {fft_size} gives {fft_size // 2 + 1}."
        )
    spread = (steps.window - length) // (frames - 1) if frames > 1 else 0
    step = steps.frame_step or (spread if spread > 0 else max(length // 2, 1))
    mel = _mel_scale(bins, sample_rate, steps) if is_mel else None
    return Spectrum(frames, length, step, fft_size, steps.taper, bins, mel)


def _frames_and_bins(sizes: Shape, steps: Preprocessing) -> tuple[int, int]:
    ordered = sizes[::-1] if steps.spectrum_order == "frequency_first" else sizes
    bins = steps.bins or prod(ordered[-1:])
    if len(sizes) > 2 or prod(sizes) % bins or (len(sizes) == 2 and bins != ordered[-1]):
        raise InputError(
            f"The input takes {shape_text(sizes)} values a channel, which are not frames of "
            f"{bins} bins with spectrum_order={steps.spectrum_order}."
        )
    return prod(sizes) // bins, bins


def _mel_scale(bands: int, sample_rate: int, steps: Preprocessing) -> MelScale:
    if not sample_rate:
        raise InputError("features=log_mel needs sample_rate, which a table does not tell.")
    if bands > MOST_BANDS:
        raise InputError(
            f"The input would take {bands} mel bands, and the limit is {MOST_BANDS}. "
            "If it holds several frames in a row, set bins."
        )
    high = steps.mel_high or sample_rate / 2
    if not steps.mel_low < high <= sample_rate / 2:
        raise InputError(
            f"The mel bands run from {steps.mel_low:g} to {high:g} Hz. mel_high must be above "
            f"mel_low, and at most half the sample rate of {sample_rate} Hz."
        )
    return MelScale(sample_rate, steps.mel_low, high, steps.log_offset)
