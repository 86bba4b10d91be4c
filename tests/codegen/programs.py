"""Programs that between them reach every kernel."""

from itertools import count

import numpy as np

from tests.codegen.toolchains import golden_vectors
from tests.support.nets import Net
from tests.support.projects import program_of
from tests.support.random_nets import random_net


def with_vectors(net, scheme, outputs=()):
    """The program, and vectors of which the second saturates."""
    rows = net.rows(4)
    program = program_of(net, scheme, rows, outputs)
    return program, golden_vectors(program, [rows[0], 20 * rows[1]])


def random_programs(scheme, first_seed):
    """Every other one has all its tensors as outputs, so that no later layer hides a fault."""
    for seed in count(first_seed):
        net = random_net(seed, depth=6)
        outputs = [node.output[0] for node in net.nodes] if seed % 2 else ()
        if all(node.op_type != "LogSoftmax" for node in net.nodes):
            yield with_vectors(net, scheme, outputs)


def every_layer(scheme):
    """Small enough for a microcontroller with 16 kB."""
    net = Net((1, 3, 5, 4), seed=1)
    outputs = [net.conv(4, pads=[1, 1, 1, 1])]
    skip = net.add("Relu")
    outputs.append(net.conv(4, group=4, pads=[2, 1, 2, 1], dilations=[2, 1]))
    net.conv(4, 1, group=2)
    outputs.append(net.add("Add", skip))
    net.add("Tanh" if scheme.activation_bits == 8 else "Relu")  # A 16-bit table takes 128 kB.
    net.add("Mul", skip)
    net.add("MaxPool", kernel_shape=[3, 2], strides=[2, 2], pads=[1, 0, 1, 0])
    outputs.append(net.add("Mul", net.weights(4, 1, 1)))
    net.add("ConvTranspose", net.weights(4, 2, 3, 2), strides=[2, 1])
    net.add("Pad", [0, 0, 0, 1, 0, 0, 0, 0])
    net.add("Concat", net.last, axis=1)
    outputs.append(net.add("Resize", "", np.array([1, 1, 0.5, 1.5]), mode="nearest"))
    net.add("AveragePool", kernel_shape=[2, 2])
    net.add("Flatten")
    outputs.append(net.dense(5))
    outputs.append(net.add("Softmax"))
    return with_vectors(net, scheme, outputs)
