"""Find a vendor's results among the files and folders that the user points to."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from npu_workbench.errors import InputError, file_access

LARGEST_FILE = 2**26
"""Bytes."""
MOST_ENTRIES = 20_000
"""In a folder and all below it."""

_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")


@dataclass(frozen=True)
class FileKind:
    title: str
    patterns: tuple[str, ...]
    """The names that are tried in a folder. A file that the user chose may have any name."""
    mark: re.Pattern[str]
    """What tells it by its content."""
    is_single: bool = True
    """A later import then takes the place of an earlier one."""


@dataclass(frozen=True)
class ResultFile:
    path: Path
    text: str
    folder: Path | None
    """The folder that the user chose, if the file was found in one."""

    @property
    def lines(self) -> list[str]:
        return self.text.splitlines()


def find_results(
    paths: Sequence[Path], kinds: Sequence[FileKind], accepts: str
) -> Mapping[FileKind, list[ResultFile]]:
    """The files of each kind. Every path must give at least one."""
    found: dict[FileKind, list[ResultFile]] = {kind: [] for kind in kinds}
    for path in paths:
        here = _in_folder(path, kinds) if path.is_dir() else _as_file(path, kinds)
        if not here:
            raise InputError(f"{path.name} holds no results for this target. Import {accepts}.")
        for kind, files in here.items():
            if kind.is_single and len(files) > 1:
                names = " and ".join(file.path.relative_to(path).as_posix() for file in files[:2])
                raise InputError(
                    f"{path.name} holds more than one {kind.title}: {names}. Pick one."
                )
            found[kind] = files if kind.is_single else found[kind] + files
    return found


def read_text(path: Path) -> str:
    """In any Unicode encoding: PowerShell redirects output as UTF-16."""
    with file_access("read", path):
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file.")
        if path.stat().st_size > LARGEST_FILE:
            raise InputError(
                f"{path.name} is over {LARGEST_FILE >> 20} MiB, which is the limit for a result. "
                "Run the tool with less debugging output."
            )
        data = path.read_bytes()
    return without_colours(data.decode(json.detect_encoding(data), errors="replace"))


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text)


def has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _as_file(path: Path, kinds: Sequence[FileKind]) -> dict[FileKind, list[ResultFile]]:
    file = ResultFile(path, read_text(path), None)
    return {kind: [file] for kind in kinds if kind.mark.search(file.text)}


def _in_folder(folder: Path, kinds: Sequence[FileKind]) -> dict[FileKind, list[ResultFile]]:
    found: dict[FileKind, list[ResultFile]] = {}
    for path in sorted(_files_under(folder)):
        possible = [kind for kind in kinds if any(map(path.match, kind.patterns))]
        text = read_text(path) if possible else ""
        for kind in possible:
            if kind.mark.search(text):
                found.setdefault(kind, []).append(ResultFile(path, text, folder))
    return found


def _files_under(folder: Path) -> Iterator[Path]:
    entries = 0
    for parent, folders, files in os.walk(folder):
        entries += len(folders) + len(files)
        if entries > MOST_ENTRIES:
            raise InputError(
                f"{folder} holds over {MOST_ENTRIES:,} files. Choose the folder of one build."
            )
        yield from (Path(parent, name) for name in files)
