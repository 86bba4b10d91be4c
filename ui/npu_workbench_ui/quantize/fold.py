"""A heading that opens and closes what is below it."""

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QToolButton, QWidget

from npu_workbench_ui.appearance import appearance, icon
from npu_workbench_ui.widgets import STRETCH, Panel, column, row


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
