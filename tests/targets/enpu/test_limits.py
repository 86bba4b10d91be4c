"""Each rule of the eNPU on both sides of its limit, and the cut that unblocks a model."""

import re
from dataclasses import replace
from functools import partial

import numpy as np
import pytest

from npu_workbench.placement.verdicts import Placement, count_subgraphs
from npu_workbench.targets.enpu.rules import BOOK
from tests.support.nets import Net
from tests.support.placing import assert_on_both_sides, graph_in, place, placed, rules_named


def one(op="Relu", given=(), shape=(1, 4, 8, 8), dtype="float32", on="enpu-v6", bits=8, **more):
    net = Net(shape, dtype=dtype)
    net.add(op, *given, **more)
    return placed(net, on, {"activation_bits": bits})


def resize(factors=(2, 2), mode="linear", coordinates="half_pixel", bits=8):
    given = ("", np.array([1.0, 1.0, *factors]))
    return one("Resize", given, bits=bits, mode=mode, coordinate_transformation_mode=coordinates)


def pad(mode, axis):
    return one("Pad", [np.eye(8, dtype=np.int64)[axis]], mode=mode)


def reshape(is_constant):
    net = Net((1, 4))
    net.add("Reshape", np.array([1, 2, 2]) if is_constant else net.input("sizes", (3,), "int64"))
    return placed(net, "enpu-v6")


def shuffle(on="enpu-v6", order=(0, 2, 1, 3, 4)):
    net = Net((1, 8, 4, 4))
    net.add("Reshape", np.array([1, 2, 4, 4, 4]))
    net.add("Transpose", perm=order)
    net.add("Reshape", np.array([1, 8, 4, 4]))
    return placed(net, on)


def has_only(verdicts, *placements):
    return {verdict.placement for verdict in verdicts.values()} == set(placements)


DEPTH_TO_SPACE = {"op": "DepthToSpace", "blocksize": 2}
PADDED_POOL = partial(one, "AveragePool", kernel_shape=(3, 3), pads=(1, 1, 1, 1))

# Each case is a function, and the arguments that differ between the two sides.
CASES = [
    ("operator", one, {"op": "Tanh"}, {"op": "Erf"}),
    ("announced-operator", partial(one, given=[2.0]), {"op": "Mul"}, {"op": "Pow"}),
    ("announced-operator", resize, {"mode": "linear"}, {"mode": "nearest"}),
    ("later-operator", partial(one, on="enpu-v5"), {}, DEPTH_TO_SPACE),
    ("later-operator", shuffle, {"on": "enpu-v6"}, {"on": "enpu-v5"}),
    ("unpublished-limits", one, {}, DEPTH_TO_SPACE),
    ("rewritten-operator", one, {"op": "HardSwish"}, {"op": "HardSigmoid"}),
    ("static-shapes", reshape, {"is_constant": True}, {"is_constant": False}),
    ("rank", one, {"shape": (1, 2, 2, 2)}, {"shape": (1, 2, 2, 2, 2)}),
    ("rank", shuffle, {}, {"order": (0, 1, 2, 4, 3)}),
    ("batch", one, {"shape": (1, 4)}, {"shape": (2, 4)}),
    ("element-type", partial(one, "Neg"), {"dtype": "int16"}, {"dtype": "int32"}),
    ("narrow-activations", resize, {"bits": 8}, {"bits": 16}),
    (
        "matrix-operands",
        partial(one, "MatMul", [np.ones((8, 2))]),
        {"shape": (1, 4, 8)},
        {"shape": (1, 1, 4, 8)},
    ),
    ("ceil-mode", partial(one, "MaxPool", kernel_shape=(3, 3)), {}, {"ceil_mode": 1}),
    ("valid-with-pads", PADDED_POOL, {}, {"auto_pad": "VALID"}),
    ("pad-mode", partial(pad, axis=2), {"mode": "edge"}, {"mode": "reflect"}),
    ("pad-mode", partial(pad, axis=1), {"mode": "constant"}, {"mode": "edge"}),
    ("scalar", partial(one, "Gather", axis=1), {"given": [[0]]}, {"given": [0]}),
    ("scalar", partial(one, "Squeeze"), {"shape": (1, 2)}, {"shape": (1, 1)}),
    ("resize-mode", resize, {"coordinates": "asymmetric"}, {"coordinates": "align_corners"}),
    ("resize-mode", resize, {"mode": "linear"}, {"mode": "cubic"}),
    ("resize-factor", resize, {"factors": (3, 3)}, {"factors": (2, 3)}),
    ("resize-factor", resize, {"factors": (1, 1)}, {"factors": (0.5, 0.5)}),
    ("resize-factor", resize, {"factors": (2, 2)}, {"factors": (1.5, 1.5)}),
]
RULES = {rule.id.removeprefix("enpu."): rule for rule in BOOK.rules}


def test_every_rule_has_a_case():
    assert {name for name, *_ in CASES} == set(RULES)


@pytest.mark.parametrize(("name", "build", "within", "beyond"), CASES, ids=[c[0] for c in CASES])
def test_both_sides_of_the_limit(name, build, within, beyond):
    assert_on_both_sides(RULES[name], build(**within), build(**beyond))
    assert has_only(build(**within), Placement.ACCELERATOR)


def advised_cut(verdicts):
    remedies = [r.remedy for v in verdicts.values() if v.placement.is_refusal for r in v.reasons]
    (names,) = {re.search(r"cut_outputs=(\S+)", remedy)[1] for remedy in remedies}
    return names.split(",")


def test_the_cut_keeps_every_branch_that_compiles():
    net = Net((1, 4, 8, 8))
    skip = net.conv(4, 1)
    before = net.add("Relu")
    net.add("Erf")
    tail = net.add("Add", skip)
    other = net.node("Sigmoid", "x")
    assert advised_cut(place(net.graph(tail, other), "enpu-v5")) == [skip, before, other]


def test_the_cut_does_not_make_an_output_of_a_batch():
    net = Net((1, 8))
    whole = net.add("Relu")
    net.add("Reshape", np.array([2, 4]))
    net.add("Erf")
    assert advised_cut(placed(net, "enpu-v6")) == [whole]


def test_no_cut_is_offered_where_nothing_would_be_left():
    (verdict,) = one("Erf").values()
    assert "No cut helps" in verdict.reasons[0].remedy


@pytest.mark.parametrize("name", ["fastestdet_coco", "deeplabv3_mnv2_257"])
def test_the_advised_cut_unblocks_real_models(corpus, name):
    graph = graph_in(corpus / f"models/{name}.onnx")
    outputs = tuple(graph.tensors[each] for each in advised_cut(place(graph, "enpu-v6")))
    head = replace(graph, outputs=outputs).pruned()
    assert not any(verdict.placement.is_refusal for verdict in place(head, "enpu-v6").values())


@pytest.mark.parametrize(
    "name",
    [
        "tiny_kws_float",
        "tiny_kws_int8qdq",
        "tiny_ad_keras_bn",
        "tiny_resnet8_float",
        "tiny_vww_float",
    ],
)
def test_the_models_that_qualcomm_submitted_to_mlperf_tiny_compile(corpus, name):
    verdicts = place(graph_in(corpus / f"models/{name}.onnx"), "enpu-v6").values()
    assert not rules_named(verdicts)
    assert count_subgraphs(verdicts) == 1
