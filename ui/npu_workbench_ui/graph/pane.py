"""The graph with its tools, minimap and legend."""

from collections.abc import Callable, Iterable
from functools import partial

from PySide6.QtCore import QPoint, Qt, Signal
from PySide6.QtGui import QAction, QGuiApplication, QKeySequence
from PySide6.QtWidgets import QComboBox, QMenu, QToolButton, QWidget

from npu_workbench_ui.appearance import ThemedIcon
from npu_workbench_ui.graph import navigation
from npu_workbench_ui.graph.canvas import ZOOM_STEP, Canvas
from npu_workbench_ui.graph.drawing.colourings import COLOURINGS
from npu_workbench_ui.graph.drawing.export import Framing, drawing_of
from npu_workbench_ui.graph.drawing.legend import Legend
from npu_workbench_ui.graph.drawing.picture import Picture
from npu_workbench_ui.graph.export_dialog import ExportDialog, part_in_sight
from npu_workbench_ui.graph.menu import context_menu
from npu_workbench_ui.graph.minimap import Minimap
from npu_workbench_ui.graph.navigation import SearchField
from npu_workbench_ui.graph.netron import NetronLauncher
from npu_workbench_ui.graph.strip import NetworkStrip
from npu_workbench_ui.graph.viewer import Viewer
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, TIGHT
from npu_workbench_ui.widgets import (
    STRETCH,
    Banner,
    Panel,
    Placeholder,
    button,
    column,
    row,
    tooltip,
)

_SIMPLIFIED = (
    "Part of this graph was too tangled to lay out in time, and is shown in plain rows. "
    "Collapsing blocks will help."
)


