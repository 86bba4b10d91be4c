"""Choosing data and preparing it, through the real widgets."""

import numpy as np
import soundfile
from PIL import Image

from npu_workbench.data.kinds import RANDOM
from tests.support.nets import Net
from tests.support.widgets import drop, text_in


def test_pictures_and_random_values(user, tmp_path, qtbot):
    net = Net((1, 3, 8, 8))
    net.conv(2)
    user.open(net.save(tmp_path))
    settings, data = user.window.quantize.settings, user.window.quantize.data
    for name, colour in (("cat", (200, 100, 0)), ("dog", (10, 20, 30))):
        (tmp_path / "photos" / name).mkdir(parents=True)
        Image.new("RGB", (20, 12), colour).save(tmp_path / "photos" / name / "1.png")

    drop(user.window, tmp_path / "photos")
    user.wait()
    assert "Which range of pixel values" in data.answers.message
    user.click(data.answers.buttons[1])
    user.wait()
    assert settings.calibration.summary.text().startswith("2 samples")
    assert (data.answers.isVisible(), data.pixels.picker.currentText()) == (False, "0 to 1")
    user.pick(data.pixels.picker, "ImageNet")
    user.wait()
    standardised = (np.array([200, 100, 0]) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    np.testing.assert_allclose(data.pair.prepared.view.values[0, 0], standardised, rtol=1e-5)
    assert "Window" not in text_in(data)
    user.type(user.control("mean"), "half")
    assert "mean cannot be 'half'" in text_in(data)
    user.type(user.control("mean"), "100")
    user.window.activateWindow()
    (scale := user.control("scale")).setFocus()
    user.wait_for(scale.hasFocus)
    scale.selectAll()
    qtbot.keyClicks(scale, "1/10")
    user.session.reload()  # A preview arrives in the middle of the typing.
    user.wait()
    qtbot.keyClicks(scale, "0\r")
    assert data.pixels.picker.currentIndex() == -1
    user.pick(user.control("channel_order"), "BGR")
    user.wait()
    assert data.pair.raw.view.values.shape == (12, 20, 3)
    np.testing.assert_allclose(data.pair.prepared.view.values[0, 0], [-1, 0, 1])
    data.number.stepUp()
    user.wait()
    assert "Label: dog" in data.facts.text()

    user.window.quantize.bring_forward(settings)
    np.save(tmp_path / "nan.npy", np.full((2, 3, 8, 8), np.nan))
    drop(settings.evaluation, tmp_path / "nan.npy")
    user.wait()
    assert "NaN" in settings.evaluation.complaint.message
    assert user.session.project.evaluation is None
    np.save(tmp_path / "flat.npy", np.zeros((2, 3, 8, 8)))
    drop(settings.evaluation, tmp_path / "flat.npy")
    user.click(settings.calibration.choose_random)
    user.wait()
    assert user.session.project.calibration == RANDOM
    assert user.session.quantization.result.is_random
    user.click(settings.evaluation.summary)
    assert "every value is 0" in data.notices.message


def test_signals_lead_to_the_settings_that_they_need(user, tmp_path):
    net = Net((1, 2, 4))
    net.add("Relu")
    user.open(net.save(tmp_path))
    user.go_to("Quantize")
    settings, data = user.window.quantize.settings, user.window.quantize.data
    lines = "".join(f"{step},5;{-step};7\n" for step in range(8))
    (tmp_path / "log.csv").write_text("ax;ay;az\n" + lines)
    user.will_choose(tmp_path / "log.csv")
    user.click(settings.calibration.choose)
    user.wait()
    assert "3 channels" in data.complaint.message
    assert data.focusWidget() is user.control("columns")
    user.type(user.control("columns"), "ay, ax")
    user.wait()
    assert not data.complaint.message
    assert data.pair.prepared.view.values[1].tolist() == [-1, 1.5]
    assert "Taper" not in text_in(data)
    user.pick(user.control("features"), "FFT")
    user.wait()
    assert "Taper" in text_in(data)

    net = Net((1, 4))
    net.add("Mul", net.input("gain", (1, 1)))
    net.add("Add", net.input("state", (1, 4)), name="sum")
    user.open(net.save(tmp_path, name="recurrent.onnx"))
    soundfile.write(tmp_path / "hum.wav", np.linspace(0, 0.5, 16), 8000)
    drop(user.window, tmp_path / "hum.wav")
    user.wait()
    wires = data.preparation.wiring.wires
    user.pick(wires["state"].source, "output sum_out")
    user.pick(wires["gain"].source, "a constant")
    user.type(wires["gain"].value, "2")
    user.wait()
    wired = {"feedback": ("state=sum_out",), "constants": ("gain=2",)}
    assert user.session.project.settings == wired
    assert data.number.text() == "Sample 1 of 4"
    assert user.session.quantization.answers(user.session.project)


def test_features_are_edited_imported_and_seen_step_by_step(user, tmp_path):
    net = Net((1, 4))
    net.add("Relu")
    user.open(net.save(tmp_path))
    user.go_to("Quantize")
    soundfile.write(tmp_path / "hum.wav", np.cos(np.pi / 2 * np.arange(64)) / 2, 8000)
    drop(user.window, tmp_path / "hum.wav")
    data = user.window.quantize.data
    user.window.quantize.bring_forward(data)
    user.wait()
    editor = data.preparation.features

    def apply(text):
        editor.steps.setPlainText(text)
        user.click(editor.apply)
        user.wait()

    apply("frames(16)\nspektrum")
    assert "'spectrum'" in editor.complaint.message
    apply("frames(16)\nspectrum\nlog")
    assert "Change the step spectrum(magnitude)" in data.complaint.message
    apply("frames(16)\nspectrum\nbinning(2, take=sum)")
    assert data.complaint.message == editor.complaint.message == ""
    assert not editor.apply.isEnabled()
    np.testing.assert_allclose(data.pair.prepared.view.values[:, 0], [0, 0, 4, 0], atol=1e-3)
    user.pick(data.pair.step, "Step 2: spectrum")
    assert data.pair.prepared.view.values.shape == (9, 1)

    (tmp_path / "config.h").write_text("#define FE_RAW\n#define FE_FRAME_SIZE 4\n")
    user.will_choose(tmp_path / "config.h")
    user.click(editor.header)
    user.wait()
    assert user.session.project.settings["features"].startswith("frames(4), remove_mean")
    assert editor.steps.toPlainText().startswith("frames(4)\nremove_mean")
