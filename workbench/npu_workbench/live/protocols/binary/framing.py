"""Where the frames lie in a stream of bytes, and where the fields lie in a frame."""

from collections.abc import Iterator
from itertools import repeat
from operator import and_, eq, itemgetter

import numpy as np
from cobs import cobs

from npu_workbench.base.arrays import Array
from npu_workbench.live.protocols.binary.checksums import CHECKSUMS
from npu_workbench.project.frames import LONGEST_FRAME, FieldRole, FrameLayout

Piece = tuple[bytes, bool]
"""Some of the stream, and whether it is a sound frame."""

_LONGEST_RUN = 128
_SLIP_END = b"\xc0"


class Framer:
    """A frame is a head, its samples and a tail. The head begins with the sync bytes."""

    def __init__(self, layout: FrameLayout, checks: bool = True) -> None:
        self._checks = checks
        self.layout, self.sync = layout, bytes.fromhex(layout.sync)
        self._offsets: list[tuple[int, int]] = []
        """Of each field: its part, and its place in there."""
        sizes, part = [len(self.sync), 0, 0], 0
        for field in layout.fields:
            part = 1 if field.role == "sample" else 2 if part else 0
            self._offsets.append((part, sizes[part]))
            sizes[part] += field.size
        self._head, self._sample, self._tail = sizes
        self._is_fixed = bool(layout.samples or not self._sample)
        self.usual_size = self._head + self._sample * (layout.samples or 1) + self._tail
        self._length, self._check = self._span_of("length"), self._span_of("checksum")
        self._calculate = CHECKSUMS[layout.checksum][1]
        check = layout.field("checksum")
        self._check_order = check.byte_order if check else "little"
        # One damaged frame in 256 passes a check of 8 bits, so the next must follow it at once.
        self._lookahead = 0 if checks and check and check.size > 1 else len(self.sync)

    def split(self, data: bytes, is_quiet: bool = False) -> tuple[list[Piece], bytes]:
        """The pieces, and the rest that is still undecided. `is_quiet` if no more is on its way."""
        if self.layout.framing == "sync":
            return self._split_at_sync(data, is_quiet)
        *packets, rest = data.split(b"\0" if self.layout.framing == "cobs" else _SLIP_END)
        pieces = [self._unescaped(packet) for packet in packets if packet]
        if len(rest) > 2 * LONGEST_FRAME:
            return [*pieces, (rest, False)], b""
        return pieces, rest

    def sample_counts(self, sizes: Array) -> Array:
        if not self._sample:
            return np.ones_like(sizes)
        return np.asarray((sizes - self._head - self._tail) // self._sample)

    def places(self, sizes: Array) -> Iterator[Array]:
        """For each field, where its values start in frames of these sizes, laid end to end."""
        starts, counts = np.cumsum(sizes) - sizes, self.sample_counts(sizes)
        bodies = np.repeat(starts + self._head, counts)
        numbers = np.arange(len(bodies)) - np.repeat(np.cumsum(counts) - counts, counts)
        for field, (part, offset) in zip(self.layout.fields, self._offsets, strict=True):
            if part != 1:
                yield starts + offset + (sizes - self._tail if part else 0)
            elif self.layout.planar:
                yield bodies + offset * np.repeat(counts, counts) + numbers * field.size
            else:
                yield bodies + offset + numbers * self._sample

    def passes_check(self, frame: bytes) -> bool:
        if (check := self._check) is None or not self._checks:
            return True
        found = self._calculate(frame[self.layout.checked_from : check.start])
        return found == int.from_bytes(frame[check], self._check_order)

    def _span_of(self, role: FieldRole) -> slice | None:
        """In the tail, it is counted from the frame's end."""
        for field, (part, offset) in zip(self.layout.fields, self._offsets, strict=True):
            if field.role == role:
                start = offset - self._tail if part else offset
                return slice(start, start + field.size or None)
        return None

    def _split_at_sync(self, data: bytes, is_quiet: bool) -> tuple[list[Piece], bytes]:
        pieces: list[Piece] = []
        sync, lookahead, done, at = self.sync, self._lookahead, 0, 0
        while (start := data.find(sync, at)) >= 0:
            end = start + (self.usual_size if self._is_fixed else self._stated_size(data, start))
            is_last = is_quiet and end == len(data)
            if end + lookahead > len(data) and not is_last:
                break
            is_followed = is_last or not lookahead or data.startswith(sync, end)
            if end > start and is_followed and self.passes_check(frame := data[start:end]):
                if start > done:
                    pieces.append((data[done:start], False))
                pieces.append((frame, True))
                done = at = end
                if self._is_fixed and self._checks and self._check and not lookahead:
                    run = self._run_at(data, end, self._check)
                    pieces += zip(run, repeat(True))
                    done = at = end + len(run) * self.usual_size
            else:
                at = start + 1
        else:
            start = max(len(data) - len(sync) + 1, done)
        return [*pieces, (data[done:start], False)] if start > done else pieces, data[start:]

    def _run_at(self, data: bytes, start: int, check: slice) -> list[bytes]:
        """The sound frames that follow back to back. Checking many at once is far quicker."""
        size, sync, covered = (
            self.usual_size,
            self.sync,
            slice(self.layout.checked_from, check.start),
        )
        stop = min(len(data) - size + 1, start + _LONGEST_RUN * size)
        frames = [data[at : at + size] for at in range(start, stop, size)]
        found = map(self._calculate, map(itemgetter(covered), frames))
        stated = map(int.from_bytes, map(itemgetter(check), frames), repeat(self._check_order))
        are_sound = map(and_, map(eq, found, stated), map(bytes.startswith, frames, repeat(sync)))
        return frames[: [*are_sound, False].index(False)]

    def _stated_size(self, data: bytes, start: int) -> int:
        """0 if no frame can have it."""
        field, span = self.layout.field("length"), self._length
        if start + self._head > len(data):
            return self._head
        if field is None or span is None or span.start < 0:
            return 0
        stated = int.from_bytes(data[start + span.start : start + span.stop], field.byte_order)
        behind_payload = -self._check.start if self._check and self._check.start < 0 else 0
        size: int = {
            "samples": self._head + stated * self._sample + self._tail,
            "sample bytes": self._head + stated + self._tail,
            "payload": span.stop + stated + behind_payload,
            "rest": span.stop + stated,
            "frame": stated,
        }[self.layout.length_counts]
        return size if self._can_be(size) else 0

    def _can_be(self, size: int) -> bool:
        if self._is_fixed:
            return size == self.usual_size
        body = size - self._head - self._tail
        return body >= 0 and not body % self._sample and size <= LONGEST_FRAME

    def _unescaped(self, packet: bytes) -> Piece:
        if self.layout.framing == "slip":
            frame = packet.replace(b"\xdb\xdc", _SLIP_END).replace(b"\xdb\xdd", b"\xdb")
        else:
            try:
                frame = cobs.decode(packet)
            except cobs.DecodeError:
                return packet, False
        fits = self._can_be(len(frame)) and frame.startswith(self.sync)
        return frame, fits and self.passes_check(frame)

    def columns(self, frames: list[bytes]) -> list[Array]:
        """Each field's values as they were sent: one a frame, or one a sample."""
        data = np.frombuffer(b"".join(frames), np.uint8)
        places = self.places(np.fromiter(map(len, frames), np.int64, len(frames)))
        columns = []
        for field, starts in zip(self.layout.fields, places, strict=True):
            order = np.arange(field.size)[:: 1 if field.byte_order == "little" else -1]
            octets, kind = data[starts[:, None] + order], field.type[0]
            if field.size == 3:  # As the top of a longer number, so that it keeps its sign.
                columns.append(np.pad(octets, ((0, 0), (1, 0))).view(f"<{kind}4")[:, 0] >> 8)
            else:
                columns.append(octets.view(f"<{kind}{field.size}")[:, 0])
        return columns
