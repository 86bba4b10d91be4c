"""Collect labelled takes from the live signal, and calibrate or fine-tune on them."""

from collections import deque
from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from PySide6.QtCore import QSignalBlocker, Qt
from PySide6.QtGui import QShowEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QFileDialog,
    QHeaderView,
    QMessageBox,
    QProgressBar,
    QTreeWidgetItem,
)

from npu_workbench.api import takes as jobs
from npu_workbench.base.progress import Step
from npu_workbench.base.wording import counted
from npu_workbench.live.scope.history import Past
from npu_workbench.live.scope.taker import Taker
from npu_workbench.live.takes import Take
from npu_workbench.project.project import NO_MODEL, Project, Waveform
from npu_workbench.quantize.training.records import History, has_torch, torch_advice
from npu_workbench.workers.worker import Report, Work
from npu_workbench_ui.dialogs import home_of, short_path
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.monitor.capture import Capture
from npu_workbench_ui.monitor.fields import NumberBox, TypedChoice, edit_within
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import MARGIN
from npu_workbench_ui.widgets import (
    STRETCH,
    ElidedLabel,
    Panel,
    button,
    column,
    flat_list,
    form,
    label,
    row,
    tooltip,
)

_TAKE = Qt.ItemDataRole.UserRole
_LONGEST_TAKE_SECONDS = 30.0


