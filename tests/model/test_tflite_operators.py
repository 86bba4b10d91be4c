"""Each TFLite operator's translation, against LiteRT's reference kernels."""

import numpy as np
import pytest

pytest.importorskip("ai_edge_litert")

from npu_workbench.engines.emulator import Emulator
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.model.tflite.file import decode_tflite
from npu_workbench.model.tflite.reader import TRANSLATORS, read_tflite
from npu_workbench.quantize.exchange.prequantized import adopt
from tests.support.schemes import SCHEMES
from tests.support.tflite import UNIT_STRIDES, Lite, grid, in_litert, interpreter_of

F = np.float32
SHAPE = (1, 6, 8, 4)
UNEVEN = {"stride_h": 2, "stride_w": 3}


def positive(net):
    net.add("ABS")
    return net.add("ADD", F(0.5), table="Add")


def whole(net):
    net.add("MUL", F(9), table="Mul")
    return net.add("CAST", dtype="int32")


def truth(net, kind="GREATER"):
    return net.add(kind, F(0.1), dtype="bool")


def pool(kind, **options):
    return lambda n: n.add(kind, table="Pool2D", filter_height=3, filter_width=2, **options)


def depthwise(net):
    options = {"depth_multiplier": 2, "dilation_h_factor": 2, **UNIT_STRIDES}
    net.add(
        "DEPTHWISE_CONV_2D",
        net.weights(1, 2, 3, 8),
        net.weights(8),
        table="DepthwiseConv2D",
        **options,
    )


def transposed(padding, size, kernel=3):
    def build(net):
        inputs = ([1, *size, 5], net.weights(5, kernel, kernel, 4), net.last, net.weights(5))
        net.op(
            "TRANSPOSE_CONV",
            *inputs,
            table="TransposeConv",
            padding=padding,
            stride_h=2,
            stride_w=2,
        )

    return build


def resize(kind, **options):
    return lambda n: n.add(kind, [15, 13], table=kind.title().replace("_", ""), **options)


def strided(begin, end, strides, **masks):
    return lambda n: n.add("STRIDED_SLICE", begin, end, strides, table="StridedSlice", **masks)


def lstm(net, time_major=False, cell_clip=0.0):
    net.add("RESHAPE", [2, 12, 8])
    batch = 12 if time_major else 2
    gates = [*(net.weights(5, 8) for _ in range(4)), *(net.weights(5, 5) for _ in range(4))]
    biases, state = [net.weights(5) for _ in range(4)], [net.state(batch, 5) for _ in range(2)]
    net.add(
        "UNIDIRECTIONAL_SEQUENCE_LSTM",
        *(*gates, "", "", "", *biases, "", "", *state),
        table="UnidirectionalSequenceLSTM",
        fused_activation_function="TANH",
        time_major=time_major,
        cell_clip=cell_clip,
    )


def dilated_by_batches(net):
    net.add("SPACE_TO_BATCH_ND", [2, 3], [[2, 2], [3, 4]])
    net.conv(4, 2, padding="VALID")
    net.add("BATCH_TO_SPACE_ND", [2, 3], [[0, 1], [1, 0]])


def reshape_by_shape(net):
    data = net.last
    net.add("SHAPE", dtype="int32", table="Shape", out_type=2)
    net.add("STRIDED_SLICE", [0], [1], [1], table="StridedSlice", shrink_axis_mask=1)
    sizes = net.add("PACK", -1, table="Pack", values_count=2)
    net.op("RESHAPE", data, sizes, dtype="float32")


def keras_conv_1d(net):
    net.add("RESHAPE", [1, 48, 4])
    for _ in range(2):
        net.add("EXPAND_DIMS", -3)
        net.conv(4, 4, (1, 3))
        net.add("SQUEEZE", table="Squeeze", squeeze_dims=(-3,))
        net.add("ADD", net.weights(4), table="Add", fused_activation_function="RELU")


def choose(kind):
    def build(net):
        data = net.last
        net.op(kind, truth(net), data, net.weights(*SHAPE), dtype="float32")

    return build


def top_k(net):
    values, indices = net.add("TOPK_V2", 2, count=2)
    net.tensors[indices] = type(net.tensors[indices])(indices, "int32", ())
    return values, indices


