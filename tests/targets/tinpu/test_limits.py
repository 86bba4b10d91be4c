"""Each rule of the MCU NPU, just within its limit and just beyond."""

from functools import partial

import numpy as np
import pytest

from npu_workbench.targets.tinpu.placement import BOOK
from tests.support.integer_nets import INT8, UINT8, WIDE, IntegerNet
from tests.support.nets import Net
from tests.support.placing import assert_on_both_sides, placed

ARM = "mspm0g5187"


def one(op, *constants, shape=(1, 4, 32, 32), **attributes):
    net = Net(shape)
    net.add(op, *constants, **attributes)
    return placed(net, ARM)


def conv(kernel=3, inputs=4, outputs=8, batch=1, then=(), settings=None, **attributes):
    net = Net((batch, inputs, 32, 32))
    net.conv(outputs, kernel, **attributes)
    for op, *constants in then:
        net.add(op, *constants)
    return placed(net, ARM, settings)


def dense(features=16, target=ARM, rows=1, **settings):
    net = Net((rows, features))
    net.dense(4)
    return placed(net, target, settings)


def pool(op, kernel, channels=4, **attributes):
    return one(op, shape=(1, channels, 32, 32), kernel_shape=kernel, **attributes)


def float_residual(kernel=1, relu=False):
    net = Net((1, 8, 8, 8))
    net.conv(8, kernel, auto_pad="SAME_UPPER")
    if relu:
        net.add("Relu")
    net.add("Add", "x")
    return placed(net, ARM)


def integer_conv(bits=8, spelling="mul", clip=UINT8, kernel=(3, 1), then=None, **rescale):
    net = IntegerNet((1, 4, 16, 1)[: 2 + len(kernel)], bits, spelling)
    net.integer_conv(8, kernel, clip, rescale=rescale)
    if then:
        then(net)
    return placed(net, ARM)


def integer_dense(constant_rank=2, pads=None):
    net = IntegerNet((1, 16), constant_rank=constant_rank)
    net.integer_dense(16)
    if pads:
        net.add("Pad", np.array(pads))
    net.integer_dense(4)
    return placed(net, ARM)


def integer_residual(**options):
    net = IntegerNet((1, 8, 16, 1))
    net.residual(**options)
    return placed(net, ARM)


def quantized(net):
    net.add("QuantizeLinear", 0.1)
    net.add("DequantizeLinear", 0.1)


def biased(net):
    net.add("Conv", net.whole(8, 8, 1, 1), net.whole(8))
    net.rescale(8, UINT8, adds=False)


