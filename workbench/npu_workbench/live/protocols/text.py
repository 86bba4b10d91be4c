"""What firmware prints: rows of numbers, named values, JSON and Teleplot's lines."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from npu_workbench.live.protocols.decoder import (
    LONGEST_LINE,
    LONGEST_NAME,
    MOST_CHANNELS,
    Decoder,
    Lane,
    plain_text,
)
from npu_workbench.live.protocols.text_lines import (
    NUMBER,
    NamedValue,
    named_in,
    row_in,
    without_log_prefix,
)
from npu_workbench.live.signals import Channel, unique_names

_POINT = rf"(?:{NUMBER}:)?{NUMBER}"
_TELEPLOT = re.compile(rf">([^:]+): ?({_POINT}(?:;{_POINT})*+)(?:§([^|]*))?(?:\|(?!.*xy).*)?")
_WORD = re.compile(r"[^\W\d]\S*")
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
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
    units: list[str]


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
        self._first_named: dict[str, NamedValue] = {}
        self._shared_names: set[str] = set()
        """Those that several groups use, as x is by accel and gyro."""
        self._has_line_ends = False

    def connect(self, now: float, may_be_midway: bool = False) -> None:
        self._partial, self._is_overlong, self._is_first_line = b"", False, True
        self._arrival, self._epoch, self._has_rows = now, None, False
        self._midway_until = now + _QUIET_SECONDS if may_be_midway else -1.0

    def disconnect(self) -> None:
        self._settle_odd_rows()
        super().disconnect()

    def send(self, line: str) -> None:
        self._outgoing += line.encode(errors="replace") + b"\n"

    def unpack(self, datagram: bytes) -> bytes:
        """A datagram is a line, unless this firmware has been seen to end its lines itself."""
        self._has_line_ends |= b"\n" in datagram or b"\r" in datagram
        return datagram if self._has_line_ends else datagram + b"\n"

    def feed(self, data: bytes, now: float) -> None:
        if not data:
            if now - self._arrival > _HELD_SECONDS and not self._names:
                self._settle_odd_rows()
            return
        if not self._partial and now > self._midway_until:
            self._is_first_line = False
        *lines, self._partial = (self._partial + data).replace(b"\r", b"\n").split(b"\n")
        # Firmware that sends its whole buffer follows each line with zeros.
        self._partial = self._partial.lstrip(b"\0")
        self.understood += bool(self.samples) and not data.strip(b"\0")
        start = max(self._arrival, now - _LONGEST_SPREAD_SECONDS)
        for number, line in enumerate((each.strip(b"\0") for each in lines), 1):
            if self._is_overlong or len(line) > LONGEST_LINE:
                self.damaged += not self._is_overlong
                self.interrupt()
            elif text := _ESCAPE.sub("", line.decode(errors="replace")).strip(" \t\ufeff"):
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
        body = without_log_prefix(line)
        if match := _TELEPLOT.fullmatch(body):
            self._read_teleplot(match[1], match[2], match[3] or "", time)
            return
        row = row_in(body)
        readings, says_more = ([], False) if row or body[0] == ">" else named_in(body)
        if self._is_first_line and (row or readings):
            self._lines.append(line)  # It may have lost its start, and so a name or some digits.
        elif row:
            self._read_row(_Row(time, body, *row))
        elif readings:
            # A line such as "Sample rate: 100" may as well be a message.
            says_more |= any(" " in r.name and r.name not in self._first_named for r in readings)
            self._read_named(readings, time)
            self._lines += [plain_text(line, LONGEST_LINE)] * says_more
        else:
            self._heading = body
            self._lines.append(plain_text(line, LONGEST_LINE))

    def _read_named(self, readings: Sequence[NamedValue], time: float) -> None:
        """Values that differ in their group or their unit never share a channel."""
        self.samples += 1
        for reading in readings:
            if len(self._first_named) < MOST_CHANNELS:
                self._first_named.setdefault(reading.name, reading)
            if self._first_named.get(reading.name, reading).group != reading.group:
                self._shared_names.add(reading.name)
        for reading in readings:
            value, unit, name, group = reading
            first = self._first_named.get(name, reading)
            if group and name in self._shared_names:
                name = f"{group} {name}"
            elif unit != first.unit:
                name = f"{name} ({unit or 'no unit'})"
            self._add_point(Channel(plain_text(name), unit), time, value)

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
        mark = next((mark for mark in ",;\t|" if mark in row.line), None)
        names = [plain_text(name.strip('" ')) for name in _unwrapped(heading).split(mark)]
        if len(names) != len(row.values) or not all(names) or heading.endswith((".", "!", ":")):
            return
        if any(map(row_in, names)):  # A damaged row.
            return
        if self._has_rows:  # Words among the rows are more likely a message, so more is asked.
            is_spaced_alike = (f"{mark} " in heading) == (f"{mark} " in row.line)
            if mark is None or not is_spaced_alike or not all(map(_WORD.fullmatch, names)):
                return
        if self._odd_rows and not self._names:
            self._settle_odd_rows()
        self._start_table(unique_names(names), row.units)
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
        names = self._headers.get(width) or [f"value {i + 1}" for i in range(width)]
        self._start_table(names, rows[0].units)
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

    def _start_table(self, names: list[str], units: list[str]) -> None:
        if names != self._names:
            if self._table:
                self._table.interrupt()
            self._names, self._table = names, self._lane(tuple(map(Channel, names, units)))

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


def _unwrapped(heading: str) -> str:
    is_wrapped = heading[:1] + heading[-1:] in ("[]", "()", "{}", "<>")
    return heading[1:-1] if is_wrapped else heading.rstrip(",;")
