"""The recent past of every channel, in bounded memory."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.live.signals import Block, Channel, Feed, Overlay, Trace

MOST_BYTES = 2**27
MOST_CHANNELS = 1024
_MOST_IMAGES = 64
_FIRST_ROWS, _MOST_ROWS = 2**10, 1_200_000
_KEPT_SHARE = 7 / 8


@dataclass(frozen=True, eq=False)
class Series:
    channel: Channel
    times: Array
    values: Array

    def between(self, start: float, end: float, margin: int = 0) -> "Series":
        """With `margin` more samples on each side."""
        first = max(int(self.times.searchsorted(start)) - margin, 0)
        last = int(self.times.searchsorted(end, "right")) + margin
        return Series(self.channel, self.times[first:last], self.values[first:last])

    def at(self, time: float) -> float:
        """The last value up to then, or NaN."""
        index = int(self.times.searchsorted(time, "right"))
        return float(self.values[index - 1]) if index else np.nan


@dataclass(frozen=True, eq=False)
class Past:
    """The history at one moment. Later samples never change it, and it costs no copy."""

    series: Mapping[str, Series] = field(default_factory=dict)
    images: Mapping[str, Array] = field(default_factory=dict)
    leaders: Mapping[int, float] = field(default_factory=dict)
    start: float = 0.0
    end: float = 0.0
    feed: Feed | None = None
    overlays: Mapping[str, Overlay] = field(default_factory=dict)

    def pick(self, names: Iterable[str]) -> list[Series]:
        return [self.series[name] for name in names if name in self.series]

    def cropped(self, names: Iterable[str], start: float, end: float, margin: int = 0) -> "Past":
        """Small enough to send to a worker."""
        names, series, shared = list(names), {}, dict[int, Array]()
        for whole in self.pick(names):
            part = whole.between(start, end, margin)
            times = shared.setdefault(id(whole.times), part.times)
            series[whole.channel.name] = Series(whole.channel, times, part.values)
        images = {name: self.images[name] for name in names if name in self.images}
        return Past(series, images, self.leaders, start, end, self.feed)

    def traces(self, names: Iterable[str], start: float, end: float) -> list[Trace]:
        """Channels that were sampled together share a trace."""
        groups: dict[int, list[Series]] = {}
        for series in self.pick(names):
            groups.setdefault(id(series.times), []).append(series.between(start, end))
        return [
            Trace(
                tuple(series.channel for series in group),
                group[0].times,
                np.stack([series.values for series in group], axis=1),
            )
            for group in groups.values()
        ]


class _Lane:
    """Only ever appends. When it is full, all but its oldest rows move to fresh arrays."""

    def __init__(self, width: int) -> None:
        self.count = 0
        self.times, self.values = np.empty(0), np.empty((width, 0), np.float32)

    def add(self, trace: Trace, most_bytes: int) -> None:
        width = len(self.values)
        most = min(most_bytes // (8 + 4 * width), _MOST_ROWS)
        times, values = trace.times[-most:], trace.values[-most:]
        if self.count + len(times) > len(self.times) or len(self.times) > 2 * most:
            wanted = min(int(most * _KEPT_SHARE), most - len(times))
            kept = slice(max(self.count - wanted, 0), self.count)
            old_times, old_values = self.times[kept], self.values[:, kept]
            self.count = len(old_times)
            rows = min(max(2 * (self.count + len(times)), _FIRST_ROWS), most + 1)
            self.times, self.values = np.empty(rows), np.empty((width, rows), np.float32)
            self.times[: self.count], self.values[:, : self.count] = old_times, old_values
        added = slice(self.count, self.count + len(times))
        with np.errstate(over="ignore"):
            self.times[added], self.values[:, added] = times, values.T
        self.count = added.stop


class SignalHistory:
    def __init__(self) -> None:
        self.past = Past()
        self._lanes: dict[tuple[Channel, ...], _Lane] = {}

    def add(self, block: Block) -> None:
        past, end = self.past, self.past.end
        series = dict(past.series)
        for trace in (trace for trace in block.traces if len(trace.times)):
            if trace.channels not in self._lanes:
                if sum(map(len, self._lanes)) + len(trace.channels) > MOST_CHANNELS:
                    continue
                self._lanes[trace.channels] = _Lane(len(trace.channels))
            lane = self._lanes[trace.channels]
            lane.add(trace, MOST_BYTES // len(self._lanes))
            times, end = lane.times[: lane.count], max(end, float(trace.times[-1]))
            for channel, values in zip(trace.channels, lane.values, strict=True):
                series[channel.name] = Series(channel, times, values[: lane.count])
        start = min((float(lane.times[0]) for lane in self._lanes.values()), default=0.0)
        images = dict(list({**past.images, **block.images}.items())[-_MOST_IMAGES:])
        leaders = block.leaders or past.leaders
        overlays = {n: each for n, each in past.overlays.items() if n not in block.images}
        overlays |= block.overlays
        self.past = Past(series, images, leaders, start, end, block.health.feed, overlays)
