"""The main window."""

from functools import partial
from itertools import starmap

from PySide6.QtCore import QMimeData, QProcess
from PySide6.QtGui import QCloseEvent, QDragEnterEvent, QDropEvent, QIcon, QKeySequence

from npu_workbench.base.installation import window_command
from npu_workbench.targets.catalog import PLUG_IN_WARNINGS, TARGETS
from npu_workbench.targets.target import Target
from npu_workbench_resources import LOGO
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.preferences import recall_state, remember
from npu_workbench_ui.quantize.data.picker import dropped_data
from npu_workbench_ui.shell import keyboard
from npu_workbench_ui.shell.actions import SEPARATOR, Actions, Command, Menus
from npu_workbench_ui.shell.camera import Camera
from npu_workbench_ui.shell.files import Files
from npu_workbench_ui.shell.help import AboutDialog, LogDialog, ShortcutsDialog
from npu_workbench_ui.shell.journal import log_events_of
from npu_workbench_ui.shell.messages import Banners, StatusBar
from npu_workbench_ui.shell.recent import RecentMenu
from npu_workbench_ui.shell.recovery import Recovery
from npu_workbench_ui.shell.summary import SummaryStrip
from npu_workbench_ui.shell.toolbar import Toolbar
from npu_workbench_ui.shell.welcome import Welcome
from npu_workbench_ui.shell.workspaces import TITLES, WorkspaceWindow
from npu_workbench_ui.theme import DARK, LIGHT
from npu_workbench_ui.widgets import Panel, column
from npu_workbench_ui.workspace import Workspace

Keys = QKeySequence.StandardKey


