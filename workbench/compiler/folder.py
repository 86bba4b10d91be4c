"""Replace a bundle's folder whole or not at all."""

import shutil
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from npu_workbench.disk import require_writable
from npu_workbench.errors import InputError, file_access


@contextmanager
def replacing_folder(folder: Path, ours: Collection[str]) -> Iterator[Path]:
    """Yield an empty draft. Files that the user put in the old folder are carried over."""
    draft, old = _companions(folder)
    with file_access("write", folder):
        recover_folder(folder)
        try:
            draft.mkdir(parents=True)
            yield draft
            if folder.exists():
                _copy_strangers(folder, draft, ours)
                folder.rename(old)
            draft.rename(folder)
        except InputError as error:  # The user knows nothing of the draft.
            raise InputError(str(error).replace(str(draft), str(folder))) from error
        finally:
            recover_folder(folder)


def require_replaceable(folder: Path, ours: Collection[str]) -> None:
    """To be asked before the long work that would fill it."""
    inside = {folder / part for name in ours for part in (Path(name), *Path(name).parents)}
    with file_access("write", folder):
        require_writable(next(parent for parent in folder.parents if parent.exists()))
    for path in sorted(inside | {folder}):
        with file_access("write", path):
            if path.exists():
                require_writable(path)


def recover_folder(folder: Path) -> None:
    """Tidy up after a writer, even one that was killed between its two renames."""
    draft, old = _companions(folder)
    with suppress(OSError):  # What cannot be put back is not removed either.
        if old.exists() and not folder.exists():
            old.rename(folder)
        for leftover in (draft, old):
            shutil.rmtree(leftover, ignore_errors=True)


def _companions(folder: Path) -> tuple[Path, Path]:
    return folder.parent / f".{folder.name}.partial", folder.parent / f".{folder.name}.previous"


def _copy_strangers(folder: Path, draft: Path, ours: Collection[str]) -> None:
    for path in folder.rglob("*"):
        name = path.relative_to(folder).as_posix()
        is_leaf = path.is_symlink() or not path.is_dir()
        if is_leaf and name not in ours and not (draft / name).exists():
            (draft / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(path, draft / name, follow_symlinks=False)


def write_files(folder: Path, files: Mapping[str, bytes | str]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
