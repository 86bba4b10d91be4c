"""The steps that features are made of. Each is defined here alone, as an operation."""

from dataclasses import dataclass
from math import ceil, e, log
from typing import Annotated, ClassVar, Literal

import numpy as np
from msgspec import Meta, Struct

from npu_workbench.base.arrays import Array
from npu_workbench.base.errors import InputError
from npu_workbench.data.features import operations
from npu_workbench.data.features.operations import Operation, Statistic

LONGEST_FFT = 65_536
MOST_BANDS = 512
MOST_TAPS = 1023
SMALLEST_OFFSET = 1e-37
"""Of a logarithm. The C could not tell a smaller one from 0."""

Length = Annotated[int, Meta(ge=1, le=LONGEST_FFT)]
LengthOrAuto = Annotated[int, Meta(ge=0, le=LONGEST_FFT)]
Distance = Annotated[int, Meta(ge=0, le=2**24)]
Number = Annotated[float, Meta(ge=-1e30, le=1e30)]
Hertz = Annotated[float, Meta(ge=0, le=1e9)]

_TAPER_CENTRES = {"hann": 0.5, "hamming": 0.54}


@dataclass(frozen=True)
class Operand:
    """What a step is given."""

    size: int
    """The values in a frame. 0 before the signal is cut into frames."""
    sample_rate: float
    """After any decimation. 0 if it is unknown."""
    fft_size: int = 0
    """While the values are a whole spectrum."""

    def known_rate(self) -> float:
        if not self.sample_rate:
            raise InputError("it needs sample_rate, which this data does not tell")
        return self.sample_rate


class Step(Struct, frozen=True, forbid_unknown_fields=True):
    pass


class Frames(Step, frozen=True):
    """Cuts the signal. The steps after it work on each frame alone."""

    length: Length
    step: Distance = 0


class Stack(Step, frozen=True):
    """Joins the frames and channels of one input. The model and the settings say what is left."""

    frames: Distance = 0
    every: Distance = 0
    """The frames from one input to the next."""
    layout: Literal["auto", "channels_first", "channels_last"] = "auto"


class Computation(Step, frozen=True):
    needs_frames: ClassVar[bool] = True

    def operation(self, operand: Operand) -> Operation:
        """An InputError says why the operand does not suit, as the end of a sentence."""
        raise NotImplementedError


class Scale(Computation, frozen=True):
    needs_frames = False
    gain: Number = 1.0
    offset: Number = 0.0

    def operation(self, operand: Operand) -> Operation:
        return operations.Affine(self.gain, self.offset)


class Abs(Computation, frozen=True):
    needs_frames = False

    def operation(self, operand: Operand) -> Operation:
        return operations.Pointwise("fabs")


class Round(Computation, frozen=True):
    needs_frames = False

    def operation(self, operand: Operand) -> Operation:
        return operations.Pointwise("rint")


class Log(Computation, frozen=True):
    needs_frames = False
    gain: Number = 1.0
    base: Annotated[float, Meta(gt=1, le=1e30)] = e
    offset: Annotated[float, Meta(ge=0, le=1e30)] = 1e-6

    def operation(self, operand: Operand) -> Operation:
        return operations.Logarithm(self.gain / log(self.base), max(self.offset, SMALLEST_OFFSET))


class Fir(Computation, frozen=True):
    needs_frames = False
    taps: Annotated[tuple[Number, ...], Meta(min_length=1, max_length=MOST_TAPS)]
    """The first is that of the newest sample."""

    def operation(self, operand: Operand) -> Operation:
        return _filter(np.array(self.taps[::-1]), operand)


class Lowpass(Computation, frozen=True):
    needs_frames = False
    cutoff: Hertz
    taps: Annotated[int, Meta(ge=0, le=MOST_TAPS)] = 0

    def operation(self, operand: Operand) -> Operation:
        return _filter(self._windowed_sinc(operand.known_rate()), operand)

    def _windowed_sinc(self, rate: float) -> Array:
        if not 0 < self.cutoff < rate / 2:
            raise InputError(f"the cutoff must be above 0 and below {rate / 2:g} Hz")
        # The response falls over 3.3 × rate / taps, which must fit beside the cutoff.
        count = self.taps or ceil(3.3 * rate / min(self.cutoff, rate / 2 - self.cutoff)) | 1
        if count > MOST_TAPS:
            raise InputError(f"it would need {count:,} taps, and the limit is {MOST_TAPS:,}")
        places = np.arange(count) - (count - 1) / 2
        taps = np.sinc(2 * self.cutoff / rate * places) * np.hamming(count)
        return np.asarray(taps / taps.sum())


