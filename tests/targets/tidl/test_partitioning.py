from graphlib import TopologicalSorter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from npu_workbench.base.errors import InputError
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.placement.verdicts import Placement
from npu_workbench.project.project import Project
from tests.support.nets import Net
from tests.support.tidl import PLANE, PREQUANTIZED, ints, placed, qdq_conv, rules_in, subgraphs_of

MOST_NODES = "advanced_options:max_num_subgraph_nodes"


def net_of(*lines):
    """Each line is a name and its inputs. A name that starts with `arm` falls back."""
    net = Net(PLANE)
    for line in lines:
        name, *sources = line.split()
        op = "Reciprocal" if name.startswith("arm") else "Tanh" if len(sources) == 1 else "Add"
        net.node(op, *(each if each == "x" else f"{each}_out" for each in sources), name=name)
    return net


def runs(*lengths):
    """A chain with a fallback node between runs of these lengths."""
    net = Net(PLANE)
    for number, length in enumerate(lengths):
        if number:
            net.add("Reciprocal")
        for _ in range(length):
            net.add("Tanh")
    return net


def sizes(net, settings):
    return [len(group) for group in subgraphs_of(placed(net, settings=settings))]


def test_a_rejected_node_on_a_parallel_branch_closes_the_group():
    net = net_of("a x", "arm a", "b a", "c b", "join arm c")
    assert subgraphs_of(placed(net)) == [["a"], ["b", "c", "join"]]


def test_nodes_are_visited_breadth_first_not_in_the_files_order():
    net = net_of("a x", "b a", "c b", "arm a", "join arm c")
    assert subgraphs_of(placed(net)) == [["a", "b"], ["c", "join"]]


def test_the_next_source_waits_until_the_queue_is_empty():
    net = net_of("a x", "arm x", "b a", "c b", "join arm c")
    assert subgraphs_of(placed(net)) == [["a", "b", "c"], ["join"]]


def test_groups_that_read_only_from_one_other_join_it():
    net = net_of("a x", "arm1 a", "b a", "arm2 b", "c b")
    assert subgraphs_of(placed(net, outputs=("arm1_out", "arm2_out", "c_out"))) == [["a", "b", "c"]]


def test_a_group_that_also_reads_the_models_input_stays_apart():
    net = net_of("a x", "arm a", "b a x")
    assert subgraphs_of(placed(net, outputs=("arm_out", "b_out"))) == [["a"], ["b"]]


@pytest.mark.parametrize(("most", "expected"), [(10, [10]), (9, [5, 5]), (4, [4, 4, 2])])
def test_a_large_group_is_split_evenly(most, expected):
    assert sizes(runs(10), {MOST_NODES: most}) == expected


def test_the_usual_size_is_larger_for_a_prequantized_model():
    assert sizes(runs(864), {}) == [864]
    assert sizes(runs(865), {}) == [433, 432]
    assert sizes(runs(865), PREQUANTIZED) == [865]


def test_the_groups_with_most_nodes_stay_and_ties_go_to_the_earlier():
    verdicts = placed(runs(2, 1, 2, 3), settings={"max_num_subgraphs": 2})
    assert subgraphs_of(verdicts) == [["tanh0", "tanh1"], ["tanh8", "tanh9", "tanh10"]]
    assert "number 3 by size, and 2 may stay" in verdicts["tanh5"].reasons[0].message


def test_sixteen_subgraphs_stay_by_default():
    assert sizes(runs(*[1] * 17), {}) == [1] * 16


def add_gelu(net, source):
    net.node("Div", source, 1.4142)
    net.add("Erf")
    net.add("Add", 1.0)
    net.add("Mul", source)
    return net.add("Mul", 0.5)


def test_a_pattern_counts_as_one_node_and_is_never_split():
    net = runs(2, 0)
    add_gelu(net, net.last)
    assert sizes(net, {"max_num_subgraphs": 1}) == [2]
    assert sizes(net, {MOST_NODES: 2}) == [2, 5]


def test_too_many_outputs_are_a_warning():
    net = runs(129)
    outputs = [node.output[0] for node in net.nodes]
    assert rules_in(placed(net, outputs=outputs[1:])["tanh0"]) == set()
    assert "129 outputs" in placed(net, outputs=outputs)["tanh0"].warnings[0].message


