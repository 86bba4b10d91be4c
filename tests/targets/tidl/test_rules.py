"""Every rule, from both sides of its limit. The node under test is named `it`."""

from dataclasses import dataclass, field, replace

import numpy as np
import pytest
from onnx import TensorProto, helper

from npu_workbench.placement.verdicts import Placement
from npu_workbench.targets.tidl.rules.book import BOOK
from tests.support.nets import Net
from tests.support.tidl import (
    EARLY_TOOLS,
    PLANE,
    PREQUANTIZED,
    ints,
    placed,
    qdq_conv,
    quantized,
    rules_in,
)

CONVERTING = {"advanced_options:add_data_convert_ops": 3}
WIDE = {"tensor_bits": 16}
WIDENED = {"advanced_options:output_feature_16bit_names_list": "it_out"}
RULES = {rule.id.removeprefix("tidl."): rule for rule in BOOK.rules}


@dataclass(frozen=True)
class Variable:
    shape: tuple
    dtype: str = "float32"


@dataclass(frozen=True)
class Case:
    net: Net
    target: str = "am67a"
    settings: dict = field(default_factory=dict)

    def on(self, target):
        return replace(self, target=target)

    def set(self, settings):
        return replace(self, settings=self.settings | settings)

    @property
    def early(self):
        return self.set(EARLY_TOOLS)

    def then(self, op, *inputs, **attributes):
        self.net.add(op, *inputs, **attributes)
        return self

    def declaring(self, *shape):
        """State the output's shape, as a file does where it cannot be inferred."""
        model = self.net.model()
        port = helper.make_tensor_value_info("it_out", TensorProto.FLOAT, shape)
        model.graph.value_info.append(port)
        model.graph.output[0].CopyFrom(port)
        self.net.model = lambda: model
        return self

    def verdict(self):
        return placed(self.net, self.target, self.settings)["it"]


def one(op, *rest, shape=PLANE, opset=19, dtype="float32", after=None, **attributes):
    net = Net(shape, opset, dtype)
    if after:
        net.add(after, name="before")
    inputs = [
        net.input(f"v{n}", each.shape, each.dtype) if isinstance(each, Variable) else each
        for n, each in enumerate(rest)
    ]
    net.add(op, *inputs, name="it", **attributes)
    return Case(net)


