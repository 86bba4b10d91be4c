"""TIDL's settings, by what they do to a program."""

from itertools import product

import msgspec
import numpy as np
import pytest

import npu_workbench as nw
from npu_workbench.base.errors import InputError
from npu_workbench.program import ops
from npu_workbench.targets.catalog import TARGETS, target_named
from npu_workbench.targets.tidl import options
from npu_workbench.targets.tidl.scheme import idle_quantization_settings, tidl_scheme
from tests.support.nets import Net
from tests.support.projects import fidelity, program_of
from tests.support.schemes import tidl

LEVEL, TYPE = options.ACCURACY_LEVEL.key, options.SCALE_TYPE.key


@pytest.fixture(scope="module")
def net():
    """Has what each step acts on: an outlying weight, long tails and a depthwise layer."""
    net = Net((1, 3, 60, 60))
    weights = net.weights(4, 3, 3, 3)
    weights[0, 0, 0, 0] = 40
    net.add("Conv", weights, net.weights(4), name="first")
    net.add(
        "Conv", net.weights(4, 1, 3, 3) * np.reshape([1, 0.3, 0.1, 0.03], (4, 1, 1, 1)), group=4
    )
    return net


@pytest.fixture(scope="module")
def rows(net):
    rows = net.rows(3)
    rows[:, 0, 30, 30] = 20, 30, 50
    return rows


def weighted_ops(program):
    return [op for op in program.ops if isinstance(op, ops.Weighted)]


CHANGES = {
    options.FRAMES.key: 1,
    options.ITERATIONS.key: 3,
    options.ACTIVATION_CLIPPING.key: False,
    options.WEIGHT_CLIPPING.key: False,
    options.CHANNEL_WISE.key: True,
    options.BIAS_CALIBRATION.key: False,
    options.WIDE_WEIGHTS.key: "first",
    options.WIDE_OUTPUTS.key: "first",
}
COMBINATIONS = [
    *({LEVEL: level, TYPE: kind} for level, kind in product((0, 1, 2, 9), (0, 1, 4))),
    {LEVEL: 9, "tensor_bits": 16, options.WEIGHT_CLIPPING.key: False},
]


@pytest.mark.parametrize("combination", COMBINATIONS, ids=lambda each: str([*each.values()]))
def test_a_setting_is_called_idle_exactly_when_it_changes_nothing(net, rows, combination):
    def encoded(settings):
        program = program_of(net, tidl_scheme(settings), rows)
        return msgspec.json.encode(program, enc_hook=np.ndarray.tolist)

    base = combination | {options.ITERATIONS.key: 1}
    changes = {key: value for key, value in CHANGES.items() if key not in combination}
    unchanged = encoded(base)
    without_effect = {key for key in changes if encoded(base | {key: changes[key]}) == unchanged}
    assert without_effect == idle_quantization_settings(base).keys() & changes.keys()


def test_scale_type_4_merges_levels_0_1_and_9():
    schemes = [tidl_scheme({LEVEL: level, TYPE: 4}) for level in (0, 1, 9, 2)]
    assert schemes[0] == schemes[1] == schemes[2] != schemes[3]
    assert LEVEL in idle_quantization_settings({TYPE: 4})


def test_level_9_with_its_default_flags_is_level_1():
    assert tidl_scheme({LEVEL: 9}) == tidl_scheme({LEVEL: 1})


def test_scale_type_1_has_only_powers_of_two(net, rows):
    program = program_of(net, tidl(quantization_scale_type=1), rows)
    scales = [buffer.grid.scale for buffer in program.buffers.values() if buffer.encoding]
    scales += [scale for op in weighted_ops(program) for scale in op.weight_scales]
    assert not (np.log2(scales) % 1).any()


def test_channel_wise_scales_are_for_depthwise_layers_and_lie_shifts_apart(net, rows):
    full, depthwise = weighted_ops(program_of(net, tidl(channel_wise_quantization=1), rows))
    assert len(set(full.weight_scales)) == 1 < len(set(depthwise.weight_scales))
    assert not (np.log2(depthwise.weight_scales / depthwise.weight_scales[0]) % 1).any()


def test_16_tensor_bits_widen_everything(net, rows):
    scheme = tidl_scheme({"tensor_bits": 16, LEVEL: 2, options.ITERATIONS.key: 1})
    program = program_of(net, scheme, rows)
    assert {op.weight_bits for op in weighted_ops(program)} == {16}
    assert {buffer.grid.bits for buffer in program.buffers.values() if buffer.encoding} == {16}
    assert fidelity(net, scheme, rows=rows) > 50


def test_a_frame_that_saturates_widens_that_end_with_scale_type_4():
    net = Net((1, 2))
    net.add("MatMul", np.eye(2))
    rows = np.array([[-4, 2], [-2, 4]], np.float32)
    grid = program_of(net, tidl(quantization_scale_type=4), rows).holders[net.last].grid
    assert 255 * grid.scale == pytest.approx(3 + 3 * 1.025)


@pytest.mark.parametrize(
    ("target", "value", "reason"), [("am67a", 3, "TFLite"), ("tda4vm", "4", "no asymmetric")]
)
def test_refused_scale_types_say_why(target, value, reason):
    with pytest.raises(InputError, match=reason):
        nw.check(nw.open("example:sine", target, settings={TYPE: value}))


@pytest.mark.parametrize(
    "wider", [{"tensor_bits": 16}, {options.WIDE_WEIGHTS.key: "a"}, {options.WIDE_OUTPUTS.key: "a"}]
)
def test_with_16_bits_tis_calibration_follows_refine(wider):
    calibration = tidl_scheme({"refine": True} | wider).calibration
    assert calibration.refines
    assert calibration.follows_refine
    assert not tidl_scheme(wider).calibration.refines


@pytest.mark.parametrize("target", ["am67a", "tda4vm"])
def test_refine_takes_scale_type_4_only_where_the_soc_has_it(target):
    assert target_named(target).numerics.scheme({}).per_channel == (target == "am67a")


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target.name)
def test_the_scheme_follows_the_defaults_that_the_target_shows(target):
    shown = {option.key: option.of({}) for option in target.options}
    assert target.numerics.scheme({}) == target.numerics.scheme(shown)


def test_refine_idles_the_calibration_settings_and_keeps_the_input_symmetric(net, rows):
    settings = {"refine": True, TYPE: 4}
    changes = {key: CHANGES.get(key, 0) for key in idle_quantization_settings(settings)}
    assert {LEVEL, options.FRAMES.key} <= changes.keys()
    assert tidl_scheme(settings | changes) == tidl_scheme(settings)
    assert program_of(net, tidl_scheme(settings), rows).holders["x"].grid.zero_point == 0


def test_a_float_model_is_not_taken_for_a_prequantized_one(net, rows):
    with pytest.raises(InputError, match="prequantized_model is set, but the model has no"):
        program_of(net, tidl(prequantized_model=1), rows)
