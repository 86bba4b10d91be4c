"""Read, hash and write whole files, with errors that a user can act on."""

import errno
import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from math import inf
from pathlib import Path

from charset_normalizer import from_path

from npu_workbench.base.errors import InputError, file_access

_TEXT_ENCODINGS = {
    "utf_8": "utf-8-sig",
    "utf_16": "utf-16",
    "cp1252": "cp1252",
    "latin_1": "latin-1",
}
"""The strictest first. Nearly any bytes are valid Windows-1252, and all are valid Latin-1."""


def read_whole(path: Path, limit: int, kind: str) -> bytes:
    with file_access("read", path):
        if path.stat().st_size > limit:
            raise InputError(
                f"{path.name} is over {limit >> 20:,} MiB, which is the limit for {kind}."
            )
        return path.read_bytes()


def encoding_of(path: Path) -> str:
    """Of a text file as editors and spreadsheets save one."""
    with file_access("read", path):
        matches = from_path(path, cp_isolation=list(_TEXT_ENCODINGS), threshold=inf)
    possible = {name for match in matches for name in match.could_be_from_charset}
    return next(codec for name, codec in _TEXT_ENCODINGS.items() if name in possible)


def read_text(path: Path, limit: int, kind: str) -> str:
    return read_whole(path, limit, kind).decode(encoding_of(path))


def file_digest(path: Path) -> str:
    with file_access("read", path), path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft that takes the file's place only once it is whole."""
    with file_access("write", path):
        if path.exists():
            if not path.is_file():
                raise InputError(f"Cannot write {path}: it is not a file. Choose another name.")
            require_writable(path)
            path = path.resolve()  # A link stays a link.
        draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
        is_in_new_folder = not path.parent.exists()
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with suppress(OSError):  # There is no old file, or its disk has no permissions.
                shutil.copymode(path, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
            if is_in_new_folder and not path.exists():
                with suppress(OSError):
                    path.parent.rmdir()


def require_writable(path: Path) -> None:
    """Renaming would get round what its owner has made read-only."""
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, "it is read-only", str(path))


def suffix_among(path: Path, *suffixes: str) -> str:
    """The suffix that says in which format to write."""
    if (suffix := path.suffix.lower()) not in suffixes:
        choices = " or ".join(filter(None, (", ".join(suffixes[:-1]), suffixes[-1])))
        raise InputError(f"Cannot write {path.name}: its name must end in {choices}.")
    return suffix
