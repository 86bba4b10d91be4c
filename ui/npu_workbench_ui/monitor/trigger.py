"""The trigger's controls."""

from npu_workbench.live.framing import Frame
from npu_workbench.live.measuring import Measures, measure
from npu_workbench.project.monitoring import LARGEST_LEVEL
from npu_workbench_ui.monitor.fields import Fields, edit_within
from npu_workbench_ui.monitor.view import ScopeView
from npu_workbench_ui.session import Session
from npu_workbench_ui.widgets import ScrollingPanel, label

_EDGES = {"rising": "Rising", "falling": "Falling", "either": "Either"}


class _TriggerFields(Fields):
    def __init__(self, session: Session, view: ScopeView) -> None:
        super().__init__(session, "monitor.trigger")
        self._view = view

    def change(self, field: str, value: object) -> None:
        """A channel that never crosses the level brings one of its own, in the same edit."""
        changes, frame = {field: value}, self._view.frame
        found = _levels_of(str(value), frame) if field == "channel" else None
        if found and not found.least < frame.trigger.level < found.most:
            middle = float(f"{(found.least + found.most) / 2:.4g}")
            changes["level"] = min(max(middle, -LARGEST_LEVEL), LARGEST_LEVEL)
        edit_within(self._session, self._path, **changes)


def _levels_of(channel: str, frame: Frame) -> Measures | None:
    series = frame.past.series.get(channel)
    return measure(series.between(frame.start, frame.end)) if series else None


class TriggerPane(ScrollingPanel):
    def __init__(self, session: Session, view: ScopeView) -> None:
        self._view, self._fields = view, _TriggerFields(session, view)
        self._fields.choice("channel", "Channel", {"": "None"})
        self._fields.number("level", "Level", tip="Or drag its line in the plot.")
        self._fields.choice("edge", "Edge", _EDGES)
        self._fields.number("pre_roll", "Pre-roll", (0.0, 100.0), "%", "Of the span")
        self._fields.switch("single", "Single", "Pause at the first edge. Resume arms it again.")
        self.state = label(role="muted", wrap=True)
        super().__init__(self._fields, self.state)
        view.rearranged.connect(self._list_channels)
        view.ticked.connect(self._refresh)

    def _list_channels(self) -> None:
        self._fields.offer("channel", {"": "None"} | {n: n for n in self._view.frame.past.series})

    def _refresh(self) -> None:
        frame = self._view.frame
        if not frame.trigger.channel:
            self.state.setText("Choose a channel, and the plots hold still at its edges.")
        elif frame.triggered_at is None:
            found = _levels_of(frame.trigger.channel, frame) if self.isVisible() else None
            levels = f" The signal is at {found.least:.4g} to {found.most:.4g}." if found else ""
            self.state.setText(f"Waiting for an edge, and for the span after it.{levels}")
        else:
            self.state.setText(f"Triggered at {frame.triggered_at:.6f} s.")
