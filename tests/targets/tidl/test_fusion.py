"""What onnxruntime's optimizer removes, and the patterns that TIDL takes whole."""

import numpy as np
import onnx
import onnxruntime
import pytest

from npu_workbench.placement.verdicts import Placement
from npu_workbench.targets.tidl.importer.optimizer import optimize
from npu_workbench.targets.tidl.importer.patterns import PATTERNS, find_blocks
from tests.support.nets import Net
from tests.support.tidl import EARLY_TOOLS, PLANE, ints, placed, rules_in, subgraphs_of

SPATIAL_PADS = ints(0, 0, 1, 1, 0, 0, 1, 1)
CONV = ("Conv", np.ones((4, 4, 3, 3)))
RELU, TANH = ("Relu",), ("Tanh",)
CHAINS = {
    "identity": [RELU, ("Identity",), ("Dropout",), TANH],
    "identity at the output": [RELU, ("Identity",)],
    "identity from input to output": [("Identity",)],
    "dropout at the output": [RELU, ("Dropout",)],
    "cast to the same type": [RELU, ("Cast", {"to": 1}), TANH],
    "expand to the same shape": [RELU, ("Expand", ints(*PLANE)), TANH],
    "expand to more": [RELU, ("Expand", ints(2, 1, 1, 1)), TANH],
    "neutral arithmetic": [RELU, ("Add", 0.0), ("Mul", 1.0), ("Div", 1.0), ("Sub", 0.0), TANH],
    "real arithmetic": [RELU, ("Add", 1.0), ("Mul", 2.0), TANH],
    "batch norm": [CONV, ("BatchNormalization", *[np.ones(4)] * 4), TANH],
    "batch norm after relu": [CONV, RELU, ("BatchNormalization", *[np.ones(4)] * 4)],
    "scale and shift": [CONV, ("Mul", 2.0), ("Add", np.ones((4, 1, 1))), TANH],
    "shift along the width": [CONV, ("Add", np.ones(10)), TANH],
    "pad before conv": [RELU, ("Pad", SPATIAL_PADS), CONV, TANH],
    "pad before pool": [RELU, ("Pad", SPATIAL_PADS), ("AveragePool", {"kernel_shape": (3, 3)})],
    "pad with ones": [RELU, ("Pad", SPATIAL_PADS, 1.0), CONV],
    "reflection": [RELU, ("Pad", SPATIAL_PADS, {"mode": "reflect"}), CONV],
}


def chain(steps):
    net = Net(PLANE)
    for op, *rest in steps:
        attributes = rest.pop() if rest and isinstance(rest[-1], dict) else {}
        net.add(op, *rest, **attributes)
    return net


@pytest.mark.parametrize("name", CHAINS)
def test_the_same_nodes_remain_as_in_onnxruntime(name, tmp_path):
    net = chain(CHAINS[name])
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "optimized.onnx")
    onnxruntime.InferenceSession(net.model().SerializeToString(), options)
    expected = [node.name for node in onnx.load(tmp_path / "optimized.onnx").graph.node]
    assert [node.name for node in optimize(net.graph().pruned()).graph.nodes] == expected


def test_removed_nodes_are_folded_and_split_nothing():
    verdicts = placed(chain(CHAINS["identity"]))
    assert subgraphs_of(verdicts) == [["relu0", "tanh3"]]
    assert verdicts["identity1"].placement is verdicts["dropout2"].placement is Placement.FOLDED


def test_a_merged_pad_counts_towards_the_convolutions_limits():
    net = Net((1, 4, 8, 2))
    net.add("Pad", ints(0, 0, 3, 3, 0, 0, 3, 3), name="pad")
    net.conv(4, 7, name="conv")
    verdicts = placed(net)
    assert rules_in(verdicts["conv"]) == {"conv-pad-width"}
    assert "part of Conv 'conv'" in verdicts["pad"].reasons[0].message


@pytest.mark.parametrize(
    ("is_attention", "choice", "is_off"),
    [(True, "auto", True), (False, "auto", False), (True, "0", False), (False, True, True)],
)
def test_the_optimizer_is_off_for_a_transformer_unless_the_user_chooses(
    is_attention, choice, is_off
):
    net = chain([("Softmax",) if is_attention else RELU, ("MatMul", "x"), ("Identity",), TANH])
    verdict = placed(net, settings={"disable_onnx_optimizer": choice})["identity2"]
    assert verdict.placement is (Placement.FALLBACK if is_off else Placement.FOLDED)


