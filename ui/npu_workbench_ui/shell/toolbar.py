"""The toolbar: the model, the target, the workspaces, Compile and Report."""

from collections.abc import Iterable

from PySide6.QtCore import QSize
from PySide6.QtWidgets import QComboBox, QSizePolicy, QTabBar, QToolBar

from npu_workbench.targets.catalog import TARGETS
from npu_workbench.targets.target import Target
from npu_workbench_ui.session import Session
from npu_workbench_ui.shell.actions import Actions
from npu_workbench_ui.theme import WIDE
from npu_workbench_ui.widgets import STRETCH, ElidedLabel, Panel, button, label, row


class TargetPicker(QComboBox):
    """Before a project is open, it holds the target for the next ONNX file."""

    def __init__(self, session: Session, first: Target) -> None:
        super().__init__(maxVisibleItems=32)
        self.setAccessibleName("Target")
        self.setToolTip("The chip that the model is placed, quantized and compiled for")
        self._session = session
        for before, target in zip((TARGETS[0], *TARGETS), TARGETS, strict=False):
            if target.family != before.family:
                self.insertSeparator(self.count())
            self.addItem(target.title, target.name)
        self.setCurrentIndex(self.findData(first.name))
        # activated fires only for the user's own choice, so undo cannot echo back.
        self.activated.connect(lambda: session.edit(target=self.currentData()))
        session.changed.connect(self._refresh)
        # A choice now would be taken for the arriving model's, which is decided already.
        session.opening.changed.connect(lambda: self.setDisabled(session.opening.is_running))

    def _refresh(self) -> None:
        if project := self._session.project:
            self.setCurrentIndex(self.findData(project.target))


class ToolsPicker(QComboBox):
    """The release of the vendor's tools, for targets whose rules depend on it."""

    def __init__(self, session: Session) -> None:
        policy = QComboBox.SizeAdjustPolicy.AdjustToContents
        super().__init__(sizeAdjustPolicy=policy, maxVisibleItems=32)
        self.setAccessibleName("Tools")
        self.setToolTip("The release of the vendor's tools. Compile ▸ Toolchain checks it.")
        self._session, self._key = session, ""
        self.textActivated.connect(lambda tag: session.change_settings({self._key: tag}))
        session.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        project = self._session.project
        toolchain = project.chip.vendor.toolchain if project else None
        self.setVisible(toolchain is not None)
        if project and toolchain:
            self._key, tag = toolchain.tools.key, toolchain.tools.of(project.settings)
            self.clear()
            self.addItems(list(dict.fromkeys([*toolchain.tools.choices, tag])))
            self.setCurrentText(tag)


class Toolbar(QToolBar):
    def __init__(
        self, session: Session, actions: Actions, first_target: Target, workspaces: Iterable[str]
    ) -> None:
        super().__init__("Toolbar", movable=False, iconSize=QSize(18, 18))
        self._session = session
        self.addActions([actions[id] for id in ("open", "save", "undo", "redo")])
        self.addSeparator()
        self.tabs = QTabBar(expanding=False, usesScrollButtons=False)
        self.tabs.setAccessibleName("Workspace")
        for title in workspaces:
            self.tabs.addTab(title)
        self._model = ElidedLabel("strong")
        self._model.setMaximumWidth(12 * WIDE)
        self.target = TargetPicker(session, first_target)
        self.tools = ToolsPicker(session)
        self.compile = button("Compile", actions["compile"].trigger, "primary", icon="play")
        self.compile.setToolTip(actions["compile"].toolTip())
        actions["compile"].enabledChanged.connect(self.compile.setEnabled)
        self.report = button("Report", actions["report"].trigger, icon="file-chart-outline")
        self.report.setToolTip(actions["report"].toolTip())
        actions["report"].enabledChanged.connect(self.report.setEnabled)
        self._on = label("on", "muted")
        subject = (self._model, self._on, self.target, self.tools)
        rest = Panel(row(self.tabs, STRETCH, *subject, self.compile, self.report), "")
        rest.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
        self.addWidget(rest)
        session.changed.connect(self._refresh)
        self._refresh()

    def _refresh(self) -> None:
        project = self._session.project
        self._model.setText(project.model.name if project else "")
        self._on.setText("on" if project else "Target")
        self.tabs.setVisible(project is not None)
