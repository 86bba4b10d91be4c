"""The host's end of TI's Device Agent Protocol: the handshake, and keeping the data coming."""

from collections.abc import Generator, Iterable

import msgspec
import numpy as np

from npu_workbench.live.protocols.dap_data import InferenceValues, Rows, SensorStream
from npu_workbench.live.protocols.dap_frames import (
    FORMATS,
    LONGEST_WHOLE_PAYLOAD,
    DapCode,
    DapDeframer,
    DapFrame,
    DapModel,
    Sensor,
    command,
)
from npu_workbench.live.protocols.decoder import LONGEST_LINE, Decoder, Lane, plain_text
from npu_workbench.project.connections import DapOptions

_QUIET_SECONDS = 0.1
_REPLY_SECONDS = 0.5
_STALLED_SECONDS = 3.0
_ATTEMPTS = 2
_ACQUISITION, _LIVE_PREVIEW = 1, 2
_LISTS = (DapCode.SENSORS, DapCode.MODELS, DapCode.INFERENCE_VALUES, DapCode.PROPERTIES)
_ERRORS = {0xE1: "a bad start byte", 0xE2: "a bad end byte", 0xE3: "a bad CRC"}
_TEST_PATTERN = bytes(high + low for high in (0xA0, 0xB0, 0xC0, 0xD0) for low in range(1, 5))

Steps = Generator[None, None, None]
"""A conversation, which yields whenever it must wait for the board or the clock."""


class _Failure(Exception):
    """The conversation starts over. The text, if any, is for the user."""


