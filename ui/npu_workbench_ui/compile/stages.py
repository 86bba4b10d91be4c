"""The stages of a compile, each with its progress."""

import time
from collections.abc import Iterable

from PySide6.QtWidgets import QGridLayout, QLabel, QProgressBar

from npu_workbench.base.progress import Stage, Step
from npu_workbench.base.wording import time_text
from npu_workbench.compiler.bundle.manifest import C_FOLDER, VENDOR_FOLDER
from npu_workbench_ui.appearance import appearance, icon
from npu_workbench_ui.theme import GREEN, MARGIN, VERMILION
from npu_workbench_ui.widgets import Panel, label

_ICON_SIZE = 18
_FOLDERS = {Stage.GENERATE: C_FOLDER, Stage.HAND_OFF: VENDOR_FOLDER}


class StageRow:
    def __init__(self, stage: Stage) -> None:
        self._mark, self.status = QLabel(), label(role="muted")
        self._bar = QProgressBar(textVisible=False)
        self._bar.setMinimumWidth(30)
        self.status.setMinimumWidth(self.status.fontMetrics().horizontalAdvance("cancelled"))
        self.parts = (self._mark, label(stage), self._bar, self.status)
        self.reset()

    def reset(self) -> None:
        self.started: float | None = None
        self.is_done = False
        self._show("circle-outline", appearance().theme.muted, "", 0.0)

    def advance(self, step: Step) -> None:
        self.started = self.started or time.monotonic()
        self.is_done = step.share >= 1
        if self.is_done:
            took = "cached" if step.was_cached else time_text(time.monotonic() - self.started)
            self._show("check-circle", GREEN, took, 1.0)
        else:
            self._show("progress-clock", appearance().theme.accent, f"{step.share:.0%}", step.share)

    def skip(self) -> None:
        self._show("minus-circle-outline", appearance().theme.muted, "skipped", 0.0)

    def halt(self, why: str) -> None:
        self._show("close-circle", VERMILION, why, self._bar.value() / 100)

    def _show(self, symbol: str, colour: str, status: str, share: float) -> None:
        self._mark.setPixmap(icon(symbol, colour).pixmap(_ICON_SIZE))
        self.status.setText(status)
        self._bar.setValue(round(100 * share))


class StageList(Panel):
    def __init__(self) -> None:
        grid = QGridLayout()
        grid.setContentsMargins(0, 0, 0, 0)
        grid.setSpacing(MARGIN)
        grid.setColumnStretch(2, 1)
        super().__init__(grid)
        self.rows = {stage: StageRow(stage) for stage in Stage}
        for line, each in enumerate(self.rows.values()):
            for place, part in enumerate(each.parts):
                grid.addWidget(part, line, place)

    def reset(self) -> None:
        for each in self.rows.values():
            each.reset()

    def advance(self, step: Step) -> None:
        self.rows[Stage(step.stage)].advance(step)

    def finish(self, files: Iterable[str]) -> None:
        """Mark the stages that were passed by, or that gave the bundle nothing."""
        folders = {name.partition("/")[0] for name in files}
        idle = {stage for stage, folder in _FOLDERS.items() if folder not in folders}
        for stage, each in self.rows.items():
            if stage in idle or not each.is_done:
                each.skip()

    def halt(self, why: str) -> None:
        """Mark the stage that was under way, or else the next one."""
        rows = list(self.rows.values())
        under_way = [each for each in rows if each.started and not each.is_done]
        # A stage that is served from the cache passes by those before it.
        reached = max((place for place, each in enumerate(rows, 1) if each.is_done), default=0)
        if halted := under_way or rows[reached:]:
            halted[0].halt(why)
