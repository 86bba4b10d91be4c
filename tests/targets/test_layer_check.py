"""A hand-off with the program's scales is held to the emulator, layer by layer."""

import json
from dataclasses import replace

import onnx
import pytest
from onnx import numpy_helper

from npu_workbench.base.progress import silent
from npu_workbench.compiler.results import Status
from npu_workbench.compiler.stages.handoff import check_handed_over
from tests.support.handoffs import handed_over
from tests.support.nets import Net
from tests.support.projects import project_of


@pytest.fixture
def status_with(tmp_path):
    def status(target, name, change):
        net = Net([1, 3, 8, 8])
        for _ in range(3):
            net.conv(8)
            net.add("Relu")
        pipeline, hand_off, _ = handed_over(project_of(net, tmp_path, target), tmp_path)
        files = {**hand_off.files, name: change(hand_off.files[name])}
        return check_handed_over(
            replace(hand_off, files=files),
            pipeline.handover,
            pipeline.trial_samples.spread(32),
            silent,
        ).status

    return status


@pytest.mark.parametrize("target", ["am67a", "enpu-v6"])
@pytest.mark.parametrize(("step", "expected"), [(1, Status.PASSED), (-1, Status.FAILED)])
def test_a_layer_with_other_weights_fails(status_with, target, step, expected):
    def reorder_channels(encoded):
        model = onnx.load_from_string(encoded)
        weights = [tensor for tensor in model.graph.initializer if len(tensor.dims) == 4][1]
        weights.CopyFrom(
            numpy_helper.from_array(numpy_helper.to_array(weights)[::step], weights.name)
        )
        return model.SerializeToString()

    assert status_with(target, "model.onnx", reorder_channels) is expected


@pytest.mark.parametrize(
    ("section", "key", "value"),
    [
        ("activation_encodings", "scale", lambda scale: 2 * scale),
        ("activation_encodings", "offset", lambda offset: offset - 230),
        ("param_encodings", "scale", lambda scale: scale / 16),
    ],
)
def test_a_wrong_encoding_fails(status_with, section, key, value):
    def spoil(text):
        encodings = json.loads(text)
        entry = encodings[section][1]
        entry[key] = [value(entry[key][0])]
        return json.dumps(encodings).encode()

    assert status_with("enpu-v6", "encodings-1.0.0.json", spoil) is Status.FAILED
