"""What exporters write, against onnxruntime running it as it was written."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from npu_workbench.model.normal.masks import MASK
from npu_workbench.model.normal.walk import normal_form
from npu_workbench.model.onnx.reader import read_graph
from npu_workbench.model.onnx.writer import float_session, to_onnx
from tests.support.bodies import branch
from tests.support.nets import Net

ML = {"domain": "ai.onnx.ml"}
LOWEST = float(np.finfo(np.float32).min)
CAUSAL = np.triu(np.ones((4, 4), bool), 1)


def both_results(net, *outputs, **more_inputs):
    graph = normal_form(net.graph(*outputs), {}).graph
    onnx.checker.check_model(to_onnx(graph), full_check=True)
    feed = {"x": net.rows(1), **more_inputs}
    return graph, net.in_onnxruntime(*outputs)(feed), float_session(graph)(feed)


def normal_ops(net, *outputs, **more_inputs):
    """The operators of the normal form, which is proved valid and equal."""
    graph, expected, found = both_results(net, *outputs, **more_inputs)
    assert list(found) == list(expected)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-6, strict=True)
    return [node.op for node in graph.nodes]


def least_constant(net):
    tensors = normal_form(net.graph(), {}).graph.tensors.values()
    return min(tensor.contents.min() for tensor in tensors if tensor.is_constant)


def test_a_plain_model_keeps_its_very_nodes():
    net = Net((1, 3, 8, 8))
    net.conv(4)
    net.add("Relu")
    graph = net.graph()
    normal = normal_form(graph, {})
    assert (normal.graph.nodes, normal.changes) == (graph.nodes, {})


def test_only_a_cast_that_changes_nothing_is_dropped():
    net = Net((1, 4))
    for to in (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.FLOAT):
        net.add("Cast", to=to)
    assert normal_ops(net) == ["Cast", "Cast"]


def test_outputs_keep_their_names_where_a_cast_wrote_them():
    net = Net((1, 4))
    result = net.add("Relu")
    copies = [net.node("Cast", each, to=TensorProto.FLOAT) for each in ("x", result, result)]
    assert normal_ops(net, *copies) == ["Relu", "Identity", "Identity"]
    assert normal_ops(net, result, copies[1]) == ["Relu", "Identity"]


def test_branches_that_use_the_same_names_keep_their_own_weights():
    net = Net((1, 4))
    is_row = net.node("Equal", net.node("Size", "x"), 4)
    for gain in (2, 3):
        taken = branch(
            helper.make_node("Mul", [net.last if gain > 2 else "x", "w"], ["y"], "gain"), w=gain
        )
        other = branch(helper.make_node("Neg", ["x"], ["y"]))
        net.node("If", is_row, then_branch=taken, else_branch=other)
    assert normal_ops(net) == ["Mul", "Mul"]
    nodes = normal_form(net.graph(), {}).graph.nodes
    assert [(node.name, node.origins) for node in nodes] == [("gain", (2,)), ("gain", (3,))]


@pytest.mark.parametrize("flag", [False, True])
def test_an_if_that_stays_still_finds_what_it_reads(flag):
    net = Net((1, 4))
    copy = net.add("Cast", to=TensorProto.FLOAT)
    ways = [branch(helper.make_node(op, [copy], ["y"])) for op in ("Neg", "Abs")]
    net.node("If", net.input("flag", (), "bool"), then_branch=ways[0], else_branch=ways[1])
    graph = normal_form(net.graph(), {}).graph
    feed = {"x": net.rows(1), "flag": np.array(flag)}
    assert [node.op for node in graph.nodes] == ["If"]
    assert (float_session(graph)(feed)[net.last] == net.in_onnxruntime()(feed)[net.last]).all()


def test_a_models_own_function_is_inlined():
    net = Net((1, 4))
    net.add("Swish", domain="mine")
    net.add("Swish", domain="mine")
    body = [helper.make_node("Sigmoid", ["a"], ["s"]), helper.make_node("Mul", ["a", "s"], ["b"])]
    model = net.model()
    model.functions.append(
        helper.make_function("mine", "Swish", ["a"], ["b"], body, [helper.make_opsetid("", 17)])
    )
    graph = normal_form(read_graph(model, {}).graph, {}).graph
    assert [(node.op, node.origins) for node in graph.nodes] == [
        (op, (origin,)) for origin in (0, 1) for op in ("Sigmoid", "Mul")
    ]
    x = net.rows(1)
    once = x / (1 + np.exp(-x))
    np.testing.assert_allclose(
        float_session(graph)({"x": x})[net.last], once / (1 + np.exp(-once)), atol=1e-6
    )


@pytest.mark.parametrize("value", [LOWEST, -np.inf, -1e9, -1e4])
@pytest.mark.parametrize("way", ["added", "filled", "scaled afterwards"])
def test_a_fixed_mask_becomes_a_moderate_sum(way, value):
    net = Net((1, 4, 4))
    if way == "filled":
        net.node("Where", CAUSAL, value, "x")
    else:
        net.add("Add", np.where(CAUSAL, value, 0))
    if way == "scaled afterwards":
        net.add("Div", 8.0)
    net.add("Softmax")
    assert normal_ops(net)[0] == "Add"
    assert least_constant(net) == MASK * (8 if way == "scaled afterwards" else 1)


@pytest.mark.parametrize(("op", "value"), [("Add", LOWEST), ("Sub", 1e9)])
def test_a_mask_that_is_an_input_is_scaled_moderately(op, value):
    net = Net((1, 4, 4))
    hidden = net.node("Sub", 1.0, net.input("kept", (1, 4)))
    net.node(op, "x", net.node("Unsqueeze", net.node("Mul", hidden, value), [1]))
    net.add("Softmax")
    normal_ops(net, kept=np.float32([[1, 1, 0, 0]]))
    tensors = normal_form(net.graph(), {}).graph.tensors.values()
    assert max(abs(tensor.contents).max() for tensor in tensors if tensor.is_constant) == -MASK


def test_pytorchs_guard_against_a_row_of_nan_is_dropped():
    net = Net((1, 4, 4))
    net.add("Add", np.where(CAUSAL, -np.inf, 0))
    weights = net.add("Softmax")
    net.node("Where", net.add("IsNaN"), 0.0, weights)
    assert normal_ops(net) == ["Add", "Softmax"]


def test_a_large_bias_and_a_mask_that_is_seen_elsewhere_stay():
    biased, seen = Net((1, 3)), Net((1, 4, 4))
    biased.add("Add", [-12_000.0, -12_001.0, -11_999.0])
    biased.add("Softmax")
    assert least_constant(biased) == -12_001
    scores = seen.add("Add", np.where(CAUSAL, -1e9, 0))
    assert not normal_form(seen.graph(scores, seen.add("Softmax")), {}).changes


def perceptron(classes):
    """A scaler and a classifier, as skl2onnx writes them."""
    net = Net((1, 4))
    net.add("Scaler", offset=[1.0, 2, 3, 4], scale=[0.5, 2, 1, 3], **ML)
    net.add("Cast", to=TensorProto.FLOAT)
    net.add("MatMul", net.weights(4, 3))
    scores = net.add("Softmax")
    net.node("ArrayFeatureExtractor", classes, net.add("ArgMax", axis=1), **ML)
    label = net.add("Reshape", [-1])
    if classes.dtype == object:
        return net, label, net.node("ZipMap", scores, classlabels_strings=classes, **ML)
    label = net.add("Cast", to=TensorProto.INT64)
    return net, label, net.node("ZipMap", scores, classlabels_int64s=classes.tolist(), **ML)


@pytest.mark.parametrize(
    ("classes", "lookup"),
    [
        (np.int32([0, 1, 2]), []),
        (np.int32([3, 5, 9]), ["Gather"]),
        (np.array([*"abç"], object), []),
    ],
)
def test_a_scikit_learn_classifier_gives_a_label_and_a_row(classes, lookup):
    net, label, probabilities = perceptron(classes)
    graph, expected, found = both_results(net, label, probabilities)
    assert [node.op for node in graph.nodes] == [
        "Sub",
        "Mul",
        "MatMul",
        "Softmax",
        "ArgMax",
        *lookup,
    ]
    assert set(graph.opsets) == {""}
    (by_class,) = expected[probabilities]
    np.testing.assert_allclose(found[probabilities], [[by_class[c] for c in classes]], atol=1e-6)
    named = classes[found[label]] if classes.dtype == object else found[label]
    assert named.tolist() == expected[label].tolist()


@pytest.mark.parametrize("transform", ["NONE", "LOGISTIC", "SOFTMAX"])
def test_a_linear_classifier_is_a_dense_layer(transform):
    net = Net((1, 4))
    attributes = {"coefficients": net.weights(12).tolist(), "intercepts": [0.1, -0.2, 0.3]}
    attributes |= {"classlabels_ints": [4, 5, 7], "post_transform": transform}
    label, scores = net.add("LinearClassifier", outputs=2, **attributes, **ML)
    scores = scores if transform == "NONE" else net.node("Normalizer", scores, norm="L1", **ML)
    assert normal_ops(net, label, scores)[:3] == ["Gemm", "ArgMax", "Gather"]


def test_a_linear_regressor_on_chosen_columns_is_a_dense_layer():
    net = Net((1, 5))
    net.add("ArrayFeatureExtractor", [4, 0, 1], **ML)
    net.add(
        "LinearRegressor",
        coefficients=net.weights(6).tolist(),
        intercepts=[1.0, 2.0],
        targets=2,
        **ML,
    )
    assert normal_ops(net) == ["Gather", "Gemm"]


def test_a_forest_gives_the_position_of_a_named_class():
    net = Net((1, 1))
    tree = {"nodes_treeids": [0] * 3, "nodes_nodeids": [0, 1, 2], "nodes_featureids": [0] * 3}
    tree |= {"nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "nodes_values": [9.0, 0, 0]}
    tree |= {"nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 0, 0]}
    tree |= {"class_treeids": [0, 0], "class_nodeids": [1, 2], "class_ids": [2, 0]}
    tree |= {"class_weights": [1.0, 1.0], "classlabels_strings": ["low", "mid", "high"]}
    label, scores = net.add("TreeEnsembleClassifier", outputs=2, **tree, **ML)
    _, expected, found = both_results(net, label, scores)
    assert (expected[label].tolist(), found[label].tolist()) == (["high"], [2])
    assert "low, mid, high" in normal_form(net.graph(label), {}).notices[0]


def test_onnxs_attention_is_spelled_out():
    net = Net((1, 2, 4, 8), opset=23)
    net.add("Attention", "x", "x", is_causal=1)
    spelled = normal_ops(net)
    assert (spelled.count("MatMul"), spelled[-2:]) == (2, ["Softmax", "MatMul"])
    assert least_constant(net) == MASK
