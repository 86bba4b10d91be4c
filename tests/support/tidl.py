"""Place small graphs on the TIDL targets, without a file."""

import numpy as np

from npu_workbench.placement.verdicts import by_origin
from npu_workbench.targets.catalog import target_named
from tests.support.nets import Net

PLANE = (1, 4, 12, 12)
PREQUANTIZED = {"advanced_options:prequantized_model": 1}
EARLY_TOOLS = {"tools": "11_00_06_00"}


def placed(net, target="am67a", settings=None, outputs=()):
    """Each node's verdict, by its name."""
    graph, chip = net.graph(*outputs), target_named(target)
    verdicts = by_origin(graph, chip.placer.place(chip.candidate(graph.pruned(), settings or {})))
    return {node.name: verdict for node, verdict in zip(net.nodes, verdicts, strict=True)}


def notices_of(net, target="am67a", settings=None):
    chip = target_named(target)
    return " ".join(chip.placer.notices(chip.candidate(net.graph().pruned(), settings or {})))


def rules_in(verdict):
    return {reason.rule.removeprefix("tidl.") for reason in verdict.reasons + verdict.warnings}


def subgraphs_of(verdicts):
    groups = {}
    for name, verdict in verdicts.items():
        if verdict.subgraph is not None:
            groups.setdefault(verdict.subgraph, []).append(name)
    return [groups[number] for number in sorted(groups)]


def ints(*values):
    return np.array(values, np.int64)


def quantized(net, dtype=np.int8, zero_point=0):
    """Pass the latest tensor through a QuantizeLinear and a DequantizeLinear."""
    net.add("QuantizeLinear", 0.1, dtype(zero_point))
    return net.add("DequantizeLinear", 0.1, dtype(zero_point))


def qdq_conv(weight_zero=0, is_closed=True):
    net = Net(PLANE)
    source = quantized(net)
    weights = np.ones((4, 4, 3, 3), np.int8)
    zero_points = np.full(4, weight_zero, np.int8)
    net.node("DequantizeLinear", weights, np.full(4, 0.1), zero_points, axis=0, name="weights")
    net.node("Conv", source, net.last, name="it")
    if is_closed:
        quantized(net)
    return net
