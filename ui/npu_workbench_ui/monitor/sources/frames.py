"""Describe binary frames: their framing, their fields, and a hex view that shows both at work."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import Any, get_args

import msgspec
from PySide6.QtCore import (
    QModelIndex,
    QPersistentModelIndex,
    QSignalBlocker,
    Qt,
)
from PySide6.QtGui import QColor, QShowEvent
from PySide6.QtWidgets import (
    QApplication,
    QComboBox,
    QInputDialog,
    QLineEdit,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTreeWidgetItem,
    QWidget,
)

from npu_workbench.api.live import describe_frames
from npu_workbench.data.preprocessing import number_in
from npu_workbench.live.protocols.binary.checksums import CHECKSUMS
from npu_workbench.live.protocols.binary.fitting import without_sync_fields
from npu_workbench.live.protocols.binary.preview import hex_rows
from npu_workbench.live.signals import MOST_RAW_BYTES, Block
from npu_workbench.project.connections import PortConnection
from npu_workbench.project.frames import (
    LONGEST_FRAME,
    ByteOrder,
    FieldRole,
    FieldType,
    FrameField,
    FrameLayout,
)
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.jobs import Job
from npu_workbench_ui.monitor.capture import Capture
from npu_workbench_ui.monitor.fields import ConnectionFields, edit_within
from npu_workbench_ui.monitor.sources.hex_view import HexView, colour_of
from npu_workbench_ui.monitor.view import ScopeView
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import GAP, TIGHT
from npu_workbench_ui.widgets import FLUSH_RIGHT, ElidedLabel, Panel, button, column, flat_list, row

_FRAMINGS = {"sync": "Sync bytes", "cobs": "COBS", "slip": "SLIP"}
_LENGTHS = {
    "samples": "Samples",
    "sample bytes": "Bytes of the samples",
    "payload": "Bytes up to the checksum",
    "rest": "Bytes that follow",
    "frame": "Bytes of the frame",
}
_COLUMNS = {
    "name": 110,
    "type": 66,
    "role": 78,
    "byte_order": 54,
    "scale": 62,
    "offset": 54,
    "unit": 44,
}
_CHOICES = {
    "type": get_args(FieldType),
    "role": get_args(FieldRole),
    "byte_order": get_args(ByteOrder),
}
_HEADERS = ("Field", "Type", "Role", "Order", "Scale", "Offset", "Unit", "Latest")
_TABLE_WIDTH = 570
_Index = QModelIndex | QPersistentModelIndex


def _change(session: Session, capture: Capture, **changes: Any) -> None:
    """An edit by hand settles a draft, as far as the bytes have completed it."""
    table = msgspec.to_builtins(capture.frames) | {"draft": False} | changes
    try:
        frames = msgspec.convert(table, FrameLayout, strict=False)
    except msgspec.ValidationError as error:
        advice = "Give up to 8 bytes in hexadecimal, as in AA 55." if "sync" in changes else error
        session.complained.emit(f"The frames cannot be described so. {advice}")
        session.changed.emit()  # so that the control shows the project's value again
    else:
        edit_within(session, "monitor.connection", frames=frames)


class FramesForm(ConnectionFields):
    def __init__(self, session: Session, capture: Capture) -> None:
        super().__init__(session, PortConnection, "frames")
        self._capture, self.sync = capture, QLineEdit(placeholderText="AA 55")
        self.choice("framing", "Framing", _FRAMINGS)
        self.add("sync", "Sync", self.sync, "The bytes before the fields, in hexadecimal")
        samples = self.number("samples", "Samples", (0, LONGEST_FRAME), tip="In each frame")
        samples.setSpecialValueText("Any number")
        self.switch("planar", "An array a field", "As x[8], y[8], and not as 8 pairs of x and y")
        self.choice("length_counts", "Length in", _LENGTHS)
        self.number("counter_step", "Counter step", (1, 2**31 - 1), tip="From frame to frame")
        self.choice("checksum", "Checksum", {})
        tip = "The first that it covers, counted from 0 with the sync bytes"
        self.number("checked_from", "From byte", (0, LONGEST_FRAME), tip=tip)
        self.sync.editingFinished.connect(self._set_sync)
        capture.changed.connect(self._show_relevant)

    def change(self, field: str, value: object) -> None:
        if self._is_chosen:
            _change(self._session, self._capture, **{field: value})

    def _set_sync(self) -> None:
        if self.sync.isModified():
            self.sync.setModified(False)
            frames, typed = self._capture.frames, self.sync.text().upper().replace("0X", "")
            sync, fields = " ".join(typed.replace(",", " ").split()), without_sync_fields(frames)
            changes = {"sync": sync, "fields": msgspec.to_builtins(fields), "draft": frames.draft}
            if self._is_chosen:
                _change(self._session, self._capture, **changes)

    def _show_relevant(self) -> None:
        frames = self._capture.frames
        check, has_samples = frames.field("checksum"), bool(frames.field("sample"))
        self.offer(
            "checksum", {n: n for n, (size, _) in CHECKSUMS.items() if check and size == check.size}
        )
        if not self.sync.isModified():
            self.sync.setText(frames.sync)
        needs = {
            "samples": has_samples,
            "planar": sum(field.role == "sample" for field in frames.fields) > 1,
            "length_counts": has_samples and not frames.samples and frames.framing == "sync",
            "counter_step": frames.field("counter"),
            "checksum": check,
            "checked_from": check,
        }
        self.hide_only([field for field, is_needed in needs.items() if not is_needed])


class FramesPane(Panel):
    def __init__(self, session: Session, capture: Capture, view: ScopeView) -> None:
        self._session, self._capture, self._view = session, capture, view
        self._bytes = b""
        """They outlast a change of the description, so that its effect shows at once."""
        self._listed: object = None
        self.table, self.hex, self.state = flat_list(*_HEADERS), HexView(), ElidedLabel("muted")
        self.table.setItemDelegate(_FieldEditor(self.table))
        self.table.setFixedWidth(_TABLE_WIDTH)
        self.table.headerItem().setTextAlignment(len(_COLUMNS), FLUSH_RIGHT)
        self.table.header().setMinimumSectionSize(40)
        for place, width in enumerate((*_COLUMNS.values(), 60)):
            self.table.setColumnWidth(place, width)
        self.paste = button("Paste C struct…", self._ask_for_struct, "primary")
        self.fit = button("Find framing", lambda: _change(session, capture, draft=True))
        self.fit.setToolTip("Look for the framing, the sync bytes and the checksum in the stream")
        self.add, self.remove = button("Add field", self._add), button("Remove", self._remove)
        bar = row(self.paste, self.add, self.remove, self.fit, self.state)
        bar.setStretch(4, 1)
        bar.setContentsMargins(GAP, TIGHT, GAP, TIGHT)
        super().__init__(column(bar, row(self.table, self.hex), spacing=0))
        self._parsing = Job[FrameLayout](session.resident, "struct")
        self._parsing.succeeded.connect(self._adopt)
        self._parsing.failed.connect(lambda error: session.complained.emit(str(error)))
        self.table.itemChanged.connect(self._edit, Qt.ConnectionType.QueuedConnection)
        capture.received.connect(self._keep)
        for signal in (capture.changed, view.ticked, appearance().changed):
            signal.connect(self._refresh)

    def _ask_for_struct(self) -> None:
        copied = QApplication.clipboard().text()
        hint = "The struct that the firmware sends, with the types and #defines that it uses:"
        text, is_given = QInputDialog.getMultiLineText(
            self, "Paste C struct", hint, copied if "struct" in copied else ""
        )
        if is_given:
            self._parsing.start(None, partial(describe_frames, text))

    def _adopt(self, frames: FrameLayout) -> None:
        if isinstance(self._capture.connection, PortConnection):
            edit_within(self._session, "monitor.connection", frames=frames)

    def _set_fields(self, fields: Sequence[object]) -> None:
        is_draft = self._capture.frames.draft
        _change(self._session, self._capture, fields=msgspec.to_builtins(fields), draft=is_draft)

    def _add(self) -> None:
        fields = list(self._capture.frames.fields)
        place = self.table.currentIndex().row() + 1 or len(fields)
        fields.insert(place, FrameField(f"field {len(fields) + 1}", "int16"))
        self._set_fields(fields)
        self.table.setCurrentIndex(self.table.model().index(place, 0))

    def _remove(self) -> None:
        place = self.table.currentIndex().row()
        self._set_fields([f for at, f in enumerate(self._capture.frames.fields) if at != place])

    def _edit(self, item: QTreeWidgetItem, place: int) -> None:
        fields = [msgspec.structs.asdict(field) for field in self._capture.frames.fields]
        key, text = list(_COLUMNS)[place], item.text(place).strip()
        with suppress(ValueError):  # A scale may be a quotient, such as 1/16384.
            text = repr(number_in(text)) if key in ("scale", "offset") else text
        fields[self.table.indexOfTopLevelItem(item)][key], self._listed = text, None
        self._set_fields(fields)

    def _keep(self, block: Block) -> None:
        if not self._view.is_paused:
            self._bytes = (self._bytes + block.raw)[-MOST_RAW_BYTES:]

    def _refresh(self) -> None:
        if not self.isVisible():
            return
        frames, theme = self._capture.frames, appearance().theme
        rows = hex_rows(frames, self._bytes, self.hex.room)
        self.hex.show_rows(rows, frames)
        self.fit.setEnabled(not (frames.draft or frames.flaw))
        self.remove.setEnabled(bool(frames.fields))
        seeking = "Looking for the framing and the checksum in the bytes…"
        self.state.setText(
            seeking
            if frames.draft
            else ""
            if not frames.fields
            else "Double-click a cell to change it."
        )
        latest = next((each.values for each in reversed(rows) if each.values), ())
        with QSignalBlocker(self.table):
            if self._listed != (frames.fields, theme):
                self._listed = frames.fields, theme
                self._list(frames)
            for index, field in enumerate(frames.fields):
                value = latest[index] if latest else None
                if item := self.table.topLevelItem(index):
                    item.setText(len(_COLUMNS), _value_text(field, value))

    def showEvent(self, event: QShowEvent) -> None:
        super().showEvent(event)
        self._refresh()

    def _list(self, frames: FrameLayout) -> None:
        while self.table.topLevelItemCount() > len(frames.fields):
            self.table.takeTopLevelItem(len(frames.fields))
        for index, field in enumerate(frames.fields):
            item = self.table.topLevelItem(index) or QTreeWidgetItem(self.table)
            item.setFlags(item.flags() | Qt.ItemFlag.ItemIsEditable)
            item.setData(0, Qt.ItemDataRole.DecorationRole, QColor(colour_of(index, frames)))
            item.setTextAlignment(len(_COLUMNS), FLUSH_RIGHT)
            for place, key in enumerate(_COLUMNS):
                value = getattr(field, key)
                item.setText(place, value if isinstance(value, str) else f"{value:.10g}")


def _value_text(field: FrameField, value: float | None) -> str:
    if value is None:
        return "–"
    if field.role == "checksum":
        return f"{int(value):0{2 * field.size}X}"
    return f"{value * field.scale + field.offset:.6g}"


class _FieldEditor(QStyledItemDelegate):
    def createEditor(self, parent: QWidget, option: QStyleOptionViewItem, index: _Index) -> QWidget:
        if index.column() == len(_COLUMNS):
            return None  # type: ignore[return-value]
        if not (choices := _CHOICES.get(list(_COLUMNS)[index.column()])):
            return super().createEditor(parent, option, index)
        box = QComboBox(parent)
        box.addItems(choices)
        box.setMinimumWidth(box.sizeHint().width())
        box.activated.connect(lambda: self.commitData.emit(box))
        box.activated.connect(lambda: self.closeEditor.emit(box))
        return box
