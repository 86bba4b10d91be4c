"""The C against the emulator, bit for bit, with every warning an error and sanitizers on."""

from itertools import islice

import numpy as np
import pytest
from msgspec.structs import replace

from npu_workbench.codegen.host import CEngine, run_self_test
from npu_workbench.codegen.options import COptions
from npu_workbench.codegen.sources import generate_c
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.engines.emulator import Emulator
from npu_workbench.engines.reference import Reference
from npu_workbench.project.project import Project
from tests.codegen.programs import every_layer, random_programs, with_vectors
from tests.codegen.toolchains import golden_vectors
from tests.support.nets import Net
from tests.support.projects import program_of
from tests.support.schemes import FINE, SCHEMES

pytestmark = pytest.mark.usefixtures("sanitized")
BOTH_KERNELS = pytest.mark.parametrize("tuned", [False, True], ids=["portable", "tuned"])
EVERY_SCHEME = SCHEMES | {"fine": FINE}


def assert_exact(program, golden, tuned):
    assert "passed" in run_self_test(generate_c(program, COptions(tuned=tuned), golden=golden))


@pytest.mark.parametrize(("index", "scheme"), list(enumerate(EVERY_SCHEME)))
def test_random_networks(index, scheme):
    programs = islice(random_programs(EVERY_SCHEME[scheme], 100 * index), 3)
    for number, (program, golden) in enumerate(programs):
        assert_exact(program, golden, tuned=number == index % 3)


@BOTH_KERNELS
@pytest.mark.parametrize("scheme", ["cpu", "mcu 4 bits", "mcu 2 bits"])
def test_every_kind_of_layer(scheme, tuned):
    assert_exact(*every_layer(SCHEMES[scheme]), tuned)


@BOTH_KERNELS
def test_time_series_inner_batches_and_broadcasts_across_ranks(tuned):
    net = Net((1, 4, 24))
    net.conv(8, 5, strides=[2], pads=[2, 2])
    net.add("Reshape", [2, 4, 12])
    net.conv(4, 3, group=4, pads=[4, 1])
    net.add("ConvTranspose", net.weights(4, 3, 2), strides=[2])
    net.add("MaxPool", kernel_shape=[2], dilations=[2])
    net.add("Transpose", perm=[2, 0, 1])
    wide = net.add("MatMul", net.weights(3, 6))
    net.add("Gather", 1, axis=0)
    assert_exact(*with_vectors(net, SCHEMES["cpu"], [net.add("Sub", wide)]), tuned)


@pytest.mark.parametrize(("opset", "scheme"), [(11, "cpu"), (18, "fine")])
def test_softmax_on_any_axes_and_between_layers(opset, scheme):
    net = Net((1, 3, 4, 5), opset=opset)
    outputs = [net.conv(4, 1), net.add("Softmax", axis=1)]
    net.conv(2, 1)
    outputs.append(net.add("Softmax", axis=2))
    outputs.append(net.add("Softmax", axis=-1))
    assert_exact(*with_vectors(net, EVERY_SCHEME[scheme], outputs), tuned=False)


def test_several_ports_of_which_some_are_idle_or_share_their_integers(tmp_path):
    net = Net((1, 2, 3))
    net.input("idle", (1, 2))
    outputs = [net.node("Flatten", "x"), net.node("Add", "x", net.input("z", (1, 1, 3)))]
    outputs.append(net.add("Identity"))
    rows = {"x": net.rows(), "idle": np.zeros((8, 2)), "z": net.rows()[:, :1]}
    np.savez(tmp_path / "rows.npz", **rows)
    project = Project(net.save(tmp_path, *outputs), "cortex-m4", calibration=tmp_path / "rows.npz")
    program = Pipeline(project).program
    feed = {name: values[:1].astype(np.float32) for name, values in rows.items()}
    np.testing.assert_equal(CEngine(program)(feed), Emulator(program)(feed))