class MainWindow(WorkspaceWindow):
    def __init__(self, first_target: Target = TARGETS[0]) -> None:
        super().__init__()
        self.setWindowIcon(QIcon(str(LOGO)))
        self.setAcceptDrops(True)
        self.resize(1366, 768)
        session = self.session
        log_events_of(session)
        self.files: Files = Files(self, session, lambda: self.toolbar.target.currentData())
        self.commands = Actions(self, self._menus())
        self.toolbar: Toolbar = Toolbar(session, self.commands, first_target, TITLES)
        self.summary, self.banners = SummaryStrip(session), Banners(session, self._show_log)
        self.recovery = Recovery(session, self.files)
        self.welcome = Welcome(self.files, self._show_plotter)
        self._pages.addWidget(self.welcome)

        self.addToolBar(self.toolbar)
        self.toolbar.toggleViewAction().setVisible(False)
        self.setStatusBar(StatusBar(session))
        parts = (self.summary, self.recovery, self.banners, self._pages)
        self.setCentralWidget(Panel(column(*parts, spacing=0)))
        self.files.model_changed_on_disk.connect(self.banners.offer_reload)
        session.opened.connect(self._show_graph)
        session.probed.connect(lambda: self.go_to(self.monitor))
        self.graph_wanted.connect(self._show_graph)
        self.data_wanted.connect(self._show_data_choice)
        self.snapshot_wanted.connect(self.commands["snapshot"].trigger)
        for signal in (
            self.toolbar.tabs.currentChanged,
            session.changed,
            session.compilation.changed,
            self.fixes_changed,
        ):
            signal.connect(self._refresh)
        self._refresh()
        self.welcome.opener.setFocus()
        for warning in PLUG_IN_WARNINGS:
            session.noticed.emit(warning)

    def show_as_last_time(self) -> None:
        room = self.screen().availableSize()
        if self.restoreGeometry(recall_state("geometry")):
            self.show()
        elif room.width() <= self.width() or room.height() <= self.height():
            self.showMaximized()
        else:
            self.resize(self.size().expandedTo(room * 0.8))
            self.show()

    def go_to(self, workspace: Workspace) -> None:
        self.toolbar.tabs.setCurrentIndex(TITLES.index(workspace.windowTitle()))

    def _menus(self) -> Menus:
        session, files = self.session, self.files
        camera = Camera(session, lambda: self.workspace(TITLES[self.toolbar.tabs.currentIndex()]))

        def is_open() -> bool:
            return session.document is not None

        def can_undo() -> bool:
            return bool(session.document and session.document.can_undo)

        def can_redo() -> bool:
            return bool(session.document and session.document.can_redo)

        def can_compile() -> bool:
            return is_open() and not session.compilation.is_running

        def can_fix_all() -> bool:
            return is_open() and self.model.fixer.can_fix_all

        def fix_all() -> None:
            self.model.fixer.fix_all()

        def export() -> None:
            self.model.fixes.export()

        def view(index: int, title: str) -> Command:
            def show() -> None:
                self.toolbar.tabs.setCurrentIndex(index)

            return Command(f"view {title}", title, show, f"Ctrl+{index + 1}", is_open)

        return {
            "&File": [
                Command("new-window", "&New window", _start_another, Keys.New),
                Command("open", "&Open…", files.browse, Keys.Open, icon="folder-open-outline"),
                RecentMenu(self, files.recent, files.reopen),
                Command("plotter", "Plot a serial &port or recording", self._show_plotter),
                SEPARATOR,
                Command("save", "&Save", files.save, Keys.Save, is_open, "content-save-outline"),
                Command("save-as", "Save &as…", files.save_as, "Ctrl+Shift+S", is_open),
                SEPARATOR,
                Command("quit", "&Quit", self.close, "Ctrl+Q"),
            ],
            "&Edit": [
                Command("undo", "&Undo", session.undo, Keys.Undo, can_undo, "undo"),
                Command("redo", "&Redo", session.redo, Keys.Redo, can_redo, "redo"),
                SEPARATOR,
                Command("snapshot", "&Snapshot for the report…", camera.snapshot, "F8", is_open),
                Command(
                    "copy-pane", "&Copy pane for a slide", camera.copy, "Ctrl+Shift+C", is_open
                ),
                Command("save-pane", "Save &pane for a slide…", camera.save, "Shift+F8", is_open),
            ],
            "&Model": [
                Command("shapes", "Input &shapes…", files.edit_shapes, is_enabled=is_open),
                Command("reload", "&Reload", session.reload, "F5", is_open),
                SEPARATOR,
                Command("fix-all", "&Fix all", fix_all, "Ctrl+Shift+F", can_fix_all),
                Command("export", "&Export fixed ONNX…", export, "", is_open),
                Command("export-tflite", "Export int8 &TFLite…", files.export_tflite, "", is_open),
                SEPARATOR,
                Command("compile", "&Compile", self._compile, "Ctrl+B", can_compile),
                Command("report", "Re&port", self._show_report, "Ctrl+P", is_open),
            ],
            "&View": [
                *starmap(view, enumerate(TITLES)),
                SEPARATOR,
                Command("theme", "Switch &theme", _switch_theme, "Ctrl+T"),
                Command("reset-layout", "&Reset layout", self._reset_layout),
                SEPARATOR,
                Command("next-pane", "&Next pane", partial(self._focus_pane, 1), "F6"),
                Command("last-pane", "&Previous pane", partial(self._focus_pane, -1), "Shift+F6"),
            ],
            "&Help": [
                Command("keys", "&Keyboard shortcuts", self._show_keys, "F1"),
                Command("log", "&Log", self._show_log, "Ctrl+Shift+L"),
                Command("about", "&About NPU Workbench", lambda: AboutDialog(self).open()),
            ],
        }

    def _show_graph(self) -> None:
        self.go_to(self.model)
        self._refresh()
        # Otherwise the target picker has the keys, and an arrow would change the target.
        self.model.graph.canvas.setFocus()

    def _show_data_choice(self) -> None:
        self.go_to(self.quantize)
        self.quantize.bring_forward(self.quantize.settings)
        self.quantize.settings.calibration.choose.setFocus()

    def _compile(self) -> None:
        self.go_to(self.compile)
        self.compile.start()

    def _show_report(self) -> None:
        self.go_to(self.review)
        self.review.bring_forward(self.review.report)

    def _show_plotter(self) -> None:
        self.plotter.show()
        self.plotter.activateWindow()

    def _show_keys(self) -> None:
        for title in TITLES:  # Their panes have keys too.
            self.workspace(title)
        ShortcutsDialog(self).open()

    def _show_log(self) -> None:
        LogDialog(self, self.session.project).show()

    def _reset_layout(self) -> None:
        for workspace in map(self.workspace, TITLES):
            workspace.reset_layout()

    def _focus_pane(self, step: int) -> None:
        page = keyboard.panes_of(self._pages.currentWidget() or self.welcome)
        keyboard.focus_pane([self.toolbar, self.recovery, self.banners, *page], step)

    def _refresh(self) -> None:
        document = self.session.document
        name = f"{(document.path or document.project.model).name}[*] – " if document else ""
        self.setWindowTitle(f"{name}NPU Workbench")
        self.setWindowModified(bool(document and document.is_modified))
        self.summary.setVisible(document is not None)
        title = TITLES[self.toolbar.tabs.currentIndex()]
        self._pages.setCurrentWidget(self.workspace(title) if document else self.welcome)
        self.commands.refresh()

    def focusNextPrevChild(self, is_forward: bool) -> bool:
        if (leaving := self.focusWidget()) and not (leaving.isVisible() and leaving.isEnabled()):
            # No key was pressed: a control went away, and a ring elsewhere would only startle.
            return super().focusNextPrevChild(is_forward)
        keyboard.order_tabs(self)
        has_moved = super().focusNextPrevChild(is_forward)
        if has_moved and (focused := self.focusWidget()):
            keyboard.mark_focus(focused)
        return has_moved

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        if _dropped_file(event.mimeData()):
            event.acceptProposedAction()

    def dropEvent(self, event: QDropEvent) -> None:
        if self.session.project and (data := dropped_data(event.mimeData())):
            self._show_data_choice()
            self.quantize.settings.calibration.offer(data)
        elif name := _dropped_file(event.mimeData()):
            self.files.open(name)

    def closeEvent(self, event: QCloseEvent) -> None:
        event.setAccepted(self.files.may_discard())
        if event.isAccepted():
            remember("geometry", self.saveGeometry())
            for workspace in self._made:
                workspace.remember_layout()
            self.recovery.finish()
            self.session.close()


def _start_another() -> None:
    program, *arguments = window_command()
    QProcess.startDetached(program, arguments)


def _switch_theme() -> None:
    appearance().apply(DARK if appearance().theme is LIGHT else LIGHT)
    remember("theme", appearance().theme.name)


def _dropped_file(data: QMimeData) -> str:
    urls = data.urls()
    return urls[0].toLocalFile() if len(urls) == 1 else ""
