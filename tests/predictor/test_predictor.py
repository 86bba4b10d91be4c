import subprocess
import sys

import numpy as np
import pytest

from npu_workbench import Predictor
from npu_workbench.compiler.bundle.writer import compile_bundle
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.engines.reference import Reference
from npu_workbench.predictor.layers import PortLayer, encodings_of
from npu_workbench.program.ops import Encoding
from npu_workbench.project.project import Project
from npu_workbench.targets.catalog import target_named
from tests.support.nets import Net
from tests.support.projects import sqnr

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

RANDOM = np.random.default_rng(1)
X = RANDOM.normal(size=(1, 2, 6, 6)).astype(np.float32)
Y = RANDOM.normal(size=(1, 3)).astype(np.float32)


def compiled(folder, model, target, data=None, **settings):
    project = Project(model, target, calibration=data)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NPU_WORKBENCH_CACHE", str(folder / "cache"))
        pipeline = Pipeline(project.with_settings({"generate_c": "never", **settings}))
        compile_bundle(pipeline, folder / "bundle")
    return folder / "bundle", pipeline.program


def bundle_of(net, folder, target="enpu-v6", **settings):
    np.save(folder / "data.npy", net.rows(32))
    return compiled(folder, net.save(folder), target, folder / "data.npy", **settings)


def classifier():
    net = Net(X.shape)
    net.conv(4)
    net.add("Relu")
    net.add("Flatten")
    net.dense(5, name="scores")
    return net


@pytest.fixture(scope="module")
def single(tmp_path_factory):
    return bundle_of(classifier(), tmp_path_factory.mktemp("single"))[0]


@pytest.fixture(scope="module")
def double(tmp_path_factory):
    """Two inputs and two outputs, the second of which is a Softmax's."""
    folder, net = tmp_path_factory.mktemp("double"), classifier()
    net.node("Gemm", net.input("y", Y.shape), net.weights(3, 4))
    outputs = ("scores_out", net.add("Softmax", name="shares"))
    np.savez(folder / "data.npz", x=net.rows(32), y=RANDOM.normal(size=(32, 3)))
    bundle, _ = compiled(folder, net.save(folder, *outputs), "enpu-v5", folder / "data.npz")
    return bundle, list(net.in_onnxruntime(*outputs)({"x": X, "y": Y}).values())


def real(integers, encoding):
    return (integers.astype(np.float64) - encoding.zero_point) * encoding.scale


