"""The project's snapshots, to be recaptioned or removed."""

from functools import partial

from msgspec.structs import replace
from PySide6.QtCore import QSizeF
from PySide6.QtGui import QColor, QPainter, QPixmap, QShowEvent
from PySide6.QtWidgets import QLabel, QLineEdit, QWidget

from npu_workbench.base.errors import InputError
from npu_workbench.project.review import LONGEST_CAPTION, Snapshot
from npu_workbench.report.conditions import conditions_of, why_dated
from npu_workbench.report.svg import read_svg
from npu_workbench_ui.report.contents import edit_review
from npu_workbench_ui.report.figures import svg_drawing
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, TIGHT
from npu_workbench_ui.widgets import Banner, Panel, ScrollingPanel, button, column, label, row

_THUMBNAIL = QSizeF(272, 153)
_HINT = (
    "Press F8 in any workspace to keep the graph, a plot or another pane here, with a caption. "
    "The report includes it."
)


def thumbnail(svg: str, room: QSizeF, pixel_ratio: float) -> QPixmap:
    drawing = svg_drawing(svg, room)
    pixmap = QPixmap((drawing.size * pixel_ratio).toSize())
    pixmap.setDevicePixelRatio(pixel_ratio)
    pixmap.fill(QColor("white"))
    with QPainter(pixmap) as painter:
        drawing.paint(painter)
    return pixmap


class Card(Panel):
    def __init__(self, pane: "SnapshotsPane", index: int, snapshot: Snapshot) -> None:
        self.caption, self.warning = QLineEdit(maxLength=LONGEST_CAPTION), Banner("notice")
        self.caption.setAccessibleName("Caption")
        self.caption.editingFinished.connect(lambda: pane.recaption(index, self.caption.text()))
        self.remover = button("Remove", partial(pane.remove, index), "link")
        picture: QWidget
        try:
            pixmap = thumbnail(read_svg(snapshot.picture), _THUMBNAIL, pane.devicePixelRatio())
            picture = QLabel(pixmap=pixmap)
        except InputError as error:
            picture = label(str(error), "muted", wrap=True)
        parts = (picture, row(self.caption, self.remover), self.warning)
        super().__init__(column(*parts, margin=GAP, spacing=TIGHT), "card")


class SnapshotsPane(ScrollingPanel):
    def __init__(self, session: Session) -> None:
        super().__init__(label(_HINT, "muted", wrap=True))
        self.cards: list[Card] = []
        self._session = session
        self._shown: tuple[Snapshot, ...] = ()
        session.changed.connect(self._refresh)
        session.inspection.changed.connect(self._refresh)

    def recaption(self, index: int, caption: str) -> None:
        if index < len(self._shown):
            self._replace(index, replace(self._shown[index], caption=caption))

    def remove(self, index: int) -> None:
        self._replace(index)

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh()

    def _replace(self, index: int, *others: Snapshot) -> None:
        snapshots = (*self._shown[:index], *others, *self._shown[index + 1 :])
        edit_review(self._session, snapshots=snapshots)

    def _refresh(self) -> None:
        project, inspection = self._session.project, self._session.inspection.result
        if not (project and inspection and self.isVisible()):
            return
        snapshots, before = project.review.snapshots, self._shown
        self._shown = snapshots
        if [each.picture for each in snapshots] != [each.picture for each in before]:
            for card in self.cards:
                card.caption.blockSignals(True)  # Its index is about to mean another.
            self.cards = [Card(self, index, each) for index, each in enumerate(snapshots)]
            self.fill(*self.cards, label(_HINT, "muted", wrap=True))
        now = conditions_of(project, inspection.digest)
        for card, snapshot in zip(self.cards, snapshots, strict=True):
            if card.caption.text() != snapshot.caption:
                card.caption.setText(snapshot.caption)
                card.caption.setCursorPosition(0)
            card.warning.say(why_dated(snapshot.conditions, now))
