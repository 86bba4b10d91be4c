"""The truth about samples: from a file of labels or from the folders that they lie in."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path, PureWindowsPath
from unicodedata import normalize

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.data.kinds import SUFFIXES, DataKind, kind_of
from npu_workbench.data.preprocessing import AUTO, Preprocessing
from npu_workbench.data.readers.delimited import PROBED_ROWS, CellRow, Delimited, is_number
from npu_workbench.data.readers.tables import LABEL_NAME, label_in, pick_columns
from npu_workbench.data.readers.tensors import labels_from, stored_arrays


@dataclass(frozen=True, eq=False)
class Truth:
    values: Array | None = None
    classes: tuple[str, ...] = ()
    notices: tuple[str, ...] = ()
    is_guessed: bool = False


class _OtherData(InputError):
    """The labels are sound, but not about these samples."""


def label_places(data: Path, steps: Preprocessing) -> list[Path]:
    """In a folder of data, and then beside the data."""
    stems = (f"{data.stem}_labels", "labels")
    usual = [stem + suffix for stem in stems for suffix in (".csv", ".tsv", ".npy")]
    names = [PureWindowsPath(steps.labels).as_posix()] if steps.labels else usual
    return [folder / name for folder in (data, data.parent) for name in names]


def label_file(data: Path, steps: Preprocessing) -> Path | None:
    places = label_places(data, steps)
    found = next((place for place in places if place.is_file() and place != data), None)
    if steps.labels and found is None and any(place.is_dir() for place in places):
        raise InputError(
            f"labels is '{steps.labels}', a folder as of boxes or masks, but the model was not "
            "recognised as a detector or a segmenter. Set task."
        )
    if steps.labels and found is None:
        raise InputError(f"labels is '{steps.labels}', which is neither in nor beside {data}.")
    return found


def truth_in_file(
    path: Path, data: Path, files: Sequence[Path], counts: Sequence[int], steps: Preprocessing
) -> Truth:
    """A file that merely lies beside the data may be about other data, so it must match exactly."""
    is_own = path.parent == data or path.stem == f"{data.stem}_labels"
    try:
        if kind_of(path) is DataKind.ARRAYS:
            values = _label_array(path)
        else:
            values = _label_table(path, data, files, is_own, steps)
        if len(values) not in (sum(counts), len(files)):
            raise _OtherData(
                f"{path.name} has {len(values):,} labels, and {data.name} {sum(counts):,} samples."
            )
    except _OtherData as error:
        if is_own:
            raise
        return Truth(notices=(f"{error} So {data.name} goes without labels.",))
    is_per_file = len(values) == len(files)
    truth = typed_truth(np.repeat(values, counts, axis=0) if is_per_file else values, path, steps)
    origin = () if is_own else (f"The labels of {data.name} come from {path.name} beside it.",)
    # Unless it names the files, only its length says that it is about this data.
    is_guessed = truth.is_guessed or not (is_own or steps.labels or data.is_dir())
    return replace(truth, notices=truth.notices + origin, is_guessed=is_guessed)


def class_folders(folder: Path, files: Sequence[Path]) -> list[str] | None:
    """Each file's class, if they all lie in two or more folders."""
    places = [file.relative_to(folder).parts for file in files]
    if any(len(parts) < 2 for parts in places) or len({parts[0] for parts in places}) < 2:
        return None
    return [parts[0] for parts in places]


def classes_in_turn(folder: Path, files: Sequence[Path]) -> list[Path]:
    """One file of each class folder after another, so that any first few are a fair sample."""
    groups: dict[str, list[Path]] = {}
    for name, file in zip(class_folders(folder, files) or [""] * len(files), files, strict=True):
        groups.setdefault(name, []).append(file)
    return [file for turn in zip_longest(*groups.values()) for file in turn if file]