class CollectPane(Panel):
    def __init__(self, session: Session, capture: Capture, has_model: bool) -> None:
        self._session, self._capture = session, capture
        self._taker: Taker | None = None
        self._waiting: deque[Work] = deque()
        """A job would displace the one before it, and no take may be lost that way."""
        self.takes: list[Take] = []
        self.label, self.length = TypedChoice(), NumberBox(0.01, _LONGEST_TAKE_SECONDS, "s", 2)
        self.length.setValue(2)
        self.on_trigger = QCheckBox("At each trigger")
        self.on_trigger.setToolTip("Take one whenever the trigger fires, with its pre-roll")
        fields = form()
        fields.addRow("Label", self.label)
        fields.addRow("Length", self.length)
        self.record = button("", self._start_or_stop, icon="record-circle-outline")
        self._progress = QProgressBar(textVisible=False)
        self.tree = flat_list("Takes", "Evaluation")
        self.tree.setRootIsDecorated(True)
        self.tree.header().setStretchLastSection(False)
        self.tree.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.tree.setColumnWidth(1, 84)
        self.play, self.delete = (
            button("Play", self._play, "link"),
            button("Delete", self._delete, "link"),
        )
        self.play.setToolTip("Play it through the emulator, and a sound aloud too")
        self._place, elsewhere = ElidedLabel("muted"), button("Folder…", self._browse, "link")
        self.calibrate = button("Calibrate", partial(self._learn, jobs.calibrated_on))
        self.calibrate.setToolTip("Quantize on these takes, in place of the project's data")
        self.fine_tune = button("Fine-tune", partial(self._learn, jobs.trained_on), "primary")
        self.fine_tune.setToolTip(
            tooltip("Train on these takes" if has_torch() else torch_advice())
        )
        learning, self.state = Panel(row(self.calibrate, self.fine_tune)), label("", "muted", True)
        parts = (fields, row(self.record, self.on_trigger), self._progress, self.tree)
        links = row(self.play, self.delete, STRETCH, elsewhere)
        super().__init__(column(*parts, links, self._place, learning, self.state, margin=MARGIN))
        learning.setVisible(has_model)

        self._filing = Job[object](session.resident, "takes")
        self._filing.succeeded.connect(self._filed)
        self._filing.failed.connect(self._filed)
        self.learning = Job[Project](session.heavy, "training")
        self.learning.updated.connect(self._show_progress)
        self.learning.succeeded.connect(self._adopt)
        self.learning.failed.connect(self._explain)
        self.tree.itemChanged.connect(self._hold_out)
        capture.received.connect(self._follow)
        capture.cleared.connect(self._stop)
        session.opened.connect(self._start_afresh)
        for signal in (capture.changed, self.learning.changed, self.tree.itemSelectionChanged):
            signal.connect(self._refresh)
        self.label.editTextChanged.connect(self._refresh)

    @property
    def folder(self) -> Path:
        """Beside the project, unless the user has chosen another."""
        project = self._session.project
        if project and project.monitor.takes:
            return project.monitor.takes
        stem = project.model.stem if project and project.model != NO_MODEL else "monitor"
        return (home_of(self._session.document) / f"{stem}-takes").resolve()

    def keep(self, stretch: Past, name: str) -> None:
        if project := self._session.project:
            self._file(partial(jobs.add_take, project, stretch, name, self.folder))

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._file()

    def _start_afresh(self) -> None:
        self.learning.settle(None, None)
        self.state.clear()
        self._list([])

    def _start_or_stop(self) -> None:
        project = self._session.project
        if self._taker or project is None:
            self._stop()
            return
        trigger = project.monitor.trigger if self.on_trigger.isChecked() else None
        if trigger and not trigger.channel:
            self._session.complained.emit("Choose the trigger's channel first, in Trigger.")
            return
        self._taker = Taker(self.length.value(), self._capture.history.past.end, trigger)
        self._refresh()

    def _stop(self) -> None:
        self._taker = None
        self._refresh()

    def _follow(self) -> None:
        past = self._capture.history.past
        while self._taker and (stretch := self._taker.follow(past)):
            self.keep(stretch, self.label.currentText())
            if not self.on_trigger.isChecked():
                self._stop()
        if self._taker:
            self._progress.setValue(round(100 * self._taker.share(past)))

    def _file(self, *work: Work) -> None:
        self._waiting += [*work, partial(jobs.list_takes, self.folder)]
        if not self._filing.is_running:
            self._filing.start(None, self._waiting.popleft())

    def _filed(self, result: object) -> None:
        if self._waiting:
            self._filing.start(None, self._waiting.popleft())
        if isinstance(result, Exception):
            self._stop()
            self._session.complained.emit(str(result))
        elif isinstance(result, Take):
            edit_within(self._session, "monitor", takes=result.files[0].parents[2])
            self.state.setText(f"Take {result.number} of {result.label} is saved.")
            if not self.isVisible():
                self._session.noticed.emit(f"Saved as {short_path(result.files[0])}. See Collect.")
        elif isinstance(result, list):
            self._list(result)

    def _list(self, takes: list[Take]) -> None:
        items = (self.tree.topLevelItem(at) for at in range(self.tree.topLevelItemCount()))
        opened = {item.toolTip(0) for item in items if item and item.isExpanded()}
        self.takes = takes
        with QSignalBlocker(self.tree):
            self.tree.clear()
            for name in dict.fromkeys(take.label for take in takes):
                own = [take for take in takes if take.label == name]
                held = sum(take.is_held_out for take in own)
                group = QTreeWidgetItem(self.tree, [f"{name} ({len(own)})", str(held)])
                group.setToolTip(0, tooltip(name))
                for take in own:
                    item = QTreeWidgetItem(group, [f"Take {take.number}"])
                    item.setData(0, _TAKE, takes.index(take))
                    state = Qt.CheckState.Checked if take.is_held_out else Qt.CheckState.Unchecked
                    item.setCheckState(1, state)
                group.setExpanded(group.toolTip(0) in opened)
        self._refresh()

    @property
    def _chosen(self) -> Take | None:
        indices = [item.data(0, _TAKE) for item in self.tree.selectedItems() if item.parent()]
        return self.takes[indices[0]] if indices else None

    def _hold_out(self, item: QTreeWidgetItem) -> None:
        take = self.takes[item.data(0, _TAKE)]
        self._stop_playing(take)
        self._file(partial(jobs.hold_out, take, item.checkState(1) is Qt.CheckState.Checked))

    def _play(self) -> None:
        if (take := self._chosen) and (project := self._session.project):
            if take.files[0].suffix == ".wav":
                self._file(partial(jobs.play_aloud, take))
            if self._session.can_quantize:
                stimulus = replace(
                    project.stimulus, waveform=Waveform.DATA, data=take.files[0], label=""
                )
                self._session.edit(
                    stimulus=stimulus, monitor=project.monitor.with_source("emulator")
                )

    def _stop_playing(self, take: Take) -> None:
        if (project := self._session.project) and project.stimulus.data in take.files:
            edit_within(self._session, "stimulus", data=None)

    def _delete(self) -> None:
        if take := self._chosen:
            question = f"Delete take {take.number} of {take.label}? This cannot be undone."
            if QMessageBox.question(self, "Delete", question) == QMessageBox.StandardButton.Yes:
                self._stop_playing(take)
                self._file(partial(jobs.delete_take, take))

    def _browse(self) -> None:
        if name := QFileDialog.getExistingDirectory(
            self, "Folder of takes", str(self.folder.parent)
        ):
            edit_within(self._session, "monitor", takes=Path(name).resolve())
            self._file()

    def _learn(self, job: Callable[[Project, Path, Report], Project]) -> None:
        if project := self._session.project:
            self.state.setText("Reading the takes…")
            self.learning.start(project, partial(job, project, self.folder))

    def _show_progress(self, update: object) -> None:
        if isinstance(update, Step):
            self._progress.setValue(round(100 * update.share))
        elif isinstance(update, History):
            self.state.setText(update.summary)

    def _adopt(self, learnt: Project) -> None:
        before = self._session.project
        if before is None or not self.learning.answers(before):
            self.state.setText("The project was changed meanwhile. Try again.")
            return
        if learnt.trained == before.trained:
            taught = counted(sum(not take.is_held_out for take in self.takes), "take")
            self.state.setText(f"The model is calibrated on {taught}.")
        if learnt.recipe == before.recipe:  # Only the files have changed.
            self._session.reload()
        fields = ("calibration", "evaluation", "settings", "trained")
        self._session.edit(**{field: getattr(learnt, field) for field in fields})

    def _explain(self, error: Exception) -> None:
        self.state.clear()
        self._session.complained.emit(str(error))

    def _refresh(self) -> None:
        capture, is_taking, chosen = self._capture, self._taker is not None, self._chosen
        names = list(dict.fromkeys([*capture.status.classes, *(take.label for take in self.takes)]))
        if names and names != list(map(self.label.itemText, range(self.label.count()))):
            with QSignalBlocker(self.label):
                typed = self.label.currentText()
                self.label.clear()
                self.label.addItems(names)
                self.label.setEditText(typed)
        self.record.setText("Stop" if is_taking else "Record take")
        self.record.setEnabled(
            is_taking or (capture.is_live and bool(self.label.currentText().strip()))
        )
        for control in (self.label, self.length, self.on_trigger):
            control.setEnabled(not is_taking)
        if not (is_taking or self.learning.is_running):
            self._progress.setValue(0)
        can_play = chosen and (self._session.can_quantize or chosen.files[0].suffix == ".wav")
        self.play.setVisible(bool(can_play))
        self.delete.setVisible(chosen is not None)
        self._place.setText(short_path(self.folder))
        can_learn = bool(self.takes) and not self.learning.is_running
        self.calibrate.setEnabled(can_learn)
        self.fine_tune.setEnabled(can_learn and has_torch())
