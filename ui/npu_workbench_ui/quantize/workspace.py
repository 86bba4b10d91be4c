"""Data and settings on the left, the graph in the middle, and what they cost around it."""

from npu_workbench.analysis.sensitivity.errors import LayerError
from npu_workbench_ui.graph.pane import GraphPane
from npu_workbench_ui.quantize.accuracy import AccuracyPane, ConfusionPane
from npu_workbench_ui.quantize.data.pane import DataPane
from npu_workbench_ui.quantize.diagnosis import DiagnosisPane
from npu_workbench_ui.quantize.error_chart import ErrorChartPane
from npu_workbench_ui.quantize.lists.pane import LayerListsPane
from npu_workbench_ui.quantize.ranges import RangesPane
from npu_workbench_ui.quantize.runs import RunsPane
from npu_workbench_ui.quantize.samples import ClassesPane, SamplesPane
from npu_workbench_ui.quantize.settings import SettingsPane
from npu_workbench_ui.quantize.training import MethodsPane, TrainingPane
from npu_workbench_ui.quantize.tune import TunePane
from npu_workbench_ui.session import Session
from npu_workbench_ui.widgets import Panel, column
from npu_workbench_ui.workspace import BELOW, LEFT, RIGHT, Workspace


class QuantizeWorkspace(Workspace):
    def __init__(self, session: Session) -> None:
        self.graph = GraphPane(session, "error", compact=True)
        super().__init__("Quantize", centre := Panel())
        self._session = session
        self.samples, self.classes = SamplesPane(session), ClassesPane(session)
        bar, pages = self.tabbed({"Graph": self.graph, "Samples": self.samples})
        centre.setLayout(column(bar, pages, spacing=0))
        self.graph.setFocus()
        self.settings, self.data = SettingsPane(session), DataPane(session)
        self.accuracy, self.layers = AccuracyPane(session), LayerListsPane(session)
        self.diagnosis, self.confusion = DiagnosisPane(session), ConfusionPane(session)
        self.errors, self.ranges = ErrorChartPane(session), RangesPane(session)
        self.runs, self.tuning = RunsPane(session), TunePane(session)
        self.training, self.methods = TrainingPane(session), MethodsPane(session)
        self.add_panes(LEFT, 350, {"Settings": self.settings, "Data": self.data})
        self.add_panes(RIGHT, 310, {"Diagnosis": self.diagnosis, "16-bit layers": self.layers})
        results = {
            "Accuracy": self.accuracy,
            "Tune": self.tuning,
            "Layer errors": self.errors,
            "Confusion": self.confusion,
            "Classes": self.classes,
            "Ranges": self.ranges,
            "Runs": self.runs,
            "Fine-tune": self.training,
            "Methods": self.methods,
        }
        self.add_panes(BELOW, 290, results, folded=list(results)[3:])
        self.errors.picked.connect(self.ranges.show_layer)
        self.diagnosis.layer_wanted.connect(self._show_ranges)
        self.tuning.tuner.started.connect(lambda: self.bring_forward(self.tuning))
        self.data.wanted.connect(lambda: self.bring_forward(self.data))
        session.changed.connect(self._follow_target)
        session.quantization.changed.connect(self._follow_task)
        self._follow_task()

    def _follow_target(self) -> None:
        self.show_pane(self.layers, self.layers.has_lists)

    def _follow_task(self) -> None:
        result = self._session.quantization.result
        has_class_scores = bool(result and result.accuracy and result.accuracy.by_class)
        self.show_pane(self.classes, has_class_scores)
        self.show_pane(self.confusion, not has_class_scores)

    def _show_ranges(self, layer: LayerError) -> None:
        self.ranges.show_layer(layer)
        self.bring_forward(self.ranges)
