"""The data frames of the Device Agent Protocol, as rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from npu_workbench.arrays import Array
from npu_workbench.live.protocols.dap_frames import FORMATS, Frame, Sensor
from npu_workbench.live.protocols.decoder import plain_text
from npu_workbench.live.signals import Channel, Role, unique_names

_COUNTER_PERIOD = 2**13
_LONGEST_SPREAD_SECONDS = 0.05


@dataclass(frozen=True, eq=False)
class Rows:
    times: Array
    values: Array
    lost_before: int = 0


class SensorStream:
    """One capture. With no timestamps, time is counted in samples where the rate is known."""

    def __init__(self, sensor: Sensor, is_signed: bool, start: float) -> None:
        labels = [sensor.labels] if isinstance(sensor.labels, str) else sensor.labels
        width = sensor.columns or len(labels) or 1
        if len(labels) != width:
            stem = labels[0] if len(labels) == 1 else sensor.name
            labels = [stem] if width == 1 else [f"{stem}[{i}]" for i in range(width)]
        names = unique_names(map(plain_text, labels))
        self.channels = tuple(Channel(name, role=Role.INPUT, quantity=name) for name in names)
        element = FORMATS[sensor.data_format]
        self._element = np.dtype(element.replace("u", "i") if is_signed else element)
        self.row_bytes = width * self._element.itemsize
        self.count = 0
        """Samples so far, the lost ones included."""
        self.latest = self._start = start
        self._sensor = sensor
        self._rest = b""
        self._expected: int | None = None
        self._doubted: tuple[int, bytes] | None = None

    def read(self, frame: Frame, now: float) -> Iterator[Rows | None]:
        """None stands for a damaged frame."""
        if frame.is_piece:
            data = self._rest + frame.payload
            whole = len(data) - len(data) % self.row_bytes
            self._rest = data[whole:]
            if whole:
                yield self._rows(data[:whole], now)
            return
        data = frame.payload[2:] if self._sensor.sequence_numbers else frame.payload
        if not data or len(data) % self.row_bytes:
            yield None
        elif self._sensor.sequence_numbers:
            yield from self._in_order(
                int.from_bytes(frame.payload[:2]) % _COUNTER_PERIOD, data, now
            )
        else:
            yield self._rows(data, now)

    def flush(self, now: float) -> Iterator[Rows]:
        if self._doubted:
            doubted, self._doubted = self._doubted, None
            yield self._counted(*doubted, now)

    def _in_order(self, counter: int, data: bytes, now: float) -> Iterator[Rows | None]:
        """With no checksum, a counter that jumps is believed only if the next one bears it out."""
        if self._doubted and self._skipped(self._doubted[0]) < self._skipped(counter):
            yield from self.flush(now)
        elif self._doubted:
            self._doubted = None
            yield None
        if self._skipped(counter):
            self._doubted = counter, data
        else:
            yield self._counted(counter, data, now)

    def _skipped(self, counter: int) -> int:
        return 0 if self._expected is None else (counter - self._expected) % _COUNTER_PERIOD

    def _counted(self, counter: int, data: bytes, now: float) -> Rows:
        lost = self._skipped(counter) * (len(data) // self.row_bytes)
        self._expected = counter + 1
        return self._rows(data, now, lost)

    def _rows(self, data: bytes, now: float, lost: int = 0) -> Rows:
        values = as_floats(data, self._element).reshape(-1, len(self.channels))
        first, self.count = self.count + lost, self.count + lost + len(values)
        if (rate := self._sensor.sample_rate) > 1e-6:
            times = self._start + np.arange(first, self.count) / rate
        else:
            since = max(self.latest, now - _LONGEST_SPREAD_SECONDS)
            times = np.linspace(since, max(now, since + 1e-6), len(values) + 1)[1:]
        self.latest = times[-1]
        return Rows(times, values, lost)


class InferenceValues:
    """Live preview: a class and then its scores, in the stock firmware."""

    def __init__(self, items: Sequence[bytes], classes: dict[str, str]) -> None:
        """Each item is a format and a name."""
        self._formats = [np.dtype(FORMATS[item[0]]) for item in items]
        names = [plain_text(item[1:]) for item in items]
        scored = [classes.get(str(index)) for index in range(len(items) - 1)]
        if all(scored):
            names[1:] = [plain_text(name or "") for name in scored]
        self.channels = tuple(
            Channel(name, role=Role.SCORE if index else Role.OUTPUT, quantity=name)
            for index, name in enumerate(unique_names(names))
        )

    def read(self, payload: bytes) -> Array | None:
        edges = np.cumsum([0, *(element.itemsize for element in self._formats)])
        if len(payload) != edges[-1]:
            return None
        spans = zip(edges, edges[1:], self._formats, strict=False)
        return np.concatenate([as_floats(payload[a:b], element) for a, b, element in spans])


def as_floats(data: bytes, element: np.dtype[np.generic]) -> Array:
    with np.errstate(invalid="ignore"):  # Noise can make a signalling NaN.
        return np.frombuffer(data, element).astype(np.float64)
