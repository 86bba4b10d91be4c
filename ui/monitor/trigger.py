"""The trigger's controls."""

from npu_workbench.ui.monitor.fields import Fields
from npu_workbench.ui.monitor.view import View
from npu_workbench.ui.session import Session
from npu_workbench.ui.widgets import ScrollingPanel, label

_EDGES = {"rising": "Rising", "falling": "Falling", "either": "Either"}


class TriggerPane(ScrollingPanel):
    def __init__(self, session: Session, view: View) -> None:
        self._view, self._fields = view, Fields(session, "monitor.trigger")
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
            self.state.setText("Waiting for an edge, and for the span after it.")
        else:
            self.state.setText(f"Triggered at {frame.triggered_at:.6f} s.")
