"""The frames and messages of the workbench protocol. docs/reference/protocol.md describes them."""

import struct
import zlib
from dataclasses import dataclass
from enum import IntEnum

from cobs import cobs

from npu_workbench.live.protocols.decoder import plain_text
from npu_workbench.live.signals import Role, unique_names

VERSION = 1
LONGEST_FRAME = 2**22
HEADER = struct.Struct("<BIQ")
"""Of every message from a board: its kind, a sequence number and the board's time in ticks."""

_CRC_RESIDUE = 0x2144DF1C
"""The CRC-32 of any message followed by its own CRC-32."""
_FIXED_PART = struct.Struct("<BBIfBB")
_SIGNAL = struct.Struct("<BI")
_RAW = struct.Struct("<II")
_ROLES = (Role.OTHER, Role.INPUT, Role.OUTPUT, Role.SCORE, Role.PROBE)
ON_THE_BOARD = "measured on the board"
_BASES = (
    ON_THE_BOARD,
    "timed on this computer, not on a board",
    "timed under QEMU, not on a board",
)


class MessageKind(IntEnum):
    DESCRIPTION = 1
    SAMPLE = 2
    RESULT = 3
    TEXT = 4
    WINDOW = 5
    HELLO = 0x81
    RUN = 0x82
    PUSH = 0x83
    PUSH_AFRESH = 0x84


@dataclass(frozen=True)
class Signal:
    name: str
    unit: str
    role: Role
    size: int


@dataclass(frozen=True)
class Description:
    device: str
    model: str
    basis: str
    """What its timings are worth."""
    ticks_per_second: int
    period: float | None
    signals: tuple[Signal, ...]
    stages: tuple[str, ...]
    raw_channels: int = 0
    most_pushed: int = 0
    """The time steps of raw samples that one request may hold. 0 if the board takes none."""

    def size_of(self, *roles: Role) -> int:
        return sum(signal.size for signal in self.signals if signal.role in roles)


class Unreadable(ValueError):
    """A whole message that this release cannot use. The text is for the user."""


def frame(message: bytes) -> bytes:
    return bytes(cobs.encode(message + struct.pack("<I", zlib.crc32(message)))) + b"\0"


def hello(streams: bool) -> bytes:
    """The leading zero ends whatever noise the board has taken for the start of a request."""
    return b"\0" + frame(bytes([MessageKind.HELLO, streams]))


def run_request(number: int, inputs: bytes) -> bytes:
    return b"\0" + frame(struct.pack("<BI", MessageKind.RUN, number) + inputs)


def push_request(number: int, samples: bytes, is_afresh: bool) -> bytes:
    kind = MessageKind.PUSH_AFRESH if is_afresh else MessageKind.PUSH
    return b"\0" + frame(struct.pack("<BI", kind, number) + samples)


class Deframer:
    def __init__(self) -> None:
        self._partial = bytearray()

    def feed(self, data: bytes) -> list[bytes | None]:
        """Each message without its CRC, and None for each damaged frame."""
        *frames, rest = data.split(b"\0")
        if frames:
            frames[0] = bytes(self._partial) + frames[0]
            self._partial.clear()
        self._partial += rest
        messages = [_checked(each) for each in frames if each]
        if len(self._partial) > LONGEST_FRAME:
            self._partial.clear()
            messages.append(None)
        return messages


def _checked(encoded: bytes) -> bytes | None:
    try:
        decoded: bytes = cobs.decode(encoded)
    except cobs.DecodeError:
        return None
    is_whole = len(decoded) >= HEADER.size + 4 and zlib.crc32(decoded) == _CRC_RESIDUE
    return decoded[:-4] if is_whole else None


def read_description(body: bytes) -> Description:
    if body and body[0] != VERSION:
        raise Unreadable(
            f"The board speaks version {body[0]} of the protocol, and this release {VERSION}."
        )
    try:
        _, clock, ticks, rate, signal_count, stage_count = _FIXED_PART.unpack_from(body)
        texts_start = _FIXED_PART.size + signal_count * _SIGNAL.size
        numbers = _SIGNAL.iter_unpack(body[_FIXED_PART.size : texts_start])
        *ended, rest = body[texts_start:].split(b"\0", 2 + 2 * signal_count + stage_count)
        device, model, *texts = map(plain_text, ended)
        names, units = texts[: 2 * signal_count : 2], texts[1 : 2 * signal_count : 2]
        signals = tuple(
            Signal(name, unit, _ROLES[role], size)
            for name, unit, (role, size) in zip(unique_names(names), units, numbers, strict=True)
        )
        stages, basis = tuple(texts[2 * signal_count :]), _BASES[clock]
    except (struct.error, ValueError, IndexError) as error:
        raise Unreadable("The board's description of itself is malformed.") from error
    sizes = [signal.size for signal in signals]
    if not ticks or len(stages) != stage_count or 0 in sizes or 4 * sum(sizes) > LONGEST_FRAME:
        raise Unreadable("The board describes a clock, a stage or a signal that cannot be.")
    period = 1 / rate if 1e-6 < rate < 1e9 else None
    raw = _RAW.unpack_from(rest) if len(rest) >= _RAW.size else ()
    return Description(device, model, basis, ticks, period, signals, stages, *raw)
