"""A table of numbers: one row a time step or a sample, one column a channel."""

import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress, islice
from math import isfinite
from pathlib import Path
from statistics import median_high

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.base.wording import abridged, some_of
from npu_workbench.data.preprocessing import AUTO, NO_TIME, Preprocessing
from npu_workbench.data.readers.delimited import (
    PROBED_ROWS,
    CellRow,
    Delimited,
    is_number,
    number_from,
)
from npu_workbench.data.readers.times import TIME_NAME, TimeBase, seconds_in, time_base, unit_of

LABEL_NAME = re.compile(r"labels?|targets?|class", re.IGNORECASE)
_COUNTER_NAME = re.compile(
    r"(t|time|timestamp|date|datetime|index|id|unnamed: 0)([ _](s|ms|us|ns|sec))?( ?[(\[].*)?",
    re.IGNORECASE,
)
_MAY_COUNT = re.compile(
    r"(sample|n|no|nr|idx|step|frame|row|count(er)?|seq(uence)?|ticks?|millis|micros|ms|us)"
    r"([ _]?(no|nr|number|index|#))?\.?",
    re.IGNORECASE,
)
"""Names that a signal can have too, so the values decide."""
_WORDS_THEN_NUMBER = re.compile(r"(?!.*\d:\d\d\S*$).*[\s:=>\]](-\d+|[-+]?\d+\.\d+)")
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)
_GAP = re.compile(r"#?n/?a|null|none|[-–—?]+|#.*[!?]", re.IGNORECASE)
_AFFIXES = re.compile(r"^[$€£'(]|[%$€£)]$|\s[^\d\s]+$")
_UNIT = re.compile(r"[(\[].*[)\]]|")


@dataclass(frozen=True, eq=False)
class DataTable:
    names: tuple[str, ...]
    values: Array
    labels: Array | None
    """The label column as text, with any number in Python's spelling."""
    notices: tuple[str, ...]
    has_header: bool
    time: TimeBase | None


@dataclass(frozen=True)
class _Outline:
    source: Delimited
    header: CellRow | None
    first_line: int
    numeric: list[int]
    """The columns that hold numbers."""
    width: int
    probed: list[CellRow]
    """Some rows of the body."""
    units: CellRow | None
    """What stands between the header and the body."""

    @property
    def names(self) -> list[str]:
        cells = (self.header.cell(at) if self.header else "" for at in range(self.width))
        return [cell or f"column {number}" for number, cell in enumerate(cells, 1)]

    def body(self) -> Iterator[CellRow]:
        for row in self.source.rows():
            # Logs that were joined end to end repeat their header.
            is_header = self.header is not None and row.cells == self.header.cells
            if row.line < self.first_line or row.is_comment or is_header:
                continue
            where = f"{self.source.path.name}, line {row.line}"
            if len(row.cells) > self.width:
                raise InputError(
                    f"{where} has {len(row.cells)} cells, and the table {self.width} columns."
                )
            if _SUMMARY.fullmatch(row.cells[0]):
                raise InputError(f"{where} is a summary ('{row.cells[0]}'), not data. Delete it.")
            yield row


def read_table(
    path: Path, steps: Preprocessing, prefix: str = "", known: Sequence[str] = ()
) -> DataTable:
    """`known` are the columns that the calibration data had."""
    outline = _outline_of(Delimited.of(path, steps.decimal))
    names = outline.names
    label, time = _label_column(names, steps, path), _time_column(outline, steps)
    columns = (
        pick_columns(steps.columns, names, path)
        or _known_columns(known, names, path)
        or [at for at in _channels(outline, label) if at != time]
    )
    columns = [at for at in columns if names[at].casefold().startswith(prefix.casefold())]
    if not columns:
        wanted = f" whose name begins with that of input '{prefix}'" if prefix else ""
        advice = " State goes in the setting feedback, and a fixed value in constants."
        raise InputError(
            f"{path.name} has no column of numbers{wanted}, among {', '.join(names)}."
            + advice * bool(prefix)
        )
    decimal = steps.decimal
    if decimal == AUTO:
        cells = ((row.line, row.cell(at)) for row in outline.body() for at in outline.numeric)
        decimal = outline.source.decimal_in(cells)

    numbers, labels, moments = array("d"), [], []
    for row in outline.body():
        for at in columns:
            number = number_from(row.cell(at), decimal)
            if number is None or not isfinite(number):
                raise _bad_cell(row, at, names[at], decimal, path)
            numbers.append(number)
        if label is not None:
            labels.append(label_in(row, label, decimal, path))
        if time is not None:
            moments.append(row.cell(time))
    values = np.frombuffer(numbers).reshape(-1, len(columns))
    chosen = tuple(names[at] for at in columns)
    notices, has_header = _constant_columns(chosen, values), outline.header is not None
    base = None if time is None or len(values) < 2 else _time_base(moments, outline, time, decimal)
    return DataTable(
        chosen, values, np.array(labels) if labels else None, notices, has_header, base
    )


