"""What a board prints besides its samples, and a line to send to it."""

from PySide6.QtWidgets import QLineEdit, QPlainTextEdit

from npu_workbench.live import orders
from npu_workbench.live.signals import Block
from npu_workbench.project.connections import PortConnection
from npu_workbench_ui.monitor.capture import Capture
from npu_workbench_ui.theme import GAP, TIGHT
from npu_workbench_ui.widgets import Panel, button, column, fixed_font, row

_MOST_LINES, _MOST_LINES_A_BLOCK = 2000, 200


class Console(Panel):
    def __init__(self, capture: Capture) -> None:
        self._capture = capture
        self.text = QPlainTextEdit(readOnly=True, maximumBlockCount=_MOST_LINES)
        self.text.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self.text.setFont(fixed_font())
        self.text.setPlaceholderText("Lines that are not samples appear here.")
        self.line = QLineEdit(placeholderText="A line to send, with the text protocol")
        self.line.returnPressed.connect(self._send)
        self._sending = Panel(row(self.line, button("Send", self._send)))
        super().__init__(column(self.text, self._sending, margin=GAP, spacing=TIGHT))
        capture.received.connect(self._append)
        capture.cleared.connect(self.text.clear)
        capture.changed.connect(self._refresh)

    def _append(self, block: Block) -> None:
        if (skipped := len(block.lines) - _MOST_LINES_A_BLOCK) > 0:
            self.text.appendPlainText(f"({skipped:,} lines came too fast to be shown)")
        if block.lines:
            self.text.appendPlainText("\n".join(block.lines[-_MOST_LINES_A_BLOCK:]))

    def _send(self) -> None:
        self._capture.stream.tell(orders.Send(self.line.text()))
        self.text.appendPlainText(f"→ {self.line.text()}")
        self.line.clear()

    def _refresh(self) -> None:
        connection = self._capture.connection
        hears = isinstance(connection, PortConnection) and connection.protocol == "text"
        self._sending.setEnabled(hears and self._capture.is_live)
