"""A recording, read back: as a source that keeps its pace, or a stretch at a time."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice
from pathlib import Path

import msgspec
import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.base.errors import InputError, file_access, unknown_name
from npu_workbench.base.progress import silent
from npu_workbench.data.preprocessing import AUTO
from npu_workbench.data.readers.delimited import (
    PROBED_ROWS,
    CellRow,
    Delimited,
    is_number,
    number_from,
)
from npu_workbench.data.samples import Port
from npu_workbench.live.recording import (
    MOST_COLUMNS,
    TIME,
    Groups,
    channels_file,
    markers_file,
    name_in,
)
from npu_workbench.live.signals import (
    MOST_ELEMENTS,
    Block,
    Channel,
    Health,
    Marker,
    Role,
    State,
    Trace,
    element_names,
    joined,
    unique_names,
)

Warn = Callable[[str], None]
_MOST_CELLS_A_BLOCK = 200_000
_MOST_BLOCKS_AT_ONCE = 10
_LONGEST_HEADER = 2**20


class Recording:
    """Iterates, once, over rows that start with their time. None is an empty cell."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.damage = ""
        """About the first line that could not be read."""
        self.damaged_rows = 0
        table = _table(path)
        rows = table.rows()
        header = next((row for row in islice(rows, PROBED_ROWS) if _time_columns(row)), None)
        if header is None:
            raise InputError(f"{path.name} is not a recording: no header has a column '{TIME}'.")
        if len(header.cells) > MOST_COLUMNS:
            raise InputError(f"{path.name} has over {MOST_COLUMNS} columns, which is the limit.")
        first = list(islice(rows, PROBED_ROWS))
        self._width, clock = len(header.cells), _time_columns(header)[0]
        others = [i for i in range(self._width) if i != clock and not _is_notes(i, header, first)]
        self._columns = [clock, *others]
        self.names = unique_names([TIME, *(name_in(header.cells[i]) for i in others)])
        cells = ((row.line, cell) for row in first for cell in row.cells)
        self._decimal = table.decimal_in(cells)
        self._rows = chain(first, rows)
        self.groups = self._described_groups() or self._apparent_groups(first)

    def __iter__(self) -> Iterator[list[float | None]]:
        for row in (row for row in self._rows if not row.is_comment):
            cells = list(map(row.cell, self._columns))
            numbers = [number_from(cell, self._decimal) for cell in cells]
            is_whole = numbers.count(None) == cells.count("") and len(row.cells) <= self._width
            if is_whole and numbers[0] is not None and math.isfinite(numbers[0]):
                yield numbers
            else:
                self.damaged_rows += 1
                self.damage = self.damage or (
                    f"{self.path.name}, line {row.line}, is not a row of numbers, and is left out."
                )

    def with_gaps(self) -> Iterator[list[float | None]]:
        """A damaged row becomes a gap in every channel, so that no window or input spans it."""
        damaged = 0
        for row in self:
            if damaged != (damaged := self.damaged_rows):
                yield [row[0], *[math.nan] * (len(row) - 1)]
            yield row

    def warn_of_damage(self, warn: Warn) -> None:
        if self.damage:
            others = self.damaged_rows - 1
            warn(f"{self.damage} So are {others:,} more." if others else self.damage)

    def trace(self, rows: Sequence[Sequence[float | None]], channels: tuple[Channel, ...]) -> Trace:
        """Of the rows in which any of the channels has a sample."""
        columns = [0, *(self.names.index(channel.name) for channel in channels)]
        cells = np.array(rows, object).reshape(len(rows), len(self.names))[:, columns]
        values: Array = cells[np.not_equal(cells[:, 1:], np.array(None)).any(axis=1)].astype(float)
        return Trace(channels, values[:, 0], values[:, 1:])

    def _described_groups(self) -> Groups:
        """Nothing if the description is gone, or no longer fits the columns."""
        try:
            groups = msgspec.json.decode(channels_file(self.path).read_bytes(), type=Groups)
        except (OSError, ValueError, msgspec.DecodeError):
            return []
        described = [channel.name for group in groups for channel in group]
        return groups if sorted(described) == sorted(self.names[1:]) else []

    def _apparent_groups(self, rows: Sequence[CellRow]) -> Groups:
        """Columns that are filled in the same rows were sampled together."""
        groups: dict[object, list[Channel]] = {}
        for column, name in zip(self._columns[1:], self.names[1:], strict=True):
            filled = tuple(bool(row.cell(column)) for row in rows)
            groups.setdefault(filled if any(filled) else name, []).append(Channel(name))
        return list(map(tuple, groups.values()))


