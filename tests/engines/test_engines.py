"""The emulator against the NumPy reference, bit for bit."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npu_workbench.engines.emulator import Emulator
from npu_workbench.engines.reference import Reference, requantize
from npu_workbench.program import ops
from tests.support.nets import Net
from tests.support.projects import program_of
from tests.support.random_nets import random_net
from tests.support.schemes import FINE, SCHEMES

WIDE_MULTIPLIER = SCHEMES["cpu"]
ALL_SCHEMES = SCHEMES | {"fine": FINE}


def assert_engines_agree(program, rows):
    probes = [name for name, buffer in program.buffers.items() if buffer.encoding]
    emulator, reference = Emulator(program, probes), Reference(program, probes)
    unprobed = Emulator(program)
    for row in rows:
        expected, found = reference({"x": row[None]}), emulator({"x": row[None]})
        for name in (*probes, *program.outputs):
            np.testing.assert_array_equal(found[name], expected[name], name, strict=True)
            assert found[name].shape == program.buffers[name].shape
        for name, values in unprobed({"x": row[None]}).items():
            np.testing.assert_array_equal(values, expected[name], name, strict=True)


@pytest.mark.parametrize("scheme", ALL_SCHEMES)
@settings(max_examples=15)
@given(seed=st.integers(0, 2**32), channels=st.sampled_from([3, 32]))
def test_random_networks_agree_in_every_buffer_also_when_saturated(scheme, seed, channels):
    """With 32 channels onnxruntime takes its blocked kernels."""
    net = random_net(seed, channels=channels)
    rows = net.rows(3)
    assert_engines_agree(program_of(net, ALL_SCHEMES[scheme], rows), [rows[0], 20 * rows[1]])


@pytest.mark.parametrize("scheme", [WIDE_MULTIPLIER, FINE], ids=["8 bits", "16 bits"])
def test_sums_beyond_float32_stay_exact(scheme):
    net = Net((1, 600, 3, 3))
    net.add("Conv", net.random.uniform(0.5, 1, (4, 600, 3, 3)))
    rows = net.random.uniform(0.5, 1, (4, 600, 3, 3)).astype(np.float32)
    program = program_of(net, scheme, rows)
    assert program.ops[1].requantize.accumulator_bits > 27
    assert program.ops[1].requantize.product_bound < 2**53
    assert_engines_agree(program, rows)


def test_zeros_padded_before_a_max_pool_take_part_in_it():
    net = Net((1, 16, 4, 4))
    net.add("Pad", [0, 0, 1, 1, 0, 0, 1, 1])
    net.add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
    assert_engines_agree(program_of(net, SCHEMES["enpu"], net.rows()), net.rows(2))


@pytest.mark.parametrize(
    ("rounds", "expected"), [(True, [0, 8, 10, 13, 20]), (False, [0, 7, 10, 12, 20])]
)
def test_requantize_by_hand(rounds, expected):
    """(acc + 1) * 5 / 2 is -247.5, -2.5, 0, 2.5, 252.5; the zero point is 10."""
    one = np.ones(1, np.int64)
    step = ops.Requantize(one, 5 * one, one, rounds, axis=0, low=0, high=20, accumulator_bound=101)
    assert requantize(np.array([-100, -2, -1, 0, 100]), step, zero_point=10).tolist() == expected
