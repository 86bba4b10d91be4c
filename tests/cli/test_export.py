import pytest

pytest.importorskip("ai_edge_litert")

import numpy as np

from tests.support.nets import Net
from tests.support.tflite import Lite, interpreter_of


@pytest.fixture
def export(cli):
    def run(model, rows, output, status=0):
        np.save(data := model.with_suffix(".npy"), rows)
        options = ("--target", "cortex-m4", "--calibration", data, "-o", output)
        return cli("export", model, *options, status=status)

    return run


def test_export_writes_a_file_and_tells_the_scales_that_litert_finds_in_it(export, tmp_path):
    net = Net((1, 1, 12, 12))
    net.conv(4)
    result = export(net.save(tmp_path), net.rows(32), path := tmp_path / "out.tflite")
    scale, zero_point = interpreter_of(path.read_bytes()).get_input_details()[0]["quantization"]
    assert f"int8 [1, 1, 12, 12]  scale {scale:.9g}, zero point {zero_point}" in result.stdout


def test_export_names_an_operator_without_a_form_and_writes_nothing(export, tmp_path):
    net = Net((1, 4))
    net.add("Cos", name="wave")
    result = export(net.save(tmp_path), net.rows(), path := tmp_path / "out.tflite", status=2)
    assert not path.exists()
    assert "no form for the Cos 'wave'" in result.stderr


def test_export_never_replaces_the_model(export, tmp_path):
    net = Lite((1, 4))
    net.add("TANH")
    export(path := net.save(tmp_path), np.ones((4, 4)), path, status=2)
    assert path.read_bytes() == net.content()
