"""Opening and saving, with the questions that go with them."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import QFileSystemWatcher, QObject, Signal
from PySide6.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QLineEdit,
    QMessageBox,
    QWidget,
)

from npu_workbench.api.tflite import ExportResult, write_tflite
from npu_workbench.base.arrays import Shape
from npu_workbench.base.errors import InputError
from npu_workbench.model.inputs import Dimensions, ShapesNeeded
from npu_workbench.project.file import SUFFIX
from npu_workbench.project.project import Project, parse_shape
from npu_workbench.project.relocation import is_there
from npu_workbench.project.sources import is_bare_model, is_project_file, open_source
from npu_workbench_ui.dialogs import ask_where, home_of
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.session import Session
from npu_workbench_ui.shell.recent import Recent, RecentFiles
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


class Files(QObject):
    model_changed_on_disk = Signal()

    def __init__(self, window: QWidget, session: Session, usual_target: Callable[[], str]) -> None:
        super().__init__(window)
        self._window, self._session, self._usual_target = window, session, usual_target
        self.recent = RecentFiles(session)
        self._watcher = QFileSystemWatcher(self)
        self._watcher.fileChanged.connect(self.model_changed_on_disk)
        session.opening.failed.connect(self._ask_for_shapes)
        session.inspection.changed.connect(self._watch_model)
        self._export = Job[ExportResult](session.heavy, "export")
        self._export.succeeded.connect(self._announce_export)
        self._export.failed.connect(lambda error: session.complained.emit(str(error)))

    def browse(self) -> None:
        kinds = f"Models and projects (*.onnx *.tflite *{SUFFIX});;All files (*)"
        start = str(home_of(self._session.document))
        if name := QFileDialog.getOpenFileName(self._window, "Open", start, kinds)[0]:
            self.open(name)

    def export_tflite(self) -> None:
        document = self._session.document
        assert document
        project = document.project
        start = home_of(document) / f"{project.model.stem}-int8.tflite"
        if path := ask_where(self._session, self._window, "Export", start, {".tflite": "TFLite"}):
            self._export.start(project, partial(write_tflite, project, path))

    def _announce_export(self, result: ExportResult) -> None:
        if result.passes:
            self._session.noticed.emit(f"Wrote {result.path}. {result.checks[-1].summary}")
        else:
            failure = result.failures[0].summary
            self._session.complained.emit(f"Wrote {result.path}, but a check failed. {failure}")

    def reopen(self, entry: Recent) -> None:
        if not is_there(Path(entry.source)):
            self.recent.forget(entry.source)
        self.open(entry.source, entry.target)

    def open(self, source: str, target: str = "") -> None:
        """A project brings its own target."""
        target = target or self._usual_target()
        try:
            project = open_source(source, target if is_bare_model(source) else None)
        except InputError as error:
            self._session.complained.emit(str(error))
            return
        self.switch_to(project, Path(source).resolve() if is_project_file(source) else None)

    def switch_to(self, project: Project, path: Path | None) -> bool:
        """Ask about edits now, and about any that are made while the project opens."""
        if not self.may_discard():
            return False
        given_up = self._session.project

        def may_leave() -> bool:
            self._finish_typing()
            return self._session.project == given_up or self.may_discard()

        self._session.open(project, path, may_leave)
        return True

    def save(self) -> bool:
        self._finish_typing()
        document = self._session.document
        if not (document and document.path):
            return self.save_as()
        if not document.is_newer(document.path):
            return self._session.save(document.path)
        kinds = QMessageBox.StandardButton
        answer = QMessageBox.question(
            self._window,
            "Changed on disk",
            "Something else has changed this project's file since it was read. Save over those "
            "changes? With No, you choose another name.",
            kinds.Yes | kinds.No | kinds.Cancel,
            kinds.No,
        )
        if answer == kinds.Yes:
            return self._session.save(document.path, overwrites=True)
        return answer == kinds.No and self.save_as()

    def save_as(self) -> bool:
        self._finish_typing()
        document = self._session.document
        assert document
        start = document.path or home_of(document) / f"{document.project.model.stem}{SUFFIX}"
        path = ask_where(self._session, self._window, "Save", start, {SUFFIX: "Projects"})
        # The dialog has asked before naming a file that exists.
        return path is not None and self._session.save(path.resolve(), overwrites=True)

    def may_discard(self) -> bool:
        """Offer to save any edits. False if the user wants to stay with them."""
        self._finish_typing()
        document = self._session.document
        if document is None or not document.is_modified:
            return True
        kinds = QMessageBox.StandardButton
        answer = QMessageBox.question(
            self._window,
            "Unsaved changes",
            "Save the changes to this project? They are lost otherwise.",
            kinds.Save | kinds.Discard | kinds.Cancel,
        )
        return self.save() if answer == kinds.Save else answer == kinds.Discard

    def edit_shapes(self) -> None:
        if inspection := self._session.inspection.result:
            dialog = ShapesDialog(
                self._window, {port.name: port.shape for port in inspection.inputs}
            )
            dialog.chosen.connect(lambda shapes: self._session.edit(shapes=shapes))
            dialog.open()

    def _finish_typing(self) -> None:
        """A field hands its text to the project when it loses the focus."""
        if field := self._window.focusWidget():
            field.clearFocus()
            field.setFocus()

    def _ask_for_shapes(self, error: Exception) -> None:
        project = self._session.opening.asked
        if project is None or not isinstance(error, ShapesNeeded):
            return

        def retry(shapes: dict[str, Shape]) -> None:
            self._session.open_amended(replace(project, shapes=project.shapes | shapes))

        dialog = ShapesDialog(self._window, error.inputs)
        dialog.chosen.connect(retry)
        dialog.open()

    def _watch_model(self) -> None:
        """Again after every reading: an exporter that replaces the file ends the watch."""
        wanted = [str(project.model)] if (project := self._session.project) else []
        if self._watcher.files() != wanted:
            for path in self._watcher.files():
                self._watcher.removePath(path)
            for path in wanted:
                self._watcher.addPath(path)
