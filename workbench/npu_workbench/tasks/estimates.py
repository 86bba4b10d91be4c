"""Figures from a sample of the data, each with its 95 % interval."""

from collections.abc import Callable, Sequence

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.tasks.metrics import Interval, Metric

Estimate = tuple[float | None, Interval | None]
_Z = 1.959964
_GROUPS, _T_OF_GROUPS = 10, 2.262157
_FEWEST_SAMPLES = 10
"""With fewer, a normal approximation would promise too much."""


def metric_of(
    key: str, name: str, unit: str, *estimates: Estimate, form: Callable[[float], float] = float
) -> Metric:
    """The last estimate is the quantized model's. One before it is the float model's."""
    *in_float, quantized = (None if value is None else float(form(value)) for value, _ in estimates)
    interval = None
    if ends := estimates[-1][1]:
        low, high = sorted(float(form(end)) for end in ends)
        interval = low, high
    return Metric(name, unit, quantized, in_float[0] if in_float else None, key, interval)


def percent(share: float) -> float:
    return round(100 * share, 10)  # so that 57 of 100 meets a limit of 57


def proportion(hits: Array) -> Estimate:
    """With Wilson's interval, which holds up at 0 and 1 and for few samples."""
    count, share = len(hits), float(np.mean(hits))
    centre = share + _Z**2 / (2 * count)
    reach = _Z * (share * (1 - share) / count + _Z**2 / (4 * count**2)) ** 0.5
    divisor = 1 + _Z**2 / count
    return share, (max((centre - reach) / divisor, 0.0), min((centre + reach) / divisor, 1.0))


def ratio(above: Array, below: Array) -> Estimate:
    """Of the means of two non-negative series. The interval is the delta method's, in logs."""
    top, bottom = float(above.mean()), float(below.mean())
    if not (np.isfinite(top) and 0 < bottom < np.inf):
        return None, None
    value = top / bottom
    if not top or len(above) < _FEWEST_SAMPLES:
        return value, None
    spread = float(np.exp(_Z * np.std(above / top - below / bottom, ddof=1) / len(above) ** 0.5))
    return value, (value / spread, value * spread)


def jackknifed(shares_of: Callable[[Array], Sequence[float]], samples: int) -> list[Estimate]:
    """Shares that are no mean over samples. Their spread shows as each tenth is left out in turn.

    `shares_of` is told which samples count.
    """
    values = shares_of(np.ones(samples, bool))
    if samples < _FEWEST_SAMPLES:
        return [(value, None) for value in values]
    groups = np.arange(samples) % _GROUPS
    partial = np.array([shares_of(groups != group) for group in range(_GROUPS)])
    reaches = _T_OF_GROUPS * np.sqrt((_GROUPS - 1) * partial.var(axis=0))
    return [
        (value, (max(value - reach, 0.0), min(value + reach, 1.0)))
        for value, reach in zip(values, reaches.tolist(), strict=True)
    ]


def area_under_curve(scores: Array, is_positive: Array) -> Estimate:
    """The mean over columns that have both kinds of sample, with DeLong's interval."""
    areas, influences = [], []
    for score, positive in zip(scores.T, is_positive.T, strict=True):
        if positive.all() or not positive.any():
            continue
        beats = _share_below(score[positive], score[~positive])
        loses = 1 - _share_below(score[~positive], score[positive])
        influence = np.empty(len(score))
        influence[positive] = (beats - beats.mean()) / len(beats)
        influence[~positive] = (loses - beats.mean()) / len(loses)
        areas.append(beats.mean())
        influences.append(influence)
    if not areas or np.isnan(scores).any():
        return None, None
    area, reach = float(np.mean(areas)), _Z * float(np.linalg.norm(np.mean(influences, axis=0)))
    if not reach or len(scores) < _FEWEST_SAMPLES:
        return area, None
    return area, (max(area - reach, 0.0), min(area + reach, 1.0))


def _share_below(values: Array, others: Array) -> Array:
    """A tie counts as half, which matters for scores that have only 256 levels."""
    others = np.sort(others)
    places = np.searchsorted(others, values, "left") + np.searchsorted(others, values, "right")
    return np.asarray(places / (2 * len(others)))