def test_the_package_loads_it_late_and_it_needs_no_qt():
    script = (
        "import sys, npu_workbench; assert 'onnx' not in sys.modules; "
        "npu_workbench.Predictor; assert 'onnx' in sys.modules and 'PySide6' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_properties(double):
    found = Predictor.properties(str(double[0]))
    assert (found.target, found.version) == ("enpu-v5", "v5")
    assert (found.input_count, found.output_count) == (2, 2)
    assert [(each.name, each.size, each.dtype) for each in found.inputs + found.outputs] == [
        ("x", (1, 2, 6, 6), "int8"),
        ("y", (1, 3), "int8"),
        ("scores_out", (1, 5), "int8"),
        ("shares_out", (1, 4), "uint8"),
    ]
    assert found.outputs[1].encoding == Encoding(1 / 256, 0, 8, signed=False)


def test_several_outputs_stay_quantized_unless_asked(double):
    bundle, expected = double
    integers = Predictor(bundle)(X, Y)
    reals = Predictor(bundle, dequantize_output=True).predict(X, Y)
    assert isinstance(integers, tuple)
    layers = Predictor.properties(bundle).outputs
    for layer, stored, found, truth in zip(layers, integers, reals, expected, strict=True):
        assert (stored.dtype, stored.shape, found.dtype) == (layer.dtype, layer.size, np.float32)
        np.testing.assert_allclose(found, real(stored, layer.encoding), rtol=1e-6)
        assert sqnr(truth, found) > 25


@pytest.mark.parametrize(
    ("target", "settings"),
    [("enpu-v6", {"activation_bits": 16}), ("cortex-m4", {}), ("f28p55x", {}), ("am67a", {})],
)
def test_integers_reach_the_program_as_they_are(tmp_path, target, settings):
    net = Net(X.shape)
    net.add("Mul", np.array([2.0, 0.5]).reshape(2, 1, 1))
    net.add("Add", np.array([1.0, -3.0]).reshape(2, 1, 1))
    net.conv(4)
    bundle, program = bundle_of(net, tmp_path, target, **settings)
    inside, result = program.integer_form("x").name, program.integer_form(net.last).name
    expected = Reference(program, [inside, result])({"x": X})
    predictor = Predictor(bundle)
    np.testing.assert_array_equal(predictor(expected[inside]), expected[result], strict=True)
    np.testing.assert_array_equal(predictor(X), expected[result], strict=True)
    assert bool(Predictor.properties(bundle).version) == (target in ("enpu-v6", "am67a"))


def test_a_model_with_integer_ports_takes_floats_too(corpus, tmp_path):
    bundle, _ = compiled(tmp_path, corpus / "models/tiny_kws_int8qdq.onnx", "enpu-v6")
    sample = np.load(corpus / "data/kws/calibration.npy")[0].astype(np.float32)
    integers = np.clip(np.rint(sample / 0.5847029) + 83, -128, 127).astype(np.int8)
    np.testing.assert_array_equal(Predictor(bundle)(sample), Predictor(bundle)(integers))
    assert Predictor(bundle, dequantize_output=True)(sample).sum() == pytest.approx(1, abs=0.03)


def test_leading_ones_may_be_left_out_and_half_floats_are_taken(single):
    predictor, half = Predictor(single), X.astype(np.float16)
    np.testing.assert_array_equal(predictor(X[0]), predictor(X), strict=True)
    np.testing.assert_array_equal(predictor(half), predictor(half.astype(np.float32)))
    np.testing.assert_array_equal(predictor(X.astype(">f4")), predictor(X))


@pytest.mark.parametrize(
    ("inputs", "complaint"),
    [
        ([np.concatenate([X, X])], "batch must be 1"),
        ([X[None]], r"size \(1, 1, 2, 6, 6\)"),
        ([X.reshape(6, 6, 2)], r"must have \(1, 2, 6, 6\)"),
        ([X.astype(np.float64)], "is float64, but must be int8 or float32 or float16"),
        ([X.astype(np.int16)], "is int16"),
        ([np.ones(X.shape, np.uint8)], "is uint8"),
        ([X * np.nan], "NaN"),
        ([X, X], r"takes 1 input \(x\), not 2"),
        ([], "not 0"),
    ],
)
def test_bad_input_is_refused_and_locks_nothing(single, inputs, complaint):
    predictor = Predictor(single)
    with pytest.raises(ValueError, match=complaint):
        predictor(*inputs)
    assert not predictor.is_locked


def test_a_rank_above_four_is_refused_on_the_enpu_only(tmp_path):
    net = Net((1, 2, 2, 2, 2))
    net.add("Relu")
    with pytest.raises(ValueError, match="rank 5, and the eNPU takes 4"):
        Predictor(bundle_of(net, tmp_path)[0])
    predictor = Predictor(bundle_of(net, tmp_path, "cortex-m4")[0])
    assert predictor(np.ones((2, 2, 2, 2), np.float32)).shape == (1, 2, 2, 2, 2)


def test_a_bundle_with_another_batch_is_refused(tmp_path):
    net = Net((2, 3))
    net.add("Relu")
    np.save(tmp_path / "data.npy", RANDOM.normal(size=(4, 2, 3)))
    bundle, _ = compiled(tmp_path, net.save(tmp_path), "cortex-m4", tmp_path / "data.npy")
    with pytest.raises(ValueError, match="batch of 2"):
        Predictor(bundle)


@pytest.mark.parametrize(
    ("span", "signed", "scale", "zero_point"),
    [
        ((-1.8, 0.5), False, 0.009020, 200),
        ((-1.8, 0.5), True, 0.009020, 72),
        ((5, 10), False, 10 / 255, 0),
        ((-0.70111752, 0.70111752), True, 0.00552061, 0),
        ((-0.70111752, 0.70111752), False, 0.00552061, 128),
    ],
)
def test_ranges_give_the_encodings_in_qualcomms_documentation(span, signed, scale, zero_point):
    (found,) = encodings_of("", (span,), [PortLayer("x", (1,), "", Encoding(1, 0, 8, signed))])
    assert (found.scale, found.zero_point) == (pytest.approx(scale, rel=1e-4), zero_point)


def test_ranges_replace_the_bundles_encodings(double):
    bundle, _ = double
    x = np.clip(np.rint(X / (8.5 / 255)) + 180 - 128, -128, 127).astype(np.int8)
    y = np.clip(np.rint(Y / (2 / 127)), -127, 127).astype(np.int8)
    scores, shares = Predictor(bundle)(x, y)
    predictor = Predictor(bundle, [[-6, 2.5], [-2, 2]], True, np.array([[-4, 4], [0, 1]]))
    for found in (predictor(X, Y), predictor(x, y)):
        np.testing.assert_allclose(found[0], scores * (4 / 127), rtol=1e-6)
        np.testing.assert_allclose(found[1], shares / 255, rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("input_quantization_range", [[0, 1], [0, 1]]),
        ("input_quantization_range", [1, 0]),
        ("input_quantization_range", [0, np.inf]),
        ("input_quantization_range", [0, 1, 2]),
        ("output_quantization_range", "wide"),
        ("frames_per_second", 0),
        ("frames_per_second", 2.5),
        ("ftrt_ratio", -10),
        ("priority", 4),
        ("real_time", "perhaps"),
    ],
)
def test_bad_settings_are_named(single, name, value):
    with pytest.raises(ValueError, match=name):
        Predictor(single, use_default_performance_config=False, **{name: value})