UNARY = (
    *("ABS", "NEG", "SIGN", "FLOOR", "CEIL", "ROUND", "EXP", "SIN", "COS", "TANH", "ELU", "SQUARE"),
    *("LOGISTIC", "HARD_SWISH", "RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "LOG_SOFTMAX"),
    "ZEROS_LIKE",
)
BINARY = ("MINIMUM", "MAXIMUM", "SQUARED_DIFFERENCE", "FLOOR_DIV", "FLOOR_MOD")
COMPARING = ("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
REDUCING = ("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_PROD")
RESIZING = ("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
PADS = [[0, 0], [1, 2], [3, 0], [0, 1]]
CASES = {
    **{kind: lambda n, kind=kind: n.add(kind) for kind in UNARY},
    **{kind: lambda n, kind=kind: n.op(kind, positive(n)) for kind in ("SQRT", "RSQRT", "LOG")},
    **{kind: lambda n, kind=kind: n.add(kind, n.weights(8, 1)) for kind in BINARY},
    **{kind: lambda n, kind=kind: truth(n, kind) for kind in COMPARING},
    **{kind: lambda n, kind=kind: n.add(kind, [1, -2], table="Reducer") for kind in REDUCING},
    **{kind: lambda n, k=kind: n.add(k, n.weights(4), table=k.title()) for kind in ("SUB", "DIV")},
    **{kind: resize(kind) for kind in RESIZING},
    **{f"{kind} corners": resize(kind, align_corners=True) for kind in RESIZING},
    **{f"{kind} centres": resize(kind, half_pixel_centers=True) for kind in RESIZING},
    **{kind: choose(kind) for kind in ("SELECT", "SELECT_V2")},
    "strided convolution": lambda n: n.conv(
        4, 3, (2, 4), fused_activation_function="RELU6", **UNEVEN
    ),
    "valid convolution": lambda n: n.conv(4, 3, padding="VALID", dilation_w_factor=2),
    "grouped convolution": lambda n: n.conv(2, 6),
    "depthwise": depthwise,
    "same transposed": transposed("SAME", (12, 16)),
    "odd same transposed": transposed("SAME", (11, 15), kernel=4),
    "sparse transposed": transposed("SAME", (12, 16), kernel=1),
    "valid transposed": transposed("VALID", (13, 18)),
    "same average": pool("AVERAGE_POOL_2D", **UNEVEN),
    "same maximum": pool("MAX_POOL_2D", fused_activation_function="RELU", **UNIT_STRIDES),
    "valid maximum": pool("MAX_POOL_2D", padding="VALID", **UNEVEN),
    "flattening dense": lambda n: n.add(
        "FULLY_CONNECTED", n.weights(3, 192), "", table="FullyConnected"
    ),
    "dense by rows": lambda n: n.add(
        "FULLY_CONNECTED", n.weights(3, 4), n.weights(3), table="FullyConnected", keep_num_dims=True
    ),
    "attention": lambda n: n.add("BATCH_MATMUL", n.last, table="BatchMatMul", adj_y=True),
    "lstm": lstm,
    "lstm by time": lambda n: lstm(n, time_major=True),
    "softmax": lambda n: n.add("SOFTMAX", table="Softmax", beta=0.5),
    "leaky": lambda n: n.add("LEAKY_RELU", table="LeakyRelu", alpha=0.3),
    "prelu": lambda n: n.add("PRELU", n.weights(1, 1, 4)),
    "gelu": lambda n: n.add("GELU", table="Gelu", approximate=True),
    "power": lambda n: n.op("POW", positive(n), F(1.5)),
    "three terms": lambda n: n.add("ADD_N", "x", n.last),
    "smaller operand": lambda n: n.op(
        "MUL", n.last, n.add("MEAN", [0, 1], table="Reducer"), table="Mul"
    ),
    "mean kept": lambda n: n.add("MEAN", [2], table="Reducer", keep_dims=True),
    "mean of rows": lambda n: n.add("MEAN", [1], table="Reducer"),
    "whole division": lambda n: n.op("FLOOR_DIV", whole(n), 4),
    "whole remainder": lambda n: n.op("FLOOR_MOD", whole(n), -4),
    "logic": lambda n: n.op(
        "LOGICAL_OR", truth(n), n.op("LOGICAL_AND", n.last, n.add("LOGICAL_NOT"))
    ),
    "length 1": lambda n: n.add("L2_NORMALIZATION", table="L2Norm"),
    "arg max": lambda n: n.add("ARG_MAX", 3, dtype="int64", table="ArgMax", output_type="INT64"),
    "arg min": lambda n: n.add("ARG_MIN", 1, dtype="int32", table="ArgMin", output_type="INT32"),
    "top k": top_k,
    "running sum": lambda n: n.add("CUMSUM", 2, table="Cumsum", reverse=True),
    "float16 weights": lambda n: n.op(
        "ADD", n.last, n.op("DEQUANTIZE", np.float16(n.weights(4)), dtype="float32"), table="Add"
    ),
    "rounding": lambda n: n.op(
        "DEQUANTIZE", n.add("QUANTIZE", dtype="int8", scales=grid(0.25, 3)), dtype="float32"
    ),
    "reshape by option": lambda n: n.add("RESHAPE", table="Reshape", new_shape=(2, -1)),
    "reshape by shape": reshape_by_shape,
    "keras conv 1d": keras_conv_1d,
    "to channels first": lambda n: n.add("TRANSPOSE", [0, 3, 1, 2]),
    "transpose": lambda n: n.add("TRANSPOSE", [2, 0, 3, 1]),
    "concatenation": lambda n: n.add(
        "CONCATENATION", "x", n.weights(1, 6, 1, 4), table="Concatenation", axis=-2
    ),
    "pack": lambda n: n.add("PACK", "x", table="Pack", values_count=2, axis=-1),
    "unpack": lambda n: n.add("UNPACK", table="Unpack", num=4, axis=3, count=4),
    "split": lambda n: n.op("SPLIT", -1, n.last, table="Split", num_splits=2, count=2),
    "split by sizes": lambda n: n.add(
        "SPLIT_V", [1, -1, 2], 1, table="SplitV", num_splits=3, count=3
    ),
    "slice": lambda n: n.add("SLICE", [0, 1, 2, 1], [1, -1, 3, 2]),
    "strided slice": strided([0, 1, -1, 0], [1, 99, 0, 3], [1, 2, -3, 1], end_mask=4),
    "shrinking slice": strided(
        [0, -1, 0, 0], [0, 0, 0, 2], [1] * 4, shrink_axis_mask=2, end_mask=5
    ),
    "ellipsis": strided([0, 0, 1], [0, 0, 3], [1] * 3, ellipsis_mask=1, new_axis_mask=2),
    "reverse": lambda n: n.add("REVERSE_V2", [3]),
    "pad": lambda n: n.add("PAD", PADS),
    "pad with a value": lambda n: n.add("PADV2", PADS, F(2)),
    "reflect": lambda n: n.add("MIRROR_PAD", PADS, table="MirrorPad", mode=0),
    "symmetric": lambda n: n.add("MIRROR_PAD", PADS, table="MirrorPad", mode=1),
    "tile": lambda n: n.add("TILE", [1, 2, 1, 3]),
    "gather": lambda n: n.add("GATHER", [[1, 0], [3, 3]], table="Gather", axis=2),
    "gather points": lambda n: n.add("GATHER_ND", [[0, 1, 2], [0, 5, 7]]),
    "embedding": lambda n: n.op("EMBEDDING_LOOKUP", [2, 0], n.add("RESHAPE", [24, 8])),
    "depth to space": lambda n: n.add("DEPTH_TO_SPACE", table="DepthToSpace", block_size=2),
    "space to depth": lambda n: n.add("SPACE_TO_DEPTH", table="SpaceToDepth", block_size=2),
    "dilated by batches": dilated_by_batches,
    "broadcast": lambda n: n.add("BROADCAST_TO", [2, *SHAPE[1:]]),
    "fill": lambda n: n.op("ADD", n.last, n.op("FILL", [8, 1], F(2)), table="Add"),
    "range": lambda n: n.op("ADD", n.last, n.op("RANGE", F(0), F(2), F(0.5)), table="Add"),
}


def network_of(content):
    return read_tflite(decode_tflite(content, "model.tflite"), {}).parsed.graph.pruned()


@pytest.mark.parametrize("follows_a_convolution", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_a_float_operator_gives_what_litert_gives(case, follows_a_convolution):
    """After a convolution, its input lies channels first."""
    net = Lite(SHAPE)
    if follows_a_convolution:
        net.conv(4, 4)
    outputs = CASES[case](net)
    content = net.content(*outputs if isinstance(outputs, tuple) else ())
    x = F(net.random.normal(size=SHAPE))
    found = float_session(network_of(content))({"x": x})
    for name, expected in in_litert(interpreter_of(content), x).items():
        np.testing.assert_allclose(found[name], expected, rtol=1e-4, atol=1e-5, strict=True)


def test_every_translated_operator_has_a_case():
    tried = set()
    for build in CASES.values():
        build(net := Lite(SHAPE))
        tried.update(operator.kind for operator in net.operators)
    assert tried == TRANSLATORS.keys()


def test_a_network_is_transposed_only_at_its_ends():
    keras_conv_1d(net := Lite(SHAPE))
    assert [node.op for node in network_of(net.content()).nodes].count("Transpose") == 2


@pytest.mark.parametrize("dtype", ["int8", "uint8"])
def test_quantized_convolutions_and_sums_equal_litert_bit_for_bit(dtype):
    """The older uint8 scheme has one scale for all weights, and a zero point for them."""
    middle, limits = (0 if dtype == "int8" else 128), np.iinfo(dtype)
    net = Lite((1, 12, 12, 8), dtype, grid(0.02, middle - 7))
    for activation, scale in (("RELU", 0.03), ("NONE", 0.05)):
        steps = net.random.uniform(0.001, 0.002, 1 if middle else 8)
        weights = net.random.integers(limits.min + 1, limits.max, (8, 3, 3, 8)).astype(dtype)
        bias_steps = steps * net.tensors[net.last].scales.scale
        net.add(
            "CONV_2D",
            net.constant(weights, grid(steps, middle and 121)),
            net.constant(net.random.integers(-999, 999, 8).tolist(), grid(bias_steps)),
            table="Conv2D",
            scales=grid(scale, middle + 5),
            fused_activation_function=activation,
            **UNIT_STRIDES,
        )
    net.add("ADD", "x", table="Add", scales=grid(0.0617, middle))
    content = net.content()
    emulator = Emulator(adopt(network_of(content), SCHEMES["enpu"], lambda _: False))
    for x in net.random.integers(limits.min, limits.max, (8, 1, 12, 12, 8)).astype(dtype):
        expected = in_litert(interpreter_of(content), x)[net.last]
        np.testing.assert_array_equal(emulator({"x": x})[net.last], expected, strict=True)