class GraphPane(Panel):
    """`colouring` is a key of COLOURINGS. A compact pane fits a width of 450 pixels."""

    changed = Signal()
    """`is_ready` or `error` may have changed."""

    def __init__(
        self, session: Session, colouring: str = "placement", compact: bool = False
    ) -> None:
        super().__init__()
        self.setAccessibleName("Graph")
        self.canvas = Canvas()
        self.viewer = Viewer(session, self.canvas, colouring, self if compact else None)
        self.minimap = Minimap(self.canvas, 44 if compact else 72)
        self.strip, self.legend = NetworkStrip(self.viewer), Legend()
        self.netron = NetronLauncher(session, self)
        self.search = SearchField(self.viewer)
        self.views = self._view_picker(compact)
        self.colourings = self._colouring_picker()
        self.trail = Banner("strip", button("Back", self.viewer.leave, icon="arrow-left"))
        self.notice = Banner("notice")
        self._explained: Picture | None = None
        drawing = column(
            row(self.canvas, self.minimap, spacing=0), self.strip, self.legend, spacing=0
        )
        drawing.setStretch(0, 1)
        self.retry = button("Try again", self.viewer.try_again)
        self.placeholder = Placeholder(Panel(drawing), self.retry)
        layout = column(self._tools(compact), self.trail, self.notice, self.placeholder, spacing=0)
        layout.setStretchFactor(self.placeholder, 1)
        self.setLayout(layout)
        self._add_keys()
        self.canvas.menu_wanted.connect(self._show_menu)
        self.viewer.changed.connect(self._refresh)
        session.selection_changed.connect(self.minimap.update)
        self._refresh()

    @property
    def is_ready(self) -> bool:
        """Whether the layout for the current inspection has arrived."""
        return self.viewer.is_ready

    @property
    def error(self) -> Exception | None:
        """Why it never will."""
        return self.viewer.error

    @property
    def picture(self) -> Picture:
        """What is shown, for `export_graph`. The pane must be ready."""
        assert self.canvas.picture
        return self.canvas.picture

    def show_fixable(self, indices: Iterable[int]) -> None:
        self.viewer.show_fixable(indices)

    def ask_to_export(self) -> None:
        if self.canvas.picture:
            ExportDialog(self.viewer).open()

    def copy_view(self) -> None:
        if picture := self.canvas.picture:
            drawing = drawing_of(picture, Framing(part_in_sight(self.canvas)))
            QGuiApplication.clipboard().setImage(drawing.image())

    def _view_picker(self, compact: bool) -> QComboBox:
        picker = QComboBox()
        titles = ["File", "Target"] if compact else ["File as written", "As the target runs it"]
        picker.addItems(["Overview", *titles])
        picker.setToolTip(tooltip("The overview (O), or every node of the file or the target (V)"))
        picker.activated.connect(self._show_view)
        return picker

    def _show_view(self, index: int) -> None:
        if index:
            self.viewer.show_as_run(index == 2)
        else:
            self.viewer.show_overview()

    def _colouring_picker(self) -> QComboBox:
        picker = QComboBox()
        picker.setToolTip("Colour by")
        for key, colouring in COLOURINGS.items():
            picker.addItem(colouring.title, key)
        picker.activated.connect(lambda index: self.viewer.colour_by(picker.itemData(index)))
        return picker

    def _tools(self, compact: bool) -> QWidget:
        canvas = self.canvas
        next_refusal = partial(navigation.next_refusal, self.viewer, 1)
        self._next_refusal = self._key("Next fallback", next_refusal, "N")
        self._key("Zoom out", partial(canvas.zoom_by, 1 / ZOOM_STEP), "-")
        self._key("Zoom in", partial(canvas.zoom_by, ZOOM_STEP), "+", "=")
        actions = {
            "debug-step-over": self._next_refusal,
            "fit-to-screen-outline": self._key("Fit the whole graph", canvas.fit, "F"),
        }
        buttons = [_tool_button(action, icon) for icon, action in actions.items()]
        self.search.setMaximumWidth(260)
        tools = row(self.views, self.colourings, self.search, STRETCH, spacing=TIGHT)
        tools.setStretchFactor(self.search, 1)
        tools.setContentsMargins(GAP, TIGHT, GAP, TIGHT)
        for each in buttons[-1:] if compact else buttons:
            tools.addWidget(each)
        tools.addWidget(self._sharing_button())
        return Panel(tools, role="strip")

    def _sharing_button(self) -> QToolButton:
        self.sharing = QMenu(self)
        self.sharing.addAction(self._key("Export…", self.ask_to_export, "Ctrl+Shift+E"))
        self.sharing.addAction(self._key("Copy the view as an image", self.copy_view, "Ctrl+C"))
        self.sharing.addMenu(self.netron.menu)
        made = QToolButton(popupMode=QToolButton.ToolButtonPopupMode.InstantPopup)
        made.setToolTip("Export, or open in Netron")
        made.setStyleSheet("QToolButton::menu-indicator { image: none; }")
        made.setMenu(self.sharing)
        ThemedIcon(made, "export-variant")
        return made

    def _show_menu(self, place: QPoint) -> None:
        menu = context_menu(self.viewer)
        menu.addSeparator()
        menu.addActions(self.sharing.actions())
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        menu.popup(place)

    def _add_keys(self) -> None:
        viewer, canvas = self.viewer, self.canvas
        self._key("Producer", partial(navigation.follow_edge, viewer, False), "Up")
        self._key("Consumer", partial(navigation.follow_edge, viewer, True), "Down")
        self._key("Left", partial(navigation.step_sideways, viewer, -1), "Left")
        self._key("Right", partial(navigation.step_sideways, viewer, 1), "Right")
        self._key("Previous fallback", partial(navigation.next_refusal, viewer, -1), "Shift+N")
        self._key("Go to the input", canvas.go_to_start, "Home")
        self._key("Actual size", lambda: canvas.zoom_by(1 / canvas.zoom), "0")
        self._key(
            "Other view", lambda: self._show_view(2 if self.views.currentIndex() == 1 else 1), "V"
        )
        self._key("Overview", viewer.show_overview, "O")
        self._key("Trace upstream", partial(viewer.trace, False), "Shift+Up")
        self._key("Trace downstream", partial(viewer.trace, True), "Shift+Down")
        self._key("Look inside", self._activate_current, "Return", "Enter")
        self._key("Collapse the selection", viewer.collapse_selection, "C")
        self._key("Back", viewer.leave, "Backspace")
        self._key("Select nothing", partial(viewer.pick, []), "Esc")
        self.addAction(self._key("Find", self.search.begin, "Ctrl+F", "/"))

    def _key(self, title: str, act: Callable[[], object], *keys: str) -> QAction:
        action = QAction(title, self.canvas, toolTip=f"{title} ({keys[0]})")
        action.setShortcuts([QKeySequence(key) for key in keys])
        action.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
        action.triggered.connect(lambda: act())
        self.canvas.addAction(action)
        return action

    def _activate_current(self) -> None:
        if self.viewer.current is not None:
            self.viewer.activate(self.viewer.current)

    def _refresh(self) -> None:
        viewer, picture = self.viewer, self.canvas.picture
        self.views.setCurrentIndex(0 if viewer.view.overview else 1 + viewer.view.as_run)
        self.minimap.setHidden(viewer.view.is_overview)
        self.colourings.setCurrentIndex(self.colourings.findData(viewer.colouring))
        bodies = " / ".join(name for _, name in viewer.view.body)
        self.trail.say(bodies and f"Inside {bodies}. These nodes share their owner's placement.")
        self.notice.say(picture and picture.diagram.geometry.is_simplified and _SIMPLIFIED)
        self.retry.setVisible(viewer.error is not None)
        if viewer.error:
            self.placeholder.say(f"The graph was not laid out. {viewer.error}")
        elif viewer.session.project is None:
            self.placeholder.say("Open a model to see its graph.")
        else:
            self.placeholder.say("" if picture else "Laying out the graph…")
        if picture and picture is not self._explained:
            self._explained = picture
            self.legend.explain(picture)
            self.minimap.update()
            self._next_refusal.setEnabled(bool(picture.diagram.refusals))
        self.changed.emit()


def _tool_button(action: QAction, icon: str) -> QToolButton:
    ThemedIcon(action, icon)
    made = QToolButton()
    made.setDefaultAction(action)
    return made