def test_the_first_call_locks_and_release_unlocks(single):
    predictor = Predictor(single)
    assert not predictor.is_locked
    assert predictor(X).dtype == np.int8
    for name in (name for name in vars(predictor) if not name.startswith("_")):
        with pytest.raises(RuntimeError, match=f"{name} is locked"):
            setattr(predictor, name, getattr(predictor, name))
    predictor.release()
    predictor.dequantize_output = True
    assert predictor(X).dtype == np.float32


def test_a_misspelt_property_is_refused(single):
    with pytest.raises(AttributeError, match="dequantise_output"):
        Predictor(single).dequantise_output = True


def test_a_clone_is_independent_and_keeps_the_lock(single):
    original = Predictor(single, [-3, 3])
    assert not original.clone().is_locked
    expected, clone = original(X), original.clone()
    original.release()
    original.input_quantization_range = [-9, 9]
    assert clone.is_locked
    assert clone.input_quantization_range == ((-3, 3),)
    np.testing.assert_array_equal(clone(X), expected)
    assert (original(X) != expected).any()


def test_leaving_a_with_block_releases(single):
    with Predictor(single) as predictor:
        predictor(X)
        assert predictor.is_locked
    assert not predictor.is_locked


@pytest.mark.parametrize(
    ("name", "value", "switch", "on"),
    [
        ("output_quantization_range", [0, 1], "dequantize_output", True),
        ("frames_per_second", 30, "use_default_performance_config", False),
        ("ftrt_ratio", 50, "use_default_performance_config", False),
        ("priority", 0, "use_default_performance_config", False),
        ("real_time", False, "use_default_performance_config", False),
    ],
)
def test_an_inactive_setting_is_warned_about(single, name, value, switch, on):
    active, plain = Predictor(single, **{name: value, switch: on}), Predictor(single)
    for act in (
        lambda: Predictor(single, **{name: value}),
        lambda: setattr(plain, name, value),
        lambda: setattr(active, switch, not on),
    ):
        with pytest.warns(UserWarning, match=f"{name} has no effect while {switch}") as caught:
            act()
        assert [each.filename for each in caught] == [__file__]


def test_the_performance_settings_give_a_frame_and_a_deadline(single):
    assert (Predictor(single).frame_budget, Predictor(single).deadline) == (1, 1)
    predictor = Predictor(single, None, False, None, False, np.int64(10), 50)
    assert (predictor.frame_budget, predictor.deadline) == pytest.approx((0.1, 0.02))
    assert target_named("enpu-v5").runtime.deadline(
        {"fps": 100, "ftrt_ratio": 20}
    ) == pytest.approx(0.005)
    assert target_named("f28p55x").runtime.deadline({"fps": 100}) is None


def test_an_eai_file_is_explained(tmp_path, cli):
    (path := tmp_path / "net.EAI").write_bytes(b"\x08 closed")
    for attempt in (Predictor, Predictor.properties):
        with pytest.raises(ValueError, match=r"closed.*source ONNX"):
            attempt(path)
    assert "source ONNX" in cli("check", path, status=2).output
    assert "source ONNX" in cli("run", path, "--input", path, "-o", "x.npz", status=2).output
