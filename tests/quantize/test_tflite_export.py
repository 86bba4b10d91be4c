"""Programs written as int8 TFLite, and run by LiteRT's reference kernels."""

from dataclasses import replace

import numpy as np
import pytest

pytest.importorskip("ai_edge_litert")

from npu_workbench.base.errors import InputError
from npu_workbench.engines.emulator import Emulator
from npu_workbench.engines.reference import Reference
from npu_workbench.model.tflite.file import decode_tflite, encode_tflite, schema
from npu_workbench.quantize.exchange.tflite.writer import export_tflite
from npu_workbench.quantize.scheme import Scheme, always
from npu_workbench.targets.vendor.tflite import LiteRt
from tests.support.nets import Net
from tests.support.projects import program_of
from tests.support.random_nets import random_net
from tests.support.schemes import SCHEMES

LITERT = Scheme(31, True, always_signed=True, takes_zero_points=always, follows_litert=True)


def exported(net, scheme=LITERT):
    program = program_of(net, scheme, net.rows(16))
    return program, export_tflite(net.graph().pruned(), program)


def kinds_in(net, scheme=LITERT):
    return [operator.kind for operator in exported(net, scheme)[1].whole.operators]


def steps_apart(net, scheme=LITERT):
    """For each value of the output, between LiteRT and the emulator."""
    program, export = exported(net, scheme)
    model = export.whole
    ours, theirs = Emulator(program), LiteRt(model, program)
    feeds = [{"x": row[None]} for row in net.rows(4)]
    step = model.tensors[net.last].scales.scale
    pairs = [(ours(feed)[net.last], theirs(feed)[net.last]) for feed in feeds]
    assert pairs[0][0].shape == pairs[0][1].shape
    return np.abs([expected - found for expected, found in pairs]) / step


def bottleneck(shape):
    net = Net(shape)
    rank = len(shape) - 2
    net.conv(8, pads=[1] * 2 * rank, strides=[2] * rank)
    skip = net.add("Relu")
    net.conv(8, group=8, pads=[1] * 2 * rank)
    net.add("Clip", 0.0, 6.0)
    net.conv(8, 1)
    net.add("Add", skip)
    net.add("MaxPool", kernel_shape=[2] * rank, strides=[2] * rank)
    net.add("Flatten")
    net.dense(5)
    return net


@pytest.mark.parametrize("shape", [(1, 3, 16, 16), (1, 3, 64)])
def test_a_cnn_equals_the_emulator_and_is_transposed_only_at_its_input(shape):
    net = bottleneck(shape)
    assert steps_apart(net).max() < 0.01
    assert [kind for kind in kinds_in(net) if kind != "RESHAPE"] == [
        *("TRANSPOSE", "PAD", "CONV_2D", "DEPTHWISE_CONV_2D", "CONV_2D", "ADD", "MAX_POOL_2D"),
        "FULLY_CONNECTED",
    ]


def test_a_model_from_tensorflow_is_never_transposed():
    net = Net((1, 9, 9, 3))
    net.add("Transpose", perm=[0, 3, 1, 2])
    net.conv(4, strides=[2, 2], auto_pad="SAME_UPPER")
    net.add("Transpose", perm=[0, 2, 3, 1])
    net.add("Softmax")
    assert kinds_in(net) == ["CONV_2D", "SOFTMAX"]
    assert steps_apart(net).max() <= 1


@pytest.mark.parametrize("seed", range(40))
def test_random_networks_stay_within_rounding_of_the_emulator(seed):
    net = random_net(seed, depth=3)
    try:
        apart = steps_apart(net)
    except InputError as error:
        assert "no form for" in str(error)  # noqa: PT017
        assert any(node.op_type in ("LogSoftmax", "ConvTranspose") for node in net.nodes)
    else:
        assert apart.mean() < 0.6
        assert apart.max() < 6


