"""Which of the stream's channels the model takes."""

from npu_workbench.live.signals import MOST_ELEMENTS, Role
from npu_workbench_ui.monitor.capture import Capture
from npu_workbench_ui.monitor.fields import edit_within
from npu_workbench_ui.session import Session
from npu_workbench_ui.widgets import (
    STRETCH,
    ComboBox,
    ElidedLabel,
    Panel,
    button,
    column,
    form,
    label,
    row,
)

_NONE = "–"
_TITLE_WIDTH = 76


class InputsForm(Panel):
    def __init__(self, session: Session, capture: Capture) -> None:
        self._session, self._capture, self._form = session, capture, form()
        self.boxes: list[ComboBox] = []
        self._offered: list[str] = []
        self._shown: object = None
        self.in_order = button("Take in order", self._take_in_order, "link")
        self.by_name = button("Match by name", lambda: self._assign([]), "link")
        heading = row(label("Model inputs", "strong"), STRETCH, self.in_order, self.by_name)
        super().__init__(column(heading, self._form))
        self.hide()
        for signal in (capture.received, capture.changed):
            signal.connect(self._refresh)

    def _assign(self, channels: list[str]) -> None:
        while channels and not channels[-1]:
            channels.pop()
        edit_within(self._session, "monitor", inputs=tuple(channels))

    def _take_in_order(self) -> None:
        if feed := self._capture.history.past.feed:
            self._assign(self._offered[: len(feed.columns)])

    def _take_chosen(self) -> None:
        self._assign([box.currentData() for box in self.boxes])

    def _refresh(self) -> None:
        past, project = self._capture.history.past, self._session.project
        feed, assigned = past.feed, project.monitor.inputs if project else ()
        key = feed and (feed.columns, feed.channels, assigned, tuple(past.series))
        if key == self._shown:
            return
        self._shown = key
        self.setVisible(feed is not None)
        if feed is None:
            return
        roles = (Role.INPUT, Role.OTHER)
        self._offered = [name for name, each in past.series.items() if each.channel.role in roles]
        can_grow = not feed.is_counted and len(feed.columns) < min(
            MOST_ELEMENTS, len(self._offered)
        )
        self._fill([*feed.columns, *["Another"] * can_grow], feed.channels or assigned)
        self.in_order.setVisible(not (feed.channels or assigned))
        self.by_name.setVisible(bool(assigned))

    def _fill(self, titles: list[str], chosen: tuple[str, ...]) -> None:
        """Rows are used again, since one of them may be in the middle of a click."""
        while len(self.boxes) < len(titles):
            self.boxes.append(box := ComboBox())
            box.activated.connect(self._take_chosen)
            self._form.addRow(caption := ElidedLabel(), box)
            caption.setFixedWidth(_TITLE_WIDTH)
        for index, box in enumerate(self.boxes):
            title, name = [*titles[index:], ""][0], [*chosen[index : len(titles)], ""][0]
            self._form.setRowVisible(box, bool(title))
            if isinstance(shown := self._form.labelForField(box), ElidedLabel):
                shown.setText(title)
            box.setAccessibleName(f"Channel for {title}")
            box.clear()
            for each in dict.fromkeys(["", *self._offered, name]):
                box.addItem(each or _NONE, each)
            box.setCurrentIndex(box.findData(name))
