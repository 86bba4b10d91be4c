"""What firmware prints: rows of numbers, Arduino's name:value pairs, and Teleplot's lines."""

import re
from dataclasses import dataclass

from npu_workbench.live.protocols.decoder import (
    LONGEST_LINE,
    LONGEST_NAME,
    Decoder,
    Lane,
    plain_text,
)
from npu_workbench.live.signals import Channel, unique_names

_NUMBER = r"[-+]?(?:(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?i:nan|inf))"
_BETWEEN = r"(?:[ \t]*[,;][ \t]*|[ \t]+)"
_ROW = re.compile(rf"{_NUMBER}(?:{_BETWEEN}{_NUMBER})*+[,;]?")
_PAIR = re.compile(rf"((?![0-9]+:)[^\s,;:]+) ?:[ \t]*({_NUMBER})(?:{_BETWEEN}|$)")
_PAIRS = re.compile(rf"(?:{_PAIR.pattern})++")
_POINT = rf"(?:{_NUMBER}:)?{_NUMBER}"
_TELEPLOT = re.compile(rf">([^:]+): ?({_POINT}(?:;{_POINT})*+)(?:§([^|]*))?(?:\|(?!.*xy).*)?")
_WORD = re.compile(r"[^\W\d]\S*")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_NOISE = re.compile("[\x00-\x08\x0b-\x1f\x7f\N{REPLACEMENT CHARACTER}]")

_QUIET_SECONDS = 0.05
"""After this much silence, what comes next is the start of a line."""
_HELD_SECONDS = 0.5
_LONGEST_SPREAD_SECONDS = 0.05
_ROWS_THAT_CHANGE_THE_WIDTH = 3


@dataclass(frozen=True)
class _Row:
    time: float
    line: str
    values: list[float]


