"""Data and settings on the left, the graph in the middle, and what they cost below it."""

from npu_workbench.ui.graph.pane import GraphPane
from npu_workbench.ui.quantize.accuracy import AccuracyPane
from npu_workbench.ui.quantize.layers import LayerListsPane
from npu_workbench.ui.quantize.preview import DataPane
from npu_workbench.ui.quantize.settings import SettingsPane
from npu_workbench.ui.session import Session
from npu_workbench.ui.workspace import BELOW, LEFT, RIGHT, Workspace


class QuantizeWorkspace(Workspace):
    def __init__(self, session: Session) -> None:
        self.graph = GraphPane(session, "precision", compact=True)
        super().__init__("Quantize", self.graph)
        self.settings, self.data = SettingsPane(session), DataPane(session)
        self.accuracy, self.layers = AccuracyPane(session), LayerListsPane(session)
        self.add_panes(LEFT, 350, {"Settings": self.settings, "Data": self.data})
        self.add_panes(RIGHT, 310, {"16-bit layers": self.layers})
        self.add_panes(BELOW, 250, {"Accuracy": self.accuracy})
        self.data.wanted.connect(lambda: self.bring_forward(self.data))
        session.changed.connect(lambda: self.show_pane(self.layers, self.layers.has_lists))
