"""A table of numbers: one row a time step or a sample, one column a channel."""

import re
from array import array
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from math import isfinite
from pathlib import Path
from statistics import median_high

import numpy as np

from npu_workbench.arrays import Array
from npu_workbench.data.delimited import PROBED_ROWS, Delimited, Row, is_number, number_from
from npu_workbench.data.preprocessing import AUTO, Preprocessing
from npu_workbench.errors import InputError, unknown_name
from npu_workbench.wording import abridged

LABEL_NAME = re.compile(r"labels?|targets?|class", re.IGNORECASE)
_COUNTER_NAME = re.compile(
    r"(t|time|timestamp|date|datetime|index|id|unnamed: 0)([ _](s|ms|us|ns|sec))?( ?[(\[].*)?",
    re.IGNORECASE,
)
_SUMMARY = re.compile(r"(grand |sub)?(totals?|sum|mean|average):?", re.IGNORECASE)
_GAP = re.compile(r"#?n/?a|null|none|[-–—?]+|#.*[!?]", re.IGNORECASE)
_AFFIXES = re.compile(r"^[$€£'(]|[%$€£)]$|\s[^\d\s]+$")
_UNIT = re.compile(r"[(\[].*[)\]]|")


@dataclass(frozen=True, eq=False)
class Table:
    names: tuple[str, ...]
    values: Array
    labels: Array | None
    """The label column as text, with any number in Python's spelling."""
    notices: tuple[str, ...]


@dataclass(frozen=True)
class _Outline:
    source: Delimited
    header: Row | None
    first_line: int
    numeric: list[int]
    """The columns that hold numbers."""
    width: int

    @property
    def names(self) -> list[str]:
        cells = (self.header.cell(at) if self.header else "" for at in range(self.width))
        return [cell or f"column {number}" for number, cell in enumerate(cells, 1)]

    def body(self) -> Iterator[Row]:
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


def read_table(path: Path, steps: Preprocessing, prefix: str = "") -> Table:
    outline = _outline_of(Delimited.of(path, steps.decimal))
    names = outline.names
    label = _label_column(names, steps, path)
    columns = pick_columns(steps.columns, names, path) or _channels(outline, label)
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

    numbers, labels = array("d"), []
    for row in outline.body():
        for at in columns:
            number = number_from(row.cell(at), decimal)
            if number is None or not isfinite(number):
                raise _bad_cell(row, at, names[at], decimal, path)
            numbers.append(number)
        if label is not None:
            labels.append(label_in(row, label, decimal, path))
    values = np.frombuffer(numbers).reshape(-1, len(columns))
    chosen = tuple(names[at] for at in columns)
    return Table(
        chosen, values, np.array(labels) if labels else None, _constant_columns(chosen, values)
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


def label_in(row: Row, column: int, decimal: str, path: Path) -> str:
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

    def numbers_in(row: Row) -> int:
        return 0 if row.is_comment else sum(is_number(row.cell(at)) for at in numeric)

    # One row of numbers may be a note above the header, such as the sample rate; two are data.
    is_data = [2 * numbers_in(row) > len(numeric) for row in rows] + [True]
    start = next((at for at in range(len(rows)) if is_data[at] and is_data[at + 1]), len(rows))
    header = rows[0] if _is_numbered_header(rows) else _header_among(rows[:start], numeric)
    below = (row for row in rows if header is None or row.line > header.line)
    first = next((row for row in below if numbers_in(row) or _has_gaps(row, numeric)), later[0])
    width = len(header.cells) if header else median_high(len(row.cells) for row in later)
    return _Outline(source, header, first.line, [at for at in numeric if at < width], width)


def _is_quantity(cell: str) -> bool:
    """A number with a unit counts, so that its column is refused and not just left out."""
    return is_number(cell) or is_number(_AFFIXES.sub("", cell))


def _is_numbered_header(rows: Sequence[Row]) -> bool:
    """Whether the first row is what pandas writes above unnamed columns: 0, 1, 2 and so on."""
    first = rows[0].cells
    counted = list(map(str, range(len(first))))
    is_above_fractions = len(rows) > 1 and all("." in cell for cell in rows[1].cells)
    return first == ["", *counted[:-1]] or (
        first == counted and len(first) > 1 and is_above_fractions
    )


def _has_gaps(row: Row, numeric: Sequence[int]) -> bool:
    """A dash does not count, since a row of units has one where there is no unit."""
    return any(_GAP.fullmatch(row.cell(at).strip("-–—")) for at in numeric)


def _header_among(rows: Sequence[Row], numeric: Sequence[int]) -> Row | None:
    """Titles stand above it and units below."""

    def names_columns(row: Row) -> bool:
        # An index column has no name, nor has one that a stray delimiter made.
        named = [at for at in numeric if at < max(len(row.cells), 2)]
        cells = [row.cell(at) for at in named if at or row.cells[0]]
        is_text = all(cell and not is_number(cell) and not _GAP.fullmatch(cell) for cell in cells)
        return is_text and not all(map(_UNIT.fullmatch, cells))

    def has_usual_name(row: Row) -> bool:
        return any(_COUNTER_NAME.fullmatch(c) or LABEL_NAME.fullmatch(c) for c in row.cells)

    candidates = list(filter(names_columns, rows))[-2:]
    is_above_units = len(candidates) == 2 and list(map(has_usual_name, candidates)) == [True, False]
    return candidates[0 if is_above_units else -1] if candidates else None


def _label_column(names: Sequence[str], steps: Preprocessing, path: Path) -> int | None:
    if steps.label_column and not steps.labels:
        with suppress(InputError):  # Data that is only run needs no labels.
            return pick_columns([steps.label_column], names, path)[0]
    return next((at for at, name in enumerate(names) if LABEL_NAME.fullmatch(name)), None)


def _channels(outline: _Outline, label: int | None) -> list[int]:
    """The columns of numbers, less the label and those that count time or rows."""
    header = outline.header

    def counts(at: int) -> bool:
        if header is None:
            return False
        # Further right, a column T is more likely a temperature.
        is_temperature = at > 0 and re.match(r"t\b", header.cell(at), re.IGNORECASE)
        is_counter = _COUNTER_NAME.fullmatch(header.cell(at)) and not is_temperature
        return bool(is_counter or not header.cell(at))

    return [at for at in outline.numeric if at != label and not counts(at)]


def _bad_cell(row: Row, column: int, name: str, decimal: str, path: Path) -> InputError:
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
