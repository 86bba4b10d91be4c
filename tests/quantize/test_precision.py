import pytest

from npu_workbench.base.errors import InputError
from npu_workbench.model.layers import fuse
from npu_workbench.quantize.precision import plan_precision, symmetric_tensors
from npu_workbench.targets.catalog import target_named
from npu_workbench.targets.tidl.options import WIDE_OUTPUTS, WIDE_WEIGHTS
from tests.support.nets import Net

OUTPUTS = "advanced_options:output_feature_16bit_names_list"
WEIGHTS = "advanced_options:params_16bit_names_list"


@pytest.fixture
def layers():
    net = Net((1, 4, 8, 8))
    net.conv(4, 1, name="left")
    left = net.add("Relu", name="relu")
    net.last = "x"
    net.conv(4, 1, name="right")
    net.add("Concat", left, axis=1, name="both")
    net.conv(4, 1, name="mix")
    net.add("MaxPool", kernel_shape=[2, 2], strides=[2, 2], name="max")
    net.add("GlobalAveragePool", name="mean")
    return fuse(net.graph())


def widths(layers, settings):
    precision = plan_precision(layers, target_named("am67a").numerics.scheme(settings))
    return (
        {layer.head.name for layer in layers if precision.weight_bits(layer) == 16},
        {layer.head.name for layer in layers if precision.tensor_bits(layer.output) == 16},
    )


def test_the_params_list_widens_only_weights(layers):
    assert widths(layers, {WEIGHTS: "right_out"}) == ({"right"}, set())


def test_a_wide_output_spreads_through_a_concat_and_stops_at_convolutions(layers):
    assert widths(layers, {OUTPUTS: "relu_out"}) == ({"left"}, {"left", "right", "both"})


@pytest.mark.parametrize("names", ["relu_out,mix_out", "left, mix", "left_out mix_out"])
def test_a_layer_answers_to_any_of_its_names(layers, names):
    assert widths(layers, {WEIGHTS: names})[0] == {"left", "mix"}


def test_an_unknown_layer_offers_the_nearest(layers):
    with pytest.raises(InputError, match=r"no layer 'rigth_out'\. Did you mean 'right_out'"):
        widths(layers, {WEIGHTS: "rigth_out"})


def test_an_average_pool_forbids_a_zero_point_back_through_a_max_pool(layers):
    scheme = target_named("am67a").numerics.scheme({"advanced_options:quantization_scale_type": 4})
    assert symmetric_tensors(layers, scheme) == {"mix_out", "max_out", "mean_out"}


def test_what_was_chosen_is_told_from_what_was_pulled_in(layers):
    precision = plan_precision(layers, target_named("am67a").numerics.scheme({OUTPUTS: "relu_out"}))
    pulled_in = {layer.head.name for layer in layers if precision.is_pulled_in(layer.output)}
    assert pulled_in == {"right", "both"}


@pytest.mark.parametrize("option", [WIDE_WEIGHTS, WIDE_OUTPUTS])
def test_listing_a_softmax_has_no_effect_and_the_option_says_so(option):
    net = Net((1, 4))
    net.dense(4)
    net.add("Softmax", name="scores")
    net.dense(4)
    assert widths(fuse(net.graph()), {option.key: "scores"}) == (set(), set())
    assert option.idle_on["Softmax"].startswith("No effect")
