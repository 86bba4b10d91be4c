"""Where file dialogs start, and where results go unless the user says otherwise."""

from pathlib import Path

from PySide6.QtCore import QStandardPaths

from npu_workbench.project.document import Document
from npu_workbench.project.project import NO_MODEL
from npu_workbench_resources import EXAMPLES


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