class DapDecoder(Decoder):
    silence_advice = (
        "Check the baud rate: TI's F28P55x firmware uses 2343750, and its MSPM0 examples 115200. "
        "Some firmware only captures, and some only has live preview."
    )

    def __init__(self, options: DapOptions | None = None) -> None:
        super().__init__()
        self._options = options or DapOptions()
        self._deframer = DapDeframer()
        self._conversation: Steps = self._converse()
        self._now = self._heard = self._latest = 0.0
        self._replies: list[DapFrame] = []
        self._stream: SensorStream | None = None
        self._values: InferenceValues | None = None
        self._data_lane: Lane | None = None

    def connect(self, now: float, may_be_midway: bool = False) -> None:
        self._deframer, self._conversation = DapDeframer(), self._converse()
        self._stream = self._values = None

    def disconnect(self) -> None:
        self._stop_decoding()
        self._outgoing += command(DapCode.STOP)

    def feed(self, data: bytes, now: float) -> None:
        self._now = now
        if data:
            self._heard = now
        patience = _STALLED_SECONDS if self._deframer.is_in_capture else _REPLY_SECONDS
        is_silent = now - self._heard > patience
        for frame in self._deframer.give_up() if is_silent else self._deframer.feed(data):
            self._read(frame)
        self._take_samples()
        next(self._conversation, None)

    def _converse(self) -> Steps:
        while not self.has_ended:
            try:
                yield from self._session()
            except _Failure as failure:
                if str(failure):
                    self.notice("failure", str(failure))
                    yield from self._wait_for_quiet(_STALLED_SECONDS)
            self._stop_decoding()

    def _session(self) -> Steps:
        options = self._options
        yield from self._stop()
        (capabilities,) = yield from self._ask(DapCode.CAPABILITIES)
        self.device = plain_text(capabilities[4:])
        sensors = yield from self._ask(DapCode.SENSORS)
        properties = yield from self._ask(DapCode.PROPERTIES, is_optional=True)
        values = yield from self._ask(
            DapCode.INFERENCE_VALUES, is_optional=not options.live_preview
        )
        if options.live_preview:
            models = yield from self._ask(DapCode.MODELS, is_optional=True)
            yield from self._preview(values, models)
        else:
            sensor = _sensor(sensors, options.sensor)
            samples = yield from self._set_samples(properties)
            yield from self._capture(sensor, samples)

    def _set_samples(self, properties: list[bytes]) -> Generator[None, None, int | None]:
        """The read after the write also resets the receive threshold of the F28P55x firmware."""
        for index, item in enumerate(properties):
            if item[1:] == b"samples" and item[0] in FORMATS:
                element = np.dtype(FORMATS[item[0]])
                samples = min(self._options.samples, 256**element.itemsize // 2 - 1)
                value = np.array([samples], element).tobytes()
                yield from self._ask(DapCode.WRITE, bytes([index]) + value)
                yield from self._ask(DapCode.READ, bytes([index]), is_optional=True)
                return samples
        return None

    def _capture(self, sensor: Sensor, samples: int | None) -> Steps:
        options = self._options
        yield from self._ask(DapCode.CONFIGURE, bytes([_ACQUISITION, 0, options.sensor]))
        while not self.has_ended:
            start = max(self._now, self._latest + 1e-6)
            stream = self._stream = SensorStream(sensor, options.signed, start)
            self._data_lane = self._lane(stream.channels)
            if sensor.sequence_numbers:
                self._deframer.longest_sensor_payload = LONGEST_WHOLE_PAYLOAD // 4
            elif samples:
                self._deframer.capture_length = samples * stream.row_bytes
            yield from self._start()
            while not (samples and stream.count >= samples and self._is_quiet(_QUIET_SECONDS)):
                if self._is_quiet(_STALLED_SECONDS):  # As after a reset.
                    raise _Failure
                yield
            yield from self._stop()
            self.has_ended = not options.repeats

    def _preview(self, values: list[bytes], models: list[bytes]) -> Steps:
        options = self._options
        if not values or not all(item and item[0] in FORMATS for item in values):
            raise _Failure("The board lists no inference values that can be plotted.")
        try:
            classes = msgspec.json.decode(models[options.model], type=DapModel).class_id_to_name
        except (IndexError, ValueError, msgspec.DecodeError):
            classes = {}
        self._values = InferenceValues(values, classes)
        self._data_lane = self._lane(self._values.channels)
        yield from self._ask(
            DapCode.CONFIGURE, bytes([_LIVE_PREVIEW, options.model, options.sensor])
        )
        yield from self._start()
        yield from self._wait_for_quiet(_STALLED_SECONDS)

    def _start(self) -> Steps:
        """Sent once and not waited for, as the data itself shows whether it was heard."""
        self._outgoing += command(DapCode.START)
        self._heard = self._now
        yield

    def _stop(self) -> Steps:
        """Silence confirms it, as the reply can land inside a data frame."""
        self._stop_decoding()
        asked = None
        while asked is None or not self._is_quiet(_QUIET_SECONDS):
            if asked is None or self._now - asked > _STALLED_SECONDS:
                self._outgoing += command(DapCode.STOP)
                asked = self._heard = self._now
            yield
        self._deframer = DapDeframer()

    def _ask(
        self, code: DapCode, payload: bytes = b"", is_optional: bool = False
    ) -> Generator[None, None, list[bytes]]:
        """The reply, or the items of a list."""
        codes = (code, DapCode.WRITE) if code is DapCode.READ else (code,)  # As the MSPM0 answers.
        for _ in range(1 if is_optional else _ATTEMPTS):
            self._replies.clear()
            self._outgoing += command(code, payload)
            asked = self._heard = self._now
            while not self._is_quiet(_REPLY_SECONDS) and self._now - asked < _STALLED_SECONDS:
                yield
                replies = [frame.payload for frame in self._replies if frame.code in codes]
                if replies and code not in _LISTS:
                    return replies[:1]
                items = {reply[1]: reply[2:] for reply in replies if len(reply) > 1}
                if replies and replies[0] and items.keys() == set(range(replies[0][0])):
                    return [items[index] for index in sorted(items)]
        if not is_optional:
            raise _Failure
        return []

    def _wait_for_quiet(self, seconds: float) -> Steps:
        while not self._is_quiet(seconds):
            yield

    def _is_quiet(self, seconds: float) -> bool:
        return self._now - self._heard >= seconds

    def _stop_decoding(self) -> None:
        if self._stream:
            self._stream.believe_doubted()
        self._take_samples()
        self._stream = self._values = None
        self.interrupt()

    def _read(self, frame: DapFrame | None) -> None:
        if frame is None:
            self._take_samples()
            self._add([None])
            return
        self.understood += 1
        if frame.code == DapCode.SENSOR_DATA and self._stream:
            if frame.payload == _TEST_PATTERN:
                self.notice("pattern", "The board sends TI's fixed test bytes, not a signal.")
                whole = len(_TEST_PATTERN) - len(_TEST_PATTERN) % self._stream.row_bytes
                frame = DapFrame(frame.code, frame.payload[:whole], is_piece=True)
            self._stream.read(frame)
        elif frame.code == DapCode.INFERENCE_DATA and self._values:
            row, time = self._values.read(frame.payload), max(self._now, self._latest + 1e-6)
            self._add([None if row is None else Rows(np.array([time]), row[None])])
        elif frame.code == DapCode.LOG:
            self._lines.append(plain_text(frame.payload, LONGEST_LINE))
        elif frame.code == DapCode.ERROR:
            self._lines.append(f"The board reports {_error_text(frame.payload)}.")
        elif frame.code < DapCode.SENSOR_DATA:
            self._replies = [*self._replies[-255:], frame]

    def _take_samples(self) -> None:
        if self._stream:
            self._add(self._stream.take(self._now))

    def _add(self, readings: Iterable[Rows | None]) -> None:
        for rows in readings:
            if rows is None or rows.lost_before:
                self.interrupt()
            if rows is None:
                self.damaged += 1
                continue
            self.lost += rows.lost_before
            self.samples += len(rows.times)
            self._latest = rows.times[-1]
            if self._data_lane:
                self._data_lane.add(rows.times, rows.values)


def _sensor(listed: list[bytes], index: int) -> Sensor:
    if index >= len(listed):
        raise _Failure(f"The board has no sensor {index}; it lists {len(listed)}, from 0.")
    try:
        sensor = msgspec.json.decode(listed[index], type=Sensor, strict=False)
    except (ValueError, msgspec.DecodeError) as error:
        raise _Failure(f"The board's sensor {index} is described wrongly: {error}.") from error
    if sensor.data_format not in FORMATS:
        raise _Failure(f"Sensor {index} has data format {sensor.data_format}, which is no number.")
    return sensor


def _error_text(payload: bytes) -> str:
    if len(payload) != 2:
        return f'"{plain_text(payload, LONGEST_LINE)}"'
    return f"{_ERRORS.get(payload[1], f'error {payload[1]:02X}')} in command {payload[0]:02X}"
