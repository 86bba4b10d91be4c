"""Small parts that every pane is made of. Text in them is always plain: it may be the user's."""

import html
from collections.abc import Callable

from PySide6.QtCore import QEvent, QObject, QSize, Qt
from PySide6.QtGui import QFont, QFontDatabase, QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QBoxLayout,
    QComboBox,
    QFormLayout,
    QFrame,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QStackedWidget,
    QStyle,
    QStyleOptionComboBox,
    QStylePainter,
    QToolButton,
    QTreeWidget,
    QWidget,
)

from npu_workbench.base.errors import Question
from npu_workbench_ui.appearance import ThemedIcon, appearance, icon
from npu_workbench_ui.theme import GAP, MARGIN, TIGHT, WIDE

FLUSH_RIGHT = Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
STRETCH = None
Part = QWidget | QLayout | None


def label(text: str = "", role: str = "", wrap: bool = False) -> QLabel:
    """The roles are those of resources/themes/workbench.qss."""
    made = QLabel(text, textFormat=Qt.TextFormat.PlainText, wordWrap=wrap)
    made.setProperty("role", role)
    if wrap:
        made.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        made.setMinimumWidth(1)  # or one long tensor name would widen the whole pane
    return made


def button(text: str, action: Callable[[], object], role: str = "", icon: str = "") -> QPushButton:
    made = QPushButton(text.replace("&", "&&"))
    made.setProperty("role", role)
    made.clicked.connect(lambda: action())
    if icon:
        ThemedIcon(made, icon, on_accent=role == "primary")
    return made


def fixed_font() -> QFont:
    """Without a screen, Windows does not know its own."""
    font = QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont)
    font.setFamilies([font.family(), "Consolas", "DejaVu Sans Mono", "Courier New"])
    return font


def tooltip(text: str) -> str:
    """Qt guesses whether a tooltip is HTML, and wraps only those that are."""
    return f"<p style='white-space: pre-wrap'>{html.escape(text)}</p>" if text else ""


def row(*parts: Part, margin: int = 0, spacing: int = GAP) -> QBoxLayout:
    return _box(QBoxLayout.Direction.LeftToRight, parts, margin, spacing)


def column(*parts: Part, margin: int = 0, spacing: int = GAP) -> QBoxLayout:
    return _box(QBoxLayout.Direction.TopToBottom, parts, margin, spacing)


def _box(
    direction: QBoxLayout.Direction, parts: tuple[Part, ...], margin: int, spacing: int
) -> QBoxLayout:
    box = QBoxLayout(direction)
    box.setContentsMargins(margin, margin, margin, margin)
    box.setSpacing(spacing)
    for part in parts:
        if part is None:
            box.addStretch()
        elif isinstance(part, QLayout):
            box.addLayout(part)
        else:
            box.addWidget(part)
    return box


def while_shown(widget: QWidget, work: Callable[[], object]) -> Callable[..., None]:
    """A slot that does the work at once or, for a widget out of sight, once when it is shown."""
    return _Postponed(widget, work).ask


class _Postponed(QObject):
    def __init__(self, widget: QWidget, work: Callable[[], object]) -> None:
        super().__init__(widget)
        self._widget, self._work, self._is_due = widget, work, False
        widget.installEventFilter(self)

    def ask(self, *_: object) -> None:
        self._is_due = not self._widget.isVisible()
        if not self._is_due:
            self._work()

    def eventFilter(self, _: QObject, event: QEvent) -> bool:
        if event.type() == QEvent.Type.Show and self._is_due:
            self._is_due = False
            self._work()
        return False


class _Form(QFormLayout):
    def addRow(self, title: str | QLabel, field: QWidget) -> None:  # type: ignore[override]
        """Qt lets a label grow to 7/4 of its height at most, too little to centre it on a box."""
        super().addRow(title, field)
        if not isinstance(field, QLabel) and (caption := self.labelForField(field)):
            caption.setContentsMargins(0, TIGHT, 0, TIGHT)


def form() -> QFormLayout:
    layout = _Form(horizontalSpacing=MARGIN, verticalSpacing=GAP)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    return layout


def flat_list(*headers: str) -> QTreeWidget:
    tree = QTreeWidget()
    tree.setRootIsDecorated(False)
    tree.setUniformRowHeights(True)
    tree.setHeaderLabels(headers)
    return tree


