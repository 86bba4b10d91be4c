"""The data frames of the Device Agent Protocol, as rows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.live.protocols.dap_frames import FORMATS, DapFrame, Sensor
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
        self._latest = self._start = start
        self._sensor = sensor
        self._rest = b""
        self._expected: int | None = None
        self._doubted: tuple[int, bytes] | None = None
        self._runs: list[tuple[int, bytearray] | None] = []
        """Unbroken samples, each after how many were lost. They are converted together."""

    def read(self, frame: DapFrame) -> None:
        if frame.is_piece:
            data = self._rest + frame.payload
            whole = len(data) - len(data) % self.row_bytes
            self._rest = data[whole:]
            if whole:
                self._keep(data[:whole])
            return
        data = frame.payload[2:] if self._sensor.sequence_numbers else frame.payload
        if not data or len(data) % self.row_bytes:
            self._runs.append(None)
        elif self._sensor.sequence_numbers:
            self._keep_in_order(int.from_bytes(frame.payload[:2]) % _COUNTER_PERIOD, data)
        else:
            self._keep(data)

    def believe_doubted(self) -> None:
        if self._doubted:
            doubted, self._doubted = self._doubted, None
            self._keep_counted(*doubted)

    def take(self, now: float) -> list[Rows | None]:
        """None stands for a damaged frame."""
        runs, self._runs = self._runs, []
        return [run and self._rows(*run, now) for run in runs]

    def _keep_in_order(self, counter: int, data: bytes) -> None:
        """With no checksum, a counter that jumps is believed only if the next one bears it out."""
        if self._doubted and self._skipped(self._doubted[0]) < self._skipped(counter):
            self.believe_doubted()
        elif self._doubted:
            self._doubted = None
            self._runs.append(None)
        if self._skipped(counter):
            self._doubted = counter, data
        else:
            self._keep_counted(counter, data)

    def _skipped(self, counter: int) -> int:
        return 0 if self._expected is None else (counter - self._expected) % _COUNTER_PERIOD

    def _keep_counted(self, counter: int, data: bytes) -> None:
        self._keep(data, self._skipped(counter) * (len(data) // self.row_bytes))
        self._expected = counter + 1

    def _keep(self, data: bytes, lost: int = 0) -> None:
        if not lost and self._runs and (run := self._runs[-1]):
            run[1].extend(data)
        else:
            self._runs.append((lost, bytearray(data)))

    def _rows(self, lost: int, data: bytearray, now: float) -> Rows:
        values = as_floats(bytes(data), self._element).reshape(-1, len(self.channels))
        first, self.count = self.count + lost, self.count + lost + len(values)
        if (rate := self._sensor.sample_rate) > 1e-6:
            times = self._start + np.arange(first, self.count) / rate
        else:
            since = max(self._latest, now - _LONGEST_SPREAD_SECONDS)
            times = np.linspace(since, max(now, since + 1e-6), len(values) + 1)[1:]
        self._latest = times[-1]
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
