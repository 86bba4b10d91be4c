"""Data and settings on the left, the graph in the middle, and what they cost below it."""

from typing import Any

from npu_workbench.project.project import Project
from npu_workbench.targets.options import Names, Option
from npu_workbench.ui.graph.pane import GraphPane
from npu_workbench.ui.options import OptionForm
from npu_workbench.ui.quantize.accuracy import AccuracyPane
from npu_workbench.ui.quantize.data import DataPicker
from npu_workbench.ui.quantize.layers import LayerListsPane
from npu_workbench.ui.session import Session
from npu_workbench.ui.theme import MARGIN, WIDE
from npu_workbench.ui.widgets import ScrollingPanel, column, label
from npu_workbench.ui.workspace import BELOW, LEFT, RIGHT, Workspace


class QuantizeWorkspace(Workspace):
    def __init__(self, session: Session) -> None:
        self.graph = GraphPane(session, "precision", compact=True)
        super().__init__("Quantize", self.graph)
        self.calibration = DataPicker(session, "calibration", "None chosen")
        self.evaluation = DataPicker(session, "evaluation", "The calibration data")
        self.accuracy, self.layers = AccuracyPane(session), LayerListsPane(session)
        data = column(label("Data", "heading"), self.calibration, self.evaluation, spacing=MARGIN)
        method = column(
            label("Method", "heading"), OptionForm(session, _method_options), spacing=MARGIN
        )
        self.add_panes(LEFT, 350, {"Settings": ScrollingPanel(column(data, method, spacing=WIDE))})
        self.add_panes(RIGHT, 310, {"16-bit layers": self.layers})
        self.add_panes(BELOW, 250, {"Accuracy": self.accuracy})
        session.changed.connect(lambda: self.show_pane(self.layers, self.layers.has_lists))


def _method_options(project: Project) -> list[Option[Any]]:
    return [o for o in project.chip.options if not (o.affects_placement or isinstance(o, Names))]