def test_dequantized_weights_are_part_of_their_layer_only_when_declared():
    verdicts = placed(qdq_conv(), settings=PREQUANTIZED)
    assert verdicts.pop("weights").placement is Placement.FOLDED
    assert subgraphs_of(verdicts) == [list(verdicts)]
    assert {verdict.placement for verdict in placed(qdq_conv()).values()} == {Placement.FALLBACK}


def test_a_node_without_a_name_is_denied_by_its_output():
    net = runs(1)
    net.nodes[0].name = ""
    assert rules_in(placed(net, settings={"deny_list:layer_name": "tanh0_out"})[""]) == {
        "deny-list"
    }


def test_an_allowed_node_still_faces_the_rules():
    verdicts = placed(net_of("arm x"), settings={"allow_list:layer_name": "arm"})
    assert rules_in(verdicts["arm"]) == {"operator"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"deny_list:layer_name": "tanh0, tahn1"}, "no node 'tahn1'. Did you mean 'tanh1'"),
        ({"allow_list:layer_name": "tanh1_out"}, "allow_list:layer_name: .* mean 'tanh1'"),
        ({"deny_list:layer_type": "Maxpool"}, "no operator 'Maxpool'. Did you mean 'MaxPool'"),
        ({"deny_list": "Erff"}, r"no operator 'Erff'. Did you mean 'Erf'\?$"),
        ({"deny_list": "Relu", "allow_list:layer_name": "tanh0"}, "not both"),
    ],
)
def test_a_list_that_cannot_work_is_an_error(settings, message):
    with pytest.raises(InputError, match=message):
        placed(runs(2), settings=settings)


@pytest.mark.parametrize("key", ["deny_list:layer_type", "deny_list"])
def test_any_onnx_operator_can_be_denied_though_the_model_lacks_it(key):
    lacking = placed(runs(2), settings={key: "Erf, GRU, NonMaxSuppression, Scaler, Upsample"})
    assert lacking == placed(runs(2))


@st.composite
def tangles(draw):
    """Graphs with every kind of node that some step of partitioning treats specially."""
    net = Net(PLANE)
    tensors = ["x", net.input("y", PLANE)]
    kinds = ["Tanh", "Add", "Add", "PRelu", "Reshape", "Identity", "gelu", "scalar"]
    for kind in draw(st.lists(st.sampled_from(kinds), min_size=4, max_size=24)):
        first, second = (draw(st.sampled_from(tensors[::-1])) for _ in range(2))
        if kind == "gelu":
            add_gelu(net, first)
        elif kind == "scalar":
            net.node("Reshape", first, ints(-1))
            net.node("Add", second, net.add("ReduceSum", ints(0), keepdims=0))
        else:
            rest = {"Add": [second], "PRelu": [second], "Reshape": [ints(*PLANE)]}
            net.node(kind, first, *rest.get(kind, []))
        tensors.append(net.last)
    return net, tensors[2:]


@given(tangles(), st.integers(1, 16), st.integers(0, 8))
def test_partitions_never_form_a_cycle(tangle, most_subgraphs, most_nodes):
    net, tensors = tangle
    settings = {"max_num_subgraphs": most_subgraphs, MOST_NODES: most_nodes}
    read = {name for node in net.nodes for name in node.input}
    verdicts = placed(net, settings=settings, outputs=[t for t in tensors if t not in read])

    # A removed node is only a wire: it stands for whatever makes its input.
    makers, order = {}, TopologicalSorter()
    for node in net.nodes:
        verdict = verdicts[node.name]
        assert (verdict.subgraph is not None) == (verdict.placement is Placement.ACCELERATOR)
        if verdict.placement is Placement.FOLDED:
            makers[node.output[0]] = makers.get(node.input[0])
            continue
        unit = makers[node.output[0]] = node.name if verdict.subgraph is None else verdict.subgraph
        order.add(unit, *{makers.get(name) for name in node.input} - {unit})
    order.prepare()
    assert len(subgraphs_of(verdicts)) <= most_subgraphs


@pytest.mark.parametrize(
    ("model", "subgraphs", "rules"),
    [
        ("mobilenetv1_025", 1, set()),
        ("fastestdet_coco", 1, {"decode-tail"}),
        ("tiny_ad_keras_bn", 1, set()),
        ("squeezenet_fp16", 1, {"softmax-axis", "half-precision"}),
    ],
)
def test_real_models(corpus, model, subgraphs, rules):
    inspection = Pipeline(Project(corpus / "models" / f"{model}.onnx", "am67a")).inspection
    assert inspection.subgraphs == subgraphs
    assert set().union(*map(rules_in, inspection.verdicts)) == rules
