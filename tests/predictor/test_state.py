"""A bundle's state, carried alike by the predictor and by every engine."""

import json

import numpy as np
import pytest
from msgspec.structs import replace

import npu_workbench as nw
from npu_workbench.base.archive import save_record
from npu_workbench.base.disk import file_digest
from npu_workbench.compiler.bundle.manifest import read_bundle
from tests.support.nets import Net

SIGNAL = np.sin(np.arange(60, dtype=np.float32) / 5).reshape(-1, 1)


@pytest.fixture
def bundle(tmp_path):
    """A filter whose state starts at a half."""
    net = Net([1, 1])
    kept = net.node("Mul", net.input("h", [1, 1]), np.array([0.75]))
    net.node("Add", kept, net.node("Mul", "x", np.array([0.25])), name="state")
    net.add("MatMul", np.array([[2.0]]), name="y")
    net.save(tmp_path, "y_out", "state_out")
    settings = {"feedback": "h=state_out", "constants": "h=0.5"}
    project = nw.open(tmp_path / "model.onnx", "cortex-m4", SIGNAL, settings=settings)
    return nw.compile(project, tmp_path / "bundle").path


def test_every_engine_and_the_predictor_follow_the_filter(bundle):
    state, expected = 0.5, []
    for value in SIGNAL:
        expected.append(2 * (state := 0.75 * state + 0.25 * value))
    emulated = nw.run(bundle, SIGNAL)["y_out"]
    np.testing.assert_allclose(emulated, expected, atol=0.05)
    for engine in ("reference", "c"):
        np.testing.assert_array_equal(nw.run(bundle, SIGNAL, engine=engine)["y_out"], emulated)
    predictor = nw.Predictor(bundle, dequantize_output=True)
    for _ in range(2):
        np.testing.assert_allclose([predictor(x)[0][0] for x in SIGNAL], emulated, atol=1e-6)
        predictor.reset()


def test_a_clone_has_its_own_state_and_a_call_may_give_it(bundle):
    predictor = nw.Predictor(bundle, dequantize_output=True)
    first, state = predictor(SIGNAL[0])
    clone = predictor.clone()
    second = predictor(SIGNAL[0])[0]
    assert first != second == clone(SIGNAL[0])[0] == predictor(SIGNAL[0], state)[0]


def test_a_bundle_of_format_1_takes_its_state_from_its_settings(bundle):
    program = read_bundle(bundle).program
    save_record(bundle / "program.zip", replace(program, state=()))
    manifest = json.loads((bundle / "manifest.json").read_bytes()) | {"format": 1}
    manifest["files"]["program.zip"] = file_digest(bundle / "program.zip")
    (bundle / "manifest.json").write_text(json.dumps(manifest))
    assert read_bundle(bundle).program.state == program.state != ()
