"""Names that look like markup stay text wherever the pointer rests."""

from itertools import product

from PySide6.QtCore import QEvent, QPoint, Qt
from PySide6.QtGui import QAction, QHelpEvent, QTextDocument
from PySide6.QtGui import Qt as GuiQt
from PySide6.QtWidgets import (
    QAbstractItemView,
    QApplication,
    QGraphicsView,
    QLabel,
    QToolTip,
    QWidget,
)

from tests.support.nets import Net
from tests.support.projects import project_of

NAMES = ("<b>x", "<script>y", "<i>z&amp;")


def rendered(text):
    if not GuiQt.mightBeRichText(text):
        return text
    page = QTextDocument()
    page.setHtml(text)
    return page.toPlainText()


def standing_texts(window):
    yield from (each.toolTip() for kind in (QWidget, QAction) for each in window.findChildren(kind))
    for each in window.findChildren(QLabel):
        if each.textFormat() != Qt.PlainText:
            yield each.text()
    for view in window.findChildren(QAbstractItemView):
        model = view.model()
        for row, column in product(range(model.rowCount()), range(16)):
            yield model.index(row, column).data(Qt.ToolTipRole) or ""


def hover_over(widget):
    for x, y in product(range(1, 12), repeat=2):
        point = QPoint(widget.width() * x // 12, widget.height() * y // 12)
        QApplication.sendEvent(widget, QHelpEvent(QEvent.ToolTip, point, point))


def test_names_stay_text_in_every_tooltip(user, tmp_path, monkeypatch):
    window, session, net = user.window, user.session, Net((1, 4, 8, 8))
    net.conv(8, name=NAMES[0])
    net.add("MaxPool", kernel_shape=[5, 5], pads=[2] * 4, name=NAMES[1])
    net.conv(4, 1, name=NAMES[2])
    session.open(project_of(net, tmp_path, "am67a", {"accuracy_level": 0}))
    user.wait()
    session.change_settings({"advanced_options:params_16bit_names_list": [NAMES[0]]})
    user.wait_for(lambda: window.model.graph.is_ready)
    user.wait()
    hovered = []
    monkeypatch.setattr(QToolTip, "showText", lambda _, text, *__: hovered.append(text))
    hover_over(window.model.graph.canvas)
    user.go_to("Quantize")
    for pane in (window.quantize.errors, window.quantize.ranges):
        window.quantize.bring_forward(pane)
        QApplication.processEvents()
        hover_over(pane.findChild(QGraphicsView).viewport())
    texts = set(hovered)
    for node in range(len(NAMES)):
        session.select([node])
        user.wait()
        texts.update(standing_texts(window))

    for name in NAMES:
        assert any(name in rendered(text) for text in hovered)
        assert [text for text in texts if name in text and name not in rendered(text)] == []
