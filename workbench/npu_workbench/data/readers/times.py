"""What a table's time column says: the sample rate, the gaps and the jitter."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from npu_workbench.base.arrays import Array

_UNITS = {
    1.0: "s|secs?|seconds?",
    1e-3: "ms|msecs?|millis|milliseconds?",
    1e-6: "[uµμ]s|[uµμ]secs?|micros|microseconds?",
    1e-9: "ns|nsecs?|nanos|nanoseconds?",
    60.0: "mins?|minutes?",
    3600.0: "hours?",
}
_UNIT = "|".join(_UNITS.values())
TIME_NAME = re.compile(
    r"(t|(elapsed[ _]?|up|date[ _]?)?time([ _]?stamps?)?|elapsed|date)"
    rf"([ _/]*({_UNIT})| ?[(\[].*)?|ms|us|millis|micros|(milli|micro)?seconds",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"(.*?)(\d\d?):(\d\d)(?::(\d\d(?:[.,]\d+)?))? ?([AP]M)?", re.IGNORECASE)
_DAY = 86_400
_EPOCH_SECONDS = (1e9, 4e9)
"""Unix times from 2001 to 2096."""
_SPREADSHEET_DAYS = (36_526, 73_051)
"""Dates from 2000 to 2100, which could as well be seconds of a day."""
_CATCH_UP = 16
"""Rows within which a late one is made up for, if nothing was lost."""
_LONGEST_BURST = 64


@dataclass(frozen=True)
class TimeBase:
    column: str
    sample_rate: float = 0.0
    """0 if the column does not say its unit."""
    gaps: tuple[int, ...] = ()
    """The rows before which samples are missing, or time goes back."""
    jitter: float = 0.0
    """The deviation of the other steps, as a share of their mean."""
    flaw: str = ""
    """Why the column tells nothing."""


def seconds_in(cells: Sequence[str]) -> Array | None:
    """From dates or times of day. None if a cell is neither."""
    with suppress(ValueError):
        moments = [datetime.fromisoformat(cell) for cell in cells]
        moments = [each.replace(tzinfo=each.tzinfo or UTC) for each in moments]
        return np.array([(each - moments[0]).total_seconds() for each in moments])
    seconds, days, last_date, last_time = [], 0, None, 0.0
    for cell in cells:
        if not (found := _CLOCK.fullmatch(cell)):
            return None
        date, hours, minutes, rest, half = found.groups("")
        hour = int(hours) % 12 + 12 * (half.upper() == "PM") if half else int(hours)
        time = 3600 * hour + 60 * int(minutes) + float(rest.replace(",", ".") or 0)
        # Day and month can stand in either order, so a new date counts as the next day.
        days += last_date not in (None, date) or time < last_time - _DAY / 2
        seconds.append(days * _DAY + time)
        last_date, last_time = date, time
    return np.array(seconds)


def unit_of(titles: Sequence[str], times: Array) -> float:
    """In seconds, by the column's name or its row of units, or else its values. 0 if open."""
    for title in titles:
        for seconds, spellings in _UNITS.items():
            if re.search(rf"(^|[ _/(\[]|time|stamp)({spellings})[)\]]?$", title, re.IGNORECASE):
                return seconds
    for seconds in (1.0, 1e-3, 1e-6, 1e-9):
        if _EPOCH_SECONDS[0] <= times[0] * seconds <= _EPOCH_SECONDS[1]:
            return seconds
    if _SPREADSHEET_DAYS[0] <= times[0] <= _SPREADSHEET_DAYS[1]:
        return 0.0
    # Steps of 10 may be in any unit, and a timestamp is as often in milliseconds as in seconds.
    longest = 0.02 if "stamp" in titles[0].lower() else 1
    return 1.0 if np.median(np.diff(times)) < longest and (times % 1).any() else 0.0


def time_base(column: str, times: Array, unit: float) -> TimeBase:
    steps = np.diff(times)
    forward = steps[steps > 0]
    if not forward.size or 10 * np.count_nonzero(steps < 0) > max(len(steps), 10):
        return TimeBase(column, flaw="does not run forward")
    is_gap = _gaps(steps, 1.5 * np.quantile(forward, 0.9, method="lower"))
    regular = steps[~is_gap]
    period, spread = regular.mean(), np.ptp(regular)
    uncertainty = spread * (1 + np.count_nonzero(is_gap)) / regular.sum()
    rate = _roundest(1 / (period * unit), uncertainty) if unit else 0.0
    # A clock that is coarser than the sampling makes steps of two sizes, and is no jitter.
    shortest, longest = regular.min(), regular.max()
    are_ends = np.isclose(regular[:, None], [shortest, longest], atol=longest / 1000).any(axis=1)
    is_coarse = are_ends.all() and (shortest == 0 or longest < 2.1 * shortest)
    jitter = 0.0 if is_coarse else float(regular.std() / period)
    return TimeBase(column, rate, tuple((np.flatnonzero(is_gap) + 1).tolist()), jitter)


def _gaps(steps: Array, longest: float) -> Array:
    """A gap shifts all later rows. A row that is only stamped late or early does not."""
    is_back, is_long = steps < 0, steps > longest
    usual = steps[~is_back & ~is_long]
    comes_in_bursts = _LONGEST_BURST * is_long.sum() > len(steps) > 2 * _LONGEST_BURST
    if comes_in_bursts and np.median(steps[is_long]) * is_long.sum() > usual.sum():
        return np.asarray(is_back | (steps > 3 * np.median(steps[is_long])))
    period = usual.mean()
    lateness = np.cumsum(np.append(0, np.where(is_back, 0, steps - period)))
    around = sliding_window_view(np.pad(lateness, _CATCH_UP - 1, mode="edge"), _CATCH_UP)
    rows = np.flatnonzero(is_long)
    is_long[rows] = around[rows + _CATCH_UP].min(axis=1) - around[rows].max(axis=1) > period / 2
    return np.asarray(is_back | is_long)


def _roundest(rate: float, uncertainty: float) -> float:
    """With the fewest digits that the measurement allows."""
    allowed = rate * min(uncertainty + 1e-6, 0.01)
    candidates = (float(f"{rate:.{digits}g}") for digits in range(1, 9))
    return next(each for each in candidates if abs(each - rate) <= allowed)
