"""Cases within each limit, then beyond it: general rules, QDQ models and reports."""

from dataclasses import replace

import numpy as np

from tests.support.tidl import (
    PLANE,
    PREQUANTIZED,
    ints,
    qdq_conv,
)
from tests.targets.tidl.cases.builders import (
    DENIED,
    RELU,
    SIX_AXES,
    WIDE,
    WIDENED,
    Case,
    Variable,
    after_conv,
    beside_fallback,
    conv,
    detector,
    fan_in,
    grid_sample,
    lstm,
    one,
    qdq_layer,
    qdq_pool,
    quantizer,
    second_subgraph,
    with_data,
)

CASES = {
    "allow-list": (
        [one("Relu", after="Tanh").set({"allow_list:layer_name": "it"})],
        [one("Relu", after="Tanh").set({"allow_list:layer_name": "before"})],
    ),
    "deny-list": (
        [RELU.set({"deny_list:layer_type": "MaxPool"})],
        [
            RELU.set(DENIED),
            *(RELU.set({key: "Relu"}) for key in ("deny_list:layer_type", "deny_list")),
        ],
    ),
    "decode-tail": ([detector().set({"quantize_tail": True})], [detector()]),
    "denied-in-vain": (
        [after_conv(3, "Mul", 2.0)],
        [after_conv(3, "Mul", 2.0).set(DENIED)],
    ),
    "merged": ([after_conv(3, "Mul", 2.0), after_conv(4, "Relu")], [after_conv(4, "Mul", 2.0)]),
    "static-shapes": (
        [RELU],
        [one("Reshape", Variable((2,), "int64")), one("Slice", ints(0), ints(0), ints(1))],
    ),
    "rank": ([one("Relu", shape=SIX_AXES)], [one("Relu", shape=(1, *SIX_AXES))]),
    "operator": (
        [RELU],
        [
            one("LRN", size=3),
            one("Relu", domain="custom").declaring(*PLANE),
            one("Softplus").at_source,
            one("Softplus").early,
            one("Equal", ints(1), dtype="int64"),
            with_data("Where", np.ones(4, bool), "x", "x", shape=(4,)),
            lstm(clip=1.0),
            lstm(activations=["Relu", "Tanh", "Tanh"]),
        ],
    ),
    "later-operator": ([one("Floor")], [one("Ceil"), one("Equal", 1.0), lstm()]),
    "newer-operator": (
        [one("Min", 1.0), one("Max", 1.0).early],
        [one("Min", 1.0).early, one("Erf").early],
    ),
    "idle-node": ([RELU], [one("Identity"), one("Dropout", after="Relu")]),
    "long-axes": (
        [one("MatMul", np.ones((2, 2)), shape=(1, 2, 2, 2, 2))],
        [one("MatMul", np.ones((2, 2)), shape=(2, 2, 2, 2, 2))],
    ),
    "compute-node": ([one("Flatten", after="Relu")], [one("Flatten")]),
    "lone-reshape": (
        [beside_fallback("it"), beside_fallback("other").at_source],
        [beside_fallback("other")],
    ),
    "scalar-output": (
        [one("ReduceSum", ints(0), shape=(4,))],
        [one("ReduceSum", ints(0), shape=(4,), keepdims=0)],
    ),
    "subgraph-count": ([second_subgraph(2)], [second_subgraph(1)]),
    "subgraph-size": ([fan_in(32)], [fan_in(33)]),
    "prequantized": (
        [quantizer("QuantizeLinear")],
        [replace(quantizer(op), settings={}) for op in ("QuantizeLinear", "DequantizeLinear")],
    ),
    "quantize-axis": ([quantizer("QuantizeLinear", axis=1)], [quantizer("QuantizeLinear", axis=2)]),
    "dequantize-axis": (
        [quantizer("DequantizeLinear", axis=1)],
        [quantizer("DequantizeLinear", axis=2)],
    ),
    "qdq-bits": ([quantizer("QuantizeLinear", np.uint8)], [quantizer("QuantizeLinear", np.int16)]),
    "qdq-input": (
        [quantizer("QuantizeLinear"), quantizer("QuantizeLinear", zero_point=3, after="Tanh")],
        [quantizer("QuantizeLinear", zero_point=3), quantizer("QuantizeLinear", scale=[0.1] * 4)],
    ),
    "qdq-weights": tuple([Case(qdq_conv(zero), settings=PREQUANTIZED)] for zero in (0, 1)),
    "qdq-weight-axis": (
        [qdq_layer("Conv", (4, 4, 3, 3), 0), qdq_layer("MatMul", (12, 12), 1)],
        [
            *(qdq_layer("Conv", (4, 4, 3, 3), 1), qdq_layer("MatMul", (12, 12), 0)),
            qdq_layer("ConvTranspose", (4, 4, 2, 2), 1, strides=(2, 2)),
            qdq_layer("Mul", (12,), 0),
        ],
    ),
    "qdq-symmetric-layer": (
        [qdq_pool(0, 0)],
        [qdq_pool(3, 0), qdq_pool(0, 3)],
    ),
    "qdq-zero-point": tuple(
        [quantizer("QuantizeLinear", zero_point=zero, after="Tanh").on("tda4vm")] for zero in (0, 3)
    ),
    "qdq-result": tuple(
        [Case(qdq_conv(is_closed=is_closed), settings=PREQUANTIZED)] for is_closed in (True, False)
    ),
    "table-activation": (
        [
            *(one("Sigmoid").on("am62a").set(settings) for settings in (WIDE, WIDENED)),
            *(one("Sigmoid").on("am68a"), one("Tanh").on("am62a")),
        ],
        [
            one(op).on("am62a")
            for op in ("Sigmoid", "LeakyRelu", "Mish", "Exp", "Log", "Tan", "Acos", "Asin", "Asinh")
        ],
    ),
    "attention": (
        [one("MatMul", "x", after="Softmax"), one("MatMul", "x").on("am62a")],
        [one("MatMul", "x", after="Softmax").on("am62a")],
    ),
    "wide-model": ([conv(3).on("am62a"), conv(3).set(WIDE)], [conv(3).set(WIDE).on("am62a")]),
    "half-precision": ([conv(3), conv(3, dtype="float16").on("am68a")], [conv(3, dtype="float16")]),
    "grid-sample-rounding": ([grid_sample()], [grid_sample(mode="nearest")]),
    "topk-ties": ([one("ReduceMax", ints(2))], [one("TopK", ints(2), outputs=2)]),
}
