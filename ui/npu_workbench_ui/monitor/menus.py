"""Add, change, move and export plots."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from PySide6.QtCore import QObject, Qt
from PySide6.QtWidgets import (
    QFileDialog,
    QListWidget,
    QListWidgetItem,
    QMenu,
    QWidget,
    QWidgetAction,
)

from npu_workbench.api.live import export_csv
from npu_workbench.base.errors import InputError
from npu_workbench.live.scope.layout import choices_for, new_plot
from npu_workbench.project.monitor import MOST_PLOTS, Plot, PlotKind
from npu_workbench_ui.dialogs import ask_where, home_of
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.monitor.plots.scope import drawing_of
from npu_workbench_ui.monitor.sources.pane import RECORDINGS
from npu_workbench_ui.monitor.view import ScopeView
from npu_workbench_ui.session import Session

KINDS = {
    PlotKind.TRACES: "Traces",
    PlotKind.CLASSES: "Winning class",
    PlotKind.SPECTROGRAM: "Spectrogram",
    PlotKind.SPECTRUM: "Spectrum",
    PlotKind.SCORES: "Scores",
    PlotKind.TRANSFER: "Input against output",
    PlotKind.IMAGE: "Image",
}
_FORMATS = {".png": "Image", ".svg": "Vector image", ".csv": "Table"}
_OF_ONE_CHANNEL = (PlotKind.SPECTROGRAM, PlotKind.IMAGE)
_MOST_LISTED = 12


class PlotMenus(QObject):
    def __init__(self, session: Session, view: ScopeView, parent: QWidget) -> None:
        super().__init__(parent)
        self._session, self._view, self._parent = session, view, parent
        self.export = Job[Path](session.resident, "export plot")
        self.export.succeeded.connect(self._announce)
        self.export.failed.connect(lambda error: session.complained.emit(str(error)))

    def fill_for_all(self, menu: QMenu) -> None:
        view, past = self._view, self._view.frame.past
        for submenu in menu.findChildren(QMenu):
            submenu.deleteLater()
        menu.clear()
        for kind, title in KINDS.items():
            added = (*view.plots, new_plot(kind, past))
            can_add = len(added) <= MOST_PLOTS and bool(choices_for(kind, past))
            _add(menu, f"Add {title.lower()}", partial(view.lay_out, added), can_add)
        menu.addSeparator()
        for index, plot in enumerate(view.plots):
            self.fill_for(menu.addMenu(f"{index + 1}  {KINDS[plot.kind]}"), index)
        menu.addSeparator()
        _add(menu, "Lay out by role", partial(view.lay_out, ()))
        if view.monitor.reference:
            _add(menu, "Take the recording away", partial(view.edit, reference=None))
        else:
            _add(menu, "Lay a recording over the traces…", self._choose_reference)
        for suffix in (".png", ".svg"):
            save = partial(self._save, view.plots, suffix)
            _add(menu, f"Export all as {suffix[1:].upper()}…", save, bool(view.plots))

    def fill_for(self, menu: QMenu, index: int) -> None:
        view, plots = self._view, self._view.plots
        channels = QWidgetAction(menu)
        channels.setDefaultWidget(_ChannelList(view, index))
        menu.addAction(channels)
        menu.addSeparator()
        others = [*plots[:index], *plots[index + 1 :]]
        for title, place in (("Move up", index - 1), ("Move down", index + 1)):
            moved = (*others[:place], plots[index], *others[place:])
            _add(menu, title, partial(view.lay_out, moved), 0 <= place < len(plots))
        _add(menu, "Remove", partial(view.lay_out, others), bool(others))
        menu.addSeparator()
        for suffix in _FORMATS:
            _add(menu, f"Export as {suffix[1:].upper()}…", partial(self._save_one, index, suffix))

    def _choose_reference(self) -> None:
        folder = str(home_of(self._session.document))
        if name := QFileDialog.getOpenFileName(self._parent, "Lay over", folder, RECORDINGS)[0]:
            self._view.edit(reference=Path(name).resolve())

    def _save_one(self, index: int, suffix: str) -> None:
        self._save(self._view.plots[index : index + 1], suffix)

    def _save(self, plots: Sequence[Plot], suffix: str) -> None:
        frame = self._view.frame  # as it is now, not when the dialog closes
        start = home_of(self._session.document) / f"monitor{suffix}"
        chosen = ask_where(self._session, self._parent, "Export", start, {suffix: _FORMATS[suffix]})
        if not (chosen and plots):
            return
        path = chosen.resolve()
        if suffix == ".csv":
            self.export.start(None, partial(export_csv, plots[0], frame.cropped(plots[0]), path))
            return
        try:
            drawing_of(plots, frame).save(path)
        except InputError as error:
            self._session.complained.emit(str(error))
        else:
            self._announce(path)

    def _announce(self, path: Path) -> None:
        self._session.noticed.emit(f"Exported to {path}.")


class _ChannelList(QListWidget):
    """Unlike a menu's own entries, it stays open while several are ticked."""

    def __init__(self, view: ScopeView, index: int) -> None:
        super().__init__()
        self.setTextElideMode(Qt.TextElideMode.ElideMiddle)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.setAccessibleName("Channels")
        self._view, self._index = view, index
        plot = view.plots[index]
        self.addItems(
            list(dict.fromkeys([*choices_for(plot.kind, view.frame.past), *plot.channels]))
        )
        self._tick(plot)
        self.setFixedHeight(self.sizeHintForRow(0) * min(max(self.count(), 1), _MOST_LISTED) + 4)
        self.itemChanged.connect(self._assign)

    def _assign(self, item: QListWidgetItem) -> None:
        plots = list(self._view.plots)
        if self._index >= len(plots):
            return
        plot, is_ticked = plots[self._index], item.checkState() is Qt.CheckState.Checked
        kept = (
            [] if plot.kind in _OF_ONE_CHANNEL else [n for n in plot.channels if n != item.text()]
        )
        plots[self._index] = Plot(plot.kind, (*kept, *[item.text()] * is_ticked))
        self._tick(plots[self._index])
        self._view.lay_out(plots)

    def _tick(self, plot: Plot) -> None:
        self.blockSignals(True)
        for item in map(self.item, range(self.count())):
            is_shown = item.text() in plot.channels
            item.setCheckState(Qt.CheckState.Checked if is_shown else Qt.CheckState.Unchecked)
        self.blockSignals(False)


def _add(menu: QMenu, title: str, act: Callable[[], object], is_enabled: bool = True) -> None:
    action = menu.addAction(title)
    action.setEnabled(is_enabled)
    action.triggered.connect(lambda: act())
