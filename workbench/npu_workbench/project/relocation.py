"""Find a project's files again after they have moved."""

import os
from collections.abc import Callable
from pathlib import Path

import msgspec

from npu_workbench.data.kinds import RANDOM
from npu_workbench.project.project import Project


def missing_files(project: Project) -> list[Path]:
    """The model first."""
    paths: list[Path] = []
    msgspec.to_builtins(project, enc_hook=paths.append)
    return [path for path in dict.fromkeys(paths) if path != RANDOM and not is_there(path)]


def relocated(project: Project, lost: Path, found: Path) -> Project:
    """`lost` is now at `found`. Other missing files follow, if they have moved along with it."""
    moves = {path: _moved_along(path, lost, found) for path in missing_files(project)}
    moves[lost] = found
    return _with_paths(project, lambda path: moves.get(path, path))


def is_there(path: Path) -> bool:
    return os.path.exists(path)  # noqa: PTH110, as Path's raises where a folder is forbidden


def _moved_along(path: Path, lost: Path, found: Path) -> Path:
    for before, after in zip(lost.parents, found.parents, strict=False):
        if path.is_relative_to(before) and is_there(moved := after / path.relative_to(before)):
            return moved
    return path


def _with_paths(project: Project, change: Callable[[Path], Path]) -> Project:
    table = msgspec.to_builtins(project, enc_hook=lambda path: str(change(path)))
    return msgspec.convert(table, Project, dec_hook=lambda _, text: Path(text))