class Replay:
    def __init__(self, path: Path, speed: float = 1.0) -> None:
        self._recording, self._speed = Recording(path), speed
        self._rows = self._recording.with_gaps()
        self._next = next(self._rows, None)
        if self._next is None:
            raise InputError(self._recording.damage or f"{path.name} holds no samples.")
        self._first = self._position = self._next[0] or 0.0
        self._clock = time.monotonic()
        self._latest = dict.fromkeys(self._recording.groups, 0.0)
        self._samples, self._fault = 0, ""
        self._markers = tuple(Marker(m.time - self._first, m.note) for m in _markers_of(path))

    def read(self, seconds: float) -> Block:
        time.sleep(seconds)
        now, recording = time.monotonic(), self._recording
        self._position += max(now - self._clock, 1e-9) * self._speed
        self._clock = now
        most = _MOST_CELLS_A_BLOCK // len(recording.names)
        rows = list(islice(self._due_rows(), most))
        self._samples += len(rows)
        traces = (recording.trace(rows, group) for group in recording.groups)
        state = State.LATE if len(rows) == most else State.STREAMING
        health = Health(
            State.ENDED if self._next is None else state,
            self._fault,
            samples=self._samples,
            damaged_frames=recording.damaged_rows,
            notices=(recording.damage,) if recording.damage else (),
        )
        markers, self._markers = self._markers, ()
        timed = tuple(self._timed(trace) for trace in traces if len(trace.times))
        return Block(health, timed, markers=markers)

    def send(self, line: str) -> None:
        """A recording hears nothing."""

    def close(self) -> None:
        self._rows, self._next = iter(()), None

    def _due_rows(self) -> Iterator[list[float | None]]:
        while (row := self._next) and (row[0] or 0.0) <= self._position:
            try:
                self._next = next(self._rows, None)
            except InputError as error:
                self._next, self._fault = None, str(error)
            yield row

    def _timed(self, trace: Trace) -> Trace:
        times = np.maximum.accumulate(
            (trace.times - self._first).clip(self._latest[trace.channels])
        )
        self._latest[trace.channels] = times[-1]
        return Trace(trace.channels, times, trace.values)


def _markers_of(recording: Path) -> list[Marker]:
    try:
        return msgspec.json.decode(markers_file(recording).read_bytes(), type=list[Marker])
    except (OSError, ValueError, msgspec.DecodeError):
        return []


def read_start(path: Path) -> Block:
    """The first rows of a recording, as many as can be laid over a plot, from time 0."""
    with closing(Replay(path, speed=math.inf)) as replay:
        return joined([replay.read(1e-3) for _ in range(_MOST_BLOCKS_AT_ONCE)])


def read_stretch(
    path: Path,
    start: float = -math.inf,
    end: float = math.inf,
    names: Sequence[str] = (),
    warn: Warn = silent,
) -> Trace:
    """By the times in the file. With no names: the inputs, or else every channel."""
    recording = Recording(path)
    known = {channel.name: channel for group in recording.groups for channel in group}
    for name in set(names) - known.keys():
        raise unknown_name("channel", name, known)
    inputs = [name for name, channel in known.items() if channel.role is Role.INPUT]
    rows = [row for row in recording.with_gaps() if start <= (row[0] or 0.0) <= end]
    recording.warn_of_damage(warn)
    return recording.trace(rows, tuple(known[name] for name in names or inputs or known))


def read_inputs(
    path: Path, inputs: Sequence[Port], output: Port, start: float, end: float, warn: Warn = silent
) -> Array:
    """The network's inputs, one inference a row. Each ends where the output has a sample."""
    recording = Recording(path)

    def columns_of(port: Port, is_waveform: bool) -> list[int]:
        names = [port.name] if is_waveform else element_names(port.name, math.prod(port.shape))
        for name in set(names) - set(recording.names):
            raise InputError(f"{path.name} is not of this model: it has no channel '{name}'.")
        return list(map(recording.names.index, names))

    columns = [columns_of(port, math.prod(port.shape) > MOST_ELEMENTS) for port in inputs]
    marker, sizes = columns_of(output, False)[0], [math.prod(port.shape) for port in inputs]
    pending: list[list[float]] = [[] for _ in inputs]
    rows = []
    for row in recording:
        for values, own in zip(pending, columns, strict=True):
            values += [cell for i in own if (cell := row[i]) is not None and math.isfinite(cell)]
        if row[marker] is not None and math.isfinite(row[marker] or 0.0):
            if start <= (row[0] or 0.0) <= end and list(map(len, pending)) == sizes:
                rows.append(np.concatenate(pending))
            pending = [[] for _ in inputs]
    recording.warn_of_damage(warn)
    return np.array(rows)


def _table(path: Path) -> Delimited:
    """One of our own needs no probing, and so has no limit on its size."""
    with file_access("read", path), path.open("rb") as file:
        header = file.readline(_LONGEST_HEADER).decode(errors="replace")
    # A spreadsheet that has saved it again may have done so in a code page.
    is_ours = header.startswith(("time,", '"time",')) and "\ufffd" not in header
    return Delimited(path, ",") if is_ours else Delimited.of(path, AUTO)


def _time_columns(row: CellRow) -> list[int]:
    titles = (TIME, f"{TIME} (s)", f"{TIME} [s]")
    return [column for column, cell in enumerate(row.cells) if cell.casefold() in titles]


def _is_notes(column: int, header: CellRow, rows: Sequence[CellRow]) -> bool:
    """A column without a name, or with words and no number."""
    cells = [cell for row in rows if (cell := row.cell(column))]
    return not header.cells[column] or (bool(cells) and not any(map(is_number, cells)))
