"""The first page: open a model, go back to a recent one, or pick an example."""

from collections.abc import Callable
from functools import partial

from PySide6.QtCore import Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QLabel, QWidget

from npu_workbench.targets.catalog import target_named
from npu_workbench_resources import LOGO
from npu_workbench_ui.shell.example_cards import CARDS_WIDTH, example_cards
from npu_workbench_ui.shell.files import Files
from npu_workbench_ui.shell.recent import Recent
from npu_workbench_ui.theme import MARGIN, TIGHT, WIDE
from npu_workbench_ui.widgets import STRETCH, ElidedLabel, Panel, button, column, label, row

_MOST_RECENT = 5


class Welcome(Panel):
    def __init__(self, files: Files, show_plotter: Callable[[], None]) -> None:
        logo = QLabel(pixmap=QIcon(str(LOGO)).pixmap(64))
        promise = "See what an edge accelerator does with your network, before you have a board."
        titles = column(label("NPU Workbench", "title"), label(promise, "muted"), spacing=TIGHT)
        self.opener = button(
            "Open a model or project…", files.browse, "primary", icon="folder-open-outline"
        )
        self.plot = button("Plot a serial port or recording", show_plotter, icon="chart-line")
        self.plot.setToolTip("See the numbers that a board prints. This needs no model.")
        drop = label("or drop an .onnx file on this window", "muted")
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
        super().__init__(column(STRETCH, row(STRETCH, content, STRETCH), STRETCH, STRETCH), "strip")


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
