import numpy as np
import pytest

from npu_workbench.api.diagrams import describe, draw
from npu_workbench.base.progress import silent
from npu_workbench.diagram.diagram import BoxRole, Chosen, NameScope, Subgraph, View
from npu_workbench.diagram.groups import outer_scopes, scopes_of
from npu_workbench.placement.verdicts import Placement
from npu_workbench.project.project import Project
from tests.diagram.graphs import branching, residual_chain, two_blocks
from tests.support.nets import Net


def drawn(net, folder, target="am67a", settings=None, **view):
    project = Project(net.save(folder), target).with_settings(settings or {})
    return draw(project, View(**view), silent)


def titles(diagram):
    return [box.title for box in diagram.boxes]


def test_boxes_and_edges_say_what_they_are(tmp_path):
    diagram = drawn(two_blocks(), tmp_path)
    conv = diagram.boxes[1]
    assert (conv.title, conv.name, conv.detail) == ("Conv", "/stem/conv", "3×3 s2, 3 → 8")
    assert diagram.edges[1].text == "1×8×16×16 f32"


def test_crossings_carry_the_bytes_at_the_accelerators_width(tmp_path):
    def crossings(settings):
        diagram = drawn(two_blocks(), tmp_path, settings=settings)
        return {edge.tensor: edge.crossing for edge in diagram.edges if edge.crossing}

    assert crossings({}) == {
        "x": "3.07 kB",
        "/stem/relu_out": "2.05 kB",
        "/head/odd_out": "2.05 kB",
        "/head/relu_out": "1.02 kB",
    }
    assert crossings({"tensor_bits": 16})["/stem/relu_out"] == "4.1 kB"


def test_the_targets_view_fuses_layers_and_folds_shape_arithmetic(tmp_path):
    net = Net((1, 4, 8, 8))
    net.conv(4, 1)
    net.add("BatchNormalization", *[np.ones(4)] * 4)
    data = net.add("Relu")
    net.node("Shape", data, end=1)
    net.node("Reshape", data, net.add("Concat", np.array([-1]), axis=0))
    assert len(drawn(net, tmp_path).boxes) == 6 + 2
    diagram = drawn(net, tmp_path, as_run=True)
    assert titles(diagram)[1:-1] == ["Conv + BN + Relu", "Reshape"]
    assert diagram.boxes[1].nodes == (0, 1, 2)
    assert diagram.edges[1].text == "1×4×8×8 8-bit"


def test_the_targets_view_leaves_out_what_was_cut(tmp_path):
    cut = {"cut_outputs": ["/stem/relu_out"]}
    as_run = drawn(two_blocks(), tmp_path, settings=cut, as_run=True)
    assert titles(as_run) == ["x", "Conv + Relu", "/stem/relu_out"]
    written = drawn(two_blocks(), tmp_path, settings=cut)
    assert [box.nodes[0] for box in written.boxes if box.placement is Placement.CUT] == [2, 3, 4]


def test_the_targets_view_folds_quantize_pairs_away(corpus):
    project = Project(corpus / "models/tiny_resnet8_int8qdq.onnx", "enpu-v6")
    inner = titles(draw(project, View(as_run=True), silent))[3:-2]
    assert sum(title.startswith("Conv") for title in inner) >= 8
    assert not [title for title in inner if "uantizeLinear" in title]


def test_an_integer_export_shows_one_box_a_layer(corpus):
    diagram = draw(Project(corpus / "tinpu/cnn1d_tinpu_w8.onnx", "f28p55x"), View(True), silent)
    assert titles(diagram).count("Conv + 7 more") == 4
    assert "Floor" not in titles(diagram)


def test_a_body_shows_what_it_captures_as_inputs(tmp_path):
    diagram = drawn(branching(), tmp_path, body=((1, "then_branch"),))
    assert titles(diagram) == ["first_out", "Mul", "scaled"]
    assert diagram.boxes[1].nodes == (1,)


def test_a_collapsed_scope_still_shows_the_fallback_inside(tmp_path):
    diagram = drawn(two_blocks(), tmp_path, collapsed=(NameScope("/head/"),))
    (group,) = (diagram.boxes[index] for index in diagram.refusals)
    assert (group.title, group.detail, group.nodes) == ("head", "3 nodes, 1 fallback", (2, 3, 4))
    for words in ("softsign", "/head/conv", "soft fallback"):
        assert [match.index for match in diagram.search(words)] == diagram.refusals


def test_collapsed_subgraphs_keep_their_crossings(tmp_path):
    diagram = drawn(two_blocks(), tmp_path, collapsed=(Subgraph(0), Subgraph(1)))
    assert titles(diagram)[1:-1] == ["Subgraph 1", "Softsign", "Subgraph 2"]
    assert all(edge.crossing for edge in diagram.edges)


def test_a_selection_takes_in_what_lies_between_its_nodes(tmp_path):
    diagram = drawn(residual_chain(10), tmp_path, collapsed=(Chosen(frozenset({0, 2})),))
    assert [box.nodes for box in diagram.boxes if box.role is BoxRole.GROUP] == [(0, 1, 2)]


def test_a_scope_is_not_a_prefix_of_its_neighbours_names(tmp_path):
    net = residual_chain(60)
    scopes = outer_scopes(drawn(net, tmp_path).boxes)
    diagram = drawn(net, tmp_path, collapsed=tuple(scopes))
    assert [len(box.nodes) for box in diagram.boxes[1:-1]] == [5] * 12


@pytest.mark.parametrize(
    ("name", "prefixes"),
    [
        ("/layer1/layer1.0/Conv", ["/layer1/layer1.0/", "/layer1/"]),
        ("features.3.conv", ["features.3.", "features."]),
        ("model/relu/Relu;model/conv/BiasAdd", ["model/relu/", "model/"]),
        ("Conv_3", []),
    ],
)
def test_scopes_as_exporters_write_them(name, prefixes):
    assert [scope.prefix for scope in scopes_of(name)] == prefixes


def weights_of(values, folder):
    net = Net((1, 4, 4, 4))
    net.add("Conv", np.asarray(values, float).reshape(-1, 4, 1, 1))
    return describe(Project(net.save(folder), "am67a"), (), 0, silent).weights[0]


def test_weight_statistics(tmp_path):
    found = weights_of([-1, 0, 0, 1, 0, 2, 0, 0, 0, -8, 0, 0], tmp_path).distribution
    assert (found.low, found.high, found.mean) == (-8, 2, -0.5)
    assert found.zero_share == pytest.approx(8 / 12)
    assert found.channel_spread == 4
    assert found.counts.sum() == 12


def test_weights_that_are_not_finite_are_counted_apart(tmp_path):
    found = weights_of([np.nan, np.inf, *range(10)], tmp_path)
    assert (found.not_finite, found.distribution.high) == (2, 9)
