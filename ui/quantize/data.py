"""Choose the calibration and evaluation data. A file is taken only if it fits the model."""

from functools import partial
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QToolButton

from npu_workbench.compiler import jobs
from npu_workbench.ui.appearance import ThemedIcon
from npu_workbench.ui.places import home_of
from npu_workbench.ui.session import Session
from npu_workbench.ui.tasks import Task
from npu_workbench.ui.theme import TIGHT
from npu_workbench.ui.widgets import Banner, ElidedLabel, Panel, button, column, label, row, tooltip


class DataPicker(Panel):
    def __init__(self, session: Session, field: str, when_empty: str) -> None:
        """`field` is the project's: calibration or evaluation."""
        self._session, self._field, self._when_empty = session, field, when_empty
        self._name = ElidedLabel()
        self.choose = button("Choose…", self.browse)
        self._clear = QToolButton()
        self._clear.setToolTip(f"Use no {field} data")
        ThemedIcon(self._clear, "close")
        self.complaint = Banner("error")
        names = column(label(field.capitalize(), "muted"), self._name, spacing=0)
        line = row(names, self._clear, self.choose, spacing=TIGHT)
        line.setStretch(0, 1)
        super().__init__(column(line, self.complaint))

        self._check = Task[int](session.resident, f"check {field}")
        self._check.changed.connect(self._refresh)
        self._check.succeeded.connect(self._accept)
        self._clear.clicked.connect(lambda: session.edit(**{field: None}))
        session.opened.connect(lambda: self._check.settle(None, None))
        session.changed.connect(self._refresh)
        self._offered = Path()

    def browse(self) -> None:
        start, kinds = (
            str(home_of(self._session.document)),
            "NumPy data (*.npy *.npz);;All files (*)",
        )
        if name := QFileDialog.getOpenFileName(self, f"Choose {self._field} data", start, kinds)[0]:
            self.offer(Path(name))

    def offer(self, path: Path) -> None:
        if project := self._session.project:
            self._offered = path.resolve()
            self._check.start(project, partial(jobs.check_data, project, self._offered))

    def _accept(self) -> None:
        self._session.edit(**{self._field: self._offered})

    def _refresh(self) -> None:
        path = getattr(self._session.project, self._field, None)
        self._name.setText(
            "Reading…" if self._check.is_running else path.name if path else self._when_empty
        )
        self._name.setToolTip(tooltip(str(path or "")))
        self._clear.setVisible(path is not None)
        self.complaint.say(self._check.error)