@pytest.mark.parametrize(
    ("multiplier", "shift", "rounds", "arithmetic"),
    [
        (1, 0, True, "narrow"),
        (200, 15, False, "narrow"),
        (1, 31, True, "upper"),
        (2**20 + 1, 27, True, "upper"),
        (2**31 - 1, 38, True, "upper"),
        (2**31 - 1, 32, False, "upper"),
        (2**31 - 1, 32, True, "wide"),
        (2**31 - 1, 3, True, "wide"),
    ],
)
def test_each_way_to_requantize_on_every_input(multiplier, shift, rounds, arithmetic):
    net = Net((1, 256))
    net.add("Mul", 0.7)
    ramp = np.linspace(-1, 1, 256, dtype=np.float32)[None]
    program = program_of(net, SCHEMES["enpu"], ramp)
    quantize, scale, dequantize = program.ops
    numbers = replace(
        scale.requantize, multiplier=np.array([multiplier]), shift=np.array([shift]), rounds=rounds
    )
    program = replace(program, ops=(quantize, replace(scale, requantize=numbers), dequantize))
    assert f"requantize_{arithmetic}(" in generate_c(program, COptions()).files["model_nn.c"]
    np.testing.assert_equal(CEngine(program)({"x": ramp}), Reference(program)({"x": ramp}))


def test_inputs_beyond_every_range_saturate():
    net = Net((1, 6))
    net.add("Identity")
    program = program_of(net, SCHEMES["mcu"], net.rows())
    engine, (name,) = CEngine(program), program.outputs
    feed = {"x": np.array([[np.inf, -np.inf, 3e38, -3e38, 1e-45, -0.0]], np.float32)}
    expected = Emulator(program)(feed)[name]
    np.testing.assert_array_equal(engine(feed)[name], expected)
    assert np.all(engine({"x": np.full((1, 6), np.nan, np.float32)})[name] == expected.min())


@pytest.mark.parametrize(
    "model", ["tinpu/cnn1d_tinpu_w4", "tinpu/sine_conv_tinpu_w8", "tinpu/sine_tinpu_w8"]
)
def test_models_that_ti_quantized_give_their_recorded_outputs(corpus, model):
    program = Pipeline(Project(corpus / f"{model}.onnx", "f28p55x")).program
    engine, (port,), stored = (
        CEngine(program),
        program.input_buffers,
        np.load(corpus / f"{model}.npz"),
    )
    for row, expected in zip(stored["inputs"][:8], stored["outputs"], strict=False):
        (found,) = engine({port.name: row.reshape(port.shape)}).values()
        np.testing.assert_array_equal(found.ravel(), expected.ravel())


def test_a_quantized_model_with_softmax_before_its_integer_output(corpus):
    program = Pipeline(Project(corpus / "models/tiny_kws_int8qdq.onnx", "cortex-m4")).program
    rows = np.rint(np.load(corpus / "data/kws/calibration.npy")[:2] / 0.5847029 + 83)
    assert_exact(program, golden_vectors(program, rows.clip(-128, 127)), tuned=False)


def test_a_model_whose_own_ports_are_integers(tmp_path):
    net = Net((1, 2, 4, 3), dtype="uint8")
    net.dtype = np.dtype("float32")
    net.add("DequantizeLinear", 0.5, np.uint8(100))
    net.add("MaxPool", kernel_shape=[2, 2])
    net.add("QuantizeLinear", 0.7, np.int8(-3))
    program = Pipeline(Project(net.save(tmp_path), "cortex-m4")).program
    rows = net.random.integers(0, 256, (2, 2, 4, 3), np.uint8)
    assert_exact(program, golden_vectors(program, rows), tuned=False)
    feed = {"x": rows[:1]}
    found, expected = CEngine(program)(feed)[net.last], net.in_onnxruntime()(feed)[net.last]
    np.testing.assert_array_equal(found, expected, strict=True)