def conv(kernel, stride=1, pad=0, dilation=1, group=1, shape=(1, 4, 48, 48), op="Conv", **rest):
    axes = len(shape) - 2
    kernel, strides = (
        each if isinstance(each, tuple) else (each,) * axes for each in (kernel, stride)
    )
    weights = np.ones((4, 4 // group, *kernel))
    geometry = {"strides": strides, "pads": [pad] * 2 * axes, "dilations": [dilation] * axes}
    return one(op, weights, shape=shape, group=group, **geometry, **rest)


def depthwise(kernel, stride=1, **rest):
    return conv(kernel, stride, group=4, **rest)


def deconv(kernel, stride=2, **rest):
    return conv(kernel, stride, op="ConvTranspose", **rest)


def pool(op, kernel, strides, **rest):
    return one(op, kernel_shape=kernel, strides=strides, **rest)


def resize(height=2, width=2, channels=1, mode="linear", coordinates="half_pixel", **rest):
    scales = np.array([1, channels, height, width], np.float32)
    return one("Resize", "", scales, mode=mode, coordinate_transformation_mode=coordinates, **rest)


def nearest(coordinates, rounding):
    return resize(mode="nearest", coordinates=coordinates, nearest_mode=rounding)


def cut(*axes, step=1, shape=PLANE):
    count = len(axes)
    bounds = (ints(*[0] * count), ints(*[2] * count), ints(*axes), ints(*[step] * count))
    return one("Slice", *bounds, shape=shape)


def batch_norm(shape=PLANE, mean=None, **rest):
    ones = np.ones(shape[1])
    return one("BatchNormalization", ones, ones, mean or ones, ones, shape=shape, **rest)


def scatter_nd(entries, updates, shape=(1, 6, 8), **rest):
    return one(
        "ScatterND", np.zeros((1, entries), np.int64), Variable(updates), shape=shape, **rest
    )


def scatter_elements(shape=(1, 1, 6, 8), **rest):
    return one("ScatterElements", np.zeros(shape, np.int64), Variable(shape), shape=shape, **rest)


def with_data(op, data, *rest, shape, dtype="float32", **attributes):
    """The constant comes first, and x takes the place of the string "x" among the rest."""
    net = Net(shape, dtype=dtype)
    net.node(op, data, *rest, name="it", **attributes)
    return Case(net)


def grid_sample(**rest):
    return one("GridSample", Variable((1, 5, 5, 2)), **rest)


def after_conv(kernel, op, *inputs):
    net = Net(PLANE)
    net.conv(4, kernel)
    net.add(op, *inputs, name="it")
    return Case(net)


def quantizer(op, dtype=np.int8, zero_point=0, scale=0.1, **rest):
    zero = np.full(np.shape(scale), zero_point, dtype)
    source = dtype if op == "DequantizeLinear" else "float32"
    return one(op, np.float32(scale), zero, dtype=source, opset=21, **rest).set(PREQUANTIZED)


def qdq_matmul(left, right, result):
    net = Net((1, 4, 4))
    first = quantized(net, left)
    net.last = net.input("y", (1, 4, 4))
    net.node("MatMul", first, quantized(net, right), name="it")
    quantized(net, result)
    return Case(net, settings=PREQUANTIZED)


def lstm(**rest):
    weights = np.ones((1, 8, 3)), np.ones((1, 8, 2))
    return one("LSTM", *weights, shape=(5, 1, 3), hidden_size=2, **rest)


def beside_fallback(reader):
    """A Relu's result goes to a node that falls back, to `it`, and to a Tanh after `it`."""
    net = Net(PLANE)
    source = net.add("Relu")
    refused = net.node("LRN", source, size=3)
    flat = net.node("Reshape", source, ints(*PLANE), name="it")
    net.node("Sum", refused, net.node("Tanh", flat if reader == "it" else source), flat)
    return Case(net)


def fan_in(count):
    net = Net(PLANE)
    net.add("Concat", *(net.input(f"v{n}", PLANE) for n in range(count - 1)), axis=1, name="it")
    return Case(net)


def second_subgraph(most):
    net = Net(PLANE)
    net.add("Relu")
    net.add("LRN", size=3)
    net.add("Relu", name="it")
    return Case(net, settings={"max_num_subgraphs": most})


RELU, MATRIX, SIX_AXES = one("Relu"), (3, 6), (2, 2, 2, 2, 2, 2)
DENIED = {"deny_list:layer_name": "it"}
TOP_TWO = {"outputs": 2}

# For each rule: cases within its limit, then cases beyond it.
CASES = {
    "allow-list": (
        [one("Relu", after="Tanh").set({"allow_list:layer_name": "it"})],
        [one("Relu", after="Tanh").set({"allow_list:layer_name": "before"})],
    ),
    "deny-list": (
        [RELU.set({"deny_list:layer_type": "MaxPool"})],
        [
            RELU.set(DENIED),
            *(RELU.set({key: "Relu"}) for key in ("deny_list:layer_type", "deny_list")),
        ],
    ),
    "denied-in-vain": (
        [after_conv(3, "Mul", 2.0)],
        [after_conv(3, "Mul", 2.0).set(DENIED)],
    ),
    "merged": ([after_conv(3, "Mul", 2.0), after_conv(4, "Relu")], [after_conv(4, "Mul", 2.0)]),
    "static-shapes": (
        [RELU],
        [one("Reshape", Variable((2,), "int64")), one("Slice", ints(0), ints(0), ints(1))],
    ),
    "rank": ([one("Relu", shape=SIX_AXES)], [one("Relu", shape=(1, *SIX_AXES))]),
    "operator": (
        [RELU],
        [
            one("LRN", size=3),
            one("Relu", domain="custom").declaring(*PLANE),
            one("Erf").early,
            one("Softplus").early,
            one("Equal", ints(1), dtype="int64"),
            with_data("Where", np.ones(4, bool), "x", "x", shape=(4,)),
            lstm(clip=1.0),
            lstm(activations=["Relu", "Tanh", "Tanh"]),
        ],
    ),
    "undocumented-operator": ([one("Tanh")], [one("Erf"), one("Swish", opset=24)]),
    "later-operator": ([one("Floor")], [one("Ceil"), one("Equal", 1.0), lstm()]),
    "newer-operator": ([one("Min", 1.0), one("Max", 1.0).early], [one("Min", 1.0).early]),
    "idle-node": ([RELU], [one("Identity"), one("Dropout", after="Relu")]),
    "long-axes": (
        [one("MatMul", np.ones((2, 2)), shape=(1, 2, 2, 2, 2))],
        [one("MatMul", np.ones((2, 2)), shape=(2, 2, 2, 2, 2))],
    ),
    "compute-node": ([one("Flatten", after="Relu")], [one("Flatten")]),
    "lone-reshape": (
        [beside_fallback("it"), beside_fallback("other").early],
        [beside_fallback("other")],
    ),
    "scalar-output": (
        [one("ReduceSum", ints(0), shape=(4,))],
        [one("ReduceSum", ints(0), shape=(4,), keepdims=0)],
    ),
    "subgraph-count": ([second_subgraph(2)], [second_subgraph(1)]),
    "subgraph-size": ([fan_in(32)], [fan_in(33)]),
    "constant-weights": (
        [conv(3), Case(qdq_conv(), settings=PREQUANTIZED)],
        [one("Conv", Variable((4, 4, 3, 3))), Case(qdq_conv())],
    ),
    "conv-equal-strides": ([conv(3, (2, 2))], [conv(3, (2, 1))]),
    "conv-stride": ([conv(7, 2)], [conv(9, 2), conv(7, 4)]),
    "conv-patch-stride": ([conv(8, 8), conv(16, 16)], [conv(4, 4)]),
    "conv-kernel": (
        [
            *(conv(side, stride) for side in (1, 2, 3, 5, 7) for stride in (1, 2)),
            *(conv(kernel) for side in (3, 5, 7) for kernel in ((1, side), (side, 1))),
            conv(3, dilation=2),
            conv(1, 2, dilation=2),
            conv((3, 3, 1), shape=(1, 4, 8, 8, 1)),
        ],
        [
            *(conv(4), conv(6, 2), conv(9), conv(11, 4), conv((1, 9)), conv((1, 3), 2)),
            conv(3, 2, dilation=2),
            *(conv(5, 5), conv(8, 8, pad=1), conv(8, 8, group=2)),
            *(conv(3, shape=(1, 4, 8)), conv(3, shape=(1, 4, 8, 8, 8))),
        ],
    ),
    "depthwise-kernel": (
        [depthwise((1, 3)), *(depthwise(side, stride) for side in (3, 5, 7) for stride in (1, 2))],
        [depthwise((3, 1)), depthwise(2), depthwise(1, 2)],
    ),
    "depthwise-pointwise": ([conv(1, group=2)], [depthwise(1)]),
    "depthwise-row": ([depthwise((1, 3)), conv((1, 3)).early], [depthwise((1, 3)).early]),
    "depthwise-five": ([depthwise(5), depthwise(5, 2).early], [depthwise(5).early]),
    "depthwise-pad": (
        [depthwise(3, pad=32), depthwise(3, pad=64).on("am68a"), depthwise(3, pad=16).set(WIDE)],
        [depthwise(3, pad=33), depthwise(3, pad=65).on("am68a"), depthwise(3, pad=17).set(WIDE)],
    ),
    "conv-stride-three": (
        [conv(3, 3).on(target) for target in ("tda4vm", "am68a", "am69a")],
        [conv(3, 3), conv(3, 3).on("am62a")],
    ),
    "conv-pad-width": (
        [conv(7, pad=3, shape=(1, 4, 2, 3)), conv(7, pad=3, shape=(1, 4, 8, 2)).on("am68a")],
        [conv(7, pad=3, shape=(1, 4, 8, 2)).on(target) for target in ("am67a", "am62a")],
    ),
    "conv-pad-width-everywhere": (
        [conv(7, pad=3, shape=(1, 4, 8, 3)).on("am68a").early],
        [conv(7, pad=3, shape=(1, 4, 8, 2)).on("am68a").early],
    ),
    "deconv-kernel": (
        [deconv(2), deconv(3), deconv(4, pad=1)],
        [deconv(3, 1), deconv(5), deconv(3, dilation=2), deconv(5, 4)],
    ),
    "deconv-fourfold": ([deconv(4, pad=1)], [deconv(5, 4, pad=1)]),
    "deconv-pads": ([deconv(2), deconv(3, pad=1)], [deconv(2, pad=1), deconv(4)]),
    "deconv-early-forms": (
        [deconv(2).early, deconv(2, group=2)],
        [deconv(3).early, deconv(2, group=2).early],
    ),
    "deconv-bits": (
        [deconv(2).set(WIDE).on("am68a")],
        [deconv(2).set(WIDE), deconv(2).set(WIDE).on("am62a")],
    ),
    "deconv-widened": ([deconv(2).set(WIDENED).on("am68a")], [deconv(2).set(WIDENED)]),
    "deform-kernel": (
        [one("DeformConv", np.ones((4, 4, 3, 3)), Variable((1, 18, 10, 10)))],
        [
            one("DeformConv", np.ones((4, 4, 5, 5)), Variable((1, 50, 8, 8))),
            one("DeformConv", np.ones((4, 4, 3, 3)), Variable((1, 18, 5, 5)), strides=(2, 2)),
        ],
    ),
    "pool-kernel": (
        [
            *(
                pool(op, (k, k), (s, s))
                for op in ("MaxPool", "AveragePool")
                for k, s in ((2, 2), (3, 1), (3, 2))
            ),
            *(pool("MaxPool", (1, 1), strides) for strides in ((1, 1), (2, 2), (1, 2), (3, 1))),
            *(pool("MaxPool", kernel, kernel) for kernel in ((1, 2), (2, 1), (1, 3), (3, 1))),
        ],
        [
            *(pool("MaxPool", (k, k), (s, s)) for k, s in ((5, 1), (2, 1), (3, 3), (1, 3))),
            pool("MaxPool", (3, 3), (1, 1), dilations=(2, 2)),
            pool("MaxPool", (2,), (2,), shape=(1, 4, 8)),
            pool("AveragePool", (1, 2), (1, 2)),
        ],
    ),
    "pool-indices": (
        [pool("MaxPool", (2, 2), (2, 2))],
        [pool("MaxPool", (2, 2), (2, 2), outputs=2)],
    ),
    "pool-storage-order": (
        [pool("MaxPool", (2, 2), (2, 2), storage_order=1), pool("MaxPool", (2, 2), (2, 2)).early],
        [pool("MaxPool", (2, 2), (2, 2), storage_order=1).early],
    ),
    "global-pool-axes": (
        [one("GlobalAveragePool"), one("GlobalAveragePool", shape=(1, 4, 8))],
        [one("GlobalAveragePool", shape=(1, 4, 2, 2, 2))],
    ),
    "global-pool-area": (
        [one("GlobalAveragePool", shape=(1, 4, 32, 32))],
        [one("GlobalAveragePool", shape=(1, 4, 25, 41))],
    ),
    "two-operands": ([one("Sum", "x")], [one("Sum", "x", "x"), one("Max")]),
    "vector-axis": (
        [one("Add", np.ones(shape)) for shape in ((4, 1, 1), (12,), (12, 12))],
        [one("Add", np.ones((12, 1)))],
    ),
    "float-constant": ([one("Add", 2.0)], [one("Add", ints(2), dtype="int64")]),
    "sub-operand": (
        [one("Sub", np.ones(12)).early, one("Sub", Variable(PLANE))],
        [one("Sub", np.ones((12, 12))).early, one("Sub", Variable(PLANE)).early],
    ),
    "clip-range": (
        [one("Clip", 0.0, 6.0), one("Clip", "", 1.0)],
        [one("Clip", 0.1, 6.0), one("Clip", -1.0, 0.0), one("Clip", Variable(()), 6.0)],
    ),
    "prelu-slope": (
        [one("PRelu", np.ones((4, 1, 1))), one("PRelu", np.ones(1))],
        [one("PRelu", np.ones(12)), one("PRelu", Variable((1,)))],
    ),
    "pow-exponent": ([one("Pow", 2.0)], [one("Pow", np.ones(12)), one("Pow", Variable(()))]),
    "cast-position": (
        [one("Cast", to=1, dtype="uint8").then("Relu").set(CONVERTING)],
        [one("Cast", to=1, dtype="int32", after="Abs").then("Relu").set(CONVERTING)],
    ),
    "cast-conversion": (
        [one("Cast", to=6, after="Relu").set(CONVERTING)],
        [one("Cast", to=6, after="Relu")],
    ),
    "gemm-form": (
        [one("Gemm", np.ones((5, 6)), shape=MATRIX, transB=1, alpha=1.0)],
        [
            *(
                one("Gemm", np.ones((6, 5)), shape=MATRIX, **{key: 0.5})
                for key in ("alpha", "beta")
            ),
            one("Gemm", np.ones((3, 5)), shape=MATRIX, transA=1),
        ],
    ),
    "gemm-operands": (
        [one("Gemm", np.ones((6, 5)), shape=MATRIX), one("MatMul", Variable((6, 5)), shape=MATRIX)],
        [one("Gemm", Variable((6, 5)), shape=MATRIX)],
    ),
    "gemm-bias": tuple(
        [one("Gemm", np.ones((6, 5)), np.ones(bias), shape=MATRIX) for bias in biases]
        for biases in (((5,), (1, 5)), ((), (1,), (3, 1), (3, 5)))
    ),
    "matmul-vector": ([one("MatMul", np.ones((12, 1)))], [one("MatMul", np.ones(12))]),
    "matmul-unsigned-result": (
        [qdq_matmul(np.int8, np.int8, np.int8), qdq_matmul(np.uint8, np.int8, np.uint8)],
        [qdq_matmul(np.int8, np.int8, np.uint8)],
    ),
    "matmul-mixed-signs": (
        [one("MatMul", "x").on("tda4vm"), one("MatMul", "x", after="Softmax").on("am68a")],
        [
            one("MatMul", "x", after="Softmax").on("tda4vm"),
            qdq_matmul(np.uint8, np.int8, np.int8).on("tda4vm"),
        ],
    ),
    "softmax-axis": (
        [one("Softmax"), one("Softmax", axis=2)],
        [one("Softmax", axis=1), one("Softmax", opset=11)],
    ),
    "batch-norm-form": (
        [batch_norm()],
        [batch_norm(mean=Variable((4,))), batch_norm(training_mode=1, outputs=3)],
    ),
    "batch-norm-rank": ([batch_norm(SIX_AXES[1:])], [batch_norm(SIX_AXES)]),
    "layer-norm-axis": (
        [one("LayerNormalization", np.ones(12))],
        [one("LayerNormalization", np.ones(12), axis=2)],
    ),
    "layer-norm-vectors": (
        [one("LayerNormalization", np.ones((1, 12)), np.ones(12))],
        [one("LayerNormalization", np.ones(12), np.ones((1, 1, 12)))],
    ),
    "instance-norm-form": (
        [one("InstanceNormalization", np.ones(4), np.ones(4), shape=(1, 4, 8))],
        [
            one("InstanceNormalization", np.ones(4), np.ones(4), shape=(1, 4)),
            one("InstanceNormalization", np.ones(1), np.ones(4)),
        ],
    ),
    "extreme-axis": (
        [one("ReduceMax", ints(2)), one("ReduceMin", axes=[-2], opset=13)],
        [one("ReduceMax", ints(3)), one("ReduceMin", ints(2, 3))],
    ),
    "keepdims": (
        [one("ArgMax", axis=1)],
        [one("ArgMax", axis=1, keepdims=0), one("ReduceMax", ints(2), keepdims=0)],
    ),
    "reduction-axes": (
        [one("ReduceMean", ints(1)), one("ReduceSum", ints(3))],
        [one("ReduceMean", ints(2, 3)), one("ReduceSum")],
    ),
    "arg-axis": ([one("ArgMin", axis=-3)], [one("ArgMax", axis=1, shape=(1, 10))]),
    "arg-last-index": ([one("ArgMax", axis=1)], [one("ArgMax", axis=1, select_last_index=1)]),
    "topk-form": (
        [one("TopK", ints(2), axis=axis, **TOP_TWO) for axis in (2, 3)],
        [one("TopK", ints(2), axis=1, **TOP_TWO), one("TopK", ints(2), sorted=0, **TOP_TWO)],
    ),
    "topk-width": (
        [one("TopK", ints(2), axis=2, **TOP_TWO).early],
        [one("TopK", ints(2), **TOP_TWO).early],
    ),
    "concat-axis": (
        [one("Concat", "x", axis=axis) for axis in (1, 2, 3)],
        [one("Concat", "x", axis=0)],
    ),
    "concat-constants": (
        [one("Concat", np.ones(PLANE), axis=1)],
        [one("Concat", np.ones(PLANE), np.ones(PLANE), axis=1)],
    ),
    "concat-type": (
        [one("Concat", "x", axis=1, dtype="int16")],
        [one("Concat", "x", axis=1, dtype="int32")],
    ),
    "constant-shape": (
        [one("Expand", ints(2, 1, 1, 1))],
        [one(op, Variable((4,), "int64")).declaring(*PLANE) for op in ("Reshape", "Expand")],
    ),
    "reshape-allowzero": (
        [one("Reshape", ints(1, -1), after="Relu")],
        [one("Reshape", ints(1, -1), after="Relu", allowzero=1)],
    ),
    "squeeze-axes": ([one("Squeeze", ints(0), after="Relu")], [one("Squeeze", after="Relu")]),
    "transpose-width": (
        [
            one("Transpose"),
            one("Transpose", shape=SIX_AXES[1:], perm=(0, 4, 1, 2, 3)),
            one("Transpose", shape=SIX_AXES, perm=(0, 1, 5, 2, 3, 4)),
            one("Transpose", shape=SIX_AXES).early,
        ],
        [
            one("Transpose", shape=SIX_AXES[1:]),
            one("Transpose", shape=SIX_AXES, perm=(0, 5, 1, 2, 3, 4)),
        ],
    ),
    "pad-value": (
        [one("Pad", ints(0, 0, 1, 1, 0, 0, 1, 1), 0.0)],
        [
            one("Pad", ints(0, 0, 1, 1, 0, 0, 1, 1), 1.0),
            one("Pad", ints(0, 0, 1, 1, 0, 0, 1, 1), mode="reflect"),
        ],
    ),
    "pad-axes": (
        [one("Pad", ints(1, 1), "", ints(2)), one("Pad", pads=(0, 0, 1, 1) * 2, opset=9)],
        [one("Pad", ints(0, 0, 0, 0, 0, 1, 0, 0)), one("Pad", ints(1, 1), "", ints(1))],
    ),
    "whole-blocks": (
        [one("SpaceToDepth", blocksize=3), one("DepthToSpace", blocksize=2, mode="CRD")],
        [one("SpaceToDepth", blocksize=5), one("DepthToSpace", blocksize=2, shape=(1, 6, 2, 2))],
    ),
    "slice-bounds": (
        [one("Split", ints(1, 3), axis=1, outputs=2)],
        [one("Slice", Variable((1,), "int64"), ints(2)).declaring(*PLANE)],
    ),
    "slice-axes": ([cut(2)], [cut(2, 3)]),
    "slice-step": ([cut(3)], [cut(3, step=2)]),
    "slice-batch": ([cut(1)], [cut(0, shape=SIX_AXES)]),
    "slice-input": ([cut(1)], [cut(1, shape=(1, 4, 8)), cut(1, shape=(2, 4, 8, 8))]),
    "slice-early-input": (
        [cut(1).early, cut(1, shape=(1, 4, 8)).early],
        [cut(1, shape=(1, *PLANE)).early, cut(1, shape=(2, 4, 8, 8)).early],
    ),
    "gather-operands": (
        [one("Gather", ints(2, 0), axis=1), one("Gather", np.int64(1), axis=1)],
        [
            one("Gather", np.zeros((2, 2), np.int64), axis=1),
            one("Gather", ints(2, 0), shape=(4,)),
            with_data("Gather", np.ones((8, 4)), "x", shape=(3,), dtype="int64"),
        ],
    ),
    "gather-axis": ([one("Gather", ints(2, 0), axis=1)], [one("Gather", ints(2, 0), axis=2)]),
    "gather-range": ([one("Gather", ints(1, 2), axis=1)], [one("Gather", ints(1, 2), axis=2)]),
    "scatter-operands": (
        [with_data("ScatterND", np.zeros((6, 8)), ints(0)[None], "x", shape=(1, 8))],
        [
            with_data("ScatterND", np.ones((6, 8)), ints(0)[None], "x", shape=(1, 8)),
            scatter_elements((1, 2, 6, 8), axis=3),
        ],
    ),
    "scatter-elements-form": (
        [scatter_elements(axis=3)],
        [scatter_elements(axis=2), scatter_elements(axis=3, reduction="add")],
    ),
    "scatter-nd-form": (
        [scatter_nd(2, (1, 8), reduction="add")],
        [scatter_nd(2, (1, 8), reduction="mul"), scatter_nd(3, (1,))],
    ),
    "resize-scale": (
        [
            *(resize(scale, scale) for scale in (1, 2, 4)),
            one("Resize", "", "", ints(1, 4, 24, 24), mode="linear"),
            one("Upsample", np.array([1.0, 1, 2, 2]), opset=9),
        ],
        [
            *(resize(3, 3), resize(0.5, 0.5), resize(2, 4), resize(channels=2), resize(2.01, 2.01)),
            one("Resize", "", "", ints(1, 4, 25, 25), mode="linear"),
        ],
    ),
    "resize-steps": ([resize(4, 4)], [resize(8, 8)]),
    "resize-options": ([resize(antialias=0)], [resize(antialias=1), resize(exclude_outside=1)]),
    "resize-sampling": (
        [
            nearest("asymmetric", "floor"),
            nearest("half_pixel", "round_prefer_ceil"),
            resize(coordinates="pytorch_half_pixel"),
        ],
        [
            *(resize(coordinates="asymmetric"), resize(mode="cubic")),
            *(nearest("asymmetric", "round_prefer_floor"), nearest("half_pixel", "floor")),
            resize(1, 1, coordinates="pytorch_half_pixel", shape=(1, 4, 1, 8)),
        ],
    ),
    "resize-tolerated-sampling": (
        [resize()],
        [resize(coordinates="align_corners"), nearest("half_pixel", "round_prefer_floor")],
    ),
    "grid-sample-form": (
        [grid_sample(), grid_sample(mode="nearest")],
        [
            *(grid_sample(mode="bicubic"), grid_sample(padding_mode="border")),
            one("GridSample", Variable((1, 2, 2, 2, 3)), shape=(1, 4, 2, 2, 2), opset=20),
        ],
    ),
    "prequantized": (
        [quantizer("QuantizeLinear")],
        [replace(quantizer(op), settings={}) for op in ("QuantizeLinear", "DequantizeLinear")],
    ),
    "quantize-axis": ([quantizer("QuantizeLinear", axis=1)], [quantizer("QuantizeLinear", axis=2)]),
    "dequantize-axis": (
        [quantizer("DequantizeLinear", axis=1)],
        [quantizer("DequantizeLinear", axis=2)],
    ),
    "qdq-bits": ([quantizer("QuantizeLinear", np.uint8)], [quantizer("QuantizeLinear", np.int16)]),
    "qdq-input": (
        [quantizer("QuantizeLinear"), quantizer("QuantizeLinear", zero_point=3, after="Tanh")],
        [quantizer("QuantizeLinear", zero_point=3), quantizer("QuantizeLinear", scale=[0.1] * 4)],
    ),
    "qdq-weights": tuple([Case(qdq_conv(zero), settings=PREQUANTIZED)] for zero in (0, 1)),
    "qdq-result": tuple(
        [Case(qdq_conv(is_closed=is_closed), settings=PREQUANTIZED)] for is_closed in (True, False)
    ),
    "table-activation": (
        [
            *(one("Sigmoid").on("am62a").set(settings) for settings in (WIDE, WIDENED)),
            *(one("Sigmoid").on("am68a"), one("Tanh").on("am62a")),
        ],
        [
            one(op).on("am62a")
            for op in ("Sigmoid", "LeakyRelu", "Mish", "Exp", "Log", "Tan", "Acos", "Asin", "Asinh")
        ],
    ),
    "attention": (
        [one("MatMul", "x", after="Softmax"), one("MatMul", "x").on("am62a")],
        [one("MatMul", "x", after="Softmax").on("am62a")],
    ),
    "half-precision": ([conv(3), conv(3, dtype="float16").on("am68a")], [conv(3, dtype="float16")]),
    "grid-sample-rounding": ([grid_sample()], [grid_sample(mode="nearest")]),
    "topk-ties": ([one("ReduceMax", ints(2))], [one("TopK", ints(2), **TOP_TWO)]),
}


def side(index):
    return [
        pytest.param(name, case, id=f"{name}-{number}")
        for name, sides in CASES.items()
        for number, case in enumerate(sides[index])
    ]


def test_every_rule_has_cases_on_both_sides():
    assert len(RULES) == len(BOOK.rules)
    assert {name for name, sides in CASES.items() if all(sides)} == set(RULES)


@pytest.mark.parametrize(("name", "case"), side(0))
def test_within_the_limit(name, case):
    verdict = case.verdict()
    assert (verdict.placement, verdict.reasons) == (Placement.ACCELERATOR, ())
    assert name not in rules_in(verdict)
    assert not verdict.uncertain


@pytest.mark.parametrize(("name", "case"), side(1))
def test_beyond_the_limit(name, case):
    rule, verdict = RULES[name], case.verdict()
    assert name in rules_in(verdict)
    assert verdict.placement is (rule.outcome or Placement.ACCELERATOR)
    if rules_in(verdict) == {name} and name != "merged":
        assert verdict.uncertain == bool(rule.other_reading)


@pytest.mark.parametrize(
    "op",
    "Relu LeakyRelu Elu Sigmoid HardSigmoid HardSwish Mish Tanh Sqrt Log Exp Abs Neg Floor "  # noqa: SIM905
    "Sin Cos Tan Asin Acos Atan Sinh Cosh Asinh".split(),
)
def test_activations_are_always_offloaded(op):
    assert one(op).verdict().subgraph == one(op).early.verdict().subgraph == 0


@pytest.mark.parametrize("op", ["Gelu", "ReduceL2", "GlobalMaxPool", "LogSoftmax", "Reciprocal"])
def test_other_operators_surely_fall_back(op):
    verdict = one(op, opset=20).verdict()
    assert (verdict.placement, verdict.uncertain) == (Placement.FALLBACK, False)


def test_a_disputed_reason_gives_the_value_and_both_readings():
    (reason,) = conv(4).verdict().reasons
    assert reason.message.startswith("The kernel is 4×4 s1. Kernels are 1×1 s1")
    assert reason.message.endswith("TI's operator table does not rule this out.")


def test_every_broken_rule_is_reported_and_one_sure_reason_settles_it():
    verdict = one("ArgMax", axis=3, keepdims=0, select_last_index=1).verdict()
    assert rules_in(verdict) == {"arg-axis", "keepdims", "arg-last-index"}
    assert not verdict.uncertain


def test_a_node_that_falls_back_has_no_warning_about_the_accelerator():
    assert rules_in(one("Sigmoid").on("am62a").set(DENIED).verdict()) == {"deny-list"}