# Each case is a function, and the arguments that differ between the two sides.
CASES = [
    ("channel-copy", conv, {}, {"then": [("Slice", [0], [1], [1])]}),
    ("qdq", integer_conv, {}, {"then": quantized}),
    ("input-normalisation", partial(one, "Mul", 2.0), None, {}),
    ("output-scaling", integer_conv, {}, {"then": lambda net: net.add("Mul", 1 / 64)}),
    ("integer-pattern", integer_conv, {}, {"then": lambda net: net.conv(8, (3, 1))}),
    ("residual", float_residual, {}, {"kernel": 3}),
    ("residual", float_residual, {}, {"relu": True}),
    ("residual", integer_residual, {}, {"clip": INT8}),
    (
        "average-count",
        partial(pool, "AveragePool", (3, 3), pads=(1, 1, 1, 1)),
        {"count_include_pad": 1},
        {},
    ),
    ("layer-kind", conv, {"then": [("Relu",)]}, {"then": [("Sigmoid",)]}),
    ("batch", conv, {"batch": 1}, {"batch": 2}),
    ("batch", dense, {"rows": 1}, {"rows": 2}),
    ("layout", integer_conv, {"kernel": (3, 1)}, {"kernel": (3,)}),
    ("dense-rank", integer_dense, {"constant_rank": 2}, {"constant_rank": 4}),
    ("pad-between-dense", integer_dense, {}, {"pads": [0, 0, 0, 4]}),
    ("zero-shift", integer_conv, {"shift": 1}, {"shift": 0}),
    ("long-shift", integer_conv, {"shift": 31}, {"shift": 32}),
    ("weight-range", partial(integer_conv, scale=1), {"bits": 8}, {"bits": 9}),
    ("scale-range", integer_conv, {"scale": 1}, {"scale": 2}),
    ("scale-range", partial(integer_conv, bits=4), {"scale": 255}, {"scale": 256}),
    ("offset-range", integer_conv, {"offset": -(2**23)}, {"offset": 2**23}),
    ("offset-range", partial(integer_conv, 4), {"offset": 2**15 - 1}, {"offset": -(2**15) - 1}),
    ("clip-range", integer_conv, {"clip": (0, 15)}, {"clip": (0, 16)}),
    ("wide-clip", partial(integer_conv, clip=WIDE), {"then": IntegerNet.relu}, {}),
    ("simplified", integer_conv, {"spelling": "div"}, {"spelling": "merged"}),
    ("simplified", integer_conv, {}, {"then": biased}),
    ("bounded-activation", conv, {"then": [("Clip", 0.0)]}, {"then": [("Clip", 0.0, 6.0)]}),
    ("residual-order", integer_residual, {}, {"conv_first": False}),
    ("soft", conv, {"settings": {"type": "hard"}}, {"settings": {"type": "soft"}}),
    ("output-channels", conv, {"outputs": 4}, {"outputs": 5}),
    ("output-channels", partial(pool, "MaxPool", (2, 2)), {"channels": 8}, {"channels": 6}),
    ("output-channels", partial(pool, "AveragePool", (2, 2)), {"channels": 8}, {"channels": 6}),
    ("input-channels", partial(conv, 1), {"inputs": 4}, {"inputs": 3}),
    ("groups", partial(conv, inputs=8), {"group": 8}, {"group": 2}),
    ("groups", partial(conv, group=4), {"outputs": 4}, {"outputs": 8}),
    ("dilation", conv, {"dilations": (1, 1)}, {"dilations": (2, 1)}),
    ("first-kernel-width", partial(conv, inputs=1), {"kernel": (10, 8)}, {"kernel": (1, 9)}),
    (
        "first-padded-stride",
        partial(conv, (5, 1), inputs=1, strides=(2, 1)),
        {},
        {"pads": (2, 0, 2, 0)},
    ),
    ("kernel-height", conv, {"kernel": (7, 7)}, {"kernel": (8, 8)}),
    ("column-kernel", conv, {"kernel": (7, 1)}, {"kernel": (8, 1)}),
    ("kernel-width", conv, {"kernel": (1, 8)}, {"kernel": (2, 8)}),
    ("strides", conv, {"strides": (2, 1)}, {"strides": (1, 2)}),
    ("strides", conv, {"strides": (2, 2)}, {"strides": (3, 1)}),
    ("depthwise-width", partial(conv, outputs=4, group=4), {"kernel": (9, 7)}, {"kernel": (1, 8)}),
    ("depthwise-width", partial(pool, "AveragePool"), {"kernel": (32, 32)}, {"kernel": (8, 8)}),
    ("pointwise-stride", partial(conv, 1), {"strides": (1, 1)}, {"strides": (2, 1)}),
    ("transposed", partial(one, "ConvTranspose", np.ones((4, 4, 2, 2))), None, {}),
    ("dense-in-software", dense, {"target": "am13e2"}, {"target": "f28p55x"}),
    ("dense-features", dense, {"features": 16}, {"features": 15}),
    ("dense-features", partial(dense, weight_bits=4), {"features": 8}, {"features": 7}),
    ("dense-weights", dense, {"weight_bits": 4}, {"weight_bits": 2}),
    ("long-dense", dense, {"features": 2032}, {"features": 2033}),
    (
        "global-area",
        partial(one, "GlobalAveragePool"),
        {"shape": (1, 4, 3, 1)},
        {"shape": (1, 4, 2, 1)},
    ),
    ("pool-size", partial(pool, "MaxPool"), {"kernel": (4, 4)}, {"kernel": (5, 5)}),
    ("pool-side", partial(pool, "MaxPool"), {"kernel": (5, 1)}, {"kernel": (5, 2)}),
    ("pool-side", partial(pool, "MaxPool"), {"kernel": (1, 4)}, {"kernel": (1, 5)}),
]
RULES = {rule.id.removeprefix("tinpu."): rule for rule in BOOK.rules}


def test_every_rule_has_a_case():
    assert {name for name, *_ in CASES} == set(RULES)


@pytest.mark.parametrize(("name", "build", "within", "beyond"), CASES, ids=[c[0] for c in CASES])
def test_both_sides_of_the_limit(name, build, within, beyond):
    # A rule that binds a whole kind of layer has a plain convolution for its other side.
    accepted = conv() if within is None else build(**within)
    assert_on_both_sides(RULES[name], accepted, build(**beyond))
    refusals = {r.rule for v in accepted.values() if v.placement.is_refusal for r in v.reasons}
    assert refusals <= {"tinpu.input-normalisation"}
