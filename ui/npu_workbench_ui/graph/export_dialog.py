"""Choose what to export and how, with a preview."""

from collections.abc import Mapping
from pathlib import Path

from PySide6.QtCore import QRectF, QSize, Qt
from PySide6.QtGui import QColor, QGuiApplication, QPainter, QPixmap
from PySide6.QtWidgets import QComboBox, QDialog, QLabel

from npu_workbench.base.errors import InputError
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.dialogs import ask_where, home_of
from npu_workbench_ui.graph.canvas import Canvas
from npu_workbench_ui.graph.drawing.export import PAGE, SLIDE, Framing, drawing_of
from npu_workbench_ui.graph.drawing.picture import around
from npu_workbench_ui.graph.viewer import Viewer
from npu_workbench_ui.printing import SCREEN_DPI, Drawing
from npu_workbench_ui.theme import DARK, LIGHT, MARGIN, WIDE
from npu_workbench_ui.widgets import STRETCH, Banner, button, column, form, label, row

_PREVIEW = QSize(480, 300)
_MOST_PREVIEWED = 60_000_000
"""In square pixels. A larger sheet would take too long to draw at every click."""
_FORMATS = {"PNG image": ".png", "SVG, with real text": ".svg", "PDF, with real text": ".pdf"}
_SHAPES = {"A slide (16:9)": SLIDE, "A page (A4)": PAGE, "One column": None}
_RESOLUTIONS = {"Automatic": None} | {f"{dpi} dpi": dpi for dpi in (96, 150, 192, 300, 600)}


class ExportDialog(QDialog):
    def __init__(self, viewer: Viewer) -> None:
        super().__init__(viewer.canvas)
        self.setWindowTitle("Export the graph")
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        canvas = viewer.canvas
        assert canvas.picture
        self._picture, self._session = canvas.picture, viewer.session
        parts = {"The whole graph": None, "The view": part_in_sight(canvas)}
        if canvas.selected:
            boxes = around(self._picture.diagram.geometry.boxes[list(canvas.selected)])
            parts["The selection"] = boxes.adjusted(-WIDE, -WIDE, 4 * WIDE, WIDE)
        self._fields = form()
        self.part = self._choice("Export", parts)
        self.shape = self._choice("Fold to fit", _SHAPES)
        self.look = self._choice("Colours", {"Light": LIGHT, "Dark": DARK})
        self.format = self._choice("Format", _FORMATS)
        self.dpi = self._choice("Resolution", _RESOLUTIONS)
        self.extent, self.complaint = label(role="muted"), Banner("error")
        self._fields.addRow("", self.extent)
        self._preview = QLabel(alignment=Qt.AlignmentFlag.AlignCenter)
        self._preview.setFixedSize(_PREVIEW)
        self._preview.setProperty("role", "card")
        save = button("Save…", self._ask_where, role="primary")
        save.setDefault(True)
        copy = button("Copy as an image", self.copy, icon="content-copy")
        buttons = row(copy, STRETCH, button("Cancel", self.reject), save)
        choices = row(self._preview, column(self._fields, STRETCH), spacing=WIDE)
        self.setLayout(column(choices, self.complaint, buttons, margin=MARGIN, spacing=MARGIN))
        self._refresh()

    def save(self, path: Path) -> None:
        try:
            self._drawing().save(path)
            self.accept()
        except InputError as error:
            self.complaint.say(error)

    def copy(self) -> None:
        try:
            QGuiApplication.clipboard().setImage(self._drawing().image())
            self.accept()
        except InputError as error:
            self.complaint.say(error)

    def _choice(self, title: str, choices: Mapping[str, object]) -> QComboBox:
        picker = QComboBox()
        for text, value in choices.items():
            picker.addItem(text, value)
        picker.currentIndexChanged.connect(self._refresh)
        self._fields.addRow(title, picker)
        return picker

    def _drawing(self) -> Drawing:
        choices = (picker.currentData() for picker in (self.part, self.shape, self.dpi, self.look))
        return drawing_of(self._picture, Framing(*choices))

    def _refresh(self) -> None:
        drawing, is_image = self._drawing(), self.format.currentData() == ".png"
        self.dpi.setEnabled(is_image)
        self._show_preview(drawing)
        self.extent.clear()
        self.complaint.say("")
        try:
            if is_image:
                size = (drawing.size * (drawing.dpi() / SCREEN_DPI)).toSize()
                self.extent.setText(f"{size.width():,} × {size.height():,} pixels")
        except InputError as error:
            self.complaint.say(error)

    def _show_preview(self, drawing: Drawing) -> None:
        if drawing.size.width() * drawing.size.height() > _MOST_PREVIEWED:
            self._preview.setText("Too large to preview")
            return
        room = (_PREVIEW - QSize(MARGIN, MARGIN)) * self.devicePixelRatio()
        size = drawing.size.scaled(room, Qt.AspectRatioMode.KeepAspectRatio)
        pixmap = QPixmap(size.toSize().expandedTo(QSize(1, 1)))
        pixmap.fill(QColor(appearance().theme.panel))
        with QPainter(pixmap) as painter:
            painter.scale(scale := size.width() / drawing.size.width(), scale)
            drawing.paint(painter)
        pixmap.setDevicePixelRatio(self.devicePixelRatio())
        self._preview.setPixmap(pixmap)

    def _ask_where(self) -> None:
        suffix = self.format.currentData()
        offered = home_of(self._session.document) / f"{Path(self._picture.title).stem}{suffix}"
        kind = {suffix: self.format.currentText()}
        if path := ask_where(
            self._session, self, self.windowTitle(), offered, kind, also=_FORMATS.values()
        ):
            self.save(path)


def part_in_sight(canvas: Canvas) -> QRectF:
    """Less the empty canvas around the graph."""
    assert canvas.picture
    return canvas.region & canvas.picture.bounds.adjusted(-MARGIN, -MARGIN, MARGIN, MARGIN)
