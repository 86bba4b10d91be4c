"""Any pane as a picture in the light theme, for a slide or for the report."""

from collections.abc import Iterator
from contextlib import contextmanager

from PySide6.QtCore import QCoreApplication, QEvent, QPoint, QSize, QSizeF, Qt
from PySide6.QtGui import QColor, QGuiApplication, QPainter
from PySide6.QtWidgets import QWidget

from npu_workbench.base.errors import InputError
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.dialogs import ask_where, home_of
from npu_workbench_ui.graph.drawing.export import Framing, drawing_of
from npu_workbench_ui.graph.export_dialog import part_in_sight
from npu_workbench_ui.graph.pane import GraphPane
from npu_workbench_ui.printing import Drawing
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import LIGHT
from npu_workbench_ui.workspace import Workspace

SLIDE = QSizeF(1280, 720)
"""13⅓ by 7½ inches, as presentation programs have it."""
_SLIDE_DPI = 144
_PANE = QSize(800, 450)
"""Smaller than the slide, so that text grows to be read across a room."""
_KINDS = {".png": "PNG image", ".svg": "SVG", ".pdf": "PDF"}


def copy_pane(pane: QWidget) -> None:
    QGuiApplication.clipboard().setImage(on_slide(drawing_of_pane(pane)).image())


def save_pane(session: Session, pane: QWidget) -> None:
    offered = home_of(session.document) / f"{pane.accessibleName().lower()}.png"
    title = f"Save {pane.accessibleName()} for a slide"
    try:
        if path := ask_where(session, pane, title, offered, _KINDS):
            on_slide(drawing_of_pane(pane)).save(path)
    except InputError as error:
        session.complained.emit(str(error))


def drawing_of_pane(pane: QWidget) -> Drawing:
    if isinstance(owner := pane.parent(), Workspace) and (plots := owner.drawing(_PANE)):
        return plots
    if isinstance(pane, GraphPane) and pane.canvas.picture:
        return drawing_of(pane.picture, Framing(part_in_sight(pane.canvas), theme=LIGHT))
    with _in_light_theme(), _resized(pane):
        size, title = QSizeF(pane.size()), pane.accessibleName()
        return Drawing(size, lambda painter: pane.render(painter, QPoint()), title).recorded()


def on_slide(drawing: Drawing) -> Drawing:
    size = drawing.size.scaled(SLIDE, Qt.AspectRatioMode.KeepAspectRatio)

    def paint(painter: QPainter) -> None:
        painter.fillRect(0, 0, *SLIDE.toSize().toTuple(), QColor(LIGHT.panel))
        margins = (SLIDE - size) / 2
        painter.translate(margins.width(), margins.height())
        painter.scale(scale := size.width() / drawing.size.width(), scale)
        drawing.paint(painter)

    return Drawing(SLIDE, paint, drawing.title, lambda: _SLIDE_DPI)


@contextmanager
def _in_light_theme() -> Iterator[None]:
    """No event is handled meanwhile that would paint the screen."""
    if (usual := appearance().theme) is LIGHT:
        yield
        return
    appearance().apply(LIGHT)
    try:
        yield
    finally:
        appearance().apply(usual)


@contextmanager
def _resized(pane: QWidget) -> Iterator[None]:
    _lay_out()
    usual = pane.geometry()
    least = pane.minimumSizeHint().expandedTo(_PANE)
    pane.resize(_PANE.scaled(least, Qt.AspectRatioMode.KeepAspectRatioByExpanding))
    try:
        yield
    finally:
        pane.setGeometry(usual)


def _lay_out() -> None:
    QCoreApplication.sendPostedEvents(None, QEvent.Type.LayoutRequest)