def gelu(net, is_whole):
    net.add("Div", 1.4142)
    net.add("Erf")
    net.add("Add", 1.0)
    net.node("Mul", "x", net.last)
    net.add("Mul" if is_whole else "Add", 0.5)


def layer_norm(net, is_whole):
    axes = [-1 if is_whole else 1]
    centred = net.node("Sub", "x", net.add("ReduceMean", axes=axes))
    net.add("Pow", 2.0)
    net.add("ReduceMean", axes=axes)
    net.add("Add", 1e-5)
    net.node("Div", centred, net.add("Sqrt"))


def channel_shuffle(net, is_whole):
    net.add("Reshape", ints(1, 2, 2, 12, 12), allowzero=1)
    net.add("Transpose", perm=(0, 2, 1, 3, 4) if is_whole else (0, 1, 2, 4, 3))
    net.add("Reshape", ints(*PLANE))


def patch_merging(net, is_whole):
    source = net.add("Reshape", ints(1, 12, 12, 4))
    parts = []
    for row, column in ((0, 0), (1, 0), (0, 1), (1, 1)):
        net.node("Slice", source, ints(row), ints(12), ints(1), ints(2))
        parts.append(net.add("Slice", ints(column), ints(12), ints(2), ints(2)))
    net.node("Concat", *parts, axis=-1 if is_whole else 1)


def logit(net, is_whole):
    share = net.add("Clip", 0.0, 1.0)
    above = net.add("Clip", 1e-5)
    net.node("Sub", 1.0, share)
    net.node("Div", above, net.add("Clip", 1e-5))
    net.add("Log" if is_whole else "Exp")


def pillar_scatter(net, is_whole):
    net.add("ScatterElements", np.zeros(PLANE, np.int64), "x", axis=3)
    net.add(*(("Reshape", ints(1, -1)) if is_whole else ("Relu",)))


def deformable_attention(net, is_whole):
    net.add("Mul", net.input("weights", (1, 1, 12, 12)))
    net.add("MatMul", np.full((12, 1), 1.0 if is_whole else 0.5))


def deformable_convolution(net, is_whole):
    offsets = []
    for start in (0, 1):
        net.node("Slice", "x", ints(start), ints(4), ints(1), ints(2))
        net.add("Add", 1.0)
        net.add("Div", 12.0)
        offsets.append(net.add("Unsqueeze", ints(-1)))
    net.node("Concat", *offsets, axis=-1)
    net.add("Mul", 2.0)
    net.add("Sub", 1.0)
    net.node("GridSample", "x", net.add("Reshape", ints(1, 24, 12, 2)))
    net.add("Mul" if is_whole else "Add", net.input("mask", (1, 1, 24, 12)))


BUILDERS = {
    "GELU": gelu,
    "LayerNorm": layer_norm,
    "channel shuffle": channel_shuffle,
    "patch merging": patch_merging,
    "logit": logit,
    "pillar scatter": pillar_scatter,
    "deformable attention": deformable_attention,
    "deformable convolution": deformable_convolution,
}


def built(pattern, is_whole=True):
    net = Net(PLANE)
    BUILDERS[pattern.name](net, is_whole)
    return net


each_pattern = pytest.mark.parametrize("pattern", PATTERNS, ids=lambda pattern: pattern.name)


@each_pattern
@pytest.mark.parametrize("tools", [{}, EARLY_TOOLS])
def test_a_pattern_is_offloaded_whole_whatever_the_lists_say(pattern, tools):
    net = built(pattern)
    denied = {"deny_list:layer_type": ",".join(node.op_type for node in net.nodes)}
    verdicts = placed(net, settings=tools | denied)
    assert subgraphs_of(verdicts) == [list(verdicts)]
    assert all(rules_in(verdict) == {"denied-in-vain"} for verdict in verdicts.values())


@each_pattern
def test_a_near_miss_is_no_pattern(pattern):
    assert find_blocks(built(pattern, is_whole=False).graph()) == []


@each_pattern
def test_a_pattern_whose_inside_is_read_is_none(pattern):
    net = built(pattern)
    assert find_blocks(net.graph(net.last, net.nodes[0].output[0])) == []
