"""Choose the calibration and evaluation data: a file, a folder, or random values."""

from functools import partial
from pathlib import Path

from PySide6.QtCore import QMimeData
from PySide6.QtGui import QDragEnterEvent, QDropEvent
from PySide6.QtWidgets import QFileDialog, QToolButton

from npu_workbench.api.data import Survey, vet_data
from npu_workbench.base.wording import counted
from npu_workbench.data.kinds import RANDOM, SUFFIXES
from npu_workbench_ui.appearance import ThemedIcon
from npu_workbench_ui.dialogs import home_of
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.quantize.data.survey import DataSurvey
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, MARGIN, TIGHT
from npu_workbench_ui.widgets import (
    STRETCH,
    Banner,
    ElidedLabel,
    Panel,
    button,
    column,
    label,
    row,
    tooltip,
)

_ENDINGS = [suffix for suffixes in SUFFIXES.values() for suffix in suffixes]
_FILTERS = ";;".join(
    f"{title.capitalize()} ({' '.join(f'*{ending}' for ending in endings)})"
    for title, endings in (("all data", _ENDINGS), *SUFFIXES.items(), ("all files", [""]))
)


class DataPicker(Panel):
    def __init__(self, session: Session, field: str, when_empty: str) -> None:
        """`field` is the project's: calibration or evaluation."""
        self._session, self._field, self._when_empty = session, field, when_empty
        self._survey = DataSurvey.of(session, field)
        self._name = ElidedLabel()
        self.choose = button("File…", self.browse, "link")
        self.choose_folder = button("Folder…", self._browse_folders, "link")
        self.choose_random = button("Random", partial(self.offer, RANDOM), "link")
        self.choose_random.setToolTip("Noise, to try the tools. Ranges and accuracy mean nothing.")
        self.summary = button("", self._survey.wanted.emit, "link")
        self.summary.setToolTip("Preview the data, and set how it is prepared")
        self.clear = QToolButton()
        self.clear.setToolTip(f"Use no {field} data")
        self.clear.setStyleSheet("QToolButton { padding: 0; }")
        ThemedIcon(self.clear, "close")
        self.complaint = Banner("error")
        title = label(field.capitalize(), "strong")
        ways = row(title, STRETCH, self.choose, self.choose_folder, spacing=MARGIN)
        if field == "calibration":
            ways.addWidget(self.choose_random)
        chosen = row(self._name, self.summary, self.clear)
        chosen.setStretch(0, 1)
        super().__init__(column(ways, chosen, self.complaint, margin=GAP, spacing=TIGHT), "card")
        self.setAcceptDrops(True)

        self._offered = Path()
        self._vetting = Job[None](session.resident, f"vet {field}")
        self._vetting.succeeded.connect(lambda: self._survey.choose(self._offered))
        self.clear.clicked.connect(self._forget_offer)
        self.clear.clicked.connect(lambda: self._survey.choose(None))
        session.opened.connect(self._forget_offer)
        for signal in (session.changed, self._vetting.changed, self._survey.changed):
            signal.connect(self._refresh)

    def browse(self) -> None:
        if name := QFileDialog.getOpenFileName(self, *self._dialog_start, _FILTERS)[0]:
            self.offer(Path(name).resolve())

    def _browse_folders(self) -> None:
        if name := QFileDialog.getExistingDirectory(self, *self._dialog_start):
            self.offer(Path(name).resolve())

    @property
    def _dialog_start(self) -> tuple[str, str]:
        path = self._survey.path or DataSurvey.of(self._session, "calibration").path
        folder = path.parent if path and path != RANDOM else home_of(self._session.document)
        return f"Choose {self._field} data", str(folder)

    def offer(self, path: Path) -> None:
        """An absolute path, or RANDOM. The present data stays if this can never fit."""
        if project := self._session.project:
            self._offered = path
            self._vetting.start(project, partial(vet_data, project, path))

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if dropped_data(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if path := dropped_data(event.mimeData()):
            self.offer(path)

    def _forget_offer(self) -> None:
        self._vetting.settle(None, None)

    def _refresh(self) -> None:
        path, survey = self._survey.path, self._survey.result
        name = "Random values" if path == RANDOM else path.name if path else self._when_empty
        self._name.setText("Reading…" if self._vetting.is_running else name)
        self._name.setToolTip(tooltip(str(path or "")))
        self.clear.setVisible(path is not None)
        self.summary.setVisible(survey is not None)
        self.summary.setText(_summary(survey) if survey else "")
        self.complaint.say(self._vetting.error or (survey and survey.complaint))


def dropped_data(dropped: QMimeData) -> Path | None:
    """The one data file or folder that is being dragged."""
    urls = dropped.urls()
    if len(urls) != 1 or not urls[0].isLocalFile():
        return None
    path = Path(urls[0].toLocalFile())
    return path.resolve() if path.is_dir() or path.suffix.lower() in _ENDINGS else None


def _summary(survey: Survey) -> str:
    if (preview := survey.preview) is None:
        return "Set up…"
    notices = len(preview.notices)
    warning = f", {counted(notices, 'notice')}" if notices else ""
    return counted(preview.count, "sample") + warning