class TextDecoder(Decoder):
    """Text has no clock, so a line's time is that of its arrival."""

    silence_advice = (
        "Check that the firmware prints lines of numbers, such as 1.5,2 or x:1.5, to this port."
    )

    def __init__(self) -> None:
        super().__init__()
        self._partial = b""
        self._is_overlong = self._is_first_line = False
        self._arrival = self._midway_until = 0.0
        self._heading = ""
        self._names: list[str] = []
        self._headers: dict[int, list[str]] = {}
        """The latest of each width."""
        self._has_rows = False
        self._table: Lane | None = None
        self._odd_rows: list[_Row] = []
        """Rows of a new width, which are either noise or the start of another table."""
        self._epoch: float | None = None
        """When Teleplot's timestamps were zero."""
        self._stamp = 0.0

    def connect(self, now: float, may_be_midway: bool = False) -> None:
        self._partial, self._is_overlong, self._is_first_line = b"", False, True
        self._arrival, self._epoch, self._has_rows = now, None, False
        self._midway_until = now + _QUIET_SECONDS if may_be_midway else -1.0

    def disconnect(self) -> None:
        self._settle_odd_rows()
        super().disconnect()

    def send(self, line: str) -> None:
        self._outgoing += line.encode(errors="replace") + b"\n"

    def feed(self, data: bytes, now: float) -> None:
        if not data:
            if now - self._arrival > _HELD_SECONDS and not self._names:
                self._settle_odd_rows()
            return
        if not self._partial and now > self._midway_until:
            self._is_first_line = False
        *lines, self._partial = (self._partial + data).replace(b"\r", b"\n").split(b"\n")
        start = max(self._arrival, now - _LONGEST_SPREAD_SECONDS)
        for number, line in enumerate(lines, 1):
            if self._is_overlong or len(line) > LONGEST_LINE:
                self.damaged += not self._is_overlong
                self.interrupt()
            elif text := _COLOUR.sub("", line.decode(errors="replace")).strip(" \t\ufeff"):
                self._read(text, start + (now - start) * number / len(lines))
            self._is_overlong = self._is_first_line = False
        if len(self._partial) > LONGEST_LINE:
            self.damaged += not self._is_overlong
            self._partial, self._is_overlong = b"", True
        self._arrival = now

    def _read(self, line: str, time: float) -> None:
        if _NOISE.search(line):
            self._reject(line)
            return
        self.understood += 1
        if match := _TELEPLOT.fullmatch(line):
            self._read_teleplot(match[1], match[2], match[3] or "", time)
        elif self._is_first_line and (_ROW.fullmatch(line) or _PAIRS.fullmatch(line)):
            self._lines.append(line)  # It may have lost its start, and so a name or some digits.
        elif _ROW.fullmatch(line):
            cells = line.replace(",", " ").replace(";", " ").split()
            self._read_row(_Row(time, line, list(map(float, cells))))
        elif _PAIRS.fullmatch(line):
            self.samples += 1
            for name, value in _PAIR.findall(line):
                self._add_point(Channel(plain_text(name)), time, float(value))
        else:
            self._heading = line
            self._lines.append(plain_text(line, LONGEST_LINE))

    def _read_row(self, row: _Row) -> None:
        if self._heading:
            self._try_header(row)
        if self._odd_rows and len(self._odd_rows[0].values) != len(row.values):
            self._reject_odd_rows()
        if len(row.values) == len(self._names):
            self._add_row(row)
            return
        self._odd_rows.append(row)
        if len(self._odd_rows) == _ROWS_THAT_CHANGE_THE_WIDTH:
            self._adopt_odd_rows()

    def _try_header(self, row: _Row) -> None:
        """A header comes just before a row, is split as the row is, and does not read as prose."""
        heading, self._heading = self._heading.lstrip("# "), ""
        mark = next((mark for mark in ",;\t" if mark in row.line), None)
        names = [plain_text(name.strip('" ')) for name in heading.rstrip(",;").split(mark)]
        if len(names) != len(row.values) or not all(names) or heading.endswith((".", "!", ":")):
            return
        if any(map(_ROW.fullmatch, names)):  # A damaged row.
            return
        if self._has_rows:  # Words among the rows are more likely a message, so more is asked.
            is_spaced_alike = (f"{mark} " in heading) == (f"{mark} " in row.line)
            if mark is None or not is_spaced_alike or not all(map(_WORD.fullmatch, names)):
                return
        if self._odd_rows and not self._names:
            self._settle_odd_rows()
        self._start_table(unique_names(names))
        if self._table:
            self._headers[len(names)] = self._names

    def _settle_odd_rows(self) -> None:
        if self._names:
            self._reject_odd_rows()
        elif self._odd_rows:
            self._adopt_odd_rows()

    def _adopt_odd_rows(self) -> None:
        rows, self._odd_rows = self._odd_rows, []
        width = len(rows[0].values)
        self._start_table(self._headers.get(width) or [f"value {i + 1}" for i in range(width)])
        for row in rows:
            self._add_row(row)

    def _reject_odd_rows(self) -> None:
        for row in self._odd_rows:
            self._reject(row.line)
        self._odd_rows = []

    def _reject(self, line: str) -> None:
        self.damaged += 1
        self.interrupt()
        self._lines.append(plain_text(line, LONGEST_NAME))

    def _start_table(self, names: list[str]) -> None:
        if names != self._names:
            if self._table:
                self._table.interrupt()
            self._names, self._table = names, self._lane(tuple(map(Channel, names)))

    def _add_row(self, row: _Row) -> None:
        self.samples += 1
        self._has_rows = True
        if self._table:
            self._table.add(row.time, row.values)

    def _read_teleplot(self, name: str, points: str, unit: str, time: float) -> None:
        channel = Channel(plain_text(name), plain_text(unit))
        for point in points.split(";"):
            milliseconds, _, value = point.rpartition(":")
            self.samples += 1
            at = self._stamped(float(milliseconds) / 1000, time) if milliseconds else time
            self._add_point(channel, at, float(value))

    def _stamped(self, stamp: float, arrival: float) -> float:
        """A stamp that goes far back or ahead, as after a reset, starts a new epoch."""
        if not abs(stamp) < 1e12:
            return arrival
        if self._epoch is None or not -1 < stamp - self._stamp < 3600:
            self._epoch = arrival - stamp
        self._stamp = stamp
        return self._epoch + stamp

    def _add_point(self, channel: Channel, time: float, value: float) -> None:
        if lane := self._lane((channel,)):
            lane.add(time, value)
