"""Recordings: a CSV file that grows block by block, and a file beside it that has the units."""

import csv
import io
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np

from npu_workbench.base.disk import replacing
from npu_workbench.base.errors import file_access
from npu_workbench.live.alignment import moment_keys
from npu_workbench.live.signals import Block, Channel, Marker, Trace, unique_names

TIME = "time"
MOST_COLUMNS = 512
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "'", "#")

Groups = list[tuple[Channel, ...]]
"""Channels that were sampled together, under the names of their columns."""


class Recorder:
    """Each block is handed to the system at once, so that a kill loses none of it.

    An empty cell is a channel that had no sample at that time, and `nan` is a gap.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.rows = 0
        self._columns: dict[str, int] = {}
        self._names = [TIME]
        self._groups: dict[tuple[Channel, ...], None] = {}
        with replacing(path) as draft:
            draft.write_bytes(header_line(self._names))
            channels_file(path).unlink(missing_ok=True)
            markers_file(path).unlink(missing_ok=True)

    def write(self, block: Block) -> None:
        """Raises InputError if the disk refuses. What was written until then stays."""
        traces = [trace for trace in block.traces if len(trace.times) and self._admit(trace)]
        if not traces:
            return
        # Rows of different traces share a line where their times are equal.
        keys = [moment_keys(trace.times) for trace in traces]
        lines = np.unique(np.concatenate(keys))
        cells = np.full((len(lines), len(self._names)), "", object)
        cells[:, 0] = [f"{time:.9f}" for time in lines.real.tolist()]
        for trace, key in zip(traces, keys, strict=True):
            columns = np.array([self._columns[channel.name] for channel in trace.channels])
            cells[np.ix_(np.searchsorted(lines, key), columns)] = trace.values.astype(str)
        text = "".join(f"{','.join(row)}\n" for row in cells.tolist())
        with file_access(f"write more than {self.rows:,} rows to", self.path):
            self._append(text.encode())
        self.rows += len(lines)

    def write_markers(self, markers: Sequence[Marker]) -> None:
        """In place of any that were written before."""
        with replacing(markers_file(self.path)) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(markers)))

    def _append(self, lines: bytes) -> None:
        size = self.path.stat().st_size
        try:
            with self.path.open("ab") as file:
                file.write(lines)
        except OSError:
            os.truncate(self.path, size)  # Half a number would be read as another number.
            raise

    def _admit(self, trace: Trace) -> bool:
        if trace.channels in self._groups:
            return True
        new = [channel.name for channel in trace.channels if channel.name not in self._columns]
        if len(self._names) + len(new) > MOST_COLUMNS or len(self._groups) == MOST_COLUMNS:
            return False
        if new:
            self._widen(new)
        self._groups[trace.channels] = None
        groups = [
            [replace(channel, name=self._names[self._columns[channel.name]]) for channel in group]
            for group in self._groups
        ]
        with replacing(channels_file(self.path)) as draft:
            draft.write_bytes(msgspec.json.format(msgspec.json.encode(groups)))
        return True

    def _widen(self, new: Sequence[str]) -> None:
        """A late channel needs another header. The old file stays until the new one is whole."""
        names, padding = unique_names([*self._names, *new]), b"," * len(new) + b"\n"
        with replacing(self.path) as draft, self.path.open("rb") as old, draft.open("wb") as file:
            old.seek(len(header_line(self._names)))
            file.write(header_line(names))
            while chunk := old.read(2**20):
                file.write(chunk.replace(b"\n", padding))
        self._columns |= {name: column for column, name in enumerate(new, len(self._names))}
        self._names = names


def channels_file(recording: Path) -> Path:
    return recording.with_name(f"{recording.name}.channels.json")


def markers_file(recording: Path) -> Path:
    return recording.with_name(f"{recording.name}.markers.json")


def header_line(names: Sequence[str]) -> bytes:
    """An apostrophe keeps a spreadsheet from taking a name for a formula."""
    line = io.StringIO()
    cells = [f"'{name}" if name.startswith(_FORMULA_STARTS) else name for name in names]
    # Some spreadsheets split at these too, and would find a formula behind one.
    has_other_delimiter = any(mark in name for name in names for mark in ";\t")
    csv.writer(
        line,
        lineterminator="\n",
        quoting=csv.QUOTE_ALL if has_other_delimiter else csv.QUOTE_MINIMAL,
    ).writerow(cells)
    return line.getvalue().encode(errors="replace")


def name_in(cell: str) -> str:
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(_FORMULA_STARTS) else cell
