"""What an oscilloscope works out from a stretch of one channel."""

from dataclasses import dataclass
from math import isclose

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from npu_workbench.base.arrays import Array
from npu_workbench.live.scope.history import Series
from npu_workbench.project.monitor import Trigger

FLOOR_DECIBELS = -160.0
_SHORTEST_FFT, _LONGEST_FFT, _FRAME = 16, 2**14, 256
_FEWEST_TILED, _TILE_STEPS = 50_000, 32
_MOST_JITTER = 0.2
"""Of a signal's periods, for it to have a frequency."""


@dataclass(frozen=True)
class Measures:
    least: float
    most: float
    mean: float
    rms: float
    frequency: float | None


def measure(series: Series) -> Measures | None:
    values = series.values[np.isfinite(series.values)].astype(float)
    if not len(values):
        return None
    least, most = float(values.min()), float(values.max())
    rms = float(np.sqrt(np.square(values).mean()))
    return Measures(least, most, float(values.mean()), rms, _frequency(series, least, most))


def _frequency(series: Series, least: float, most: float) -> float | None:
    """From the rises through the upper quarter that follow a visit to the lower quarter."""
    values, times = series.values, series.times
    low, high = least + (most - least) / 4, most - (most - least) / 4
    outside = np.flatnonzero((values < low) | (values > high))
    rises = outside[1:][np.diff((values[outside] > high).astype(np.int8)) > 0]
    periods = np.diff(_crossings(series, rises, high))
    gaps = np.searchsorted(np.flatnonzero(np.isnan(values)), rises)
    periods = periods[(np.diff(gaps) == 0) & np.isfinite(periods)]
    if not len(periods) or periods.std() > _MOST_JITTER * periods.mean() or times[0] == times[-1]:
        return None
    return float(1 / periods.mean()) if periods.mean() > 0 else None


def _crossings(series: Series, after: Array, level: float) -> Array:
    """When the level was passed, just before each of these samples."""
    times, before, reached = series.times, series.values[after - 1], series.values[after]
    with np.errstate(all="ignore"):
        share = (level - before.astype(float)) / (reached.astype(float) - before)
    return np.asarray(times[after - 1] + share * (times[after] - times[after - 1]))


def edges_in(series: Series, trigger: Trigger) -> Array:
    """The times at which the trigger fires. A gap is no edge."""
    before, after, level = series.values[:-1], series.values[1:], trigger.level
    rises, falls = (before < level) & (after >= level), (before > level) & (after <= level)
    fired = {"rising": rises, "falling": falls, "either": rises | falls}[trigger.edge]
    times = _crossings(series, np.flatnonzero(fired) + 1, level)
    return np.asarray(times[np.isfinite(times)])


def envelope(series: Series, step: float) -> tuple[Array, Array]:
    """The least and the most in each step of time, so that no peak or gap is lost in drawing."""
    times, values = series.times, series.values
    if len(times) < 3:
        return times, values
    first, last = np.floor(times[[1, -2]] / step)
    if len(times) <= 2 * (last - first + 2):
        return times, values
    # Steps are counted from time zero, or a rolling plot would shimmer.
    bounds = np.concatenate(
        [[0], times.searchsorted(np.arange(first, last + 1) * step), [len(times)]]
    )
    starts = bounds[:-1][bounds[:-1] < bounds[1:]]
    lows, highs = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
    broken = np.flatnonzero(np.isnan(lows))
    if len(broken):
        lows, highs = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    pairs = np.stack([lows, highs], axis=1)
    pairs[1::2] = pairs[1::2, ::-1].copy()  # Low to high, then high to low: half the ink.
    instants, places = np.repeat(times[starts], 2), 2 * broken + 2
    if not len(broken):
        return instants, pairs.ravel()
    return (
        np.insert(instants, places, times[starts[broken]]),
        np.insert(pairs.ravel(), places, np.nan),
    )


class RollingEnvelope:
    """Of one channel. A dense one is worked out in tiles, and only those that are new."""

    def __init__(self) -> None:
        self._tiles: dict[int, tuple[Array, Array]] = {}
        self._step = 0.0

    def __call__(
        self, series: Series, start: float, end: float, step: float
    ) -> tuple[Array, Array]:
        in_view = series.between(start, end, margin=1)
        if len(in_view.times) < _FEWEST_TILED:
            return envelope(in_view, step)
        if not isclose(step, self._step):  # A view that rolls keeps its span only nearly.
            self._tiles, self._step = {}, step
        width, known, self._tiles = _TILE_STEPS * self._step, self._tiles, {}
        tiles = []
        for number in range(int(start // width), int(end // width) + 1):
            first, last = number * width, (number + 1) * width
            tiles.append(known.get(number) or envelope(series.between(first, last), self._step))
            if last < series.times[-1]:
                self._tiles[number] = tiles[-1]
        times, values = map(np.concatenate, zip(*tiles, strict=True))
        whole = Series(series.channel, times, values).between(start, end, margin=2)
        return whole.times, whole.values


def spectrum(series: Series) -> tuple[Array, Array]:
    """Hertz and decibels, of the latest run without a gap. A sine of amplitude 1 is at 0 dB."""
    times, values = series.times[-_LONGEST_FFT:], series.values[-_LONGEST_FFT:]
    edges = np.flatnonzero(np.diff(np.isfinite(values), prepend=False, append=False))
    for start, end in edges.reshape(-1, 2)[::-1]:
        if end - start >= _SHORTEST_FFT and times[end - 1] > times[start]:
            interval = (times[end - 1] - times[start]) / (end - start - 1)
            return np.fft.rfftfreq(end - start, interval), _decibels(values[start:end])
    return np.empty(0), np.empty(0)


def spectrogram(series: Series, instants: Array) -> tuple[Array, Array]:
    """Hertz, and for each instant the decibels around it: NaN where there is a gap."""
    times = series.times
    length = min(_FRAME, len(times) // 4)
    interval = float(np.median(np.diff(times[-_FRAME:]))) if length >= _SHORTEST_FFT else 0.0
    interval = interval or float(np.ptp(times) / len(times) if length >= _SHORTEST_FFT else 0)
    if not interval:
        return np.empty(0), np.empty((len(instants), 0))
    starts = (times.searchsorted(instants) - length // 2).clip(0, len(times) - length)
    levels = _decibels(sliding_window_view(series.values, length)[starts])
    levels[(instants < times[0]) | (instants > times[-1])] = np.nan
    return np.fft.rfftfreq(length, interval), levels


def _decibels(frames: Array) -> Array:
    taper = np.hanning(frames.shape[-1] + 1)[:-1]
    with np.errstate(all="ignore"):
        amplitudes = np.abs(np.fft.rfft(frames * taper)) * (2 / taper.sum())
        amplitudes[..., 0] /= 2
        return np.asarray(np.maximum(20 * np.log10(amplitudes), FLOOR_DECIBELS))
