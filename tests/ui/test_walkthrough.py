"""From the welcome page to a saved project, through the real widgets."""

import numpy as np
import pytest
from PySide6.QtCore import QPoint

from npu_workbench.compiler.bundle.manifest import read_bundle
from npu_workbench.placement.verdicts import Placement
from npu_workbench.project.project import Waveform
from tests.support.nets import Net
from tests.support.widgets import drop, text_in

SCALE_TYPE = "advanced_options:quantization_scale_type"
WEIGHTS = "advanced_options:params_16bit_names_list"
OUTPUTS = "advanced_options:output_feature_16bit_names_list"


@pytest.fixture
def net():
    net = Net((1, 4, 8, 8))
    net.conv(8, name="stem")
    net.add("MaxPool", kernel_shape=[5, 5], pads=[2] * 4, name="<b>pool")
    net.conv(4, 1, name="head")
    return net


def click_node(user, index):
    pane = user.window.model.graph
    user.wait_for(lambda: pane.is_ready)
    (box,) = (k for k, box in enumerate(pane.picture.diagram.boxes) if box.nodes == (index,))
    user.click(pane.canvas, pane.canvas.to_screen.map(pane.picture.area(box).center()).toPoint())
    user.wait()
    return pane.picture.shade(box)


def tick(user, row, column):
    user.window.quantize.bring_forward(user.window.quantize.layers)
    view = user.window.quantize.layers.table
    cell = view.visualRect(view.model().index(row, column))
    user.click(view.viewport(), QPoint(cell.left() + 12, cell.center().y()))
    user.wait()


def flash_shown(user):
    user.go_to("Compile")
    shown = user.window.compile.memory.flash.figures.text()
    user.go_to("Quantize")
    return shown


def sqnr_shown(user):
    user.wait()
    assert user.window.summary.accuracy.isEnabled()
    shown = user.window.summary.accuracy.value.text()
    assert shown in text_in(user.window.quantize.accuracy)
    return float(shown.removesuffix(" dB"))


def test_open_place_quantize_compile_watch_and_save(user, net, tmp_path):
    window, session = user.window, user.session

    drop(window, net.save(tmp_path))
    user.wait()
    user.pick(window.toolbar.target, "TI AM67A")
    user.wait()
    assert window.summary.fallbacks.value.text() == "1"
    assert click_node(user, 0) != click_node(user, 1)
    assert "5×5" in text_in(window.model.inspector)

    user.go_to("Compile")
    user.click(window.compile.choose_data)
    np.savez(tmp_path / "data.npz", x=net.rows(20))
    user.will_choose(tmp_path / "data.npz")
    user.click(window.quantize.settings.calibration.choose)
    user.wait()
    with_defaults = sqnr_shown(user)
    user.pick(user.control("accuracy_level"), "0")
    user.pick(user.control(SCALE_TYPE), "4")
    assert sqnr_shown(user) != with_defaults
    assert flash_shown(user) == "320 bytes"
    tick(user, row=0, column=1)
    tick(user, row=2, column=2)
    assert flash_shown(user) == "640 bytes"
    chosen = {"accuracy_level": 0, SCALE_TYPE: 4, WEIGHTS: ("stem_out",), OUTPUTS: ("head_out",)}
    assert session.project.settings == chosen

    user.click(window.toolbar.compile)
    user.wait()
    assert all(row.is_done for row in window.compile.stages.rows.values())
    assert "compile.py" in window.compile.bundle.preview.toPlainText()
    manifest = read_bundle(tmp_path / "model-am67a.bundle").manifest
    assert manifest.outputs[0].encoding.bits == 16

    user.go_to("Monitor")
    user.wait_for(lambda: window.monitor.scope.figures)
    user.pick(user.control("stimulus.waveform"), "Square")
    user.wait_for(lambda: window.monitor.view.frame.past.end > 1)

    user.will_choose(tmp_path / "saved")
    user.press("save")
    saved = session.project
    assert not window.isWindowModified()
    user.go_to("Quantize")
    for _ in range(5):
        user.press("undo")
    assert (session.project.settings, session.project.stimulus.waveform) == ({}, Waveform.DATA)
    assert user.control("accuracy_level").currentText().startswith("1")
    user.press("redo")
    assert user.control("accuracy_level").currentText().startswith("0")
    user.open(tmp_path / "saved.npuproj")
    assert session.project == saved


def test_a_fix_is_offered_applied_exported_and_undone(user, net, tmp_path):
    window, session = user.window, user.session
    user.pick(window.toolbar.target, "TI AM67A")
    user.open(net.save(tmp_path))
    user.wait_for(lambda: window.model.fixer.offers)
    click_node(user, 1)
    user.click(user.control("fix"))
    user.wait()
    assert session.inspection.result.count(Placement.FALLBACK) == 0

    user.will_choose(tmp_path / "fixed.onnx")
    window.commands["export"].trigger()
    user.wait()
    assert (tmp_path / "fixed.onnx").exists()
    user.press("undo")
    user.wait()
    assert session.inspection.result.count(Placement.FALLBACK) == 1


def test_a_model_is_exported_as_tflite_which_opens_quantized(user, tmp_path):
    pytest.importorskip("ai_edge_litert")
    user.click(user.control("example:sine"))
    user.wait()
    user.will_choose(tmp_path / "sine")
    user.window.commands["export-tflite"].trigger()
    user.wait_for(lambda: "Wrote" in user.window.banners.notice.message)

    user.open(tmp_path / "sine.tflite")
    inspection = user.session.inspection.result
    assert inspection.is_prequantized
    assert [node.op_type for node in inspection.nodes].count("FULLY_CONNECTED") == 3


def test_fix_all_puts_the_sines_large_layer_on_the_npu(user):
    user.click(user.control("example:sine"))
    user.wait_for(lambda: user.window.model.fixer.offers)
    user.window.model.bring_forward(user.window.model.fixes)
    user.click(user.control("fix all"))
    user.wait()
    assert user.window.summary.offloaded.value.text() == "97.0 %"
    user.wait_for(lambda: user.window.model.fixer.offers)
    said = text_in(user.window.model.fixes)
    assert "The outputs differ by at most" in said
    assert said.count("Not recommended: it would be slower.") == 2
    assert not user.control("fix all").isEnabled()


def test_the_toolchain_pane_offers_the_right_pairing(user, tmp_path):
    net = Net((1, 4, 8, 8))
    net.add("Min", net.input("y", (1, 4, 8, 8)))
    user.pick(user.window.toolbar.target, "TI AM67A")
    user.open(net.save(tmp_path))
    user.pick(user.window.toolbar.tools, "11_00_08_00")
    user.wait()
    assert user.window.summary.fallbacks.value.text() == "1"
    click_node(user, 0)
    user.click(user.control("use tools"))
    user.wait()
    assert user.window.summary.fallbacks.value.text() == "0"

    user.go_to("Compile")
    user.window.compile.bring_forward(user.window.compile.toolchain)
    user.type(user.control("tools").lineEdit(), "11_02_04_00")
    user.wait()
    assert user.window.toolbar.tools.currentText() == "11_02_04_00"
    shown = text_in(user.window.compile.toolchain)
    assert "Not validated" in shown
    assert "11_02_12_00" in shown
