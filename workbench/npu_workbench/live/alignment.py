"""Channels that arrive apart, put together in rows."""

from collections.abc import Iterable, Sequence

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.live.signals import Trace


class Aligner:
    """A row is whole once each channel has a new value. A slower one keeps its last value."""

    def __init__(self, names: Sequence[str]) -> None:
        self._names = list(dict.fromkeys(names))
        self._order = list(map(self._names.index, names))
        self._row = np.full(len(self._names), np.nan)
        self._fresh: set[int] = set()
        self._time = 0.0
        self._leader: int | None = None
        """The channel that begins a row, and so the one to wait for after a gap."""
        self._is_waiting = False

    def rows(self, traces: Iterable[Trace]) -> tuple[Array, Array]:
        """Times, and a column for each name. A gap is a row with NaN."""
        times, values, is_new = self._moments(traces)
        if self._fresh or not is_new.all():
            times, values = self._gathered(times, values, is_new)
        elif len(values):
            self._row, self._is_waiting = values[-1].copy(), False
        return times, values[:, self._order]

    def _moments(self, traces: Iterable[Trace]) -> tuple[Array, Array, Array]:
        """A row for each time at which any channel has a sample, and which of them have."""
        parts = []
        for trace in traces:
            own = {
                self._names.index(c.name): i
                for i, c in enumerate(trace.channels)
                if c.name in self._names
            }
            if own:
                parts.append(
                    (moment_keys(trace.times), list(own), trace.values[:, list(own.values())])
                )
        keys = np.unique(np.concatenate([np.empty(0, complex), *(part[0] for part in parts)]))
        values, is_new = (np.zeros((len(keys), len(self._names)), kind) for kind in (float, bool))
        for own_keys, columns, own_values in parts:
            cells = np.ix_(keys.searchsorted(own_keys), np.array(columns))
            values[cells], is_new[cells] = own_values, True
        return keys.real, values, is_new

    def _gathered(self, times: Array, values: Array, is_new: Array) -> tuple[Array, Array]:
        rows = []
        for time, news, mask in zip(times.tolist(), values, is_new, strict=True):
            columns = set(np.flatnonzero(mask).tolist())
            if np.isnan(news[mask]).any():
                self._row[:], self._fresh, self._is_waiting = np.nan, set(), True
                rows.append([time, *self._row])
                continue
            if self._is_waiting and self._leader not in (None, *columns):
                continue
            if self._fresh & columns:
                rows.append([self._time, *self._row])
                self._fresh = set()
            if not self._fresh:
                self._leader = min(columns)
            self._row[mask], self._time, self._is_waiting = news[mask], time, False
            self._fresh |= columns
            if len(self._fresh) == len(self._names):
                rows.append([time, *self._row])
                self._fresh = set()
        table = np.reshape(rows, (-1, 1 + len(self._names)))
        return table[:, 0], table[:, 1:]


def moment_keys(times: Array) -> Array:
    """They sort as the times do, and keep equal times apart."""
    return np.asarray(times + 1j * (np.arange(len(times)) - np.searchsorted(times, times)))


def unbroken(rows: Array) -> list[slice]:
    """The runs of rows that hold only finite values."""
    is_whole = np.isfinite(rows).all(axis=1)
    edges = np.flatnonzero(np.diff(is_whole, prepend=False, append=False)).reshape(-1, 2)
    return [slice(start, stop) for start, stop in edges.tolist()]