def pick_columns(wanted: Sequence[str], names: Sequence[str], path: Path) -> list[int]:
    """Each by its name in any case, or by its number from 1."""
    folded = [name.casefold() for name in names]
    picked = []
    for name in wanted:
        if folded.count(name.casefold()) > 1:
            raise InputError(f"{path.name} has several columns '{name}'. Give one by its number.")
        if name.casefold() in folded:
            picked.append(folded.index(name.casefold()))
        elif name.isdecimal() and 1 <= int(name) <= len(names):
            picked.append(int(name) - 1)
        else:
            raise InputError(f"{path.name}: {unknown_name('column', name, names)}")
    return picked


def label_in(row: CellRow, column: int, decimal: str, path: Path) -> str:
    cell = row.cell(column)
    number = number_from(cell, decimal)
    if not cell or (_GAP.fullmatch(cell) and cell.lower() != "none") or not isfinite(number or 0):
        raise InputError(
            f"{path.name}, line {row.line} has no label{f', but {cell}' * bool(cell)}."
        )
    return cell if number is None else repr(number).removesuffix(".0")


def _outline_of(source: Delimited) -> _Outline:
    rows = list(islice(source.rows(), PROBED_ROWS))
    plain = [row for row in rows if not row.is_comment]
    later = plain[len(plain) // 2 :]
    numeric = sorted(
        {at for row in later for at, cell in enumerate(row.cells) if _is_quantity(cell)}
    )
    if not numeric:
        found = f": line {later[0].line} has '{later[0].cells[-1][:40]}'" if later else ""
        raise InputError(f"{source.path.name} has no rows of numbers{found}.")

    def numbers_in(row: CellRow) -> int:
        return 0 if row.is_comment else sum(is_number(row.cell(at)) for at in numeric)

    # One row of numbers may be a note above the header, such as the sample rate; two are data.
    is_data = [2 * numbers_in(row) > len(numeric) for row in rows] + [True]
    start = next((at for at in range(len(rows)) if is_data[at] and is_data[at + 1]), len(rows))
    header = rows[0] if _is_numbered_header(rows) else _header_among(rows[:start], numeric)
    below = (row for row in rows if header is None or row.line > header.line)
    first = next((row for row in below if numbers_in(row) or _has_gaps(row, numeric)), later[0])
    width = len(header.cells) if header else median_high(len(row.cells) for row in later)
    probed = [row for row in plain if row.line >= first.line]
    units = next((row for row in rows if header and header.line < row.line < first.line), None)
    numeric = [at for at in numeric if at < width]
    return _Outline(source, header, first.line, numeric, width, probed, units)


def _is_quantity(cell: str) -> bool:
    """A number with a unit counts, so that its column is refused and not just left out."""
    return is_number(cell) or is_number(_AFFIXES.sub("", cell))


def _is_numbered_header(rows: Sequence[CellRow]) -> bool:
    """Whether the first row is what pandas writes above unnamed columns: 0, 1, 2 and so on."""
    first = rows[0].cells
    counted = list(map(str, range(len(first))))
    is_above_fractions = len(rows) > 1 and all("." in cell for cell in rows[1].cells)
    return first == ["", *counted[:-1]] or (
        first == counted and len(first) > 1 and is_above_fractions
    )


def _has_gaps(row: CellRow, numeric: Sequence[int]) -> bool:
    """A dash does not count, since a row of units has one where there is no unit."""
    return any(_GAP.fullmatch(row.cell(at).strip("-–—")) for at in numeric)


def _header_among(rows: Sequence[CellRow], numeric: Sequence[int]) -> CellRow | None:
    """Titles stand above it and units below."""

    def names_columns(row: CellRow) -> bool:
        # An index column has no name, nor has one that a stray delimiter made.
        named = [at for at in numeric if at < max(len(row.cells), 2)]
        cells = [row.cell(at) for at in named if at or row.cells[0]]
        is_text = all(cell and not is_number(cell) and not _GAP.fullmatch(cell) for cell in cells)
        return is_text and not all(map(_UNIT.fullmatch, cells))

    def has_usual_name(row: CellRow) -> bool:
        return any(_COUNTER_NAME.fullmatch(c) or LABEL_NAME.fullmatch(c) for c in row.cells)

    candidates = list(filter(names_columns, rows))[-2:]
    is_above_units = len(candidates) == 2 and list(map(has_usual_name, candidates)) == [True, False]
    return candidates[0 if is_above_units else -1] if candidates else None


def _label_column(names: Sequence[str], steps: Preprocessing, path: Path) -> int | None:
    if steps.label_column and not steps.labels:
        with suppress(InputError):  # Data that is only run needs no labels.
            return pick_columns([steps.label_column], names, path)[0]
    return next((at for at, name in enumerate(names) if LABEL_NAME.fullmatch(name)), None)


def _time_column(outline: _Outline, steps: Preprocessing) -> int | None:
    """Beside a date, it is the column that changes most often."""
    if steps.time_column == NO_TIME:
        return None
    if steps.time_column:
        return pick_columns([steps.time_column], outline.names, outline.source.path)[0]

    def tells_time(column: int) -> bool:
        if column not in outline.numeric or _counts(column, outline, has_others=True):
            return len(outline.numeric) > 1 or column not in outline.numeric
        changes = np.diff(_probed_values(column, outline))
        is_unit = len(outline.names[column]) > 2  # Unlike T or ms, which a signal may be called.
        return is_unit and len(outline.numeric) > 1 and bool((changes >= 0).all() and changes.any())

    named = (at for at, name in enumerate(outline.names) if TIME_NAME.fullmatch(name))
    return max(
        filter(tells_time, named),
        key=lambda at: len({row.cell(at) for row in outline.probed}),
        default=None,
    )


def _time_base(cells: Sequence[str], outline: _Outline, column: int, decimal: str) -> TimeBase:
    name, times = outline.names[column], np.array([number_from(c, decimal) for c in cells], float)
    if (is_time := np.isfinite(times)).all():
        titles = [name, outline.units.cell(column) if outline.units else ""]
        return time_base(name, times, unit_of(titles, times))
    if (seconds := seconds_in(cells)) is not None:
        return time_base(name, seconds, 1.0)
    others = (cell for cell in compress(cells, ~is_time) if seconds_in([cell]) is None)
    return TimeBase(
        name, flaw=f"holds '{next(others, cells[0])[:40]}', which is not read as a time"
    )


def _probed_values(column: int, outline: _Outline) -> Array:
    cells = [cell.replace(",", ".") for row in outline.probed if (cell := row.cell(column))]
    return np.array([value for c in cells if (value := number_from(c, "point")) is not None])


def _known_columns(known: Sequence[str], names: Sequence[str], path: Path) -> list[int]:
    """In the calibration data's order. None if the table calls them all something else."""
    present = {name.casefold() for name in names}
    missing = [name for name in known if name.casefold() not in present]
    if len(missing) == len(known) or len({name.casefold() for name in known}) < len(known):
        return []
    if missing:
        raise InputError(
            f"{path.name} has no column {some_of(missing)}. The calibration data had "
            f"{abridged(known, 8)}. Rename them, or say which they are with columns."
        )
    return pick_columns(known, names, path)


def _channels(outline: _Outline, label: int | None) -> list[int]:
    """The columns of numbers, less the label and those that count time or rows."""
    first = outline.probed[0]
    if outline.header is None and any(
        _WORDS_THEN_NUMBER.fullmatch(row.cells[0])
        for row in outline.probed
        if 0 not in outline.numeric
    ):
        raise InputError(
            f"{outline.source.path.name}, line {first.line} begins with '{first.cells[0][:40]}', "
            "where a number stands behind other text. Take the text away, or choose columns."
        )
    numeric = [at for at in outline.numeric if at != label]
    return [at for at in numeric if not _counts(at, outline, has_others=len(numeric) > 1)]


def _counts(column: int, outline: _Outline, has_others: bool) -> bool:
    """Whether a column counts time or rows. A current Id or a temperature T does not."""
    if outline.header is None:
        return False
    name = outline.header.cell(column)
    values = _probed_values(column, outline)
    are_whole, steps = bool((values == np.rint(values)).all()), np.diff(values)
    if _MAY_COUNT.fullmatch(name):
        return has_others and are_whole and len(steps) > 1 and bool((steps > 0).all())
    if not (match := _COUNTER_NAME.fullmatch(name)):
        return not name
    has_unit = bool(match[4])
    match match[1].casefold():
        case "t":
            has_time_unit = match[2] or re.search(r"[(\[][mµun]?s(ec)?[)\]]", name)
            # Logs that were joined end to end start their time again.
            rises = 10 * np.count_nonzero(steps < 0) <= len(steps) and "°" not in name
            return bool(has_time_unit or (column == 0 and rises))
        case "id" | "index":
            has_iq = any(re.match(r"iq\b", each, re.IGNORECASE) for each in outline.header.cells)
            return not (has_unit or has_iq) and (are_whole or bool((steps > 0).all()))
    return True


def _bad_cell(row: CellRow, column: int, name: str, decimal: str, path: Path) -> InputError:
    cell = row.cell(column)
    if not cell:
        cause = "is empty"
    elif number_from(cell, decimal) is not None:
        cause = f"holds NaN or infinity ('{cell[:40]}')"
    elif is_number(cell):
        cause = f"holds '{cell}', but the table has a decimal {decimal}"
    else:
        cause = f"holds '{cell[:40]}', which is not a number"
    return InputError(f"{path.name}, line {row.line}: '{name}' {cause}.")


def _constant_columns(names: Sequence[str], values: Array) -> tuple[str, ...]:
    if len(values) < 2:
        return ()
    constant = [name for name, span in zip(names, np.ptp(values, axis=0), strict=True) if not span]
    return (f"Columns that never change: {abridged(constant, 5)}.",) if constant else ()
