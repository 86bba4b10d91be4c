"""A board on a serial port or a socket, as a source."""

import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from itertools import groupby
from queue import Empty, SimpleQueue

import serial
from msgspec.structs import replace as amend

from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Tick, ticking
from npu_workbench.live.ports import (
    COMMON_BAUDS,
    DatagramPort,
    OpenPort,
    check_port,
    is_datagrams,
    is_url,
    open_port,
    why_not_open,
)
from npu_workbench.live.protocols.catalog import decoder_for, protocol_of
from npu_workbench.live.protocols.decoder import Decoder
from npu_workbench.live.protocols.text import TextDecoder
from npu_workbench.live.signals import MOST_RAW_BYTES, Block, Health, State
from npu_workbench.project.connections import (
    USUAL_BAUD,
    DapOptions,
    PortConnection,
    ProtocolName,
)
from npu_workbench.project.frames import FrameLayout

MOST_WAITING_BYTES = 2**23
_READ_BYTES = 2**16
_WRITE_BYTES = 256
_POLL_SECONDS = 0.002
_RETRY_SECONDS = 0.25
_CLOSING_SECONDS = 1.0

_OPENING_SECONDS = 1.0
_SILENT_SECONDS = 3.0
_GARBLED_SECONDS = 0.5
_GARBLED_BYTES = 64
_TELLING_BYTES = 512
_STEP_SECONDS = 0.01
"""Bytes are gathered this long, as decoding many at once is far cheaper."""


@dataclass(frozen=True)
class Opened:
    at: float


@dataclass(frozen=True)
class Received:
    data: bytes
    at: float


@dataclass(frozen=True)
class Closed:
    reason: str


Event = Opened | Received | Closed


def _batch_of(event: Event) -> object:
    """Bytes that had to wait are still decoded by the time of their arrival."""
    return event.at // (2 * _STEP_SECONDS) if isinstance(event, Received) else type(event)


class Wire:
    """Once MOST_WAITING_BYTES are unread it stops reading, and leaves the rest to the system."""

    def __init__(self, name: str, baud: int, clock: Callable[[], float]) -> None:
        self._name, self._baud, self._clock = name, baud, clock
        self._events: SimpleQueue[Event] = SimpleQueue()
        self._outgoing: SimpleQueue[bytes] = SimpleQueue()
        self._bytes_in = self._bytes_out = 0  # Each is written by one thread only.
        self._is_closing = threading.Event()
        self._thread = threading.Thread(target=self._keep_open, daemon=True)
        self._thread.start()

    def events(self, seconds: float) -> list[Event]:
        """All that has happened, after waiting this long at most for the first thing."""
        events: list[Event] = []
        with suppress(Empty):
            events.append(self._events.get(timeout=max(seconds, 0)))
        events += [self._events.get() for _ in range(self._events.qsize())]
        self._bytes_out += sum(len(event.data) for event in events if isinstance(event, Received))
        return events

    def write(self, data: bytes) -> None:
        """In pieces, so that reading goes on during a long write."""
        for start in range(0, len(data), _WRITE_BYTES):
            self._outgoing.put(data[start : start + _WRITE_BYTES])

    def close(self) -> None:
        self._is_closing.set()
        self._thread.join(_CLOSING_SECONDS)

    def _keep_open(self) -> None:
        while not self._is_closing.is_set():
            try:
                port = open_port(self._name, self._baud)
            except Exception as error:  # pyserial lets termios.error and others through.
                self._events.put(Closed(why_not_open(self._name, error)))
            else:
                self._outgoing = SimpleQueue()
                self._events.put(Opened(self._clock()))
                with suppress(OSError), closing(port):
                    try:
                        self._carry(port)
                    finally:  # Told first, as closing a socket takes pyserial a while.
                        self._events.put(Closed(f"The connection to {self._name} was lost."))
            self._is_closing.wait(_RETRY_SECONDS)

    def _carry(self, port: OpenPort) -> None:
        while not self._is_closing.is_set():
            has_room = self._bytes_in - self._bytes_out < MOST_WAITING_BYTES
            if data := port.read(_READ_BYTES) if has_room else b"":
                self._bytes_in += len(data)
                self._events.put(Received(data, self._clock()))
            if not self._write_piece(port) and not data:
                time.sleep(_POLL_SECONDS)
        while self._write_piece(port):
            pass

    def _write_piece(self, port: OpenPort) -> bool:
        if self._outgoing.empty():
            return False
        with suppress(serial.SerialTimeoutException):  # The board is not listening.
            port.write(self._outgoing.get())
        return True


