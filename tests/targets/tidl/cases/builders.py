"""Small graphs around a node named `it`, with a target and settings."""

from dataclasses import dataclass, field, replace

import numpy as np
from onnx import TensorProto, helper

from tests.support.nets import Net
from tests.support.tidl import (
    EARLY_TOOLS,
    PLANE,
    PREQUANTIZED,
    ints,
    placed,
    quantized,
)

MATRIX, SIX_AXES = (3, 6), (2, 2, 2, 2, 2, 2)
DENIED = {"deny_list:layer_name": "it"}
CONVERTING = {"advanced_options:add_data_convert_ops": 3}
WIDE = {"tensor_bits": 16}
WIDENED = {"advanced_options:output_feature_16bit_names_list": "it_out"}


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

    @property
    def at_source(self):
        """With the release that the importer's source is of."""
        return self.on("am68a").set({"tools": "11_02_04_00"})

    def firmware(self, version):
        return self.set({"advanced_options:c7x_firmware_version": version})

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


def qdq_layer(op, shape, axis, **attributes):
    net = Net(PLANE)
    source, count = quantized(net), shape[axis]
    grid = np.full(count, 0.1), np.zeros(count, np.int8)
    weights = net.node("DequantizeLinear", np.ones(shape, np.int8), *grid, axis=axis)
    net.node(op, source, weights, name="it", **attributes)
    quantized(net)
    return Case(net, settings=PREQUANTIZED)


def qdq_pool(zero_before, zero_after):
    net = Net(PLANE)
    quantized(net, zero_point=zero_before)
    net.add("GlobalAveragePool", name="it")
    quantized(net, zero_point=zero_after)
    return Case(net, settings=PREQUANTIZED)


def lstm(**rest):
    weights = np.ones((1, 8, 3)), np.ones((1, 8, 2))
    return one("LSTM", *weights, shape=(5, 1, 3), hidden_size=2, **rest)


def beside_fallback(reader):
    """A Reshape after a group has been closed, and a Tanh that reads either it or its input."""
    net = Net(PLANE)
    source = net.add("Relu")
    refused = net.node("LRN", source, size=3)
    flat = net.node("Reshape", source, ints(*PLANE), name="it")
    net.node("Sum", refused, net.node("Tanh", flat if reader == "it" else source), flat)
    return Case(net)


def detector():
    """It joins scores with boxes."""
    net = Net(PLANE)
    boxes = net.conv(4)
    net.last = "x"
    net.conv(4)
    net.node("Concat", boxes, net.add("Sigmoid"), axis=1, name="it")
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


RELU = one("Relu")
