"""What TI's compiler was seen to do, and whole models."""

import numpy as np
import pytest

from npu_workbench.placement.verdicts import Placement, count_subgraphs
from tests.support.integer_nets import IntegerNet, cnn1d, res1d
from tests.support.nets import Net
from tests.support.placing import graph_in, place, placed, placements_of, rules_named

NPU, SOFTWARE, CPU = Placement.ACCELERATOR, Placement.SOFTWARE, Placement.FALLBACK
DEVICES = ["f28p55x", "mspm0g5187", "am13e2"]


def assert_certain(verdicts, op, expected):
    (verdict,) = (verdict for node, verdict in verdicts.items() if node.op == op)
    assert (verdict.placement, verdict.uncertain) == (expected, False)


@pytest.mark.parametrize("is_export", [False, True])
@pytest.mark.parametrize(
    ("inputs", "outputs", "kernel", "stride", "expected"),
    [
        (1, 4, (64, 1), 1, NPU),
        (1, 4, (64, 1), 4, NPU),
        (1, 8, (5, 1), 1, NPU),
        (1, 16, (3, 3), 1, NPU),
        (3, 8, (5, 1), 1, NPU),
        (8, 8, (5, 1), 1, NPU),
        (8, 16, (3, 1), 1, NPU),
        (16, 32, (3, 3), 1, NPU),
        (14, 14, (3, 1), 1, CPU),
        (64, 64, (1, 1), 1, NPU),
        (8, 8, (1, 1), 1, NPU),
        (4, 32, (1, 1), 1, NPU),
        (32, 12, (1, 1), 1, NPU),
        (1, 64, (1, 1), 1, CPU),
    ],
)
def test_observed_convolutions(inputs, outputs, kernel, stride, expected, is_export):
    net = (IntegerNet if is_export else Net)((1, inputs, 128, kernel[1]))
    (net.integer_conv if is_export else net.conv)(outputs, kernel, strides=(stride, 1))
    for device in DEVICES:
        assert_certain(placed(net, device), "Conv", expected)


@pytest.mark.parametrize("form", [Net, IntegerNet])
@pytest.mark.parametrize(
    ("kernel", "pad"), [((256, 1), 0), ((16, 1), 0), ((3, 1), 1), ((2, 2), 0)], ids=str
)
def test_observed_max_pools(form, kernel, pad):
    net = form((1, 8, 256, 2))
    net.add("MaxPool", kernel_shape=kernel, pads=(pad, 0, pad, 0))
    assert_certain(placed(net, "mspm0g5187"), "MaxPool", NPU)


def test_a_global_average_of_one_value_was_refused():
    net = IntegerNet((1, 16, 1, 1))
    net.global_average()
    assert_certain(placed(net, "f28p55x"), "ReduceSum", CPU)


@pytest.mark.parametrize(("device", "expected"), [("mspm0g5187", NPU), ("f28p55x", SOFTWARE)])
@pytest.mark.parametrize("form", ["MatMul", "Gemm"])
def test_observed_dense_layers(device, expected, form):
    net = IntegerNet((1, 64))
    net.integer_dense(64, form=form)
    assert_certain(placed(net, device), form, expected)


def test_only_the_middle_of_the_sine_as_convolutions_was_offloaded(corpus):
    verdicts = place(graph_in(corpus / "tinpu/sine_conv_tinpu_w8.onnx"), "f28p55x")
    first, middle, last = (v for node, v in verdicts.items() if node.op == "Conv")
    assert [first.placement, middle.placement, last.placement] == [CPU, NPU, CPU]
    assert rules_named([first]) == {"input-channels"}
    assert rules_named([last]) == {"output-channels", "wide-clip"}


@pytest.mark.parametrize("device", DEVICES)
def test_rank_4_constants_keep_the_exported_sine_on_the_cpu(corpus, device):
    verdicts = place(graph_in(corpus / "tinpu/sine_tinpu_w8.onnx"), device)
    assert {verdict.placement for verdict in verdicts.values()} == {CPU}
    named = [rules_named([verdict]) for node, verdict in verdicts.items() if node.op == "MatMul"]
    assert named[1:] == [{"dense-rank"}] * 2


