"""Placement by the rules of TIDL's TFLite delegate, on both sides of each limit."""

import numpy as np
import pytest
import yaml

import npu_workbench as nw
from tests.support.tflite import UNIT_STRIDES, Lite, grid

DELEGATED = {"refine": False}
POOL = {"table": "Pool2D", "filter_height": 2, "filter_width": 2, "stride_h": 2, "stride_w": 2}


def in_int8():
    lite = Lite((1, 8, 8, 4), "int8", grid(0.05))
    weights = lite.constant(np.int8(lite.random.integers(-99, 99, (4, 3, 3, 4))), grid(0.002))
    bias = lite.constant(np.int32([40, -90, 0, 10]), grid(0.05 * 0.002))
    lite.add("CONV_2D", weights, bias, table="Conv2D", scales=grid(0.1), **UNIT_STRIDES)
    return lite


def in_float():
    lite = Lite((1, 8, 8, 4))
    lite.conv(4, 4)
    return lite


def checked(lite, folder, **settings):
    return nw.check(nw.open(lite.save(folder), "am67a", settings=DELEGATED | settings))


def rules_of(node):
    return [reason.rule for reason in node.reasons]


def sliced(ends, steps=(1, 1, 1, 1)):
    return "STRIDED_SLICE", [[0, 0, 0, 0], ends, list(steps)], {"table": "StridedSlice"}


def mean(axes):
    return "MEAN", [axes], {"table": "Reducer", "keep_dims": True}


def padded(*widths):
    return "PAD", [[[width, width] for width in widths]], {}


@pytest.mark.parametrize(
    ("rule", "within", "beyond"),
    [
        ("operator", ("TANH", [], {}), ("HARD_SWISH", [], {})),
        ("slice", sliced([1, 4, 8, 4]), sliced([1, 4, 4, 4])),
        ("slice", sliced([1, 8, 4, 4]), sliced([1, 8, 8, 4], (1, 2, 1, 1))),
        ("axes", padded(0, 1, 1, 0), padded(0, 0, 0, 1)),
        ("mean", mean([1, 2]), mean([3])),
    ],
)
def test_a_rule_takes_one_form_and_refuses_another(rule, within, beyond, tmp_path):
    for (kind, inputs, options), expected in ((within, []), (beyond, [f"tidl.tflite-{rule}"])):
        lite = in_float()
        lite.add(kind, *inputs, **options)
        assert rules_of(checked(lite, tmp_path).nodes[1]) == expected


@pytest.mark.parametrize(("build", "placement"), [(in_float, "accelerator"), (in_int8, "fallback")])
def test_scale_type_3_leaves_average_pools_to_the_arm_cores(build, placement, tmp_path):
    lite = build()
    lite.add("AVERAGE_POOL_2D", **POOL)
    assert [node.placement for node in checked(lite, tmp_path).nodes] == ["accelerator", placement]


@pytest.mark.parametrize("word", ["17", "MAX_POOL_2D"])
def test_a_type_is_denied_by_number_or_name_and_handed_over_by_number(word, tmp_path):
    lite = in_int8()
    lite.add("MAX_POOL_2D", **POOL)
    result = checked(lite, tmp_path, **{"deny_list:layer_type": word})
    assert [node.placement for node in result.nodes] == ["accelerator", "fallback"]
    nw.compile(result, tmp_path / "bundle")
    config = yaml.safe_load((tmp_path / "bundle/vendor/config.yaml").read_text(encoding="utf-8"))
    assert "'deny_list:layer_type': '17'" in str(config)
    assert "quantization_scale_type': 3" in str(config)


def test_only_the_first_subgraphs_are_offloaded(tmp_path):
    lite = in_float()
    lite.add("HARD_SWISH")
    lite.conv(4, 4)
    assert checked(lite, tmp_path).subgraphs == 2
    assert rules_of(checked(lite, tmp_path, max_num_subgraphs=1).nodes[2]) == [
        "tidl.tflite-subgraph-count"
    ]
