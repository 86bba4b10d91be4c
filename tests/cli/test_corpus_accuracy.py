"""Real models, through compile and run."""

import shutil

import numpy as np
import pytest

from npu_workbench.api.models import offer_fixes
from npu_workbench.base.disk import file_digest
from npu_workbench.base.progress import silent
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.compiler.bundle.manifest import read_bundle
from npu_workbench.program import ops
from npu_workbench.project.project import Project
from tests.support.projects import sqnr

TYPE_4 = ["advanced_options:quantization_scale_type=4", "advanced_options:bias_calibration=0"]
ANGLES = np.linspace(0, 2 * np.pi, 1000).reshape(-1, 1)


@pytest.fixture
def outputs_of(cli, tmp_path):
    def compile_and_run(model, target, calibration, data, settings=()):
        options = [word for setting in settings for word in ("--set", setting)]
        bundle = tmp_path / "bundle"
        cli(
            "compile",
            model,
            "--target",
            target,
            "--calibration",
            calibration,
            *options,
            "-o",
            bundle,
        )
        cli("run", bundle, "--input", data, "-o", tmp_path / "out.npz")
        with np.load(tmp_path / "out.npz") as outputs:
            (scores,) = outputs.values()
        return scores

    return compile_and_run


@pytest.fixture
def on_am67a(corpus, outputs_of):
    def scores(model, data, settings):
        files = (corpus / "data" / data / name for name in ("calibration.npy", "evaluation.npz"))
        return outputs_of(corpus / "models" / f"{model}.onnx", "am67a", *files, settings)

    return scores


@pytest.mark.parametrize(
    ("model", "data", "settings", "least"),
    [
        ("tiny_kws_float", "kws", TYPE_4, 0.90),
        ("tiny_resnet8_float", "cifar10", TYPE_4, 0.74),
        ("tiny_kws_float", "kws", [], 0.85),
        ("tiny_resnet8_float", "cifar10", [], 0.70),
    ],
)
def test_top_1_on_the_am67a(corpus, on_am67a, tmp_path, model, data, settings, least):
    labels = np.load(corpus / "data" / data / "evaluation.npz")["labels"]
    assert np.mean(on_am67a(model, data, settings).argmax(axis=1) == labels) >= least
    bundle = read_bundle(tmp_path / "bundle")
    weighted = [op for op in bundle.program.ops if isinstance(op, ops.Weighted)]
    assert {op.weights.dtype.name for op in weighted} == {"int8"}
    assert [op.origins[0] for op in weighted] == [
        index
        for index, node in enumerate(bundle.manifest.placement.nodes)
        if node.op_type in ("Conv", "MatMul") and node.placement == "accelerator"
    ]


def test_levels_differ_and_16_bit_lists_raise_the_sqnr(corpus, on_am67a, tmp_path):
    original = OnnxSession((corpus / "models" / "tiny_kws_float.onnx").read_bytes())
    rows = np.load(corpus / "data" / "kws" / "evaluation.npz")["x"]
    expected = original({"input": rows}).popitem()[1]

    def measure(*settings):
        scores = on_am67a("tiny_kws_float", "kws", settings)
        return sqnr(expected, scores), file_digest(tmp_path / "bundle" / "program.zip")

    (plain, level_0), (_, level_1) = measure("accuracy_level=0"), measure("accuracy_level=1")
    assert level_0 != level_1
    program = read_bundle(tmp_path / "bundle").program
    layers = [
        program.buffers[op.outputs[0]].tensor for op in program.ops if isinstance(op, ops.Weighted)
    ]
    wide_weights, wide_outputs = (
        measure("accuracy_level=0", f"advanced_options:{key}={','.join(layers)}")[0]
        for key in ("params_16bit_names_list", "output_feature_16bit_names_list")
    )
    assert plain + 0.5 < wide_weights < wide_outputs


