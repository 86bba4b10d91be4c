"""Replace a bundle's folder whole or not at all, and lose nothing that the user put there."""

import shutil
import stat
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from npu_workbench.base.disk import file_digest, require_writable
from npu_workbench.base.errors import InputError, file_access

Digests = Mapping[str, str]
"""The SHA-256 of each file that the workbench wrote, by its path inside the folder."""


@contextmanager
def replacing_folder(folder: Path) -> Iterator[Path]:
    """Yield an empty draft. Other writers of the folder wait their turn."""
    draft, old = _companions(folder)
    with file_access("write", folder):
        folder.parent.mkdir(parents=True, exist_ok=True)
        with _locked(folder, timeout=-1):
            _tidy(folder)
            try:
                draft.mkdir()
                yield draft
                if folder.exists():
                    folder.rename(old)
                draft.rename(folder)
            except InputError as error:  # The user knows nothing of the draft.
                raise InputError(str(error).replace(str(draft), str(folder))) from error
            finally:
                _tidy(folder)


def carry_over(
    folder: Path, draft: Path, written: Digests, fixed: Collection[str]
) -> Iterator[str]:
    """Copy what the user added or edited into the draft, and say what became of each edit.

    An edit stays in place unless its file is now generated otherwise, or is one of the `fixed`.
    """
    own_folders = {parent for name in written for parent in Path(name).parents}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        copy, is_folder = draft / name, path.is_dir() and not path.is_symlink()
        if is_folder:
            if Path(name) not in own_folders:
                copy.mkdir(parents=True, exist_ok=True)
            continue
        is_ours = name in written and not path.is_symlink()
        if is_ours and written[name] == file_digest(path):
            continue
        if copy.exists() and name not in fixed and file_digest(copy) == written.get(name):
            copy.unlink()
            yield f"Your edit of {name} is kept. The checks are of the file as it was generated."
        elif copy.exists():
            backups = (f"{name}.edited{number if number > 1 else ''}" for number in count(1))
            copy = draft / next(each for each in backups if not (folder / each).exists())
            yield f"{name} is generated anew, and your edit of it is kept as {copy.name}."
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copy, follow_symlinks=False)


def require_empty(folder: Path) -> None:
    with file_access("write", folder):
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. It was left as it is; choose a new folder.")


def require_replaceable(folder: Path, ours: Collection[str]) -> None:
    """To be asked before the long work that would fill it."""
    inside = {folder / part for name in ours for part in (Path(name), *Path(name).parents)}
    with file_access("write", folder):
        require_writable(next(parent for parent in folder.parents if parent.exists()))
    for path in sorted(inside | {folder}):
        with file_access("write", path):
            if path.exists():
                require_writable(path)


@contextmanager
def at_rest(folder: Path) -> Iterator[None]:
    """Wait for any writer, so that the folder can be looked at."""
    with ExitStack() as held:
        with suppress(OSError):  # Where no lock can be made, nobody can write either.
            if folder.parent.is_dir():
                held.enter_context(_locked(folder, timeout=-1))
                _tidy(folder)
        yield


def recover_folder(folder: Path) -> None:
    """Tidy up after a writer that was killed. One that is still at work is left to it."""
    if any(map(Path.exists, _companions(folder))):
        with suppress(Timeout, OSError), _locked(folder, timeout=0):
            _tidy(folder)


def write_files(folder: Path, files: Mapping[str, bytes | str]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def _locked(folder: Path, timeout: float) -> Iterator[None]:
    path = folder.parent / f".{folder.name}.lock"
    with FileLock(path, timeout):
        try:
            yield
        finally:
            # Whoever waits for this file notices that it is gone, and makes another.
            with suppress(OSError):
                path.unlink()


def _tidy(folder: Path) -> None:
    """Also after a writer that ended between its two renames."""
    draft, old = _companions(folder)
    with suppress(OSError):  # What cannot be put back is not removed either.
        if old.exists() and not folder.exists():
            old.rename(folder)
        for leftover in filter(Path.exists, (draft, old)):
            shutil.rmtree(leftover, onerror=_remove_read_only)


def _remove_read_only(remove: Callable[[str], object], path: str, _: object) -> None:
    """Windows removes no file that is read-only, as those of git are."""
    with suppress(OSError):
        Path(path).chmod(stat.S_IRWXU)
        remove(path)


def _companions(folder: Path) -> tuple[Path, Path]:
    return folder.parent / f".{folder.name}.partial", folder.parent / f".{folder.name}.previous"
