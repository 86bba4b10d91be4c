"""Tables as text that a spreadsheet opens."""

import csv
import io
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from npu_workbench.base.disk import replacing

Cell = str | int | float | None


@dataclass(frozen=True)
class Field:
    title: str
    cell: Callable[[int], Cell]
    """Of the row with this index. None where the field does not apply."""
    is_number: bool = False


def table_text(fields: Sequence[Field], rows: Iterable[int], delimiter: str = ",") -> str:
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter)
    writer.writerow(field.title for field in fields)
    writer.writerows([_inert(field.cell(row)) for field in fields] for row in rows)
    return text.getvalue()


def save_table(text: str, path: Path) -> None:
    """The byte order mark tells Excel that it is UTF-8."""
    with replacing(path) as draft:
        draft.write_text(text, encoding="utf-8-sig", newline="")


def _inert(cell: Cell) -> Cell:
    """A spreadsheet would take such a name for a formula. The apostrophe keeps it text."""
    is_formula = isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if is_formula else cell
