"""Ask for the sizes that a model leaves open."""

import re
from collections.abc import Mapping

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QDialog, QDialogButtonBox, QLineEdit, QWidget

from npu_workbench.errors import InputError
from npu_workbench.model.inputs import Dimensions
from npu_workbench.project.project import parse_shape
from npu_workbench_ui.theme import MARGIN
from npu_workbench_ui.widgets import Banner, column, form, label


def _offered(sizes: Dimensions) -> str:
    """Recurrent state is layers × batch × width, and its batch is 1 as any other."""
    match sizes:
        case (int(layers), str(), int(width)) if layers > 1:
            sizes = (layers, 1, width)
    return ", ".join(map(str, sizes))


class ShapesDialog(QDialog):
    chosen = Signal(object)

    def __init__(self, parent: QWidget, inputs: Mapping[str, Dimensions | None]) -> None:
        super().__init__(parent)
        self.setWindowTitle("Input shapes")
        self.setMinimumWidth(420)
        self.fields = {
            name: QLineEdit(_offered(sizes or ()), placeholderText="1, 3, 224, 224")
            for name, sizes in inputs.items()
        }
        rows = form()
        for name, field in self.fields.items():
            rows.addRow(label(name), field)
        for field in self.fields.values():
            if unknown := re.search(r"[^\d,\s][^,]*", field.text()):
                field.setSelection(unknown.start(), len(unknown[0]))
        self._complaint = Banner("error")
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self.finished.connect(self.deleteLater)
        why = label("An accelerator needs fixed sizes. Give a number for each axis.", wrap=True)
        self.setLayout(column(why, rows, self._complaint, buttons, margin=MARGIN, spacing=MARGIN))

    def accept(self) -> None:
        try:
            shapes = {name: parse_shape(field.text()) for name, field in self.fields.items()}
        except InputError as error:
            self._complaint.say(error)
            self.adjustSize()
            return
        super().accept()
        self.chosen.emit(shapes)