@pytest.mark.parametrize(
    "name", ["float", "tinpu_w8", "tinpu_w4", "tinpu_w8_raw", "tinpu_w8_folded"]
)
def test_every_form_of_the_classifier_is_placed_alike(corpus, name):
    verdicts = place(graph_in(corpus / f"tinpu/cnn1d_{name}.onnx"), "f28p55x")
    assert_classifier(verdicts, is_uncertain=name.endswith("folded"))


@pytest.mark.parametrize(("bits", "spelling"), [(2, "mul"), (8, "div"), (8, "merged")])
def test_so_are_the_forms_that_the_corpus_lacks(bits, spelling):
    assert_classifier(placed(cnn1d(bits, spelling), "f28p55x"), spelling == "merged")


def assert_classifier(verdicts, is_uncertain):
    assert placements_of(verdicts, "Conv", "MaxPool", "ReduceSum", "GlobalAveragePool") == [NPU] * 6
    assert placements_of(verdicts, "Gemm", "MatMul") == [SOFTWARE]
    assert rules_named(v for v in verdicts.values() if v.placement is CPU) == {
        "input-normalisation"
    }
    assert count_subgraphs(verdicts.values()) == 1
    assert any(verdict.uncertain for verdict in verdicts.values()) == is_uncertain


def test_the_wrappers_residual_block_is_no_pwconvres():
    verdicts = placed(res1d(), "mspm0g5187")
    assert placements_of(verdicts, "Conv") == [NPU, NPU, CPU]
    assert placements_of(verdicts, "AveragePool", "ReduceSum", "Gemm") == [NPU] * 3
    assert rules_named(verdicts.values()) == {"input-normalisation", "wide-clip", "residual"}


def test_a_residual_shares_the_verdict_of_its_convolution():
    net = Net((1, 6, 8, 8))
    net.conv(6, 1)
    net.add("Add", "x")
    assert placements_of(placed(net, "f28p55x"), "Conv", "Add") == [CPU, CPU]


def test_a_time_series_of_three_axes_lies_along_the_height():
    net = Net((1, 1, 256))
    net.conv(8, 64, strides=(4,))
    net.conv(8, 5, strides=(2,))
    net.add("MaxPool", kernel_shape=(16,))
    assert {verdict.placement for verdict in placed(net, "am13e2").values()} == {NPU}


def test_soft_lifts_the_limits_but_not_the_patterns():
    net = IntegerNet((1, 14, 32, 1))
    net.integer_conv(14, (9, 1))
    net.integer_conv(8, rescale={"shift": 0})
    verdicts = placed(net, "f28p55x", {"type": "soft"})
    assert placements_of(verdicts, "Conv") == [SOFTWARE, CPU]
    assert count_subgraphs(verdicts.values()) == 0


def test_the_sine_as_padded_convolutions_is_all_on_the_npu():
    net = Net((1, 1))
    net.add("Reshape", np.array([1, 1, 1, 1]))
    net.add("Pad", np.array([0, 0, 0, 0, 0, 3, 0, 0]))
    for channels in (64, 64):
        net.conv(channels, 1)
        net.add("Relu")
    net.conv(4, 1)
    net.add("Slice", np.array([0]), np.array([1]), np.array([1]))
    net.add("Reshape", np.array([1, 1]))
    verdicts = placed(net, "f28p55x")
    assert placements_of(verdicts, "Conv") == [NPU] * 3
    assert placements_of(verdicts, "Pad", "Slice") == [Placement.FOLDED] * 2
    assert rules_named(verdicts.values()) == {"channel-copy"}
    assert count_subgraphs(verdicts.values()) == 1


def test_a_slice_between_layers_splits_the_subgraph():
    net = Net((1, 4, 8, 8))
    net.conv(8, 1)
    net.add("Slice", np.array([0]), np.array([4]), np.array([1]))
    net.conv(8, 1)
    verdicts = placed(net, "f28p55x")
    assert placements_of(verdicts, "Slice") == [CPU]
    assert count_subgraphs(verdicts.values()) == 2


def test_a_qdq_model_leaves_the_npu_idle(corpus):
    verdicts = place(graph_in(corpus / "models/tiny_kws_int8qdq.onnx"), "am13e2")
    assert placements_of(verdicts, "Conv") == [CPU] * 9
    assert rules_named(verdicts.values()) == {"qdq"}
