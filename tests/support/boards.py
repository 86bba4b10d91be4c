"""Boards for tests: what they say, by docs/reference/protocol.md, and wires to say it over."""

import os
import socket
import struct
import time
import zlib
from itertools import pairwise

import numpy as np
from cobs import cobs
from hypothesis import strategies as st

from npu_workbench.live.signals import Health, State

INPUT, OUTPUT, SCORE = 1, 2, 3
SIGNALS = (("x", "V", INPUT, 1), ("y", "", OUTPUT, 1))
_FAULT = st.tuples(
    st.sampled_from(["flip", "drop", "insert"]),
    st.integers(0, 2**16),
    st.binary(min_size=1, max_size=60),
)
FAULTS = st.lists(_FAULT, max_size=8)
PLACES = st.lists(st.integers(0, 2**16), max_size=20)


def damaged(stream, faults):
    data = bytearray(stream)
    for kind, place, noise in faults:
        at = place % max(len(data), 1)
        data[at : at + len(noise) * (kind != "insert")] = b"" if kind == "drop" else noise
    return bytes(data)


def framed(message):
    return cobs.encode(message + zlib.crc32(message).to_bytes(4, "little")) + b"\0"


def description(number=0, ticks=0, signals=SIGNALS, model="feed", clock=0, version=1):
    """Of a board whose clock ticks, and which samples, 1,000 times a second."""
    fixed = struct.pack("<BIQBBIfBB", 1, number, ticks, version, clock, 1000, 1000, len(signals), 1)
    numbers = b"".join(struct.pack("<BI", role, size) for *_, role, size in signals)
    texts = ["bench", model, *(text for signal in signals for text in signal[:2]), "infer"]
    return b"\0" + framed(fixed + numbers + b"".join(text.encode() + b"\0" for text in texts))


def sample(number, values=None, ticks=None):
    """By default x is its number and y the negative, and the one stage took 2 ticks."""
    values = np.array([number, -number] if values is None else values, "<f4")
    header = struct.pack("<BIQ", 2, number, number if ticks is None else ticks)
    return framed(header + values.tobytes() + struct.pack("<I", 2))


def decode(decoder, *chunks, start=1.0):
    """Feed each chunk 10 ms after the last, and take the block."""
    for index, chunk in enumerate(chunks):
        decoder.feed(chunk, start + index / 100)
    return decoder.take(Health(State.STREAMING))


def cut(data, places):
    edges = sorted({0, len(data), *(place % (len(data) + 1) for place in places)})
    return [data[start:end] for start, end in pairwise(edges)]


def columns(*blocks):
    """Each channel's values by its name, with None for a gap."""
    found = {}
    for trace in (trace for block in blocks for trace in block.traces):
        for channel, values in zip(trace.channels, trace.values.T.tolist(), strict=True):
            found.setdefault(channel.name, []).extend(None if v != v else v for v in values)
    return found


def read_until(source, is_done, seconds=60):
    """The blocks up to the first whose health satisfies the condition."""
    blocks, end = [source.read(0.02)], time.monotonic() + seconds
    while not is_done(blocks[-1].health):
        assert time.monotonic() < end, blocks[-1].health
        blocks.append(source.read(0.02))
    return blocks


class Server:
    """The board's end of a loopback socket."""

    def __init__(self):
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(60)
        self.port = f"socket://127.0.0.1:{self._listener.getsockname()[1]}"
        self._connection = None

    def accept(self):
        self._connection = self._listener.accept()[0]
        self._connection.settimeout(60)

    def write(self, data):
        self._connection.sendall(data)

    def read(self):
        return self._connection.recv(4096)

    def hang_up(self):
        self._connection.close()

    def close(self):
        self._listener.close()
        if self._connection:
            self.hang_up()


class Terminal:
    """The board's end of a pseudo-terminal, under a name that survives being plugged in again."""

    def __init__(self, folder):
        self._link = folder / "ttyBOARD"
        self.port = str(self._link)
        self.plug_in()

    def plug_in(self):
        import tty

        self.master, self._slave = os.openpty()
        tty.setraw(self._slave)
        self._link.symlink_to(os.ttyname(self._slave))

    def write(self, data):
        while data:
            data = data[os.write(self.master, data) :]

    def read(self):
        return os.read(self.master, 4096)

    def close(self):
        if self._link.is_symlink():
            self._link.unlink()
            os.close(self._slave)
            os.close(self.master)
