"""Paths on other computers. Windows signs in to a server as soon as such a path is looked at.

So a project may only name shares that the user has chosen: the one that it lies on, and those of
the projects that were saved on this computer.
"""

from pathlib import Path, PureWindowsPath

from npu_workbench.base.disk import replacing
from npu_workbench.base.errors import InputError, file_access
from npu_workbench.project.attachments import own_folder


def check_share(text: str, project_file: Path) -> None:
    share = _share_of(text)
    if share and share != _share_of(str(project_file.resolve())) and share not in _allowed():
        raise InputError(
            f"{project_file.name} names {text}, on another computer, which was not contacted. "
            f"If you trust it, add the line {share} to {_list_file()}."
        )


def allow_share(text: str) -> None:
    if (share := _share_of(text)) and share not in (known := _allowed()):
        with replacing(_list_file()) as draft:
            draft.write_text("\n".join([*known, share, ""]), encoding="utf-8")


def _share_of(text: str) -> str:
    """Device paths count too, since they can lead to a server."""
    parts = text.replace("/", "\\").casefold()
    if not parts.startswith(("\\\\", "\\??\\")):
        return ""
    return PureWindowsPath(parts).drive or parts


def _allowed() -> list[str]:
    path = _list_file()
    with file_access("read", path):
        lines = path.read_text("utf-8-sig", "replace").splitlines() if path.exists() else []
    return [_share_of(line.strip()) for line in lines]


def _list_file() -> Path:
    return own_folder() / "shares.txt"
