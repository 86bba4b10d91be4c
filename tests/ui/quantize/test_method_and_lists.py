"""The target's method and its 16-bit lists, through the real widgets."""

import pytest
from PySide6.QtCore import QPoint, Qt
from PySide6.QtWidgets import QApplication, QLabel, QMessageBox

from npu_workbench.project.file import save_project
from npu_workbench_ui.graph.menu import context_menu
from tests.support.nets import Net
from tests.support.projects import project_of

SCALE_TYPE = "advanced_options:quantization_scale_type"
WEIGHTS = "advanced_options:params_16bit_names_list"
OUTPUTS = "advanced_options:output_feature_16bit_names_list"


@pytest.fixture
def quantize(user, tmp_path):
    net = Net((1, 4, 8, 8))
    left = net.conv(4, name="left")
    net.last = "x"
    net.conv(4, name="right")
    net.add("Concat", left, axis=1, name="both")
    net.conv(4, 1, name="middle")
    net.add("ConvTranspose", net.weights(4, 4, 2, 2), strides=[2, 2], name="up")
    net.add("Softmax", name="scores")
    project = project_of(net, tmp_path, "am67a", {"advanced_options:calibration_iterations": 1})
    save_project(project, tmp_path / "p.npuproj")
    user.open(tmp_path / "p.npuproj")
    user.go_to("Quantize")
    user.window.quantize.bring_forward(user.window.quantize.layers)
    return user.window.quantize


def follow(user, advice, title):
    user.click(next(each for each in advice.buttons if title in each.text()))
    user.wait()


def tick(user, table, row, column):
    cell = table.visualRect(table.model().index(row, column))
    user.click(table.viewport(), QPoint(cell.left() + 12, cell.center().y()))


def cells(table, column):
    model = table.model()
    return [model.index(row, column).data() for row in range(model.rowCount())]


def test_idle_settings_and_refusals(user, quantize, tmp_path):
    settings, session = quantize.settings, user.session
    assert not settings.findChildren(object, "tools")
    assert SCALE_TYPE in user.control(SCALE_TYPE).toolTip()
    assert settings.advanced.heading.text() == "Advanced (1 changed)"
    assert not settings.findChild(object, "advanced_options:bias_clipping").isVisible()
    user.click(settings.advanced.heading)
    notes = user.control("advanced_options:activation_clipping").parent().findChildren(QLabel)
    assert "No effect" in [note.text() for note in notes if note.isVisible()]

    session.change_settings({SCALE_TYPE: 4, "advanced_options:calibration_iterations": ""})
    user.wait()
    assert settings.in_force.text() == "Refine is in force"
    tick(user, quantize.layers.table, 0, 1)
    user.wait()
    assert session.project.settings[WEIGHTS] == ("left_out",)
    assert settings.in_force.text() == "Refine is in force"
    assert session.quantization.answers(session.project)

    user.pick(user.window.toolbar.target, "TI TDA4VM")
    user.press("save")
    user.open(tmp_path / "p.npuproj")
    user.wait_for(lambda: user.window.model.graph.is_ready)
    user.go_to("Quantize")
    assert not user.window.banners.error.message
    assert "no asymmetric quantization" in settings.refusal.message
    follow(user, settings.refusal, "scale type")
    assert session.quantization.answers(session.project)


def test_lists_spread_warn_and_travel_as_text(user, quantize, qtbot):
    pane, table, session = quantize.layers, quantize.layers.table, user.session
    tick(user, table, 2, 2)
    tick(user, table, 0, 1)
    user.wait()
    assert cells(table, 1) == ["16", "8", "", "8", "8", ""]
    assert cells(table, 2) == ["(16)", "(16)", "16", "8", "8", "no effect"]
    assert pane.tally.text() == "2 chosen, 2 pulled in"
    user.click(pane.copy)
    assert (
        QApplication.clipboard().text() == f'"{WEIGHTS}": "left_out",\n"{OUTPUTS}": "both_out",\n'
    )

    before = session.project
    user.type(pane.fields[WEIGHTS], "rigth")
    assert "Did you mean 'right'" in pane.complaint.message
    assert session.project == before
    QApplication.clipboard().setText(f"'{OUTPUTS}': '',\n'{WEIGHTS}': 'right left',\n")
    pane.fields[WEIGHTS].selectAll()
    pane.fields[WEIGHTS].paste()
    qtbot.keyClick(pane.fields[WEIGHTS], Qt.Key_Return)
    user.wait()
    assert pane.fields[WEIGHTS].text() == "right_out, left_out"
    assert OUTPUTS not in session.project.settings

    def answer(button):
        user.wait()
        (question,) = (box for box in user.window.findChildren(QMessageBox) if box.isVisible())
        assert "ConvTranspose up (accelerator): The 16-bit lists widen it." in question.text()
        assert session.inspection.result.verdicts[4].foretells_failure is False
        user.click(question.button(button))
        user.wait()

    before = session.project
    tick(user, table, 3, 2)  # Its neighbour's output is the ConvTranspose's input.
    answer(QMessageBox.Cancel)
    assert session.project == before
    assert table.model().index(3, 2).data(Qt.CheckStateRole) == Qt.Unchecked
    session.select([4])
    user.wait_for(lambda: quantize.graph.is_ready)
    menu = context_menu(quantize.graph.viewer)
    next(action for action in menu.actions() if action.text() == "16-bit weights").trigger()
    answer(QMessageBox.Apply)
    assert session.inspection.result.verdicts[4].foretells_failure
