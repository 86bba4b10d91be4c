"""A small model for each kind of layer. Between them they reach every op of the program."""

from functools import partial

import numpy as np

from npu_workbench.data.samples import Samples
from tests.support.nets import Net
from tests.support.projects import quantized_on

IMAGE, TOKENS = (1, 4, 5, 6), (1, 5, 8)


def samples_for(net, count=12):
    def rows(tensor):
        shape = (count, *tensor.shape[tensor.shape[0] == 1 :])
        if tensor.is_float:
            return net.random.normal(size=shape).astype(tensor.dtype)
        return net.random.integers(-2, 5, shape).astype(tensor.dtype)

    return Samples({tensor.name: rows(tensor) for tensor in net.graph().inputs})


def quantized_model(build, scheme):
    """The net, its outputs, its program and the samples that calibrated it."""
    net, outputs = build()
    samples = samples_for(net)
    return net, outputs, quantized_on(net.graph(*outputs).pruned(), scheme, samples), samples


def convolutions():
    net = Net(IMAGE)
    skip = net.conv(4, pads=[1, 1, 1, 1])
    net.add("Tanh")
    net.add("Mul", skip)
    net.add("ConvTranspose", net.weights(4, 2, 2, 2), strides=[2, 2])
    net.add("MaxPool", kernel_shape=[2, 2])
    net.add("Mul", net.weights(2, 1, 1))
    net.add("AveragePool", kernel_shape=[3, 3], strides=[3, 3])
    net.add("Flatten")
    return net, [net.dense(5), net.add("Softmax")]


def attention():
    net = Net(TOKENS)
    net.node("Concat", net.weights(1, 1, 8), "x", axis=1)
    stream = net.add("Add", net.weights(1, 6, 8))
    normal = net.add("LayerNormalization", net.weights(8), net.weights(8))

    def heads(order):
        net.node("MatMul", normal, net.weights(8, 8))
        net.add("Reshape", [1, 6, 2, 4])
        return net.add("Transpose", perm=order)

    net.node("MatMul", heads([0, 2, 1, 3]), heads([0, 2, 3, 1]))
    net.add("Add", np.triu(np.full((6, 6), -30.0), 1))
    weights = net.add("Softmax")
    net.node("MatMul", weights, heads([0, 2, 1, 3]))
    net.add("Transpose", perm=[0, 2, 1, 3])
    net.add("Reshape", [1, 6, 8])
    return net, [net.add("Add", stream)]


def matrix_products():
    net = Net(TOKENS)
    left, vector = (
        net.node("MatMul", net.weights(3, 5), "x"),
        net.node("MatMul", "x", net.weights(8)),
    )
    batched = net.node("MatMul", "x", net.weights(2, 8, 3))
    heads = net.node("Einsum", "x", net.weights(8, 2, 3), equation="...c,cde->...de")
    return net, [
        left,
        vector,
        batched,
        net.node("Einsum", heads, heads, equation="aecd,abcd->acbe"),
    ]


def spelled_norms():
    net = Net(IMAGE)
    centred = net.node("Sub", "x", net.node("ReduceMean", "x", axes=[1]))
    net.add("Pow", 2.0)
    net.add("ReduceMean", axes=[1])
    net.add("Add", 1e-2)
    net.node("Div", centred, net.add("Sqrt"))
    net.add("Mul", net.weights(4, 1, 1))
    layer_norm = net.add("Add", net.weights(4, 1, 1))
    net.node("Mul", "x", "x")
    net.add("ReduceMean", axes=[-2, -1])
    net.add("Add", 1e-6)
    net.add("Sqrt")
    net.add("Reciprocal")
    net.add("Mul", "x")
    return net, [layer_norm, net.add("Mul", net.weights(6))]


def norm_nodes():
    net = Net(IMAGE, opset=23)
    net.add("InstanceNormalization", net.weights(4), net.weights(4))
    return net, [
        net.add("Relu"),
        net.node("LayerNormalization", "x", net.weights(5, 6), net.weights(6), axis=2),
        net.node("RMSNormalization", "x", net.weights(6), epsilon=0.1),
        net.node("LpNormalization", "x", axis=1),
    ]


def curves():
    net = Net(TOKENS, opset=20)
    net.add("Div", 2**0.5)
    net.add("Erf")
    net.add("Add", 1.0)
    net.add("Mul", "x")
    gelu = net.add("Mul", 0.5)
    silu = net.node("Mul", "x", net.node("Sigmoid", "x"))
    return net, [gelu, silu, net.node("Gelu", "x"), net.node("Pow", "x", 3.0)]


