"""Working without a mouse: the order of Tab, a visible focus, names, and the list of keys.

All of it is read off the widgets as they stand, so it holds for any pane, wherever it is docked.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

from PySide6.QtCore import QEvent, QObject, QRectF, Qt
from PySide6.QtGui import QAction, QColor, QKeySequence, QPainter, QPaintEvent, QPen, QTextDocument
from PySide6.QtWidgets import (
    QAbstractButton,
    QAbstractItemView,
    QAbstractSpinBox,
    QComboBox,
    QDockWidget,
    QLabel,
    QLayout,
    QLineEdit,
    QMainWindow,
    QMenu,
    QPlainTextEdit,
    QScrollArea,
    QTextEdit,
    QWidget,
)

from npu_workbench_ui.appearance import appearance

_STYLED_FOCUS = (QAbstractButton, QAbstractSpinBox, QComboBox, QLineEdit)
"""The style sheet marks these when they have the focus."""


def tab_stops(widget: QWidget) -> list[QWidget]:
    """The controls in a widget, in the order in which they are read."""
    if not (widget.isVisible() and widget.isEnabled()):
        return []
    takes_tab = bool(widget.focusPolicy() & Qt.FocusPolicy.TabFocus)
    if takes_tab and isinstance(widget, _STYLED_FOCUS):
        return [widget]
    inside = [stop for child in _children(widget) for stop in tab_stops(child)]
    is_only_a_frame = widget.focusProxy() or (inside and isinstance(widget, QScrollArea))
    return [widget, *inside] if takes_tab and not is_only_a_frame else inside


def order_tabs(window: QWidget) -> None:
    """Qt's own order is that in which the widgets were made."""
    for before, after in pairwise(stops := tab_stops(window)):
        QWidget.setTabOrder(before, after)
    for stop in stops:  # These would keep the Tab key for themselves.
        if isinstance(stop, QAbstractItemView):
            stop.setTabKeyNavigation(False)
        elif isinstance(stop, QPlainTextEdit | QTextEdit):
            stop.setTabChangesFocus(True)


def focus_pane(panes: list[QWidget], step: int) -> None:
    """Move to the first control of the next pane, or with a step of -1 of the previous one."""
    usable = [(pane, stops[0]) for pane in panes if (stops := tab_stops(pane))]
    focused = panes[0].window().focusWidget()
    holding = (i for i, (pane, _) in enumerate(usable) if focused and pane.isAncestorOf(focused))
    _, first = usable[(next(holding, -1 if step > 0 else 0) + step) % len(usable)]
    first.setFocus(Qt.FocusReason.TabFocusReason)
    mark_focus(first)


def panes_of(page: QWidget) -> list[QWidget]:
    return list(_children(page)) if isinstance(page, QMainWindow) else [page]


def mark_focus(widget: QWidget) -> None:
    if not isinstance(widget, _STYLED_FOCUS):
        FocusRing(widget)


class FocusRing(QWidget):
    """Lies over a view for as long as that has the focus."""

    def __init__(self, view: QWidget) -> None:
        super().__init__(view)
        self.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self.resize(view.size())
        self.show()
        view.installEventFilter(self)

    def eventFilter(self, view: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.FocusOut:
            self.hide()
            self.deleteLater()
        elif event.type() == QEvent.Type.Resize and isinstance(view, QWidget):
            self.resize(view.size())
        return False

    def paintEvent(self, _: QPaintEvent) -> None:
        with QPainter(self) as painter:
            painter.setPen(QPen(QColor(appearance().theme.accent), 2))
            painter.drawRect(QRectF(self.rect()).adjusted(1, 1, -1, -1))


def give_name(control: QWidget) -> None:
    """For a screen reader: a control with no words on it takes its hint's, or its pane's."""
    if control.accessibleName() or (isinstance(control, QAbstractButton) and control.text()):
        return
    hint = control.toolTip() or control.property("placeholderText") or ""
    page = QTextDocument()
    page.setHtml(hint) if hint.startswith("<") else page.setPlainText(hint)
    control.setAccessibleName(
        _label_of(control) or page.toPlainText().partition("\n")[0] or _pane_name(control)
    )


def shortcuts_of(window: QMainWindow) -> dict[str, dict[str, str]]:
    """The keys of each action, under its menu or else its pane."""
    groups: dict[str, dict[str, str]] = defaultdict(dict)
    listed: set[tuple[str, str]] = set()
    menus = window.menuBar().findChildren(QMenu)
    in_menus = [(menu.menuAction().iconText(), each) for menu in menus for each in menu.actions()]
    in_panes = [(_pane_name(each), each) for each in window.findChildren(QAction)]
    for group, action in in_menus + in_panes:
        # Standard actions also answer to keys that few keyboards have, such as F14 and "Undo".
        usual = (each for each in action.shortcuts() if each[0].key() < Qt.Key.Key_F13)  # type: ignore[index]
        native = (each.toString(QKeySequence.SequenceFormat.NativeText) for each in usual)
        title, keys = action.iconText().rstrip("…"), "  or  ".join(native)
        if keys and (title, keys) not in listed:
            listed.add((title, keys))
            groups[group][title] = keys
    return groups


def _children(widget: QWidget) -> Iterator[QWidget]:
    direct = widget.findChildren(QWidget, options=Qt.FindChildOption.FindDirectChildrenOnly)
    own = [child for child in direct if not child.isWindow()]
    if isinstance(widget, QMainWindow | QDockWidget):
        return iter(sorted(own, key=lambda child: (child.x(), child.y())))
    layout = widget.layout()
    return iter(dict.fromkeys([*(_laid_out(layout, own) if layout else ()), *own]))


def _laid_out(layout: QLayout, widgets: list[QWidget]) -> Iterator[QWidget]:
    """Not by `itemAt`, whose Python objects outlive the items that they stand for."""
    parts: list[QWidget | QLayout] = [*widgets, *layout.findChildren(QLayout)]
    places = {layout.indexOf(part): part for part in parts}
    for part in filter(None, map(places.get, range(layout.count()))):
        yield from _laid_out(part, widgets) if isinstance(part, QLayout) else [part]


def _label_of(control: QWidget) -> str:
    parent = control.parentWidget()
    labels = parent.findChildren(QLabel) if parent else []
    return next((each.text() for each in labels if each.buddy() is control), "")


def _pane_name(part: QObject | None) -> str:
    while part and not part.property("accessibleName"):
        part = part.parent()
    return str(part.property("accessibleName")) if part else ""
