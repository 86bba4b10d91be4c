"""The frames and descriptors of TI's Device Agent Protocol, API version 1.

No specification is public. This follows the firmware in C2000Ware 26.01
(libraries/ai/target_host_comm_protocol), in github.com/TexasInstruments/tinyml-tensorlab and in
github.com/TexasInstruments/mspm0-sdk. It has not been tried against a board.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated

from msgspec import Meta, Struct

from npu_workbench.live.protocols.decoder import MOST_CHANNELS

START, END = 0xED, 0x9E
FORMATS = dict(enumerate((">i1", ">i2", ">i4", ">u1", ">u2", ">u4", ">f2", ">f4", ">f8"), 1))
LONGEST_WHOLE_PAYLOAD = 4096
"""Frames have no checksum, so a longer one is taken for noise unless a capture is due."""
_LONGEST_ERROR_TEXT = 200


class DapCode(IntEnum):
    ERROR = 0x00
    CAPABILITIES = 0x01
    SENSORS = 0x02
    CONFIGURE = 0x03
    MODELS = 0x04
    START = 0x08
    STOP = 0x09
    INFERENCE_VALUES = 0x0A
    READ = 0x0C
    WRITE = 0x0D
    PROPERTIES = 0x0E
    SENSOR_DATA = 0x11
    INFERENCE_SIGNAL = 0x13
    INFERENCE_RESULT = 0x14
    INFERENCE_DATA = 0x15
    LOG = 0x16


_CODES = frozenset(DapCode)


class Sensor(Struct, frozen=True, rename="camel"):
    name: str = "sensor"
    data_format: int = 0
    labels: str | list[str] = []
    columns: Annotated[int, Meta(ge=0, le=MOST_CHANNELS)] = 0
    sample_rate: Annotated[float, Meta(ge=0)] = 0
    sequence_numbers: bool = False


class DapModel(Struct, frozen=True, rename="camel"):
    class_id_to_name: dict[str, str] = {}


@dataclass(frozen=True)
class DapFrame:
    code: int
    payload: bytes
    is_piece: bool = False
    """Part of a capture that comes as one long frame."""


def command(code: DapCode, payload: bytes = b"") -> bytes:
    return bytes([START, code, len(payload), *payload, END])


class DapDeframer:
    """There is no escaping, so a frame is cut by its length and then checked by its last byte."""

    def __init__(self) -> None:
        self.capture_length: int | None = None
        """A sensor frame of this length is handed out as it trickles in."""
        self.longest_sensor_payload = LONGEST_WHOLE_PAYLOAD
        self._buffer = bytearray()
        self._remaining: int | None = None
        self._is_adrift = False

    @property
    def is_in_capture(self) -> bool:
        return self._remaining is not None

    def feed(self, data: bytes) -> Iterator[DapFrame | None]:
        """None stands for a stretch of bytes that is no frame."""
        buffer = self._buffer
        buffer += data
        while buffer:
            if self._remaining:
                piece = bytes(buffer[: self._remaining])
                del buffer[: len(piece)]
                self._remaining -= len(piece)
                yield DapFrame(DapCode.SENSOR_DATA, piece, is_piece=True)
                continue
            if self._remaining == 0:
                self._remaining = None
                if buffer[0] == END:
                    del buffer[0]
                else:
                    yield from self._drift(0)
                continue
            try:
                bounds = self._payload_bounds()
                if bounds and self._starts_capture(bounds):
                    self._remaining = len(bounds)
                    del buffer[: bounds.start]
                    continue
                is_frame = bounds is not None and buffer[bounds.stop] == END
            except IndexError:  # The rest has yet to come.
                return
            if bounds is None or not is_frame:
                following = buffer.find(START, 1)
                yield from self._drift(len(buffer) if following < 0 else following)
                continue
            frame = DapFrame(buffer[1], bytes(buffer[bounds.start : bounds.stop]))
            del buffer[: bounds.stop + 1]
            self._is_adrift = False
            yield frame

    def give_up(self) -> Iterator[DapFrame | None]:
        """The line is silent, so what looks like an unfinished frame may hide whole ones."""
        if self.is_in_capture:
            self._remaining = None
            yield None
        while self._buffer:
            yield from self._drift(1)
            yield from self.feed(b"")

    def _drift(self, count: int) -> Iterator[None]:
        del self._buffer[:count]
        if not self._is_adrift:
            self._is_adrift = True
            yield None

    def _starts_capture(self, bounds: range) -> bool:
        return self._buffer[1] == DapCode.SENSOR_DATA and len(bounds) == self.capture_length

    def _payload_bounds(self) -> range | None:
        buffer = self._buffer
        if buffer[0] != START or buffer[1] not in _CODES:
            return None
        if buffer[1] == DapCode.ERROR and buffer[2] != 2:  # The C28x library sends bare text.
            end = next((i for i in range(2, _LONGEST_ERROR_TEXT) if buffer[i] >= 0x80), None)
            return None if end is None else range(2, end)
        if buffer[2] < 0x80:
            start, length = 3, buffer[2]
        elif buffer[2] < 0xC0:
            start, length = 4, (buffer[2] & 0x3F) << 8 | buffer[3]
        else:
            start, length = 5, (buffer[2] & 0x3F) << 16 | buffer[3] << 8 | buffer[4]
        bounds = range(start, start + length)
        is_sensor = buffer[1] == DapCode.SENSOR_DATA
        longest = self.longest_sensor_payload if is_sensor else LONGEST_WHOLE_PAYLOAD
        return bounds if length <= longest or self._starts_capture(bounds) else None
