import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QLabel, QPushButton

from npu_workbench.tasks.confusion import confusion_of
from npu_workbench_ui.model.table import LayerTable
from npu_workbench_ui.quantize.accuracy import ConfusionPane
from npu_workbench_ui.quantize.tune import TunePane
from npu_workbench_ui.session import Session
from tests.support.lopsided import lopsided_net
from tests.support.nets import Net
from tests.support.projects import project_of

CULPRIT = (2, 3)


def click_at(user, chart, x, y):
    user.click(
        chart.viewport(), chart.mapFromScene(chart.plotItem.vb.mapViewToScene(QPointF(x, y)))
    )


def offer(user, text):
    def found():
        buttons = user.window.quantize.diagnosis.widget().findChildren(QPushButton)
        return [each for each in buttons if each.text() == text and each.isVisible()]

    user.wait_for(found)
    return found()[0]


def test_from_the_loss_to_the_layer_to_the_measured_cure_and_back(user, tmp_path, qtbot):
    session, quantize = user.session, user.window.quantize
    project = project_of(lopsided_net(), tmp_path, "am67a", {"accuracy_level": 2})
    project = project.with_settings({"advanced_options:calibration_iterations": 1})
    session.open(project)
    user.wait()
    user.go_to("Quantize")
    quantize.graph.viewer.show_as_run(False)
    user.wait_for(lambda: quantize.graph.is_ready)

    said = [each.text() for each in quantize.diagnosis.widget().findChildren(QLabel)]
    assert "culprit" in said
    picture = quantize.graph.picture
    shades = {b.nodes: picture.shade(n) for n, b in enumerate(picture.diagram.boxes) if b.nodes}
    assert [n for (n,), shade in shades.items() if shade.strength == 1] == list(CULPRIT)
    assert "20 % or more" in quantize.graph.legend.key.texts
    user.go_to("Model")
    user.window.model.bring_forward(table := user.window.findChild(LayerTable))
    fields = {field.title: field for field in table.rows.fields}
    assert fields["Error share (%)"].cell(CULPRIT[0]) > 90

    user.go_to("Quantize")
    quantize.bring_forward(quantize.errors)
    qtbot.wait(20)
    click_at(user, quantize.errors.chart, 2, 50)
    assert session.selection == (0, 1)
    assert quantize.ranges.layers.currentText() == "Conv  before"
    user.click(offer(user, "Show"))
    assert session.selection == CULPRIT
    assert quantize.ranges.isVisible()
    assert quantize.ranges.parts.currentText() == "Weights"

    pane = quantize.findChild(TunePane)
    user.click(offer(user, "Tune"))
    user.wait()
    curve = pane.tuner.curve
    said = [each.text() for each in quantize.diagnosis.widget().findChildren(QLabel)]
    (_, refined), *_ = curve.path_to(curve.choice)
    assert (
        f"{refined.fidelity - curve.points[0].fidelity:+.1f} dB" in said[said.index("Refine") + 1]
    )
    before = session.quantization.result.accuracy.metrics[0].quantized
    user.click(offer(user, "Apply"))
    assert "Not known yet" in quantize.graph.legend.key.texts
    user.wait()
    assert session.quantization.result.accuracy.metrics[0].quantized > before + 10
    assert not pane.apply.isEnabled()
    tuned = session.project
    user.press("undo")
    assert session.project == project

    user.wait()
    quantize.bring_forward(pane)
    qtbot.wait(20)
    click_at(user, pane.chart, curve.points[0].factor, curve.points[0].fidelity)
    assert pane.table.currentItem().text(0) == "As it is"
    session.change_settings({"accuracy_level": 0})
    user.wait()
    assert pane.tuner.curve is None
    runs = quantize.runs
    quantize.bring_forward(runs)
    assert "refine=true" in runs.table.topLevelItem(1).text(1)
    runs.table.setCurrentItem(runs.table.topLevelItem(1))
    user.click(runs.restore)
    assert session.project == tuned


def test_a_cancelled_analysis_can_be_taken_up_again(user, tmp_path):
    session = user.session
    session.quantization.succeeded.connect(session.cancel)
    session.open(project_of(lopsided_net(), tmp_path, "enpu-v6", {"refine": False}))
    user.wait()
    user.go_to("Quantize")
    assert session.analysis.result is None
    user.click(offer(user, "Find the layers to blame"))
    user.wait()
    assert session.analysis.result.ranked()[0].label == "culprit"


def test_a_row_that_quantizing_has_emptied_is_drawn(qapp):
    labels = np.arange(30)
    answers = np.stack([labels, labels], axis=1)
    answers[-1, 0] = 0  # Only the float model takes one of the others for a listed class.
    pane = ConfusionPane(session := Session())
    pane._fill(confusion_of(answers, labels, ()))
    assert pane.table.item(pane.table.rowCount() - 1, 0).text() == "0 (-1)"
    session.close()


def test_a_ruined_output_shows_in_the_strip_and_its_cure_is_a_click_away(user, tmp_path):
    net = Net((1, 8))
    boxes = net.add("MatMul", 500 * net.weights(8, 4))
    net.node("Concat", boxes, net.node("Sigmoid", "x"), axis=1, name="join")
    user.session.open(project_of(net, tmp_path, "enpu-v6"))
    user.wait()
    user.go_to("Quantize")
    figure = user.window.summary.accuracy
    assert "Cut the model before that" in figure.toolTip()
    assert figure.value.property("failed")
    user.click(offer(user, "Tune"))
    user.wait()
    user.click(offer(user, "Apply"))
    user.wait()
    assert not figure.value.property("failed")