def typed_truth(labels: Array, path: Path, steps: Preprocessing) -> Truth:
    """One mistyped label would pass for a new class, and shift the numbers of the others."""
    truth = truth_from(labels, steps)
    if steps.classes:
        return truth
    names = [name for name in truth.classes if not _is_plain_number(name)]
    if 0 < len(names) < len(truth.classes):
        raise InputError(
            f"{path.name} has the label '{names[0]}' among numbers. Correct it, or set classes."
        )
    spellings: dict[str, str] = {}
    for name in names:
        other = spellings.setdefault(normalize("NFKC", name).casefold().rstrip("."), name)
        if other != name:
            raise InputError(
                f"{path.name} has the labels '{other}' and '{name}'. Spell them alike, "
                "or set classes if they differ."
            )
    return truth


def truth_from(labels: Array, steps: Preprocessing) -> Truth:
    """Numbers stand for themselves. Names count from 0: in the order of `classes`, or else as
    in the calibration data, or else sorted."""
    if labels.dtype.kind not in "US":
        if labels.dtype.kind not in "buif" or not np.isfinite(labels).all():
            raise InputError("The labels hold NaN, infinity or something other than real numbers.")
        return Truth(labels, steps.classes)
    distinct, places = np.unique(labels.astype(str), return_inverse=True)
    # macOS stores an accent apart from its letter, and the two spellings look the same.
    distinct, merged = np.unique([normalize("NFC", n) for n in distinct], return_inverse=True)
    places, stated = merged[places], tuple(normalize("NFC", name) for name in steps.classes)
    names: list[str] = distinct.tolist()
    if not stated and set(names) <= set(steps.like.classes):
        stated = steps.like.classes
    if not set(names) <= set(stated) and all(map(_is_plain_number, names)):
        numbers = np.array(list(map(float, names)))[places]
        is_whole = (numbers == np.rint(numbers)).all() and np.abs(numbers).max() < 2**53
        return Truth(numbers.astype(np.int64) if is_whole else numbers, steps.classes)
    classes = stated or tuple(names)
    number_of = {name: number for number, name in reversed(list(enumerate(classes)))}
    if (stray := next((name for name in names if name not in number_of), None)) is not None:
        raise unknown_name("entry of classes for the label", stray, classes)
    indices = np.array([number_of[name] for name in names])[places]
    return Truth(indices, classes, is_guessed=not stated)


def _is_plain_number(text: str) -> bool:
    try:
        return is_number(text) and bool(np.isfinite(float(text)))
    except ValueError:
        return False


def _label_array(path: Path) -> Array:
    arrays = stored_arrays(path)
    if len(arrays) != 1 and "labels" not in arrays:
        raise InputError(f"{path.name} has no array 'labels'.")
    return labels_from(arrays.get("labels", next(iter(arrays.values()))), path)


def _label_table(
    path: Path, data: Path, files: Sequence[Path], is_own: bool, steps: Preprocessing
) -> Array:
    """One label for each file where the table names files, and else one for each of its rows."""
    source = Delimited.of(path, steps.decimal)
    rows = [_name_apart(row) for row in source.rows() if not row.is_comment]
    places = _places_by_name(data, files) if data.is_dir() else {}
    key = _file_column(rows, places)
    start = _first_labelled_row(rows, key, places, steps)
    header, body = rows[start - 1].cells if start else [], rows[start:]
    if not body:
        raise _OtherData(f"{path.name} holds no labels.")
    column = _label_column(header, len(body[0].cells), key, path, steps)
    decimal = steps.decimal
    if decimal == AUTO:
        decimal = source.decimal_in((row.line, row.cell(column)) for row in body)
    if key is None:
        if named := next((cell for row in body for cell in row.cells if _names_a_file(cell)), None):
            raise _OtherData(f"{path.name} is about other files, such as {named}.")
        return np.array([label_in(row, column, decimal, path) for row in body])

    labels: dict[int, str] = {}
    for row in body:
        place = places.get(name := _folded(row.cell(key)))
        if place is not None:
            label = label_in(row, column, decimal, path)
            if labels.setdefault(place, label) != label:
                raise InputError(f"{path.name}, line {row.line} gives {name} a second label.")
        elif name and not is_own and "/" not in name and row.cells != header:
            raise _OtherData(f"{path.name} lists {row.cell(key)}, which {data.name} lacks.")
    if missing := [file for place, file in enumerate(files) if place not in labels]:
        raise _OtherData(f"{path.name} has no label for {missing[0].name}.")
    return np.array([labels[place] for place in range(len(files))])