def pairs():
    net = Net(IMAGE)
    other = net.input("other", (1, 1, 5, 6))
    outputs = [
        net.node("Max", "x", other, net.weights(6)),
        net.node("Min", other, "x"),
        net.node("PRelu", "x", net.weights(4, 1, 1)),
        net.node("Mul", "x", net.weights(5, 6)),
        net.node("Sub", net.weights(5, 6), other),
    ]
    net.node("Sigmoid", other)
    return net, [*outputs, net.node("Div", "x", net.add("Add", 0.5))]


def magnitude():
    net = Net(IMAGE)
    real, imaginary = net.add("Split", [2, 2], axis=1, outputs=2)
    net.node("Add", net.node("Pow", real, 2.0), net.node("Mul", imaginary, imaginary))
    net.add("Add", 0.01)
    return net, [net.add("Sqrt")]


def reductions():
    net = Net(IMAGE)
    return net, [
        net.node("ReduceMean", "x", axes=[1], keepdims=0),
        net.node("ReduceSum", "x", [1, 3]),
        net.node("ReduceMax", "x", axes=[-1]),
        net.node("ReduceMin", "x", axes=[0, 2], keepdims=0),
    ]


def resampling():
    net = Net(IMAGE, opset=19)
    square = {"kernel_shape": [3, 3], "pads": [1, 1, 1, 1], "strides": [2, 2]}
    corners = {"coordinate_transformation_mode": "align_corners"}
    return net, [
        net.node("Resize", "x", "", [1, 1, 2, 2.5], mode="linear"),
        net.node("Resize", "x", "", "", [1, 4, 5, 17], mode="linear", **corners),
        net.node("Resize", "x", "", [1, 1, 1.125, 3], mode="cubic"),
        net.node("Resize", "x", "", [1, 1, 0.6, 0.5], mode="linear", antialias=1),
        net.node("AveragePool", "x", kernel_shape=[3, 2], pads=[1, 0, 1, 1], strides=[2, 1]),
        net.node("AveragePool", "x", **square, ceil_mode=1, count_include_pad=1),
    ]


def movement():
    net = Net((1, 8, 4, 6), opset=19)
    return net, [
        net.node("DepthToSpace", "x", blocksize=2),
        net.node("DepthToSpace", "x", blocksize=2, mode="CRD"),
        net.node("SpaceToDepth", "x", blocksize=2),
        net.node("Pad", "x", [0, 0, 1, -1, 0, -2, 0, 2], 7.5),
        net.node("Pad", "x", [1, 2], "", [-1]),
        *(net.node("Pad", "x", [0, 0, 1, 2, 0, 0, 2, 1], mode=m) for m in ("reflect", "wrap")),
        net.node("Expand", net.node("Gather", "x", [1], axis=2), [2, 1, 1, 3, 1]),
    ]


def embedding():
    net = Net((1, 6), dtype="int64")
    net.dtype = np.dtype("float32")
    net.node("Gather", net.weights(5, 4), "x")
    return net, [net.add("MatMul", net.weights(4, 3))]


def recurrent(cell, direction="forward", kept=(0, 1), has_state=False, **attributes):
    net = Net((6, 2, 3))
    ways, rows = 1 + (direction == "bidirectional"), 4 * {"RNN": 1, "GRU": 3, "LSTM": 4}[cell]
    weights = [2 * net.weights(ways * rows, n).reshape(ways, rows, n) for n in (3, 4)]
    names = ("h", "c")[: has_state * (1 + (cell == "LSTM"))]
    states = [net.input(name, (ways, 2, 4)) for name in names]
    results = net.add(
        cell,
        *weights,
        net.weights(ways * 2 * rows).reshape(ways, -1),
        "",
        *states,
        outputs=2 + (cell == "LSTM"),
        hidden_size=4,
        direction=direction,
        **attributes,
    )
    return net, [results[place] for place in kept]


def float_kernels():
    net = Net(TOKENS)
    net.add("MatMul", net.weights(8, 4))
    return net, [net.add("LogSoftmax"), net.add("ArgMax", axis=-1)]


ZOO = {
    **{
        build.__name__: build
        for build in (
            *(convolutions, attention, matrix_products, spelled_norms, norm_nodes, curves, pairs),
            *(magnitude, reductions, resampling, movement, embedding, float_kernels),
        )
    },
    "lstm": partial(recurrent, "LSTM", "bidirectional", kept=(0, 1, 2), has_state=True),
    "lstm's last state": partial(recurrent, "LSTM", "reverse", kept=(1,)),
    "gru": partial(recurrent, "GRU", has_state=True, linear_before_reset=1),
    "gru that resets first": partial(recurrent, "GRU", "bidirectional"),
    "rnn": partial(recurrent, "RNN", kept=(0,)),
}