@pytest.mark.parametrize("half", [slice(0, 48), slice(48, 96)])
def test_cnn1d_on_the_f28p55x(corpus, outputs_of, tmp_path, half):
    model, data = corpus / "tinpu" / "cnn1d_float.onnx", corpus / "tinpu" / "cnn1d_float.npz"
    stored = np.load(data)
    np.save(tmp_path / "half.npy", stored["inputs"][half])
    scores = outputs_of(model, "f28p55x", tmp_path / "half.npy", data)
    np.testing.assert_array_equal(scores.argmax(axis=1), stored["targets"])
    assert sqnr(stored["outputs"], scores) >= 35


@pytest.fixture
def sine_on_the_f28p55x(outputs_of, tmp_path):
    """The answers on an even grid, after calibrating on random points."""
    np.save(tmp_path / "random.npy", np.random.default_rng(1).uniform(0, 2 * np.pi, (256, 1)))
    np.save(tmp_path / "grid.npy", ANGLES)

    def answers(model, *settings):
        return outputs_of(
            model, "f28p55x", tmp_path / "random.npy", tmp_path / "grid.npy", settings
        )

    return answers


@pytest.mark.parametrize("form", [ops.Dense, ops.Conv])
def test_refine_halves_the_sines_error(corpus, sine_on_the_f28p55x, tmp_path, form):
    model = corpus / "tinpu" / "sine_float.onnx"
    offers = offer_fixes(Project(model, "f28p55x"), silent) if form is ops.Conv else ()
    fixes = [entry for offer in offers for entry in offer.entries]
    plain, refined = (
        np.abs(sine_on_the_f28p55x(model, refine, f"fixes={','.join(fixes)}") - np.sin(ANGLES))
        for refine in ("refine=false", "refine=true")
    )
    assert refined.mean() <= 0.010 < plain.mean()
    program = read_bundle(tmp_path / "bundle").program
    assert form in {type(op) for op in program.ops}


def test_integer_ports_are_recorded_and_leave_the_units_alone(
    corpus, sine_on_the_f28p55x, tmp_path
):
    model = corpus / "tinpu" / "sine_float.onnx"
    expected = sine_on_the_f28p55x(model)
    found = sine_on_the_f28p55x(model, "skip_normalize=true", "output_int=true")
    np.testing.assert_array_equal(found, expected)
    settings = read_bundle(tmp_path / "bundle").manifest.settings
    assert settings["skip_normalize"] is settings["output_int"] is True


@pytest.fixture
def mobilenet(cli, corpus, tmp_path):
    """Compiles it with no word on the photos' range, calibrated on the last 32 of them."""
    photos = corpus / "data" / "photos" / "evaluation"
    (tmp_path / "last").mkdir()
    for photo in sorted(photos.iterdir())[-32:]:
        shutil.copy(photo, tmp_path / "last")

    def agreement(target, *settings, status=0):
        source = (corpus / "models" / "mobilenetv1_025.onnx", "--target", target, *settings)
        data = ("--calibration", tmp_path / "last", "--evaluation", photos)
        cli(
            "compile",
            *source,
            *data,
            "--set",
            "generate_c=never",
            "-o",
            tmp_path / "b",
            status=status,
        )
        metrics = read_bundle(tmp_path / "b").manifest.accuracy.metrics
        return next(metric.quantized for metric in metrics if metric.key == "agreement")

    return agreement


def test_mobilenet_is_good_by_default_and_fails_where_the_vendors_method_ruins_it(mobilenet):
    assert mobilenet("enpu-v6") >= 85
    assert mobilenet("am67a") >= 85
    assert mobilenet("enpu-v6", "--set", "refine=false", status=1) < 10


def test_the_sine_is_good_on_tidl_by_default(corpus, outputs_of, tmp_path):
    np.save(angles := tmp_path / "angles.npy", ANGLES)
    found = outputs_of(corpus / "tinpu" / "sine_float.onnx", "am67a", angles, angles)
    assert np.abs(found - np.sin(ANGLES)).mean() < 0.02