def open_link(
    port: str,
    baud: int = USUAL_BAUD,
    protocol: str = "workbench",
    dap: DapOptions | None = None,
    frames: FrameLayout | None = None,
) -> "BoardLink":
    """Returns at once. A port that cannot be opened is tried again, and the blocks say why."""
    return BoardLink(port, baud, decoder_for(protocol, dap, frames))


def detected(connection: PortConnection, tick: Tick) -> PortConnection:
    """With the protocol and the baud rate that make sense of the bytes. It only listens."""
    name = connection.port.strip()
    check_port(name, connection.baud)
    try:
        port = open_port(name, connection.baud)
    except Exception as error:
        raise InputError(why_not_open(name, error)) from error
    bauds = [connection.baud, *([] if is_url(name) else COMMON_BAUDS)]
    has_heard = False
    with closing(port), suppress(OSError):
        for baud in ticking(list(dict.fromkeys(bauds)), tick):
            data = _overheard(port, None if baud == connection.baud else baud)
            if protocol := protocol_of(data, connection.frames):
                return amend(connection, protocol=protocol, baud=baud)
            if not (has_heard := has_heard or bool(data)):
                raise InputError(f"{name} is silent. Some firmware only speaks when it is asked.")
    raise InputError(
        f"No protocol reads what {name} sends, at any usual baud rate. If these are your own "
        "binary frames, describe them."
    )


def _overheard(port: OpenPort, baud: int | None) -> bytes:
    if baud and isinstance(port, serial.Serial):
        try:
            port.baudrate = baud
        except ValueError:  # The adapter has no such rate.
            return b""
        port.reset_input_buffer()
    data, end, text = b"", time.monotonic() + _SILENT_SECONDS, TextDecoder()
    while len(data) < _TELLING_BYTES and time.monotonic() < end:
        time.sleep(_STEP_SECONDS)
        piece = port.read(_READ_BYTES)
        data += text.unpack(piece) if piece and isinstance(port, DatagramPort) else piece
    return data[-MOST_RAW_BYTES:]


