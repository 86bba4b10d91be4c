"""Where file dialogs start, and where a file is saved."""

from collections.abc import Collection, Mapping
from pathlib import Path

from PySide6.QtCore import QStandardPaths
from PySide6.QtWidgets import QFileDialog, QMessageBox, QWidget

from npu_workbench.base.errors import InputError
from npu_workbench.project.document import Document
from npu_workbench.project.inputs import spare_inputs
from npu_workbench.project.project import NO_MODEL
from npu_workbench.project.relocation import is_there
from npu_workbench_resources import EXAMPLES
from npu_workbench_ui.session import Session


def home_of(document: Document | None) -> Path:
    """The project's folder, or else the model's. Nothing is written among the examples."""
    folder = (document.path or document.project.model).parent if document else None
    if folder is None or folder == NO_MODEL or folder.is_relative_to(EXAMPLES):
        return Path(
            QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
        )
    return folder


def short_path(path: Path) -> str:
    """With the home folder as a tilde."""
    home = Path.home()
    return str("~" / path.relative_to(home) if path.is_relative_to(home) else path)


def ask_where(
    session: Session,
    parent: QWidget,
    title: str,
    offered: Path,
    kinds: Mapping[str, str],
    also: Collection[str] = (),
) -> Path | None:
    """`kinds` has a title for each suffix. A name that ends in none of those, nor in one of `also`,
    gets that of the chosen kind. None if the user thinks better of it, or it is one of the inputs.
    """
    filters = {f"{kind} (*{suffix})": suffix for suffix, kind in kinds.items()}
    name, chosen = QFileDialog.getSaveFileName(parent, title, str(offered), ";;".join(filters))
    if not name:
        return None
    is_as_typed = Path(name).suffix.lower() in (*kinds, *also)
    path = offered.parent / (name if is_as_typed else name + filters.get(chosen, offered.suffix))
    try:
        if session.project:
            spare_inputs(session.project, path)
    except InputError as error:
        session.complained.emit(str(error))
        return None
    # The dialog has asked about the name as it was typed, and about no other.
    return path if is_as_typed or not is_there(path) or _may_replace(parent, title) else None


def _may_replace(parent: QWidget, title: str) -> bool:
    question = "There is already a file of that name. Replace it?"
    return QMessageBox.question(parent, title, question) == QMessageBox.StandardButton.Yes
