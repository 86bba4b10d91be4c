"""Programs against onnxruntime on the model as written. At 16 bits only a fault is audible."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from npu_workbench.base.errors import InputError
from npu_workbench.engines.emulator import Emulator
from npu_workbench.program import ops
from npu_workbench.quantize.scheme import REFINING, Calibration
from npu_workbench.targets.tinpu.scheme import tinpu_scheme
from tests.support.nets import Net
from tests.support.projects import fidelity, program_of
from tests.support.random_nets import random_net
from tests.support.schemes import SCHEMES

MCU = SCHEMES["mcu"]


@settings(max_examples=80)
@given(seed=st.integers(0, 2**32))
def test_random_networks_follow_the_float_model(seed):
    assert fidelity(random_net(seed)) > 55


def test_one_dimensional_layers():
    net = Net((1, 3, 20))
    net.conv(4, 5, strides=[2], auto_pad="SAME_LOWER")
    net.add("MaxPool", kernel_shape=[2], strides=[2])
    net.add("ConvTranspose", net.weights(4, 2, 3), strides=[2], auto_pad="SAME_UPPER")
    net.add("GlobalAveragePool")
    assert fidelity(net) > 70


def test_split_and_a_scalar_gather():
    net = Net((1, 6, 4))
    _, rest = net.add("Split", [2, 4], axis=1, outputs=2)
    first = net.add("Gather", np.int64(1), axis=2)
    assert fidelity(net, outputs=[first, rest]) > 70


def test_a_tensor_that_is_an_output_is_not_fused_away():
    net = Net((1, 3, 4, 4))
    assert fidelity(net, outputs=[net.conv(4), net.add("Relu")]) > 70


def test_a_tensor_added_to_itself():
    net = Net((1, 8))
    net.add("Add", "x")
    net.add("Max", net.last)
    assert fidelity(net) > 70


def test_outputs_that_are_constant_or_an_input():
    net = Net((1, 4))
    assert fidelity(net, outputs=[net.add("Relu"), net.add("Shape"), "x"]) > 70


def test_old_opsets_keep_their_meaning():
    net = Net((1, 3, 4, 4), opset=9)
    net.add("Pad", pads=[0, 0, 1, 0, 0, 0, 0, 1])
    net.add("Clip", min=-1.0, max=1.0)
    net.add("Upsample", [1.0, 1, 2, 2], mode="linear")
    net.add("Softmax")
    assert fidelity(net) > 70


def test_float16_models():
    net = Net((1, 3, 6, 6), dtype="float16")
    net.conv(4)
    net.add("Tanh")
    net.add("Softmax", axis=1)
    assert fidelity(net) > 55


def test_a_users_tensor_may_have_the_name_of_an_integer_buffer():
    net = Net((1, 4))
    net.add("Relu")
    net.nodes[-1].output[0] = net.last = "x:uint16"
    assert fidelity(net) > 70


def test_the_mcu_normalises_its_input_before_quantizing():
    net = Net((1, 2, 16, 1))
    net.add("BatchNormalization", [1.0, -2.0], [0.0, 0.5], [2048.0, 2048.0], [1.0, 1.0])
    net.conv(4, (3, 1))
    assert fidelity(net, MCU, rows=net.rows() + 2048) > 30


@pytest.mark.parametrize("calibration", [Calibration(), REFINING], ids=["plain", "refined"])
@pytest.mark.parametrize(
    ("bits", "weight", "multiplier", "offset_bits"),
    [(8, 127, 1, 24), (4, 7, 255, 16), (2, 1, 255, 16)],
)
@settings(max_examples=12)
@given(seed=st.integers(0, 2**32))
@example(seed=59321)  # A Softmax of 16 bits, flattened for a dense layer.
def test_mcu_programs_fit_the_npus_registers(
    bits, weight, multiplier, offset_bits, calibration, seed
):
    net = random_net(seed)
    scheme = replace(tinpu_scheme({"weight_bits": bits}), calibration=calibration)
    program = program_of(net, scheme, net.rows(3))
    assert not any(b.encoding.zero_point for b in program.buffers.values() if b.encoding)
    for op in (op for op in program.ops if isinstance(op, ops.Weighted)):
        step = op.requantize
        assert -weight <= op.weights.min() <= op.weights.max() <= weight
        assert 1 <= step.multiplier.min() <= step.multiplier.max() <= multiplier
        assert not step.rounding.any()
        assert 1 <= step.shift.min() <= step.shift.max() <= 31
        assert np.abs(step.offset).max() < 2 ** (offset_bits - 1)


def test_a_dead_channels_bias_costs_the_others_none_of_their_16_bits():
    net = Net((1, 8, 4, 4))
    net.add("Conv", net.weights(2, 8, 1, 1) * np.reshape([1, 1e-9], (2, 1, 1, 1)), [0.0, 1.0])
    assert fidelity(net) > 75


def test_cortex_m_activations_are_signed_bytes_that_use_the_whole_range():
    net = Net((1, 3, 4, 4))
    net.conv(4)
    net.add("Relu")
    program = program_of(net, SCHEMES["cpu"], net.rows())
    assert {b.dtype for b in program.buffers.values() if b.encoding} == {"int8"}
    assert program.holders[net.last].grid.zero_point == -128
    assert fidelity(net, SCHEMES["cpu"]) > 35


def test_a_dead_channel_keeps_its_bias():
    net = Net((1, 2))
    net.add("Gemm", [[1.0, 1.0], [0.0, 1e-20]], [0.0, 1.5], transB=1)
    program = program_of(net, MCU, net.rows())
    assert Emulator(program)({"x": np.zeros((1, 2), np.float32)})[net.last].tolist() == [[0, 1.5]]


def test_weights_that_are_not_finite_are_named():
    net = Net((1, 2))
    net.add("MatMul", [[1.0], [np.nan]])
    with pytest.raises(InputError, match=r"NaN or infinity in 'matmul0_out'"):
        program_of(net, MCU, net.rows())