class BoardLink:
    def __init__(self, port: str, baud: int, decoder: Decoder) -> None:
        self._port, self._baud, self.decoder = port.strip(), baud, decoder
        check_port(self._port, baud)
        self.has_connected = False
        self.silence_advice = decoder.silence_advice
        self._is_open = False
        self._fault = ""
        self._latest_bytes = self._unshown_bytes = b""
        self._suggestion: tuple[float, ProtocolName | None] = (0.0, None)
        self._received = self._senseless_bytes = 0
        self._opened_at = self._senseless_since = 0.0
        self._sample_at = self._bytes_at = -_SILENT_SECONDS
        self._start = time.perf_counter()
        self._wire = Wire(self._port, baud, self._now)

    def read(self, seconds: float) -> Block:
        end = self._now() + seconds
        self.exchange(0)
        while (left := end - self._now()) > 0:
            time.sleep(min(left, _STEP_SECONDS))
            self.exchange(0)
        block = self.decoder.take(Health(*self._status(), received_bytes=self._received))
        raw, self._unshown_bytes = self._unshown_bytes, b""
        return replace(block, raw=raw)

    def wait_until_open(self) -> None:
        """Raises InputError if the port still refuses after a second."""
        while not self.has_connected:
            self.exchange(_STEP_SECONDS)
            if self._fault and not self.has_connected and self._now() > _OPENING_SECONDS:
                raise InputError(self._fault)

    def exchange(self, seconds: float) -> None:
        """Write what the decoder has to say, and give it what comes within this time."""
        self._write()
        for _, group in groupby(self._wire.events(seconds), _batch_of):
            events = list(group)
            match events[-1]:
                case Received(at=at):
                    pieces = [event.data for event in events if isinstance(event, Received)]
                    if is_datagrams(self._port):
                        pieces = list(map(self.decoder.unpack, pieces))
                    self._decode(b"".join(pieces), at)
                case Opened(at):
                    self._is_open = self.has_connected = True
                    self._opened_at, self._senseless_bytes = at, 0
                    self._sample_at = self._bytes_at = -_SILENT_SECONDS
                    self.decoder.outgoing()
                    self.decoder.connect(at, may_be_midway=not is_url(self._port))
                case Closed(reason):
                    if self._is_open:
                        self.decoder.disconnect()
                    self._is_open, self._fault = False, reason
        if self._is_open:
            self.decoder.feed(b"", self._now())
        self._write()

    def send(self, line: str) -> None:
        self.decoder.send(line)
        self._write()

    def close(self) -> None:
        self.decoder.disconnect()
        self._write()
        self._wire.close()

    def _now(self) -> float:
        return time.perf_counter() - self._start

    def _write(self) -> None:
        if (data := self.decoder.outgoing()) and self._is_open:
            self._wire.write(data)

    def _decode(self, data: bytes, at: float) -> None:
        decoder = self.decoder
        samples, understood, damaged = decoder.samples, decoder.understood, decoder.damaged
        decoder.feed(data, at)
        self._received += len(data)
        self._bytes_at = at
        self._latest_bytes = (self._latest_bytes + data)[-MOST_RAW_BYTES:]
        self._unshown_bytes = (self._unshown_bytes + data)[-MOST_RAW_BYTES:]
        if decoder.samples > samples:
            self._sample_at = at
        # Noise at a wrong baud rate makes the odd readable line, among many that are not.
        if decoder.understood - understood > decoder.damaged - damaged:
            self._senseless_bytes = 0
        else:
            if not self._senseless_bytes:
                self._senseless_since = at
            self._senseless_bytes += len(data)

    def _likely_protocol(self, now: float) -> ProtocolName | None:
        """Another than this link's, tried once a second."""
        if now >= self._suggestion[0]:
            found = protocol_of(
                self._latest_bytes[-min(self._senseless_bytes, MOST_RAW_BYTES // 4) :]
            )
            is_ours = found and isinstance(self.decoder, type(decoder_for(found)))
            self._suggestion = now + 1, None if is_ours else found
        return self._suggestion[1]

    def _status(self) -> tuple[State, str]:
        now = self._now()
        if not self._is_open and self._fault:
            waiting = " The link resumes when it is back." if self.has_connected else ""
            return State.DISCONNECTED, self._fault + waiting
        if self.decoder.has_ended:
            return State.ENDED, ""
        is_senseless = (
            self._senseless_bytes > _GARBLED_BYTES + self.decoder.frame_bytes
            and now - self._senseless_since > _GARBLED_SECONDS
        )
        if is_senseless and now - self._bytes_at < _SILENT_SECONDS:
            if protocol := self._likely_protocol(now):
                return (
                    State.GARBLED,
                    f"The bytes read as '{protocol}'. Choose that as the protocol.",
                )
            baud = "the far end's baud rate" if is_url(self._port) else f"baud rate {self._baud}"
            return State.GARBLED, f"Bytes arrive but make no sense. Check {baud} and the protocol."
        if now - self._sample_at < _SILENT_SECONDS:
            return State.STREAMING, ""
        if not self._is_open or now - self._opened_at < _SILENT_SECONDS:
            return State.CONNECTING, ""
        return State.SILENT, self.silence_advice