class Highpass(Lowpass, frozen=True):
    """What the low-pass filter leaves out, so that no constant gets through."""

    def operation(self, operand: Operand) -> Operation:
        taps = self._windowed_sinc(operand.known_rate())
        if len(taps) % 2 == 0:
            raise InputError("it needs an odd number of taps")
        return _filter((np.arange(len(taps)) == len(taps) // 2) - taps, operand)


def _filter(taps: Array, operand: Operand) -> Operation:
    if 0 < operand.size < len(taps):
        raise InputError(f"it has {len(taps)} taps, and a frame only {operand.size} values")
    return operations.Sliding(taps)


class Decimate(Computation, frozen=True):
    needs_frames = False
    factor: Length

    def operation(self, operand: Operand) -> Operation:
        return operations.Sliding(np.ones(1), self.factor)


class RemoveMean(Computation, frozen=True):
    def operation(self, operand: Operand) -> Operation:
        return operations.Centring()


class Taper(Computation, frozen=True):
    shape: Literal["hann", "hamming"] = "hann"
    form: Literal["periodic", "symmetric"] = "periodic"

    def operation(self, operand: Operand) -> Operation:
        period = max(operand.size - (self.form == "symmetric"), 1)
        centre, phases = _TAPER_CENTRES[self.shape], 2 * np.pi * np.arange(operand.size) / period
        return operations.Weighting(centre - (1 - centre) * np.cos(phases))


class Spectrum(Computation, frozen=True):
    of: Literal["magnitude", "power"] = "magnitude"
    size: LengthOrAuto = 0

    def operation(self, operand: Operand) -> Operation:
        size = self.size or operand.size
        if not operand.size <= size <= LONGEST_FFT:
            raise InputError(f"its size must be from the frame's, {operand.size}, to {LONGEST_FFT}")
        return operations.Fourier(size, self.of == "power")


class Bins(Computation, frozen=True):
    count: Length
    first: LengthOrAuto = 0

    def operation(self, operand: Operand) -> Operation:
        if self.first + self.count > operand.size:
            raise InputError(f"it reaches past the {operand.size} values of a frame")
        return operations.Sliding(np.ones(1), 1, self.first, self.count)


class Binning(Computation, frozen=True):
    width: Length
    first: LengthOrAuto = 0
    count: LengthOrAuto = 0
    take: Literal["mean", "sum"] = "mean"

    def operation(self, operand: Operand) -> Operation:
        count = self.count or max((operand.size - self.first) // self.width, 1)
        if self.first + (count - 1) * self.width >= operand.size:
            raise InputError(f"its last group starts past the {operand.size} values of a frame")
        taps = np.full(self.width, 1 / self.width if self.take == "mean" else 1.0)
        return operations.Sliding(taps, self.width, self.first, count)


class Mel(Computation, frozen=True):
    bands: Annotated[int, Meta(ge=1, le=MOST_BANDS)]
    low: Hertz = 0.0
    high: Hertz = 0.0
    style: Literal["htk", "slaney", "tensorflow"] = "htk"

    def operation(self, operand: Operand) -> Operation:
        if not operand.fft_size:
            raise InputError("it needs a whole spectrum before it")
        rate = operand.known_rate()
        high = self.high or rate / 2
        if not self.low < high <= rate / 2:
            raise InputError(
                f"its bands run from {self.low:g} to {high:g} Hz, and must rise to at most half "
                f"the sample rate of {rate:g} Hz"
            )
        to_mels, to_hertz = _SLANEY if self.style == "slaney" else _HTK
        lowest, highest = to_mels(np.array([self.low, high]))
        corners = np.linspace(lowest, highest, self.bands + 2)
        hertz = np.arange(operand.size) * rate / operand.fft_size
        if self.style == "tensorflow":
            return operations.Bank(_triangles(to_mels(hertz), corners))
        corners = to_hertz(corners)
        heights = 2 / (corners[2:] - corners[:-2]) if self.style == "slaney" else 1
        return operations.Bank(_triangles(hertz, corners) * heights)


def _triangles(places: Array, corners: Array) -> Array:
    """One a column, of height 1, over three corners in a row."""
    rising = (places[:, None] - corners[:-2]) / (corners[1:-1] - corners[:-2])
    falling = (corners[2:] - places[:, None]) / (corners[2:] - corners[1:-1])
    return np.asarray(np.minimum(rising, falling).clip(min=0))


def _htk_mels(hertz: Array) -> Array:
    return np.asarray(2595 * np.log10(1 + hertz / 700))


def _htk_hertz(mels: Array) -> Array:
    return np.asarray(700 * (10 ** (mels / 2595) - 1))


def _slaney_mels(hertz: Array) -> Array:
    """15 mels up to 1 kHz, and from there 27 for each factor of 6.4."""
    return np.asarray(
        0.015 * hertz.clip(max=1000) + 27 * np.emath.logn(6.4, hertz.clip(1000) / 1000)
    )


def _slaney_hertz(mels: Array) -> Array:
    return np.where(mels < 15, mels / 0.015, 1000 * 6.4 ** ((mels - 15) / 27))


_HTK, _SLANEY = (_htk_mels, _htk_hertz), (_slaney_mels, _slaney_hertz)


class Dct(Computation, frozen=True):
    count: Annotated[int, Meta(ge=1, le=MOST_BANDS)]
    style: Literal["orthonormal", "tensorflow"] = "orthonormal"

    def operation(self, operand: Operand) -> Operation:
        size = operand.size
        if not self.count <= size <= MOST_BANDS:
            raise InputError(f"it needs {self.count} to {MOST_BANDS} values, and gets {size}")
        phases = np.pi * np.outer(np.arange(size) + 0.5, np.arange(self.count)) / size
        weights = np.sqrt(2 / size) * np.cos(phases)
        if self.style == "orthonormal":
            weights[:, 0] /= np.sqrt(2)
        return operations.Bank(weights)


class Statistics(Computation, frozen=True):
    names: Annotated[tuple[Statistic, ...], Meta(min_length=1)]

    def operation(self, operand: Operand) -> Operation:
        return operations.Summary(self.names)


STEPS: dict[str, type[Step]] = {
    "scale": Scale,
    "abs": Abs,
    "round": Round,
    "log": Log,
    "fir": Fir,
    "lowpass": Lowpass,
    "highpass": Highpass,
    "decimate": Decimate,
    "frames": Frames,
    "remove_mean": RemoveMean,
    "taper": Taper,
    "spectrum": Spectrum,
    "bins": Bins,
    "binning": Binning,
    "mel": Mel,
    "dct": Dct,
    "statistics": Statistics,
    "stack": Stack,
}
