"""Whatever goes wrong, the window says why and the project stays as it was."""

import os

import numpy as np
import pytest
from PySide6.QtWidgets import QMessageBox

from npu_workbench.base.archive import save_record
from npu_workbench.base.progress import Stage
from npu_workbench.project.file import save_project
from npu_workbench_ui.quantize.training import TrainingPane
from npu_workbench_ui.shell.files import ShapesDialog
from tests.support.nets import Net
from tests.support.projects import project_of

WEIGHTS = "advanced_options:params_16bit_names_list"
ENDLESS = {"advanced_options:calibration_iterations": 10_000}


@pytest.fixture
def net():
    net = Net((1, 4, 8, 8))
    net.conv(4, name="first")
    net.conv(4, name="second")
    return net


@pytest.fixture
def opened(user, net, tmp_path):
    project = project_of(net, tmp_path, "am67a", {"accuracy_level": 0, WEIGHTS: "second_out"})
    save_project(project, tmp_path / "p.npuproj")
    user.open(tmp_path / "p.npuproj")
    return project


def test_bad_files_leave_the_open_project_alone(user, opened, tmp_path):
    window, inspection = user.window, user.session.inspection.result
    for name, content, cause in [
        ("empty.onnx", b"", "empty"),
        ("half.onnx", opened.model.read_bytes()[:200], "truncated"),
        ("<b>notes.onnx", b"shopping list", "not an ONNX model"),
        ("bad.npuproj", b"format = ", "not a valid project"),
    ]:
        (path := tmp_path / (name if os.name != "nt" else name.strip("<b>"))).write_bytes(content)
        user.open(path)
        assert cause in window.banners.error.message
        assert path.name in window.banners.error.message

    user.go_to("Quantize")
    np.save(tmp_path / "wrong.npy", np.zeros((3, 5)))
    user.will_choose(tmp_path / "wrong.npy")
    user.click(window.quantize.settings.calibration.choose)
    user.wait()
    assert (
        "3×5, but input 'x' needs N×4×8×8" in window.quantize.settings.calibration.complaint.message
    )
    assert (user.session.project, user.session.inspection.result) == (opened, inspection)
    assert not window.isWindowModified()


def test_cancel_keeps_the_earlier_bundle(user, opened, tmp_path):
    compiling = user.window.compile
    user.click(user.window.toolbar.compile)
    user.wait()
    manifest = tmp_path / "model-am67a.bundle" / "manifest.json"
    before = manifest.read_bytes()

    user.session.change_settings({"accuracy_level": 1} | ENDLESS)
    assert not user.window.summary.accuracy.isEnabled()
    user.click(user.window.toolbar.compile)
    user.wait_for(lambda: compiling.stages.rows[Stage.QUANTIZE].started)
    user.click(compiling.cancel)
    assert compiling.stages.rows[Stage.QUANTIZE].status.text() == "cancelled"
    assert not user.session.heavy.is_busy
    assert manifest.read_bytes() == before


def test_a_killed_worker_costs_no_edit(user, opened):
    user.go_to("Quantize")
    user.session.change_settings({"accuracy_level": 1} | ENDLESS)
    edited = user.session.project
    os.kill(user.session.heavy.worker.process_id, 9)
    user.wait()
    assert "ended unexpectedly" in user.window.quantize.accuracy.complaint.message
    assert user.session.project == edited
    user.press("undo")
    user.wait()
    assert user.session.quantization.answers(opened)


def test_a_late_result_never_lands_on_newer_settings(user, opened):
    answers = []
    task = user.session.inspection
    task.succeeded.connect(lambda _: answers.append(task.answered.target))
    for target in ("TI F28P55x", "TI AM67A", "TI F28P55x"):
        user.pick(user.window.toolbar.target, target)
    user.wait()
    assert answers == ["f28p55x"]


def test_a_changed_model_is_reloaded_with_its_settings_less_a_lost_name(user, opened, tmp_path):
    shorter = Net((1, 4, 8, 8))
    shorter.conv(4, name="first")
    shorter.save(tmp_path)
    user.wait_for(lambda: "changed on disk" in user.window.banners.reload.message)
    user.window.commands["reload"].trigger()
    user.wait()
    assert len(user.session.inspection.result.nodes) == 1
    assert user.session.project.settings == {"accuracy_level": 0}
    assert "no layer 'second_out'" in user.window.banners.notice.message


def test_symbolic_sizes_are_asked_for(user, tmp_path):
    net = Net(("batch", 3, "height", "width"))
    net.add("Relu")
    user.open(net.save(tmp_path))
    dialog = user.window.findChild(ShapesDialog)
    assert dialog.fields["x"].text() == "1, 3, height, width"
    user.type(dialog.fields["x"], "1, 3, 8, width")
    assert dialog.isVisible()
    user.type(dialog.fields["x"], "1, 3, 8, 16")
    user.wait()
    assert user.session.inspection.result.outputs[0].shape == (1, 3, 8, 16)


def test_closing_asks_before_it_loses_edits(user, opened):
    user.pick(user.window.toolbar.target, "TI F28P55x")
    user.will_answer(QMessageBox.Cancel)
    assert not user.window.close()
    user.will_answer(QMessageBox.Save)
    assert user.window.close()
    assert "f28p55x" in user.session.document.path.read_text("utf-8")


def test_weights_that_cannot_be_read_can_be_discarded(user, opened, tmp_path):
    user.go_to("Quantize")
    complaint, weights = user.window.quantize.accuracy.complaint, tmp_path / "w.npuweights"
    user.session.edit(trained=weights)
    for write, cause in [
        (lambda: save_record(weights, {"format": 99}), "Upgrade"),
        (lambda: weights.write_bytes(weights.read_bytes()[:50]), "is damaged"),
        (weights.unlink, "Cannot read"),
    ]:
        write()
        user.window.commands["reload"].trigger()
        user.wait()
        assert cause in complaint.message
        assert "press Discard" in complaint.message
    user.window.findChild(TrainingPane).discard.click()
    user.wait()
    assert user.session.quantization.answers(opened)
