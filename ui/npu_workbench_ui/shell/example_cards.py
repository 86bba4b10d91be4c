"""The examples on the welcome page: a picture and a line each."""

from collections.abc import Callable

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QGridLayout, QLabel, QLayout, QPushButton, QSizePolicy

from npu_workbench.project.sources import Example, examples
from npu_workbench_ui.theme import GAP, MARGIN, TIGHT
from npu_workbench_ui.widgets import STRETCH, column, label, row

_COLUMNS = 3
_PICTURE = QSize(256, 56)
CARDS_WIDTH = _COLUMNS * (_PICTURE.width() + 3 * MARGIN) - MARGIN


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
