"""What the protocols share: bytes and the time go in, blocks and replies come out."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from npu_workbench.base.arrays import Array
from npu_workbench.live.signals import Block, Channel, Health, Trace

MOST_CHANNELS = 128
LONGEST_NAME = 128
LONGEST_LINE = 4096
_MOST_LINES = 2000
_MOST_NOTICES = 8


class Lane:
    """The rows of channels that are sampled together, until they are taken."""

    def __init__(self, channels: tuple[Channel, ...]) -> None:
        self.channels = channels
        self._times: list[Array] = []
        self._values: list[Array] = []
        self._latest: float | None = None
        self._taken_until = 0.0
        self._is_interrupted = False

    def add(self, times: ArrayLike, rows: ArrayLike) -> None:
        times = np.array(times, np.float64, ndmin=1)
        if self._is_interrupted and self._latest is not None:
            self._times.append(np.array([(self._latest + times[0]) / 2]))
            self._values.append(np.full((1, len(self.channels)), np.nan, np.asarray(rows).dtype))
        self._times.append(times)
        self._values.append(np.reshape(rows, (len(times), len(self.channels))))
        self._latest, self._is_interrupted = times[-1], False

    def add_broken(self, times: Array, rows: Array, breaks: Iterable[int]) -> None:
        """With a gap before each of the rows that `breaks` numbers, in their order."""
        start = 0
        for stop in breaks:
            if stop > start:
                self.add(times[start:stop], rows[start:stop])
            self.interrupt()
            start = stop
        if start < len(times):
            self.add(times[start:], rows[start:])

    def interrupt(self) -> None:
        """The gap shows once something follows it."""
        self._is_interrupted = True

    def take(self) -> Trace | None:
        if not self._times:
            return None
        times = np.maximum.accumulate(np.concatenate(self._times).clip(min=self._taken_until))
        trace = Trace(self.channels, times, np.concatenate(self._values))
        self._times, self._values, self._taken_until = [], [], times[-1]
        return trace


class Decoder(ABC):
    """`now` is in seconds since the source started."""

    silence_advice: str
    """What to check when no samples come."""

    def __init__(self) -> None:
        self.samples = self.damaged = self.lost = 0
        self.understood = 0
        """How many frames or lines made sense, with or without samples in them."""
        self.frame_bytes = 0
        """How many bytes may pass before the next frame makes sense."""
        self.device = ""
        self.has_ended = False
        self._outgoing = bytearray()
        self._lanes: dict[tuple[Channel, ...], Lane] = {}
        self._lines: deque[str] = deque(maxlen=_MOST_LINES)
        self._notices: dict[str, str] = {}

    @abstractmethod
    def connect(self, now: float, may_be_midway: bool = False) -> None:
        """The port has been opened, perhaps again, and perhaps in the middle of a frame."""

    @abstractmethod
    def feed(self, data: bytes, now: float) -> None:
        """Also called with no data, so that timeouts can pass."""

    def unpack(self, datagram: bytes) -> bytes:
        """What a datagram adds to the stream."""
        return datagram

    def send(self, line: str) -> None:  # noqa: B027 (only text has anything to hear it)
        """Pass on what the user typed."""

    def disconnect(self) -> None:
        """The port is gone, or about to be closed."""
        self.interrupt()

    def interrupt(self) -> None:
        for lane in self._lanes.values():
            lane.interrupt()

    def outgoing(self) -> bytes:
        """What is to be written to the port now."""
        data = bytes(self._outgoing)
        self._outgoing.clear()
        return data

    def take(self, health: Health) -> Block:
        """All that was decoded since the last block, with the counts added to its health."""
        traces = tuple(filter(None, (lane.take() for lane in self._lanes.values())))
        lines = tuple(self._lines)
        self._lines.clear()
        counted = replace(
            health,
            samples=self.samples,
            damaged_frames=self.damaged,
            lost_samples=self.lost,
            notices=tuple(self._notices.values()),
            device=self.device,
        )
        return Block(counted, traces, lines=lines)

    def notice(self, topic: str, text: str) -> None:
        """Replaces the last notice on the topic."""
        if topic in self._notices or len(self._notices) < _MOST_NOTICES:
            self._notices[topic] = text

    def _lane(self, channels: tuple[Channel, ...]) -> Lane | None:
        if channels not in self._lanes:
            if sum(map(len, self._lanes)) + len(channels) > MOST_CHANNELS:
                self.notice("channels", f"Channels beyond the first {MOST_CHANNELS} are left out.")
                return None
            self._lanes[channels] = Lane(channels)
        return self._lanes[channels]


def plain_text(data: bytes | str, longest: int = LONGEST_NAME) -> str:
    """A board's words, without anything that would steer a terminal."""
    text = (data if isinstance(data, str) else data.decode(errors="replace"))[:longest].strip()
    return "".join(c if c.isprintable() or c == "\t" else "\N{REPLACEMENT CHARACTER}" for c in text)
