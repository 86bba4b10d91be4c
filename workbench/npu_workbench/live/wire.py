"""A thread that keeps a port open and drained, however busy its reader is."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from queue import Empty, SimpleQueue

import serial

from npu_workbench.live.ports import open_port, why_not_open

MOST_WAITING_BYTES = 2**23
_READ_BYTES = 2**16
_WRITE_BYTES = 256
_POLL_SECONDS = 0.002
_RETRY_SECONDS = 0.25
_CLOSING_SECONDS = 1.0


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
