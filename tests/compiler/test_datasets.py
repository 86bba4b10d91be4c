import json
import pickle
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from npu_workbench.api.data import data_kinds, preview_data
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import silent
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.kinds import RANDOM, DataKind
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.project.project import Project
from tests.support.nets import Net

WIRING = {"feedback": "total=sum_out"}


@pytest.fixture
def adder(tmp_path):
    """A running sum, and two recordings for it."""
    net = Net((1, 1))
    net.node("Add", "x", net.input("total", (1, 1)), name="sum")
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs" / "a.csv").write_text("x\n1\n2\n3\n")
    (tmp_path / "logs" / "b.csv").write_text("x\n4\n5\n")
    return Project(net.save(tmp_path), "f28p55x", tmp_path / "logs")


def test_state_comes_from_the_float_model_and_starts_anew_with_each_file(adder):
    samples = Pipeline(adder.with_settings(WIRING)).calibration
    assert samples.rows["total"][[4, 0, 2, 1, 3], 0].tolist() == [4, 0, 3, 1, 0]
    warm = Pipeline(adder.with_settings(WIRING | {"constants": "total=10"})).calibration
    assert warm.rows["total"][:, 0].tolist() == [10, 11, 13, 10, 14]
    assert warm.digest != samples.digest


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({}, "input 'total'.*feedback"),
        ({"feedback": "total=sum"}, "no output 'sum'. Did you mean 'sum_out'"),
        ({"feedback": "totl=sum_out"}, "no input 'totl'"),
        ({"constants": "total=many"}, "not a number"),
    ],
)
def test_bad_wiring_gets_its_cause(adder, settings, cause):
    with pytest.raises(InputError, match=cause):
        len(Pipeline(adder.with_settings(settings)).calibration)


def test_run_uses_the_bundles_preprocessing_and_its_own_state(adder, cli, tmp_path):
    bundle, out = tmp_path / "bundle", tmp_path / "out.npz"
    settings = ["--set", "feedback=total=sum_out", "--set", "scale=2"]
    source = [adder.model, "--target", adder.target, "--calibration", adder.calibration]
    cli("compile", *source, *settings, "-o", bundle)
    run = ["run", bundle, "--input", adder.calibration, "-o", out]
    for override, expected in (([], [2, 6, 12, 8, 18]), (["--set", "scale=1"], [1, 3, 6, 4, 9])):
        cli(*run, *override)
        with np.load(out) as outputs:
            np.testing.assert_allclose(outputs["sum_out"][:, 0], expected, atol=0.5)
    assert "Compile again" in cli(*run, "--set", "refine=1", status=2).output


def test_random_data_is_flagged_and_repeatable(adder, cli, tmp_path):
    project = Project(adder.model, adder.target, RANDOM).with_settings({"random_low": 0.5})
    samples = Pipeline(project).calibration
    assert samples.first(3).is_random
    assert "random" in samples.notices[0]
    assert 0.5 <= np.min(samples.rows["x"]) < np.max(samples.rows["x"]) <= 1
    np.testing.assert_array_equal(samples.rows["x"], Pipeline(project).calibration.rows["x"])
    cli(
        "compile", adder.model, "--target", "am67a", "--calibration", "random", "-o", tmp_path / "b"
    )
    assert (
        json.loads((tmp_path / "b/manifest.json").read_bytes())["calibration"]["name"] == "random"
    )


def test_a_preview_of_pictures_is_small(tmp_path):
    for name, level in (("cat", 0), ("dog", 255)):
        (tmp_path / "set" / name).mkdir(parents=True)
        Image.new("RGB", (1024, 512), (level, 0, 0)).save(tmp_path / "set" / name / "a.png")
    net = Net((1, 3, 20, 30))
    net.add("Relu")
    project = Project(net.save(tmp_path), "am67a").with_settings({"scale": "1/255"})
    preview = preview_data(project, tmp_path / "set", 99, silent)
    (shown,) = preview.inputs
    assert (preview.count, preview.label, preview.class_counts) == (2, "dog", {"cat": 1, "dog": 1})
    assert (shown.before.values.shape, shown.after.values.shape) == ((128, 256, 3), (20, 30, 3))
    assert (shown.low, shown.high, shown.mean) == pytest.approx((0, 1, 1 / 6))
    assert len(pickle.dumps(preview)) < 500_000
    assert data_kinds(project, tmp_path / "set", silent) == {DataKind.IMAGES}


def test_a_preview_of_a_signal_leaves_out_state(adder):
    preview = preview_data(adder.with_settings(WIRING | {"mean": 1}), adder.calibration, 2, silent)
    (shown,) = preview.inputs
    assert (shown.before.values.tolist(), shown.after.values.tolist()) == ([[3]], [[2]])


def test_naming_the_jobs_imports_no_decoder():
    heavy = {"onnx", "onnxruntime", "PIL", "soundfile"}
    code = f"import sys, npu_workbench.api.data; assert not {heavy} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_mobilenet_scores_its_baseline_on_the_photos(corpus):
    photos = corpus / "data" / "photos"
    model = corpus / "models" / "mobilenetv1_025.onnx"
    project = Project(model, "am67a", photos / "calibration", photos / "evaluation")
    pipeline = Pipeline(project.with_settings({"mean": 127.5, "scale": "1/127.5"}))
    session, samples = float_session(pipeline.network), pipeline.evaluation
    answers = [
        np.argmax(*session(feed).values()) for feed in samples.feeds(pipeline.network.inputs)
    ]
    assert (samples.truth == answers).sum() == 227  # 56.8 % of 400
    assert pipeline.calibration.truth is None
