"""The menu of what a project can be compared with."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from PySide6.QtWidgets import QFileDialog, QMenu, QWidget

from npu_workbench.compare.plan import is_new
from npu_workbench.project.file import SUFFIX
from npu_workbench.project.project import Project
from npu_workbench.project.review import Variant
from npu_workbench.settings.options import Choice, Flag, Value
from npu_workbench.targets.catalog import TARGETS
from npu_workbench_ui.compare.comparer import Comparer
from npu_workbench_ui.dialogs import home_of
from npu_workbench_ui.session import Session


class AddMenu(QMenu):
    def __init__(self, session: Session, parent: QWidget) -> None:
        super().__init__(parent)
        self._session = session
        self.targets, self.settings = self.addMenu("Target"), self.addMenu("Setting")
        self.addAction("Model or project…", self._ask_for_files)
        self.aboutToShow.connect(self._fill)

    def _fill(self) -> None:
        for menu in (self.targets, self.settings):
            for inner in menu.findChildren(QMenu):
                inner.deleteLater()
            menu.clear()
        if project := self._session.project:
            self._fill_targets()
            self._fill_settings(project)

    def _fill_targets(self) -> None:
        for family, members in groupby(TARGETS, lambda target: target.family):
            variants = {target.title: Variant(target=target.name) for target in members}
            self._offer_each(self.targets.addMenu(_plain(family)), variants)

    def _fill_settings(self, project: Project) -> None:
        for change in project.chip.numerics.recommended:
            variant = Variant(target=project.target, settings=dict(change.settings))
            self._offer(self.settings, change.title, [variant])
        self.settings.addSeparator()
        for option in project.chip.options:
            values: dict[Value, str] = {}
            if isinstance(option, Choice):
                values = {
                    v: f"{v}: {meaning}".rstrip(": ") for v, meaning in option.choices.items()
                }
            elif isinstance(option, Flag):
                values = {False: "Off", True: "On"}
            if len(values) > 1 and not option.affects_output:
                variants = {
                    title: Variant(target=project.target, settings={option.key: value})
                    for value, title in values.items()
                }
                self._offer_each(self.settings.addMenu(_plain(option.label)), variants)

    def _offer_each(self, menu: QMenu, variants: dict[str, Variant]) -> None:
        for title, variant in variants.items():
            self._offer(menu, title, [variant])
        if len(variants) > 2:
            menu.addSeparator()
            self._offer(menu, "All of these", list(variants.values()))

    def _offer(self, menu: QMenu, title: str, variants: Sequence[Variant]) -> None:
        comparer = Comparer.of(self._session)
        action = menu.addAction(_plain(title), lambda: comparer.add(variants))
        known = [row.contender for row in comparer.comparison.rows]
        action.setEnabled(any(is_new(known, variant) for variant in variants))

    def _ask_for_files(self) -> None:
        kinds = f"Models and projects (*.onnx *.tflite *{SUFFIX})"
        home = str(home_of(self._session.document))
        name, _ = QFileDialog.getOpenFileName(self, "Compare with", home, kinds)
        if name:
            Comparer.of(self._session).add([Variant(Path(name).resolve())])


def _plain(title: str) -> str:
    return title.replace("&", "&&")