LAYERS = {
    **{op: lambda n, op=op: n.add(op) for op in ("Elu", "Abs", "Exp", "HardSigmoid", "Gelu")},
    "swish": lambda n: n.node("Mul", n.last, n.add("Sigmoid")),
    "long pool": lambda n: n.add("AveragePool", kernel_shape=[4, 4], strides=[4, 4]),
    "long stride": lambda n: n.conv(2, 5, strides=[4, 4], pads=[2] * 4),
    "groups": lambda n: n.conv(4, group=2),
    "same transposed": lambda n: n.add("ConvTranspose", n.weights(4, 3, 2, 2), strides=[2, 2]),
    "upsample": lambda n: n.add("Resize", "", [1.0, 1.0, 2.0, 2.0], mode="nearest"),
    "softmax of channels": lambda n: n.add("Softmax", axis=1),
    "shuffle": lambda n: [
        n.add("Reshape", [1, 2, 2, 8, 8]),
        n.add("Transpose", perm=[0, 2, 1, 3, 4]),
        n.add("Reshape", [1, 4, 8, 8]),
    ],
    "prelu": lambda n: n.add("PRelu", n.weights(4, 1, 1)),
    "positions": lambda n: n.add("Add", n.weights(4, 8, 8)),
    "maximum": lambda n: n.node("Max", n.last, n.add("Neg"), n.weights(8, 8)),
    "filled": lambda n: n.add("Pad", [0, 0, 1, 0, 0, 0, 0, 2], 0.5),
    "bilinear": lambda n: n.add("Resize", "", [1.0, 1.0, 2.0, 2.0], mode="linear"),
    "same pool": lambda n: n.add("AveragePool", kernel_shape=[3, 3], auto_pad="SAME_UPPER"),
    **{op: lambda n, op=op: n.add(op, [1]) for op in ("ReduceMean", "ReduceSum", "ReduceMin")},
    "sum of rows": lambda n: n.add("ReduceSum", [3], keepdims=0),
    "attention": lambda n: [
        values := n.add("Reshape", [1, 4, 64]),
        n.node("MatMul", values, n.add("Transpose", perm=[0, 2, 1])),
        n.add("Softmax"),
        n.add("MatMul", values),
    ],
    "dense rows": lambda n: n.add("MatMul", n.weights(8, 3)),
}


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_is_within_two_steps_of_the_emulator(layer):
    net = Net((1, 3, 10, 10), opset=20)
    net.conv(4)
    LAYERS[layer](net)
    assert steps_apart(net).max() < 2.01


def test_an_upsampling_is_one_operator():
    net = Net((1, 1, 4, 4))
    LAYERS["upsample"](net)
    assert kinds_in(net).count("RESIZE_NEAREST_NEIGHBOR") == 1


def test_the_position_of_the_largest_channel_is_written():
    net = Net((1, 3, 6, 6))
    net.conv(5)
    net.add("ArgMax", axis=1)
    program, export = exported(net)
    feed = {"x": net.rows(1)}
    found = LiteRt(export.whole, program)(feed)[net.last]
    np.testing.assert_array_equal(found, Emulator(program)(feed)[net.last], strict=True)


@pytest.mark.parametrize("scheme", ["enpu", "tidl shift"])
def test_another_targets_program_is_written_with_its_own_scales(scheme):
    assert steps_apart(bottleneck((1, 3, 16, 16)), SCHEMES[scheme]).mean() < 1.5


def test_every_constant_is_aligned_to_16_bytes():
    content = encode_tflite(exported(bottleneck((1, 3, 16, 16)))[1].whole)
    root, start = schema().Model.GetRootAs(content), np.frombuffer(content, np.uint8).ctypes.data
    buffers = [root.Buffers(index).DataAsNumpy() for index in range(1, root.BuffersLength())]
    assert len(buffers) > 8
    assert {(data.ctypes.data - start) % 16 for data in buffers} == {0}


def test_the_ports_keep_their_names_and_shapes_as_int8():
    net = bottleneck((1, 3, 64))
    model = decode_tflite(encode_tflite(exported(net)[1].whole), "model.tflite")
    ports = [model.tensors[name] for name in model.inputs + model.outputs]
    found = [(port.name, port.dtype, port.shape) for port in ports]
    assert found == [("x", "int8", (1, 3, 64)), (net.last, "int8", (1, 5))]


@pytest.mark.parametrize(
    ("op", "scheme", "words"),
    [
        ("Sin", LITERT, "no form for the Sin 'odd'"),
        ("Hardmax", LITERT, "no form for the Hardmax 'odd'"),
        ("Tanh", replace(LITERT, wide_outputs=("odd",), follows_litert=False), "16-bit values"),
    ],
)
def test_an_operator_without_a_form_is_named(op, scheme, words):
    net = Net((1, 3, 6, 6))
    net.conv(4)
    net.add(op, name="odd")
    with pytest.raises(InputError, match=words):
        kinds_in(net, scheme)


def test_the_engines_round_twice_alike():
    net = bottleneck((1, 3, 16, 16))
    program = exported(net)[0]
    assert any(op.requantize.rounds_twice for op in program.ops if hasattr(op, "requantize"))
    probes, feed = [op.outputs[0] for op in program.ops], {"x": net.rows(1)}
    np.testing.assert_equal(Emulator(program, probes)(feed), Reference(program, probes)(feed))
