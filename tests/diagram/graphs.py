"""Models for the graph viewer: small ones, and shapes that are hard to lay out, at any size."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tests.support.nets import Net


def two_blocks(odd_name="/head/odd"):
    """On TIDL, two subgraphs with a fallback between them."""
    net = Net((1, 3, 32, 32))
    net.conv(8, strides=(2, 2), pads=(1, 1, 1, 1), name="/stem/conv")
    net.add("Relu", name="/stem/relu")
    net.add("Softsign", name=odd_name)
    net.conv(4, 1, name="/head/conv")
    net.add("Relu", name="/head/relu")
    return net


def branching():
    net = Net((1, 4))
    source = net.add("Relu", name="first")

    def branch(node, *constants):
        port = helper.make_tensor_value_info(node.output[0], onnx.TensorProto.FLOAT, (1, 4))
        return helper.make_graph([node], node.name, [], [port], constants)

    gain = numpy_helper.from_array(np.float32(2.5), "gain")
    net.node(
        "If",
        net.input("flag", (), "bool"),
        name="choice",
        then_branch=branch(helper.make_node("Mul", [source, "gain"], ["scaled"], "scale"), gain),
        else_branch=branch(helper.make_node("Neg", [source], ["negated"], "negate")),
    )
    return net


def residual_chain(nodes):
    net = Net((1, 8, 8, 8))
    for block in range(nodes // 5):
        skip = net.last
        for half in "12":
            net.add("Conv", net.weights(8, 8, 1, 1), name=f"/block{block}/conv{half}")
            if half == "1":
                net.add("Relu", name=f"/block{block}/relu")
        net.add("Add", skip, name=f"/block{block}/add")
        net.add("Relu", name=f"/block{block}/out")
    return net


def transformer(nodes):
    """One mask feeds every block."""
    net = Net((1, 16, 8))
    mask = net.input("mask", (1, 16, 16))
    while len(net.nodes) < nodes:
        skip = net.last
        normal = net.add("LayerNormalization", np.ones(8), np.zeros(8))
        query, key, value = (net.node("MatMul", normal, net.weights(8, 8)) for _ in range(3))
        net.node("MatMul", query, net.node("Transpose", key, perm=(0, 2, 1)))
        net.add("Mul", 0.35)
        net.add("Add", mask)
        net.add("Softmax")
        net.add("MatMul", value)
        net.add("MatMul", net.weights(8, 8))
        skip = net.add("Add", skip)
        net.add("MatMul", net.weights(8, 8))
        net.add("Relu")
        net.add("Add", skip)
    return net


def tangle(nodes, seed=0, reach=20):
    """Each node adds two of the tensors before it, at random."""
    net = Net((1, 4), seed=seed)
    tensors = ["x"]
    for _ in range(nodes):
        tensors.append(net.node("Add", *map(str, net.random.choice(tensors[-reach:], 2))))
    return net
