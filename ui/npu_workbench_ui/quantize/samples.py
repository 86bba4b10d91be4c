"""The samples that quantizing changes most, and the scores by class."""

from PySide6.QtCore import QRectF, Qt
from PySide6.QtGui import QPainter, QPaintEvent
from PySide6.QtWidgets import (
    QCheckBox,
    QHeaderView,
    QPushButton,
    QSizePolicy,
    QSlider,
    QTreeWidgetItem,
    QWidget,
)

from npu_workbench.analysis.accuracy.score import Accuracy
from npu_workbench.data.annotations import Boxes
from npu_workbench.tasks.detection.boxes import CONFIDENT
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.quantize.charts import tool_row
from npu_workbench_ui.sample_sheet import SampleSheet
from npu_workbench_ui.session import Session
from npu_workbench_ui.theme import MARGIN, TIGHT
from npu_workbench_ui.widgets import (
    FLUSH_RIGHT,
    ComboBox,
    ElidedLabel,
    Panel,
    Placeholder,
    button,
    column,
    flat_list,
    label,
    while_shown,
)


class _SheetView(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.sheet: SampleSheet | None = None
        self.setMinimumSize(240, 120)
        self.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Expanding)

    def paintEvent(self, _: QPaintEvent) -> None:
        if self.sheet:
            with QPainter(self) as painter:
                self.sheet.paint(painter, QRectF(self.rect()).adjusted(MARGIN, 0, -MARGIN, -TIGHT))


class SamplesPane(Placeholder):
    def __init__(self, session: Session) -> None:
        self._session = session
        self._accuracy: Accuracy | None = None
        self.choice, self.truth, self.view = ComboBox(), QCheckBox("Truth"), _SheetView()
        self.choice.setFixedWidth(170)
        self.choice.setAccessibleName("Sample")
        self.choice.setToolTip("The samples that quantizing changes most, the worst first")
        self.truth.setChecked(True)
        self.truth.setToolTip("Show the labels too")
        self.threshold = QSlider(Qt.Orientation.Horizontal)
        self.threshold.setRange(2, 95)
        self.threshold.setValue(round(100 * CONFIDENT))
        self.threshold.setFixedWidth(80)
        self.threshold.setAccessibleName("Score threshold")
        self.threshold.setToolTip("Boxes with a lower score are hidden")
        self._least, self.caption = label(role="muted"), ElidedLabel("muted")
        self.back, self.on = self._stepper("left", "Worse", -1), self._stepper("right", "Better", 1)
        tools = tool_row(
            self.back, self.choice, self.on, self.caption, self._least, self.threshold, self.truth
        )
        tools.setStretch(3, 1)
        super().__init__(Panel(column(tools, self.view, spacing=0)))
        for signal in (
            self.choice.currentIndexChanged,
            self.threshold.valueChanged,
            self.truth.toggled,
        ):
            signal.connect(self._draw)
        refresh = while_shown(self, self._refresh)
        for signal in (session.quantization.changed, session.recipe_changed, appearance().changed):
            signal.connect(refresh)
        self._refresh()

    def _refresh(self) -> None:
        task = self._session.quantization
        accuracy = task.result.accuracy if task.result else None
        if accuracy is None:
            missing = "Choose data to see float beside quantized, on the samples that change most."
            self.say("Quantizing…" if task.is_running else missing)
            return
        if accuracy is not self._accuracy:
            self._accuracy = accuracy
            self.choice.clear()
            self.choice.addItems([f"{n}. {each.name}" for n, each in enumerate(accuracy.worst, 1)])
        self._draw()
        self.say("")

    def _stepper(self, side: str, title: str, by: int) -> QPushButton:
        def step() -> None:
            self.choice.setCurrentIndex(self.choice.currentIndex() + by)

        made = button("", step, icon=f"chevron-{side}")
        made.setFixedWidth(28)
        made.setAccessibleName(f"{title} sample")
        made.setToolTip(f"{title} sample")
        return made

    def _draw(self) -> None:
        if (accuracy := self._accuracy) is None or (place := self.choice.currentIndex()) < 0:
            return
        sample, threshold = accuracy.worst[place], self.threshold.value() / 100
        self.back.setEnabled(place > 0)
        self.on.setEnabled(place < len(accuracy.worst) - 1)
        self._least.setText(f"Score ≥ {threshold:.2f}")
        for part in (self._least, self.threshold):
            part.setVisible(isinstance(sample.in_float, Boxes))
        self.truth.setVisible(sample.truth is not None)
        is_current = self._session.quantization.answers(self._session.project)
        basis = "emulated" if is_current else "earlier settings"
        self.caption.setText(f"{sample.summary(accuracy.classes, threshold)} · {basis}")
        theme, shows_truth = appearance().theme, self.truth.isChecked()
        self.view.sheet = SampleSheet(sample, accuracy.classes, theme, threshold, shows_truth)
        self.view.update()


class ClassesPane(Panel):
    def __init__(self, session: Session) -> None:
        self._session, self._caption = session, ElidedLabel("muted")
        self.table = flat_list("Class", "", "Float", "Quantized", "Change")
        self.table.setAccessibleName("Scores by class")
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        for place in range(1, self.table.columnCount()):
            self.table.headerItem().setTextAlignment(place, FLUSH_RIGHT)
        super().__init__(column(tool_row(self._caption), self.table, spacing=2))
        refresh = while_shown(self, self._refresh)
        session.quantization.changed.connect(refresh)
        session.recipe_changed.connect(refresh)
        self._refresh()

    def _refresh(self) -> None:
        task = self._session.quantization
        accuracy = task.result.accuracy if task.result else None
        self.table.clear()
        if accuracy is None or (scores := accuracy.by_class) is None:
            return
        has_labels = scores.classes[0].float_model is not None
        truth = "the labels" if has_labels else "the float model"
        self._caption.setText(f"{scores.metric} against {truth}. Emulated on {accuracy.basis}.")
        self.table.headerItem().setText(1, scores.counted)
        self.table.setColumnHidden(2, not has_labels)
        for each in scores.classes:
            change = f"{0 - each.lost:+.1f} points"
            item = QTreeWidgetItem(self.table, [each.name, *each.texts, change])
            for place in range(1, self.table.columnCount()):
                item.setTextAlignment(place, FLUSH_RIGHT)
        self.table.setEnabled(task.answers(self._session.project))
