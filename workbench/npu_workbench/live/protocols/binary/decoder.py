"""Described frames as channels, with every damaged or missing frame counted."""

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.live.protocols.binary.fitting import fitted
from npu_workbench.live.protocols.binary.framing import Framer
from npu_workbench.live.protocols.decoder import Decoder, plain_text
from npu_workbench.live.signals import Channel, unique_names
from npu_workbench.project.frames import FrameField, FrameLayout

_QUIET_SECONDS = 0.1
_FITTING_SECONDS = 0.5
_MOST_HELD_BYTES = 2**22
_LONGEST_SPREAD_SECONDS = 1.0
_LONGEST_STEP_SECONDS = 3600.0
_UNFITTED = (
    "The bytes do not fit the description yet. Check that the struct is packed as in the "
    "firmware, or give the sync bytes and the checksum yourself."
)


class BinaryDecoder(Decoder):
    """A draft holds the bytes back until they have completed it, and then reads them all."""

    silence_advice = "Check the baud rate, and hold the description against the bytes."

    def __init__(self, layout: FrameLayout) -> None:
        super().__init__()
        self._use(layout)
        self._rest = b""
        self._heard = self._next_fit = self._latest = 0.0
        self._counter: int | None = None
        self._stamp: float | None = None
        self._junk = self._junk_frames = 0
        """The bytes since the last sound frame, and how many frames they have been counted as."""
        self._is_midway = False

    def connect(self, now: float, may_be_midway: bool = False) -> None:
        self._rest, self._counter, self._stamp = b"", None, None
        self._junk = self._junk_frames = 0
        self._is_midway, self._latest = True, max(self._latest, now)

    def feed(self, data: bytes, now: float) -> None:
        self._heard = now if data else self._heard
        if self.layout.flaw:
            self.understood += 1  # The bytes are not to blame.
            return
        self._rest += data
        if self.layout.draft and not self._fit(now):
            return
        pieces, self._rest = self._framer.split(self._rest, now - self._heard > _QUIET_SECONDS)
        frames: list[bytes] = []
        skipped: dict[int, int] = {}
        for piece, is_sound in pieces:
            if not is_sound:
                self._count_junk(len(piece))
                continue
            if self._junk:
                skipped[len(frames)], self._junk, self._junk_frames = self._junk_frames, 0, 0
            self._is_midway = False
            frames.append(piece)
        if frames:
            self._read(frames, skipped)

    def _use(self, layout: FrameLayout) -> None:
        self.layout, self._framer = layout, Framer(layout)
        self._size = self._framer.usual_size
        self.frame_bytes = 2 * self._size
        self._notices = {"layout": layout.flaw} if layout.flaw else {}
        names = unique_names(plain_text(field.name) or "field" for field in layout.fields)
        self._channels = [
            Channel(name, plain_text(field.unit))
            for name, field in zip(names, layout.fields, strict=True)
        ]

    def _fit(self, now: float) -> bool:
        self.understood += 1
        self._rest = self._rest[-_MOST_HELD_BYTES:]
        if now < self._next_fit or not self._rest:
            return False
        if layout := fitted(self.layout, self._rest):
            self._use(layout)
        elif self._next_fit and len(self._rest) > 16 * self._size:
            self.notice("layout", _UNFITTED)
        self._next_fit = now + _FITTING_SECONDS
        return layout is not None

    def _count_junk(self, size: int) -> None:
        self._junk += size
        if self.layout.framing == "sync":
            count = max(round(self._junk / self._size), 1) - self._is_midway
        else:
            count = self._junk_frames + (not self._is_midway or self._junk > size)
        self.damaged, self._junk_frames = self.damaged + count - self._junk_frames, count

    def _read(self, frames: list[bytes], skipped: dict[int, int]) -> None:
        fields, columns = self.layout.fields, self._framer.columns(frames)
        by_role = {
            field.role: (field, column) for field, column in zip(fields, columns, strict=True)
        }
        counts = self._framer.sample_counts(np.fromiter(map(len, frames), np.int64))
        missing = np.zeros(len(frames), np.int64)
        missing[list(skipped)] = list(skipped.values())
        is_broken = missing > 0
        if "counter" in by_role:
            missing, is_broken = self._by_counter(*by_role["counter"], missing)
        ends = self._ends(missing, by_role.get("time"))
        spans = np.diff(ends, prepend=self._latest) / (1 + missing)
        firsts = np.cumsum(counts) - counts
        to_come = np.repeat(firsts + counts, counts) - 1 - np.arange(counts.sum())
        instants = np.repeat(ends, counts) - to_come * np.repeat(spans / counts.clip(1), counts)
        for role, times, breaks in (
            ("sample", instants, firsts[is_broken]),
            ("value", ends, np.flatnonzero(is_broken)),
        ):
            own = [index for index, field in enumerate(fields) if field.role == role]
            if own and (lane := self._lane(tuple(self._channels[index] for index in own))):
                values = np.stack([_scaled(fields[index], columns[index]) for index in own], axis=1)
                lane.add_broken(times, values, breaks.tolist())
        self.understood += len(frames)
        self.samples += int(counts.sum())
        self.lost += int((missing * counts).sum())
        self._latest, self._size = float(ends[-1]), len(frames[-1])

    def _by_counter(self, field: FrameField, column: Array, damaged: Array) -> tuple[Array, Array]:
        """How many frames are missing before each, and whether it follows a gap."""
        period, step = 2 ** min(8 * field.size, 32), self.layout.counter_step
        numbers = column.astype(np.int64) % period
        first = numbers[0] - step * (1 + damaged[0]) if self._counter is None else self._counter
        jumps = (np.diff(numbers, prepend=first) - step) % period
        self._counter = int(numbers[-1])
        # A wide counter that goes back shows a restart, and a narrow one a long loss.
        has_restarted = (jumps >= period // 2) & (field.size > 1)
        return np.where(has_restarted, damaged, jumps // step), jumps > 0

    def _ends(self, missing: Array, clock: tuple[FrameField, Array] | None) -> Array:
        """When each frame's last sample was taken: by the board's clock, or else by arrival."""
        since = max(self._latest, self._heard - _LONGEST_SPREAD_SECONDS)
        if clock is None:
            shares = np.cumsum(1 + missing) / (1 + missing).sum()
            return np.asarray(since + shares * max(self._heard - since, 1e-6))
        field, ticks = clock[0], clock[1].astype(float)
        with np.errstate(all="ignore"):
            steps = np.diff(ticks, prepend=ticks[0] if self._stamp is None else self._stamp)
            steps = field.scale * (
                steps if "float" in field.type else steps % 2 ** (8 * field.size)
            )
            steps = np.where((steps >= 0) & (steps < _LONGEST_STEP_SECONDS), steps, 0)
        start = since if self._stamp is None else self._latest
        self._stamp = float(ticks[-1])
        return np.asarray(start + np.cumsum(steps))


def _scaled(field: FrameField, column: Array) -> Array:
    with np.errstate(all="ignore"):  # Any bytes may come for a float.
        return np.asarray(column.astype(float) * field.scale + field.offset)
