"""Ask where to save a file."""

from collections.abc import Collection, Mapping
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from npu_workbench.project.relocating import is_there


def ask_where(
    parent: QWidget,
    title: str,
    offered: Path,
    kinds: Mapping[str, str],
    also: Collection[str] = (),
) -> Path | None:
    """`kinds` has a title for each suffix. A name that ends in none of those, nor in one of `also`,
    gets that of the chosen kind. None if the user thinks better of it.
    """
    filters = {f"{kind} (*{suffix})": suffix for suffix, kind in kinds.items()}
    name, chosen = QFileDialog.getSaveFileName(parent, title, str(offered), ";;".join(filters))
    if not name:
        return None
    if Path(name).suffix.lower() in (*kinds, *also):
        return Path(name)
    # The dialog has asked about the name as it was typed, and not about this one.
    path = Path(name + filters.get(chosen, offered.suffix))
    return path if not is_there(path) or _may_replace(parent, title) else None


def _may_replace(parent: QWidget, title: str) -> bool:
    question = "There is already a file of that name. Replace it?"
    return QMessageBox.question(parent, title, question) == QMessageBox.StandardButton.Yes
