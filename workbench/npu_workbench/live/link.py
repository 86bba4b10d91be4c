"""A board on a serial port or a socket, as a source."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import groupby
from queue import Empty, SimpleQueue

import serial

from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.live.ports import check_port, is_url, open_port, why_not_open
from npu_workbench.live.protocols.dap import DapDecoder
from npu_workbench.live.protocols.decoder import Decoder
from npu_workbench.live.protocols.text import TextDecoder
from npu_workbench.live.protocols.workbench import WorkbenchDecoder
from npu_workbench.live.signals import Block, Health, State
from npu_workbench.project.connections import PROTOCOLS, USUAL_BAUD, DapOptions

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
                with suppress(OSError), port:
                    try:
                        self._carry(port)
                    finally:  # Told first, as closing a socket takes pyserial a while.
                        self._events.put(Closed(f"The connection to {self._name} was lost."))
            self._is_closing.wait(_RETRY_SECONDS)

    def _carry(self, port: serial.SerialBase) -> None:
        while not self._is_closing.is_set():
            has_room = self._bytes_in - self._bytes_out < MOST_WAITING_BYTES
            if data := port.read(_READ_BYTES) if has_room else b"":
                self._bytes_in += len(data)
                self._events.put(Received(data, self._clock()))
            if not self._write_piece(port) and not data:
                time.sleep(_POLL_SECONDS)
        while self._write_piece(port):
            pass

    def _write_piece(self, port: serial.SerialBase) -> bool:
        if self._outgoing.empty():
            return False
        with suppress(serial.SerialTimeoutException):  # The board is not listening.
            port.write(self._outgoing.get())
        return True


def open_link(
    port: str, baud: int = USUAL_BAUD, protocol: str = "workbench", dap: DapOptions | None = None
) -> "BoardLink":
    """Returns at once. A port that cannot be opened is tried again, and the blocks say why."""
    match protocol:
        case "workbench":
            return BoardLink(port, baud, WorkbenchDecoder())
        case "text":
            return BoardLink(port, baud, TextDecoder())
        case "dap":
            return BoardLink(port, baud, DapDecoder(dap))
    raise unknown_name("protocol", protocol, PROTOCOLS)


class BoardLink:
    def __init__(self, port: str, baud: int, decoder: Decoder) -> None:
        self._port, self._baud, self._decoder = port.strip(), baud, decoder
        check_port(self._port, baud)
        self.has_connected = False
        self.silence_advice = decoder.silence_advice
        self._is_open = False
        self._fault = ""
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
        return self._decoder.take(Health(*self._status(), received_bytes=self._received))

    def wait_until_open(self) -> None:
        """Raises InputError if the port still refuses after a second."""
        while not self.has_connected:
            self.exchange(_STEP_SECONDS)
            if self._fault and not self.has_connected and self._now() > _OPENING_SECONDS:
                raise InputError(self._fault)

    def exchange(self, seconds: float) -> None:
        """Write what the decoder has to say, and give it what comes within this time."""
        self._write()
        for _, group in groupby(self._wire.events(seconds), type):
            events = list(group)
            match events[-1]:
                case Received(at=at):
                    self._decode(b"".join(e.data for e in events if isinstance(e, Received)), at)
                case Opened(at):
                    self._is_open = self.has_connected = True
                    self._opened_at, self._senseless_bytes = at, 0
                    self._sample_at = self._bytes_at = -_SILENT_SECONDS
                    self._decoder.outgoing()
                    self._decoder.connect(at, may_be_midway=not is_url(self._port))
                case Closed(reason):
                    if self._is_open:
                        self._decoder.disconnect()
                    self._is_open, self._fault = False, reason
        if self._is_open:
            self._decoder.feed(b"", self._now())
        self._write()

    def send(self, line: str) -> None:
        self._decoder.send(line)
        self._write()

    def close(self) -> None:
        self._decoder.disconnect()
        self._write()
        self._wire.close()

    def _now(self) -> float:
        return time.perf_counter() - self._start

    def _write(self) -> None:
        if (data := self._decoder.outgoing()) and self._is_open:
            self._wire.write(data)

    def _decode(self, data: bytes, at: float) -> None:
        decoder = self._decoder
        samples, understood, damaged = decoder.samples, decoder.understood, decoder.damaged
        decoder.feed(data, at)
        self._received += len(data)
        self._bytes_at = at
        if decoder.samples > samples:
            self._sample_at = at
        # Noise at a wrong baud rate makes the odd readable line, among many that are not.
        if decoder.understood - understood > decoder.damaged - damaged:
            self._senseless_bytes = 0
        else:
            if not self._senseless_bytes:
                self._senseless_since = at
            self._senseless_bytes += len(data)

    def _status(self) -> tuple[State, str]:
        now = self._now()
        if not self._is_open and self._fault:
            waiting = " The link resumes when it is back." if self.has_connected else ""
            return State.DISCONNECTED, self._fault + waiting
        if self._decoder.has_ended:
            return State.ENDED, ""
        is_senseless = (
            self._senseless_bytes > _GARBLED_BYTES + self._decoder.frame_bytes
            and now - self._senseless_since > _GARBLED_SECONDS
        )
        if is_senseless and now - self._bytes_at < _SILENT_SECONDS:
            baud = "the far end's baud rate" if is_url(self._port) else f"baud rate {self._baud}"
            return State.GARBLED, f"Bytes arrive but make no sense. Check {baud} and the protocol."
        if now - self._sample_at < _SILENT_SECONDS:
            return State.STREAMING, ""
        if not self._is_open or now - self._opened_at < _SILENT_SECONDS:
            return State.CONNECTING, ""
        return State.SILENT, self.silence_advice
