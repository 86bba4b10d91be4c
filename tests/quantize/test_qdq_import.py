"""A QDQ model, imported, follows onnxruntime on the model's own scales."""

from dataclasses import replace

import numpy as np
import pytest
from onnxruntime import quantization

from npu_workbench.base.runtime import OnnxSession
from npu_workbench.engines.emulator import Emulator
from npu_workbench.engines.reference import Reference
from npu_workbench.model.quantized.prequantized import is_prequantized
from npu_workbench.program import ops
from npu_workbench.quantize.exchange.prequantized import adopt
from npu_workbench.targets.catalog import target_named
from tests.support.nets import Net
from tests.support.placing import graph_in

SCHEME = target_named("cortex-m4").numerics.scheme({})


def floats_in(program):
    return [op.operator for op in program.ops if isinstance(op, ops.Float)]


def requantized(net, scale=0.05, zero_point=3, dtype="int8"):
    grid = (scale, np.array(zero_point, dtype))
    net.add("QuantizeLinear", *grid)
    return net.add("DequantizeLinear", *grid)


def stored_weights(net, *shape, axis=0, dtype="int8", zero_point=0):
    """Leaves `net.last` as it was."""
    last, limits = net.last, np.iinfo(dtype)
    integers = net.random.integers(limits.min, limits.max, shape, dtype)
    scales = net.random.uniform(0.001, 0.003, shape[axis])
    zero_points = np.full(shape[axis], zero_point, dtype)
    weights = net.node("DequantizeLinear", integers, scales, zero_points, axis=axis)
    net.last = last
    return weights


def checked(net, *outputs, scheme=SCHEME, falls_back=lambda _: False, step=0.05):
    """The net's program, after comparing the engines with each other and with onnxruntime."""
    program = adopt(net.graph(*outputs).pruned(), scheme, falls_back)
    original = net.in_onnxruntime(*outputs)
    assert_close(program, original, [{"x": row[None]} for row in net.rows()], step)
    return program


def assert_close(program, original, feeds, step):
    """Roundings that tie may differ, and so may what follows them."""
    emulator, reference, errors = Emulator(program), Reference(program), []
    for feed in feeds:
        found, again = emulator(feed), reference(feed)
        for name, expected in original(feed).items():
            assert (found[name].dtype, found[name].shape) == (expected.dtype, expected.shape)
            np.testing.assert_allclose(again[name], found[name], atol=1e-6)
            errors += list(np.abs(found[name].astype(float) - expected).ravel() / step)
    assert max(errors) < 2.01
    assert np.mean(np.array(errors) < 0.01) > 0.9


@pytest.mark.parametrize(
    ("name", "data", "scale", "zero_point"),
    [("tiny_kws_int8qdq", "kws", 0.5847029, 83), ("tiny_resnet8_int8qdq", "cifar10", 1, -128)],
)
def test_top_1_agrees_with_onnxruntime(corpus, name, data, scale, zero_point):
    path = corpus / f"models/{name}.onnx"
    program = adopt(graph_in(path), SCHEME, lambda _: True)
    assert floats_in(program) == []
    (port,), (result,) = program.input_buffers, program.outputs
    real = np.load(corpus / f"data/{data}/evaluation.npz")["x"].astype(np.float32)
    rows = (np.rint(real / scale) + zero_point).clip(-128, 127).astype(np.int8)
    feeds = [{port.name: row.reshape(port.shape)} for row in rows]
    found = np.array([each[result] for each in map(Emulator(program), feeds)])
    expected = np.array([each[result] for each in map(OnnxSession(path.read_bytes()), feeds)])
    assert found.dtype == expected.dtype == port.dtype == "int8"
    assert np.mean(found.argmax(-1) == expected.argmax(-1)) >= 0.98
    assert np.array_equal(Reference(program)(feeds[0])[result], found[0])


def test_the_program_holds_the_files_own_numbers(corpus):
    graph = graph_in(corpus / "models/tiny_kws_int8qdq.onnx")
    program = adopt(graph, SCHEME, bool)
    convs = [op for op in program.ops if isinstance(op, ops.Conv)]
    for op, node in zip(convs, (node for node in graph.nodes if node.op == "Conv"), strict=True):
        data, weights, bias = (graph.producers[tensor.name] for tensor in node.inputs)
        grid = program.encoding(op.inputs[0])
        assert [grid.scale, grid.zero_point] == [t.contents.item() for t in data.inputs[1:]]
        assert np.array_equal(op.weights, weights.inputs[0].contents)
        assert np.array_equal(op.weight_scales, weights.inputs[1].contents)
        assert np.array_equal(op.requantize.offset, bias.inputs[0].contents)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("kind", ["QInt8", "QUInt8"])
