"""The few operations that every step comes down to. Each has one kernel in the generated C.

They work along the last axis.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from npu_workbench.base.arrays import Array

Statistic = Literal[
    "mean", "rms", "std", "min", "max", "peak_to_peak", "skewness", "kurtosis", "zero_crossings"
]


@dataclass(frozen=True)
class Affine:
    gain: float
    offset: float

    def __call__(self, values: Array) -> Array:
        return values * self.gain + self.offset


@dataclass(frozen=True)
class Pointwise:
    function: Literal["fabs", "rint"]
    """NumPy and C call it the same."""

    def __call__(self, values: Array) -> Array:
        return np.asarray(getattr(np, self.function)(values))


@dataclass(frozen=True)
class Logarithm:
    gain: float
    offset: float

    def __call__(self, values: Array) -> Array:
        return np.asarray(self.gain * np.log(np.abs(values) + self.offset))


@dataclass(frozen=True, eq=False)
class Sliding:
    """result[i] = Σ taps[k] × values[first + i × stride + k]"""

    taps: Array
    stride: int = 1
    first: int = 0
    count: int | None = None
    """Values past the end count as 0. Without a count, there are as many results as fit."""

    def __call__(self, values: Array) -> Array:
        values = values[..., self.first :]
        if self.count is not None:
            lacking = max(self.reach(self.count) - values.shape[-1], 0)
            values = np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, lacking)])
        runs = sliding_window_view(values, len(self.taps), axis=-1)[..., :: self.stride, :]
        return np.asarray(runs[..., : self.count, :] @ self.taps)

    def reach(self, count: int) -> int:
        """How many values so many results are made of."""
        return (count - 1) * self.stride + len(self.taps)


@dataclass(frozen=True)
class Centring:
    def __call__(self, values: Array) -> Array:
        return np.asarray(values - values.mean(axis=-1, keepdims=True))


@dataclass(frozen=True, eq=False)
class Weighting:
    weights: Array

    def __call__(self, values: Array) -> Array:
        return np.asarray(values * self.weights)


@dataclass(frozen=True)
class Fourier:
    size: int
    is_power: bool

    def __call__(self, values: Array) -> Array:
        magnitudes = np.abs(np.fft.rfft(values, self.size))
        return np.square(magnitudes) if self.is_power else magnitudes


@dataclass(frozen=True, eq=False)
class Bank:
    weights: Array
    """One column for each result."""

    def __call__(self, values: Array) -> Array:
        return np.asarray(values @ self.weights)


@dataclass(frozen=True)
class Summary:
    statistics: tuple[Statistic, ...]

    def __call__(self, values: Array) -> Array:
        return np.stack([_STATISTICS[name](values) for name in self.statistics], axis=-1)


def _standard_moment(values: Array, order: int, of_normal: float) -> Array:
    """Less that of a normal distribution. A constant signal gives 0."""
    centred, varies = Centring()(values), np.ptp(values, axis=-1) > 0
    deviation = np.where(varies, centred.std(axis=-1), 1)
    return np.where(varies, np.mean(centred**order, axis=-1) / deviation**order - of_normal, 0)


_STATISTICS: dict[Statistic, Callable[[Array], Array]] = {
    "mean": lambda values: values.mean(axis=-1),
    "rms": lambda values: np.sqrt(np.square(values).mean(axis=-1)),
    "std": lambda values: values.std(axis=-1),
    "min": lambda values: values.min(axis=-1),
    "max": lambda values: values.max(axis=-1),
    "peak_to_peak": lambda values: np.ptp(values, axis=-1),
    "skewness": lambda values: _standard_moment(values, 3, 0),
    "kurtosis": lambda values: _standard_moment(values, 4, 3),
    "zero_crossings": lambda values: np.diff(values < 0).sum(axis=-1) / values.shape[-1],
}

Operation = (
    Affine | Pointwise | Logarithm | Sliding | Centring | Weighting | Fourier | Bank | Summary
)
