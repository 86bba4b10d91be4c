import pytest

from npu_workbench.placement.verdicts import Placement
from npu_workbench.targets.cpu.placement import BOOK
from tests.support.integer_nets import IntegerNet
from tests.support.nets import Net
from tests.support.placing import assert_on_both_sides, graph_in, place, placed, placements_of


def ending_in(op):
    net = Net((1, 4, 8, 8))
    net.conv(4)
    net.add(op)
    return placed(net, "cortex-m4")


@pytest.mark.parametrize("op", ["Relu", "Tanh", "Flatten", "Softmax"])
def test_integer_layers_and_softmax_run_in_our_c(op):
    for rule, other in zip(BOOK.rules, ("LogSoftmax", "Hardmax"), strict=True):
        assert_on_both_sides(rule, ending_in(op), ending_in(other))
    assert placements_of(ending_in(op), "Conv", op) == [Placement.SOFTWARE] * 2


def test_a_float_kernel_says_what_it_costs():
    verdict = list(ending_in("LogSoftmax").values())[-1]
    assert verdict.placement is Placement.FALLBACK
    assert "float kernel, on 144 values in 1.15 kB" in verdict.reasons[0].message


@pytest.mark.parametrize("name", ["models/tiny_resnet8_int8qdq", "tinpu/sine_tinpu_w8"])
def test_quantized_models_need_no_fallback(corpus, name):
    verdicts = place(graph_in(corpus / f"{name}.onnx"), "cortex-m4").values()
    assert {verdict.placement for verdict in verdicts} - {Placement.FOLDED} == {Placement.SOFTWARE}


def test_a_float_layer_of_a_quantized_model_falls_back():
    net = IntegerNet((1, 4, 16, 1))
    net.integer_conv(4)
    net.conv(4, (3, 1))
    found = placements_of(placed(net, "cortex-m4"), "Conv")
    assert found == [Placement.SOFTWARE, Placement.FALLBACK]
