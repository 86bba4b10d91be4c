"""The first page: open a model, or pick an example."""

from collections.abc import Callable
from functools import partial

from PySide6.QtGui import QIcon
from PySide6.QtWidgets import QLabel, QWidget

from npu_workbench.project.sources import Example, examples
from npu_workbench.resources import FOLDER
from npu_workbench.ui.theme import MARGIN, TIGHT, WIDE
from npu_workbench.ui.widgets import STRETCH, Panel, button, column, label, row

LOGO = FOLDER / "icons" / "workbench.svg"
_WIDTH = 620


class Welcome(Panel):
    def __init__(self, browse: Callable[[], object], open_source: Callable[[str], object]) -> None:
        logo = QLabel(pixmap=QIcon(str(LOGO)).pixmap(64))
        promise = "See what an edge accelerator does with your network, before you have a board."
        titles = column(label("NPU Workbench", "title"), label(promise, "muted"), spacing=TIGHT)
        opener = button("Open a model or project…", browse, "primary", icon="folder-open-outline")
        cards = (_card(example, open_source) for example in examples())
        content = QWidget(minimumWidth=_WIDTH, maximumWidth=_WIDTH)
        content.setLayout(
            column(
                row(logo, titles, STRETCH, spacing=MARGIN),
                row(opener, label("or drop an .onnx file on this window", "muted"), STRETCH),
                column(label("Examples", "heading"), *cards),
                spacing=WIDE + MARGIN,
            )
        )
        super().__init__(column(STRETCH, row(STRETCH, content, STRETCH), STRETCH, STRETCH), "strip")


def _card(example: Example, open_source: Callable[[str], object]) -> QWidget:
    opener = button("Open", partial(open_source, example.source))
    opener.setObjectName(example.source)
    opener.setAccessibleName(f"Open {example.title}")
    text = column(
        label(example.title, "strong"), label(example.summary, "muted", wrap=True), spacing=TIGHT
    )
    layout = row(text, opener, margin=MARGIN, spacing=WIDE)
    layout.setStretch(0, 1)
    return Panel(layout, "card")
