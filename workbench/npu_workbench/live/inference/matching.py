"""Which of a stream's channels the model takes, and whether they are like its calibration data."""

import re
from collections import deque
from collections.abc import Sequence

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.base.wording import some_of
from npu_workbench.live.signals import Departure

_UNIT = re.compile(r"\s*[(\[][^\d)\]][^)\]]*[)\]]$")
_RECENT_SECONDS, _RATE_SECONDS, _FEWEST_RATE_SECONDS = 2.0, 10.0, 2.0
_RATE_TOLERANCE = 0.1
_RANGE_MARGIN, _MOST_OUTSIDE = 0.25, 0.05
"""So much of the range is added at each end, and such a share may lie beyond even that."""
_FAINTEST = 0.1
"""Of the quietest window that the model was calibrated on."""


def matched(columns: Sequence[str], channels: Sequence[str]) -> tuple[str, ...]:
    """By name, in any order. Case, and a unit in brackets, count only where they must."""
    for plain in (str, lambda name: _UNIT.sub("", name).casefold()):
        found = [[name for name in channels if plain(name) == plain(each)] for each in columns]
        if all(len(names) == 1 for names in found) and len({n[0] for n in found}) == len(columns):
            return tuple(names[0] for names in found)
    return ()


class Likeness:
    """Watches the latest seconds of the rows that the model gets."""

    def __init__(self, channels: Sequence[str], sample_rate: float, known: Array | None) -> None:
        """`known` is some of the calibration data, as windows × time × channels."""
        self._channels, self._sample_rate = channels, sample_rate
        self._is_known = known is not None
        if known is not None:
            self._lows, self._highs = known.min(axis=(0, 1)), known.max(axis=(0, 1))
            self._quietest = np.abs(known).max(axis=1).min(axis=0)
        self._counts: deque[tuple[float, int]] = deque()
        self._levels: deque[tuple[float, int, Array, Array, Array]] = deque()
        """Of each piece: its time and length, its least and greatest values, and the strays."""

    @property
    def rate(self) -> float | None:
        """In hertz, once enough has come to tell."""
        if not self._counts or self._counts[-1][0] - self._counts[0][0] < _FEWEST_RATE_SECONDS:
            return None
        (start, first), (end, last) = self._counts[0], self._counts[-1]
        return (last - first) / (end - start)

    def restart(self) -> None:
        self._counts.clear()

    def add(self, times: Array, rows: Array) -> None:
        now = float(times[-1])
        self._counts.append((now, len(rows) + (self._counts[-1][1] if self._counts else 0)))
        while len(self._counts) > 2 and now - self._counts[1][0] > _RATE_SECONDS:
            self._counts.popleft()
        if self._is_known:
            margin = _RANGE_MARGIN * np.maximum(self._highs - self._lows, self._quietest / 10)
            strays = ((rows < self._lows - margin) | (rows > self._highs + margin)).sum(axis=0)
            self._levels.append((now, len(rows), rows.min(axis=0), rows.max(axis=0), strays))
            while len(self._levels) > 1 and now - self._levels[1][0] > _RECENT_SECONDS:
                self._levels.popleft()

    def findings(self) -> tuple[tuple[Departure, ...], tuple[str, ...]]:
        """For the plots, and in words that stay the same while the cause does."""
        departures, notices = self._of_range(), []
        if departures:
            notices.append(
                f"The range of {some_of(each.channel for each in departures)} is not that of the "
                "calibration data. Check the unit, the gain and the offset."
            )
        rate, wanted = self.rate, self._sample_rate
        if rate and wanted and abs(rate / wanted - 1) > _RATE_TOLERANCE:
            remark = f"{rate:,.{1 if rate < 100 else 0}f} Hz, calibrated at {wanted:,g} Hz"
            departures.append(Departure(self._channels[0], remark))
            notices.append(
                f"The stream is {'faster' if rate > wanted else 'slower'} than the {wanted:,g} Hz "
                "of the calibration data, so a window covers another length of time."
            )
        return tuple(departures), tuple(notices)

    def _of_range(self) -> list[Departure]:
        if not self._levels:
            return []
        times, counts, lows, highs, strays = map(np.array, zip(*self._levels, strict=True))
        least, most = lows.min(axis=0), highs.max(axis=0)
        is_outside = strays.sum(axis=0) > _MOST_OUTSIDE * counts.sum()
        is_faint = np.maximum(-least, most) < _FAINTEST * self._quietest
        is_faint &= times[-1] - times[0] > _RECENT_SECONDS / 2
        departures = []
        for at in np.flatnonzero(is_outside | is_faint).tolist():
            name, low, high = self._channels[at], float(self._lows[at]), float(self._highs[at])
            remark = (
                f"{name}: {least[at]:.3g} to {most[at]:.3g}, calibrated on {low:.3g} to {high:.3g}"
            )
            departures.append(Departure(name, remark, (low, high)))
        return departures
