"""The first page: open a model, go back to a recent one, or pick an example."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import (
    QGridLayout,
    QLabel,
    QLayout,
    QPushButton,
    QScrollArea,
    QSizePolicy,
    QWidget,
)

from npu_workbench.project.sources import Example, examples
from npu_workbench.targets.catalog import target_named
from npu_workbench_resources import LOGO
from npu_workbench_ui.shell.files import Files
from npu_workbench_ui.shell.recent import Recent
from npu_workbench_ui.theme import GAP, MARGIN, TIGHT, WIDE
from npu_workbench_ui.widgets import STRETCH, ElidedLabel, Panel, button, column, label, row

_COLUMNS = 4
_PICTURE = QSize(224, 49)
CARDS_WIDTH = _COLUMNS * (_PICTURE.width() + 3 * MARGIN) - MARGIN

_MOST_RECENT = 5


def example_cards(open_source: Callable[[str], object]) -> QLayout:
    grid = QGridLayout()
    grid.setSpacing(MARGIN)
    for place, example in enumerate(examples()):
        grid.addWidget(_Card(example, open_source), *divmod(place, _COLUMNS))
    origin = label("All are trained on synthetic data.", "muted")
    return column(row(label("Examples", "heading"), STRETCH, origin), grid)


class _Card(QPushButton):
    def __init__(self, example: Example, open_source: Callable[[str], object]) -> None:
        super().__init__()
        self.clicked.connect(lambda: open_source(example.source))
        self.setObjectName(example.source)
        self.setProperty("role", "card")
        self.setAccessibleName(f"Open {example.title}")
        self.setAccessibleDescription(example.summary)
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Minimum)
        picture = QLabel(pixmap=QIcon(str(example.picture)).pixmap(_PICTURE))
        title, summary = label(example.title, "strong"), label(example.summary, "muted", wrap=True)
        summary.setTextInteractionFlags(Qt.TextInteractionFlag.NoTextInteraction)
        self._content = column(picture, column(title, summary, spacing=TIGHT // 2), STRETCH)
        self._content.setContentsMargins(MARGIN, MARGIN, MARGIN, GAP)
        self.setLayout(self._content)

    def sizeHint(self) -> QSize:
        """A button would go by its text, and not by its layout."""
        width = _PICTURE.width() + 2 * MARGIN
        return QSize(width, self._content.heightForWidth(width))


class Welcome(QScrollArea):
    """It scrolls, or with its recent files it would not let the window fit a small screen."""

    def __init__(self, files: Files, show_plotter: Callable[[], None]) -> None:
        logo = QLabel(pixmap=QIcon(str(LOGO)).pixmap(64))
        promise = "See what an edge accelerator does with your network, before you have a board."
        titles = column(label("NPU Workbench", "title"), label(promise, "muted"), spacing=TIGHT)
        self.opener = button(
            "Open a model or project…", files.browse, "primary", icon="folder-open-outline"
        )
        self.plot = button("Plot a serial port or recording", show_plotter, icon="chart-line")
        self.plot.setToolTip("See the numbers that a board prints. This needs no model.")
        drop = label("or drop an .onnx or .tflite file on this window", "muted")
        self.recent = RecentList(files)
        content = QWidget(minimumWidth=CARDS_WIDTH, maximumWidth=CARDS_WIDTH)
        content.setLayout(
            column(
                row(logo, titles, STRETCH, spacing=MARGIN),
                row(self.opener, drop, STRETCH, self.plot),
                self.recent,
                example_cards(files.open),
                spacing=WIDE,
            )
        )
        super().__init__(widgetResizable=True)
        centred = column(STRETCH, row(STRETCH, content, STRETCH), STRETCH, STRETCH, margin=MARGIN)
        self.setWidget(Panel(centred, "strip"))


class RecentList(QWidget):
    """It takes no room while it is empty."""

    def __init__(self, files: Files) -> None:
        super().__init__()
        self._files = files
        self._rows: list[QWidget] = []
        self._column = column(label("Recent", "heading"), spacing=TIGHT)
        self.setLayout(self._column)
        files.recent.changed.connect(self._fill)
        self._fill()

    def _fill(self) -> None:
        for old in self._rows:
            old.hide()
            old.deleteLater()
        self._rows = [self._row(entry) for entry in self._files.recent.entries[:_MOST_RECENT]]
        for each in self._rows:
            self._column.addWidget(each)
        if self.parentWidget() or not self._rows:  # Without a parent it would show as a window.
            self.setVisible(bool(self._rows))

    def _row(self, entry: Recent) -> QWidget:
        name = self.fontMetrics().elidedText(
            entry.name, Qt.TextElideMode.ElideMiddle, CARDS_WIDTH // 2
        )
        opener = button(name, partial(self._files.reopen, entry), "link")
        folder = ElidedLabel("muted")
        folder.setText(entry.folder)
        layout = row(
            opener, folder, label(target_named(entry.target).title, "muted"), spacing=MARGIN
        )
        layout.setStretch(1, 1)
        return Panel(layout, "")
