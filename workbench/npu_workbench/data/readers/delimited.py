"""The cells of a CSV or TSV file, and the numbers in them, as spreadsheets write both."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from npu_workbench.base.disk import encoding_of
from npu_workbench.base.errors import InputError, file_access
from npu_workbench.data.preprocessing import AUTO

LARGEST_TABLE = 2**28
"""Bytes."""
WIDEST_TABLE = 200_000
"""Columns. A 224×224 RGB picture fits in a row."""
PROBED_ROWS = 200
"""The delimiter, the header and the kinds of the columns are told from this many rows."""

_GROUP_MARKS = " '\N{RIGHT SINGLE QUOTATION MARK}\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"
_NUMBERS = {
    decimal: re.compile(
        rf"[-+−]?(?:(?:(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{other}{_GROUP_MARKS}][0-9]{{3}})+)"
        rf"(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:e[-+−]?[0-9]+)?|nan|inf|infinity)",
        re.IGNORECASE,
    )
    for decimal, mark, other in (("point", ".", ","), ("comma", ",", "."))
}
_PLAIN_FORMS = {
    "point": str.maketrans("−", "-", f",{_GROUP_MARKS}"),
    "comma": str.maketrans("−,", "-.", f".{_GROUP_MARKS}"),
}
_CLOCK = r"(?:[\d-]{10} )?\d\d?:\d\d:\d\d(?:[.:]\d+)?"
_TERMINAL_TIME = re.compile(rf"\A(?:{_CLOCK} -?> |\[{_CLOCK}\] +)")
"""What serial terminals put before each line, as in 12:25:03.100 -> or [12:25:03]."""
_LONE_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+(,[0-9]+([eE][-+]?[0-9]+)?)?")


class CellRow(NamedTuple):
    line: int
    cells: list[str]
    """Stripped, and without the empty ones at the end."""
    is_comment: bool

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Delimited:
    path: Path
    delimiter: str
    encoding: str = "utf-8-sig"

    @classmethod
    def of(cls, path: Path, decimal: str) -> "Delimited":
        with file_access("read", path):
            if path.stat().st_size > LARGEST_TABLE:
                raise InputError(
                    f"{path.name} is over {LARGEST_TABLE >> 20} MiB, which is the limit for one "
                    "table. Split it into a folder of files."
                )
        encoding = encoding_of(path)
        with _lines_of(path, encoding) as all_lines:
            lines = list(islice(filter(None, map(str.strip, all_lines)), PROBED_ROWS))
        if any("\0" in line for line in lines):
            raise _not_text(path)
        return cls(path, _delimiter_in(lines, decimal, path), encoding)

    def rows(self) -> Iterator[CellRow]:
        """All but the empty ones."""
        with _lines_of(self.path, self.encoding) as file:
            lines = map(str.strip, file) if self.delimiter == " " else file
            reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True)
            for raw in reader:
                if len(raw) > WIDEST_TABLE:
                    raise InputError(
                        f"{self.path.name}, line {reader.line_num} has over {WIDEST_TABLE:,} "
                        "columns, which is the limit. Save the samples as .npy or .npz."
                    )
                cells = [cell.strip() for cell in raw]
                if cells and self.delimiter != ";":
                    cells[-1] = cells[-1].removesuffix(";").rstrip()
                while cells and not cells[-1]:
                    cells.pop()
                # Spreadsheets write their errors with the same mark, as in #N/A.
                if is_comment := bool(cells and re.match(r"#(?![A-Z/0]+[!?]|N/A)", cells[0])):
                    cells[0] = cells[0].lstrip("# ")
                    if self.delimiter == " " and not cells[0]:
                        del cells[0]
                if cells:
                    yield CellRow(reader.line_num, cells, is_comment)

    def decimal_in(self, cells: Iterable[tuple[int, str]]) -> str:
        """Told by the first cell, given with its line, that can be read in only one way."""
        doubtful = None
        for line, cell in cells:
            if "," in cell or "." in cell:
                readings = [decimal for decimal, form in _NUMBERS.items() if form.fullmatch(cell)]
                if len(readings) == 1:
                    return readings[0]
                if readings and ("," in cell or self.delimiter == ";"):
                    doubtful = doubtful or (line, cell)
        if doubtful:
            raise InputError(
                f"{self.path.name}, line {doubtful[0]}: the mark in '{doubtful[1]}' may set off "
                "decimals or thousands. Set decimal=comma or decimal=point."
            )
        return "point"


def is_number(cell: str) -> bool:
    return any(form.fullmatch(cell) for form in _NUMBERS.values())


def number_from(cell: str, decimal: str) -> float | None:
    is_valid = _NUMBERS[decimal].fullmatch(cell)
    return float(cell.translate(_PLAIN_FORMS[decimal])) if is_valid else None


@contextmanager
def _lines_of(path: Path, encoding: str) -> Iterator[Iterator[str]]:
    try:
        with file_access("read", path), path.open(encoding=encoding, newline="") as file:
            yield (_TERMINAL_TIME.sub("", line) for line in file)
    except UnicodeDecodeError as error:
        raise _not_text(path) from error
    except csv.Error as error:
        raise InputError(f"{path.name} is not a table: {error}. Is a quote left open?") from error


def _not_text(path: Path) -> InputError:
    return InputError(f"{path.name} is not text. Save it again as CSV UTF-8.")


def _delimiter_in(lines: list[str], decimal: str, path: Path) -> str:
    """The later lines decide, since a title may have any mark."""
    unquoted = [re.sub(r'"[^"]*"', "", line) for line in lines if not line.startswith("#")]
    unquoted = [line[:-1] if _ends_in_semicolon(line) else line for line in unquoted]
    later = unquoted[len(unquoted) // 2 :]
    for delimiter in "\t;|":
        if 2 * sum(delimiter in line for line in later) > len(later):
            return delimiter
    if _is_one_column(unquoted, decimal, path):
        return ";"
    spaced = [line.split() for line in later if " " in line and ", " not in line]
    are_numbers = [cells for cells in spaced if all(map(is_number, cells))]
    return " " if 2 * len(are_numbers) > len(later) else ","


def _ends_in_semicolon(line: str) -> bool:
    """Whether that mark only closes a row whose cells are parted by another."""
    cells, mark, rest = line.partition(";")
    return bool(mark and not rest and re.search(r"[,\s|]", cells)) and not is_number(cells)


def _is_one_column(lines: list[str], decimal: str, path: Path) -> bool:
    """Whether a line such as 0,5 is one number. No delimiter shows in such a file."""
    heading = [line for line in lines if not _LONE_DECIMAL_COMMA.fullmatch(line)]
    with_comma = next((line for line in lines[len(heading) :] if "," in line), None)
    if with_comma is None or lines[: len(heading)] != heading or (heading and "," in heading[-1]):
        return False
    if decimal == AUTO and (heading or len({line.count(",") for line in lines}) > 1):
        raise InputError(
            f"{path.name}: '{with_comma}' may be one number with a decimal comma, or two columns. "
            "Set decimal=comma or decimal=point."
        )
    return decimal == "comma"
