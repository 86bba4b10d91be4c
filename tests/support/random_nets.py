"""Random networks that reach the ops of a convolutional network."""

import numpy as np

from tests.support.nets import Net


def _pick(net, *choices):
    return choices[net.random.integers(len(choices))]


def _numbers(net, low, high, count):
    return net.random.integers(low, high + 1, count).tolist()


def conv(net):
    channels = net.shape()[1]
    group = _pick(net, 1, channels)
    padding = _pick(net, {"pads": _numbers(net, 2, 3, 4)}, {"auto_pad": "SAME_UPPER"})
    dilations = _numbers(net, 1, 2, 2) if "pads" in padding else [1, 1]
    kernel, strides = _numbers(net, 1, 3, 2), _numbers(net, 1, 2, 2)
    outputs = channels * _pick(net, 1, 2) if group > 1 else _pick(net, 2, 4, 5)
    net.conv(outputs, kernel, group, strides=strides, dilations=dilations, **padding)


def transposed_conv(net):
    channels = net.shape()[1]
    group = _pick(net, 1, channels)
    weights = net.weights(channels, 2, *_numbers(net, 3, 4, 2))
    geometry = {"pads": _numbers(net, 0, 1, 4), "output_padding": _numbers(net, 0, 1, 2)}
    net.add(
        "ConvTranspose", weights, net.weights(2 * group), group=group, strides=[2, 2], **geometry
    )


def batch_norm(net):
    scale, bias, mean, variance = (net.weights(net.shape()[1]) for _ in range(4))
    net.add("BatchNormalization", scale, bias, mean, np.abs(variance) + np.float32(0.5))


def constant_arithmetic(net):
    constant = net.weights(*_pick(net, (1,), (net.shape()[1], 1, 1), (net.shape()[3],)))
    net.node(
        _pick(net, "Add", "Sub", "Mul"), *_pick(net, (net.last, constant), (constant, net.last))
    )


def clamp(net):
    net.add(*_pick(net, ("Relu",), ("Clip", -0.5, 1.5)))


def table(net):
    net.add(_pick(net, "Sigmoid", "Tanh", "LeakyRelu", "HardSwish"))


def residual(net):
    skip = net.last
    net.conv(net.shape()[1], 1)
    net.add(_pick(net, "Add", "Sub", "Mul"), skip)


def squeeze_and_excite(net):
    skip = net.last
    net.add("GlobalAveragePool")
    net.add("Sigmoid")
    net.add("Mul", skip)


def concat(net):
    skip = net.last
    net.conv(net.shape()[1], 1)
    net.add("Concat", skip, axis=_pick(net, 1, -1))


def pool(net):
    geometry = {"kernel_shape": [3, 2], "strides": _numbers(net, 1, 2, 2), "pads": [1, 1, 1, 0]}
    if _pick(net, True, False):
        net.add("MaxPool", ceil_mode=_pick(net, 0, 1), **geometry)
    else:
        net.add("AveragePool", count_include_pad=1, **geometry)


def move(net):
    _pick(
        net,
        lambda: net.add("Transpose", perm=[0, 1, 3, 2]),
        lambda: net.add("Pad", [0, 1, 0, 2, 0, 0, 1, 0]),
        lambda: net.add("Pad", [0, 0, 1, 2, 0, 0, 1, 0], mode="edge"),
        lambda: net.add("Slice", [-1, 0], [-99, 99], [2, 3], [-1, 2]),
        lambda: net.add("Gather", [0, -1, 0], axis=1),
        lambda: net.add("Resize", "", [1, 1, 2, 1.5], mode="nearest"),
    )()


def softmax(net):
    net.add("Softmax" if len(net.nodes) % 2 else "LogSoftmax", axis=-1)


def dense_head(net):
    _pick(net, lambda: net.add("Flatten"), lambda: net.add("ReduceMean", axes=[2, 3], keepdims=0))()
    net.dense(5, alpha=0.5, beta=2.0)


BLOCKS = (
    *(conv, conv, transposed_conv, batch_norm, constant_arithmetic, clamp, table, residual),
    *(squeeze_and_excite, concat, pool, move, softmax),
)


def random_net(seed, depth=5, channels=3):
    net = Net((1, channels, 7, 6), seed=seed)
    for _ in range(depth):
        _pick(net, *BLOCKS)(net)
    if _pick(net, True, False):
        dense_head(net)
    return net