def test_what_onnxruntimes_quantizer_writes(tmp_path, kind, per_channel):
    net = Net((1, 3, 8, 8))
    net.conv(8, pads=(1, 1, 1, 1))
    skip = net.add("Relu")
    net.conv(8, group=8, pads=(1, 1, 1, 1))
    gate = net.add("Sigmoid")
    net.add("Mul", skip)
    net.add("Add", skip)
    net.add("Concat", gate, axis=1)
    net.add("MaxPool", kernel_shape=(2, 2), strides=(2, 2))
    net.add("ConvTranspose", net.weights(16, 4, 2, 2))
    net.add("GlobalAveragePool")
    net.add("Flatten")
    net.dense(16)
    net.add("MatMul", net.weights(16, 8))
    net.add("Add", net.weights(8))
    feeds = [{"x": row[None]} for row in net.rows(16)]

    class Reader(quantization.CalibrationDataReader):
        pending = iter(feeds)

        def get_next(self):
            return next(self.pending, None)

    path, kind = tmp_path / "qdq.onnx", quantization.QuantType[kind]
    options = {"per_channel": per_channel, "activation_type": kind, "weight_type": kind}
    quantization.quantize_static(net.save(tmp_path), path, Reader(), **options)
    program = adopt(graph_in(path), SCHEME, bool)
    assert not floats_in(program)
    step = program.integer_form(program.outputs[0]).grid.scale
    assert_close(program, OnnxSession(path.read_bytes()), feeds, step)


def two_convolutions():
    net = Net((1, 4, 8, 8), opset=21)
    requantized(net, 0.001, 30000, "uint16")
    for name in ("first", "second"):
        net.add("Conv", stored_weights(net, 4, 4, 3, 3), name=name)
        requantized(net)
    return net


def test_sixteen_bit_activations_and_a_change_of_grid():
    net = two_convolutions()
    requantized(net, 0.073, 120, "uint8")
    assert not floats_in(checked(net, step=0.073))


def test_a_batch_normalisation_folds_into_the_weights_scales():
    net = Net((1, 4, 8, 8))
    requantized(net)
    net.add("Conv", stored_weights(net, 2, 4, 3, 3, dtype="uint8", zero_point=100))
    net.add("BatchNormalization", [0.7, -1.3], [0.1, 0.2], [0.3, -0.1], [1.0, 2.0])
    requantized(net)
    assert not floats_in(checked(net))


@pytest.mark.parametrize(("in_float", "expected"), [(True, ["Conv"]), (False, [])])
def test_a_fallback_is_float_only_where_the_scheme_says_so(in_float, expected):
    scheme = replace(SCHEME, falls_back_in_float=in_float)
    program = checked(two_convolutions(), scheme=scheme, falls_back=lambda n: n.name == "second")
    assert floats_in(program) == expected


def test_parts_without_quantizers_run_in_float():
    net = Net((1, 4, 8, 8))
    requantized(net)
    net.conv(4, 1)  # float weights
    requantized(net)
    net.add("Conv", stored_weights(net, 4, 4, 1, 1, axis=1))  # scales along the input channels
    requantized(net)
    net.add("Conv", stored_weights(net, 4, 4, 1, 1))  # an output that is never quantized
    assert floats_in(checked(net)) == ["Conv"] * 3


def test_integers_that_an_operator_reads_as_such_stay_as_they_are():
    net = Net((1, 8))
    integers = net.add("QuantizeLinear", 0.05, np.int8(3))
    net.add("Pad", np.array([0, 1, 0, 1]))
    real = net.add("DequantizeLinear", 0.05, np.int8(3))
    assert floats_in(checked(net, real, integers)) == ["QuantizeLinear", "Pad", "DequantizeLinear"]


def test_quantized_weights_alone_make_no_quantized_model():
    net = Net((1, 4, 8, 8))
    net.add("Conv", stored_weights(net, 4, 4, 1, 1))
    assert not is_prequantized(net.graph())
    assert is_prequantized(two_convolutions().graph())
