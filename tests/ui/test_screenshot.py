import xml.etree.ElementTree as ET

import pytest
from PySide6.QtGui import QImage

from npu_workbench_resources import EXAMPLES


@pytest.fixture(autouse=True)
def _one_application(qapp):
    """The command then finds the tests' application, and starts none of its own."""


@pytest.mark.parametrize(
    ("view", "words"),
    [("graph", "dense2"), ("quantize", "Output SQNR"), ("compile", "Latency")],
)
def test_vector_pictures_hold_real_text(cli, tmp_path, view, words):
    cli("screenshot", "example:sine", "--view", view, "-o", tmp_path / "view.svg")
    assert words in "".join(ET.parse(tmp_path / "view.svg").getroot().itertext())


def test_the_monitor_is_taken_at_twice_the_windows_size(cli, tmp_path):
    cli(
        "screenshot",
        "example:sine",
        "--view",
        "monitor",
        "--theme",
        "dark",
        "-o",
        tmp_path / "m.png",
    )
    image = QImage(tmp_path / "m.png")
    assert (image.width(), image.height()) == (2732, 1536)
    assert image.pixelColor(2700, 1000).lightness() < 80


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["example:sine", "-o", "x.gif"], r".png, .svg or .pdf"),
        (["absent.onnx", "--target", "am67a", "-o", "x.png"], "absent.onnx"),
        (
            [EXAMPLES / "sine/sine.onnx", "--target", "am67a", "--view", "monitor", "-o", "x.png"],
            "calibration data",
        ),
    ],
)
def test_a_picture_that_cannot_be_taken_says_why(cli, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    assert cause in cli("screenshot", *arguments, status=2).stderr
    assert not list(tmp_path.glob("x.*"))