class ComboBox(QComboBox):
    """Takes the room that it is given, and ends a longer choice with an ellipsis."""

    def __init__(self) -> None:
        policy = QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        super().__init__(sizeAdjustPolicy=policy, minimumContentsLength=6, maxVisibleItems=24)

    def showPopup(self) -> None:
        self.view().setMinimumWidth(self.view().sizeHintForColumn(0) + WIDE)
        super().showPopup()

    def paintEvent(self, _: QPaintEvent) -> None:
        style = QStyleOptionComboBox()
        self.initStyleOption(style)
        room = self.width() - WIDE - MARGIN
        text = self.placeholderText() if self.currentIndex() < 0 else self.currentText()
        shown = self.fontMetrics().elidedText(text, Qt.TextElideMode.ElideRight, room)
        style.currentText = shown
        painter = QStylePainter(self)
        painter.drawComplexControl(QStyle.ComplexControl.CC_ComboBox, style)
        painter.drawControl(QStyle.ControlElement.CE_ComboBoxLabel, style)
        painter.end()


class Panel(QFrame):
    def __init__(self, layout: QLayout | None = None, role: str = "pane") -> None:
        super().__init__()
        self.setProperty("role", role)
        if layout is not None:
            self.setLayout(layout)


class ScrollingPanel(QScrollArea):
    def __init__(self, *parts: Part) -> None:
        super().__init__(widgetResizable=True)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.fill(*parts)

    def fill(self, *parts: Part) -> None:
        """Replace the contents. The old ones live on until the click that caused this is over."""
        if old := self.takeWidget():
            old.setParent(self)
            old.hide()  # or showing the pane would bring it back
            old.deleteLater()
        self.setWidget(Panel(column(*parts, STRETCH, margin=MARGIN)))


class ElidedLabel(QLabel):
    """One line that gives way in the middle, with the whole text as its tooltip."""

    def __init__(self, role: str = "") -> None:
        super().__init__(textFormat=Qt.TextFormat.PlainText)
        self.setProperty("role", role)

    def setText(self, text: str) -> None:
        super().setText(text)
        self.setToolTip(tooltip(text))

    def minimumSizeHint(self) -> QSize:
        return QSize(WIDE, super().minimumSizeHint().height())

    def paintEvent(self, _: QPaintEvent) -> None:
        area = self.contentsRect()
        text = self.fontMetrics().elidedText(
            self.text(), Qt.TextElideMode.ElideMiddle, area.width()
        )
        with QPainter(self) as painter:
            painter.drawText(area, self.alignment(), text)


class Banner(Panel):
    """A message in place. It takes no room while it has nothing to say."""

    def __init__(self, role: str, *buttons: QWidget, is_narrow: bool = False) -> None:
        self._text = label(wrap=True)
        layout = (column if is_narrow else row)(self._text, *buttons, margin=GAP)
        layout.setStretch(0, 1)
        super().__init__(layout, role)
        self.hide()

    @property
    def message(self) -> str:
        return self._text.text()

    def say(self, message: object) -> None:
        # The answers to a question are flags for a command. The window offers them as buttons.
        self._text.setText(message.text if isinstance(message, Question) else str(message or ""))
        self.setVisible(bool(message))


class Placeholder(QStackedWidget):
    """Shows its content, or else says what to do next."""

    def __init__(self, content: QWidget, *buttons: QWidget) -> None:
        super().__init__()
        self._hint = label(role="muted", wrap=True)
        self._hint.setAlignment(Qt.AlignmentFlag.AlignCenter)
        actions = row(STRETCH, *buttons, STRETCH)
        self.addWidget(content)
        self.addWidget(Panel(column(STRETCH, self._hint, actions, STRETCH, margin=MARGIN)))

    @property
    def hint(self) -> str:
        return self._hint.text()

    def say(self, hint: str) -> None:
        """An empty hint brings the content back."""
        self._hint.setText(hint)
        self.setCurrentIndex(1 if hint else 0)


class Fold(Panel):
    def __init__(self, title: str, content: QWidget, is_open: bool = False) -> None:
        self._title, self._content = title, content
        self.heading = QToolButton()
        self.heading.setText(title)
        self.heading.setToolButtonStyle(Qt.ToolButtonStyle.ToolButtonTextBesideIcon)
        self.heading.setStyleSheet("QToolButton { font-weight: 600; padding-left: 0; }")
        super().__init__(column(row(self.heading, STRETCH), content), role="")
        self.heading.clicked.connect(lambda: self.set_open(content.isHidden()))
        appearance().changed.connect(self._draw_arrow)
        self.set_open(is_open)

    def set_open(self, is_open: bool) -> None:
        self._content.setVisible(is_open)
        self._draw_arrow()

    def count(self, changed: int) -> None:
        """So that no setting that differs from its default is hidden without a trace."""
        self.heading.setText(f"{self._title} ({changed} changed)" if changed else self._title)

    def _draw_arrow(self) -> None:
        self.heading.setIcon(icon("chevron-right" if self._content.isHidden() else "chevron-down"))
