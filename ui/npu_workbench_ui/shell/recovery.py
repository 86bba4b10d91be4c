"""Unsaved edits are kept on disk as they are made, and offered again after a crash.

Each window holds a lock on its own draft. A draft whose lock can be taken has lost its window.
"""

import json
import logging
import time
from contextlib import suppress
from pathlib import Path
from uuid import uuid4

import msgspec
from PySide6.QtCore import QLockFile

from npu_workbench.base.disk import replacing
from npu_workbench.base.errors import InputError
from npu_workbench.project.attachments import own_folder
from npu_workbench.project.project import Project
from npu_workbench_ui.session import Session
from npu_workbench_ui.shell.files import Files
from npu_workbench_ui.widgets import Banner, button

_log = logging.getLogger(__name__)


class Draft(msgspec.Struct, frozen=True):
    path: Path | None
    saved: Project
    edited: Project
    time: str


class _Slot:
    """The file of one draft, and its lock."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._lock = QLockFile(str(path.with_suffix(".lock")))
        self._lock.setStaleLockTime(0)  # Stale once its process has ended, and never by age.

    def claim(self) -> bool:
        return self._lock.isLocked() or self._lock.tryLock(0)

    def read(self) -> Draft:
        table = json.loads(self.path.read_bytes())
        return msgspec.convert(table, Draft, dec_hook=lambda _, text: Path(text))

    def write(self, draft: Draft) -> None:
        with replacing(self.path) as file:
            self.claim()
            file.write_text(json.dumps(msgspec.to_builtins(draft, enc_hook=str)), encoding="ascii")

    def release(self) -> None:
        self._lock.unlock()

    def discard(self) -> None:
        with suppress(OSError):
            self.path.unlink()
        self.release()


class Recovery(Banner):
    """Keeps this window's draft, and offers those of lost windows one after another."""

    def __init__(self, session: Session, files: Files) -> None:
        self.recover = button("Recover", self._recover, "primary")
        self.discard = button("Discard", self._drop_offer)
        self.later = button("Not now", self._withdraw)
        super().__init__("notice", self.recover, self.discard, self.later)
        self._session, self._files = session, files
        self._folder = own_folder() / "recovery"
        self._own = _Slot(self._folder / f"{uuid4().hex}.json")
        self._offer: tuple[_Slot, Draft] | None = None
        session.changed.connect(self._keep_edits)
        self._offer_next()

    def finish(self) -> None:
        """The window is closing, and the user has had their say about its edits."""
        self._own.discard()
        self._withdraw()

    def _keep_edits(self) -> None:
        document = self._session.document
        if not (document and document.is_modified):
            self._own.discard()
            return
        now = time.strftime("%Y-%m-%d %H:%M")
        try:
            self._own.write(Draft(document.path, document.saved, document.project, now))
        except InputError as error:
            _log.warning("Edits would not survive a crash. %s", error)
            return
        # An offered draft goes only now, when its edits are open and safe in this window's.
        if self._offer and self._offer[1].saved is document.saved:
            self._drop_offer()

    def _offer_next(self) -> None:
        for slot in map(_Slot, sorted(self._folder.glob("*.json"))):
            if not slot.claim():
                continue
            try:
                draft = slot.read()
            except (OSError, ValueError) as error:
                _log.warning("The edits in %s cannot be recovered: %s", slot.path, error)
                slot.release()
                continue
            self._offer = slot, draft
            name = (draft.path or draft.edited.model).name
            self.say(f"A window ended with unsaved changes to {name}, last edited {draft.time}.")
            return

    def _recover(self) -> None:
        draft = self._offer[1] if self._offer else None
        if draft and self._files.switch_to(draft.saved, draft.path):
            self._session.open_amended(draft.edited)

    def _drop_offer(self) -> None:
        if self._offer:
            self._offer[0].discard()
        self._withdraw()
        self._offer_next()

    def _withdraw(self) -> None:
        if self._offer:
            self._offer[0].release()
        self._offer = None
        self.say("")
