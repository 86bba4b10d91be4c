"""The models and projects that were open last, in any window."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import msgspec
from PySide6.QtCore import QObject, Signal
from PySide6.QtWidgets import QMenu, QWidget

from npu_workbench.targets.catalog import TARGETS
from npu_workbench_resources import EXAMPLES
from npu_workbench_ui.dialogs import short_path
from npu_workbench_ui.preferences import recall_text, remember
from npu_workbench_ui.session import Session

MOST_RECENT = 9
_KEY = "recent"


class Recent(msgspec.Struct, frozen=True):
    source: str
    target: str
    """A bare ONNX file opens on the target that it had last."""

    @property
    def name(self) -> str:
        return Path(self.source).name

    @property
    def folder(self) -> str:
        return short_path(Path(self.source).parent)


class RecentFiles(QObject):
    changed = Signal()

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._session = session
        self._noted: Recent | None = None
        session.opened.connect(self._note)
        session.changed.connect(self._note_if_new)

    @property
    def entries(self) -> list[Recent]:
        """The newest first."""
        try:
            stored = msgspec.json.decode(recall_text(_KEY), type=list[Recent])
        except msgspec.DecodeError:
            return []
        targets = {target.name for target in TARGETS}
        return [entry for entry in stored if entry.target in targets]

    def forget(self, source: str) -> None:
        self._keep(self._all_but(source))

    def clear(self) -> None:
        self._keep([])

    def _current(self) -> Recent | None:
        if not (document := self._session.document):
            return None
        path = document.path or document.project.model
        # A name that is not valid Unicode could not be stored.
        is_listed = not path.is_relative_to(EXAMPLES) and _is_unicode(str(path))
        return Recent(str(path), document.project.target) if is_listed else None

    def _note_if_new(self) -> None:
        if self._current() != self._noted:
            self._note()

    def _note(self) -> None:
        self._noted = self._current()
        if self._noted:
            self._keep([self._noted, *self._all_but(self._noted.source)])

    def _all_but(self, source: str) -> list[Recent]:
        return [entry for entry in self.entries if entry.source != source]

    def _keep(self, entries: list[Recent]) -> None:
        remember(_KEY, msgspec.json.encode(entries[:MOST_RECENT]).decode())
        self.changed.emit()


class RecentMenu(QMenu):
    def __init__(
        self, parent: QWidget, recent: RecentFiles, reopen: Callable[[Recent], object]
    ) -> None:
        super().__init__("Open &recent", parent)
        self._recent, self._reopen = recent, reopen
        self.aboutToShow.connect(self._fill)

    def _fill(self) -> None:
        self.clear()
        entries = self._recent.entries
        for number, entry in enumerate(entries, 1):
            title = f"{entry.name}  –  {entry.folder}".replace("&", "&&")
            self.addAction(f"&{number}  {title}", partial(self._reopen, entry))
        self.addSeparator()
        self.addAction("&Clear the list", self._recent.clear).setEnabled(bool(entries))


def _is_unicode(text: str) -> bool:
    return text == text.encode(errors="replace").decode()