def _name_apart(row: CellRow) -> CellRow:
    """A line such as "cat.png 3" has a file and its label, with nothing but spaces between."""
    name, _, label = row.cells[0].rpartition(" ")
    if len(row.cells) == 1 and not _names_a_file(name.strip()):
        name, _, label = row.cells[0].partition(" ")
    is_pair = len(row.cells) == 1 and label and _names_a_file(name.strip())
    return row._replace(cells=[name.strip(), label.strip()]) if is_pair else row


def _folded(name: str) -> str:
    return name.replace("\\", "/").removeprefix("./").casefold()


def _names_a_file(cell: str) -> bool:
    return any(cell.lower().endswith(suffixes) for suffixes in SUFFIXES.values())


def _places_by_name(folder: Path, files: Sequence[Path]) -> dict[str, int]:
    """Each way to name a file that fits no other."""
    names = [
        (name, place)
        for place, file in enumerate(files)
        for name in {
            _folded(str(form))
            for form in (file, file.relative_to(folder.parent), file.relative_to(folder))
        }
        | {_folded(file.name), _folded(file.stem)}
    ]
    uses = Counter(name for name, _ in names)
    return {name: place for name, place in names if uses[name] == 1}


def _file_column(rows: Sequence[CellRow], places: dict[str, int]) -> int | None:
    width = max((len(row.cells) for row in rows[-PROBED_ROWS:]), default=0)
    named = {(at, _folded(cell)) for row in rows for at, cell in enumerate(row.cells)}
    counts = Counter(at for at, name in named if name in places)
    with_endings = Counter(at for at, name in named if _names_a_file(name))
    # An index from 0 matches files that are called 0.png, 1.png and so on, but does not name them.
    best = max(
        range(width),
        key=lambda at: (with_endings[at], counts[at], not _is_index(rows, at)),
        default=0,
    )
    return best if width > 1 and counts[best] else None


def _is_index(rows: Sequence[CellRow], column: int) -> bool:
    cells = [row.cell(column) for row in rows if row.cell(column).isdecimal()]
    return cells == list(map(str, range(len(cells))))


def _first_labelled_row(
    rows: Sequence[CellRow], key: int | None, places: dict[str, int], steps: Preprocessing
) -> int:
    """What stands above it is a title or the header."""
    wanted = steps.label_column.casefold()
    for index, row in enumerate(rows[:PROBED_ROWS]):
        names = [cell.casefold() for cell in row.cells if not is_number(cell)]
        if any(LABEL_NAME.fullmatch(name) or name == wanted for name in names):
            return index + 1
    for index, row in enumerate(rows):
        if key is None and is_number(row.cells[-1]):
            return index
        if key is not None and (_folded(row.cell(key)) in places or _names_a_file(row.cell(key))):
            return index
    return 0


def _label_column(
    header: Sequence[str], width: int, key: int | None, path: Path, steps: Preprocessing
) -> int:
    names = [*header, *(f"column {at + 1}" for at in range(len(header), width))]
    if steps.label_column:
        return pick_columns([steps.label_column], names, path)[0]
    usual = [at for at, name in enumerate(names) if LABEL_NAME.fullmatch(name)]
    others = usual[:1] or [at for at in range(len(names)) if at != key]
    if len(others) != 1:
        raise _OtherData(f"{path.name} has {', '.join(names)}; label_column must choose one.")
    return others[0]
