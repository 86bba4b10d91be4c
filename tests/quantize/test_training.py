"""The PyTorch module against the reference engine, and what training makes of it."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from npu_workbench.base.errors import InputError
from npu_workbench.engines.reference import Reference
from npu_workbench.program import ops
from npu_workbench.quantize.lower.scales import largest_offset, weight_range
from tests.support.nets import Net
from tests.support.projects import program_of
from tests.support.random_nets import random_net
from tests.support.schemes import SCHEMES

torch = pytest.importorskip("torch")

from npu_workbench.quantize.training.network import TrainedNetwork  # noqa: E402


def disturbed(program, scheme):
    network = TrainedNetwork(program, scheme)
    torch.manual_seed(0)
    for parameter in network.parameters():
        if parameter.requires_grad:
            parameter.data.normal_(std=0.5)
    network.restrain(0)
    return network


@pytest.mark.parametrize("name", SCHEMES)
@settings(max_examples=8)
@given(seed=st.integers(0, 2**32))
def test_the_module_equals_the_program_that_it_rounds_to(name, seed):
    net, scheme = random_net(seed, depth=4), SCHEMES[name]
    rows = net.rows(3)
    start = program_of(net, scheme, rows)
    assume(any(isinstance(op, ops.Weighted) for op in start.ops))
    assume(not any(isinstance(op, ops.Float) for op in start.ops))
    network = disturbed(start, scheme)
    program = network.program()
    quantized = [buffer for buffer in program.buffers.values() if buffer.encoding]
    reference = Reference(program, [buffer.name for buffer in quantized])
    batch = np.stack([rows[0], 20 * rows[1]])[:, None]
    found = network({"x": torch.tensor(batch)})
    for index, expected in enumerate(reference({"x": x}) for x in batch):
        for buffer in quantized:
            stored = found[buffer.name][index].detach().numpy() + buffer.grid.zero_point
            np.testing.assert_array_equal(stored, expected[buffer.name], buffer.name)


def two_layers():
    net = Net((1, 3, 6, 6))
    net.conv(4, 3)
    net.add("Tanh")
    net.add("MaxPool", kernel_shape=[2, 2])
    net.add("Flatten")
    net.dense(5)
    return net


@pytest.mark.parametrize("name", SCHEMES)
def test_training_starts_from_the_program_and_stays_within_the_scheme(name):
    net, scheme = two_layers(), SCHEMES[name]
    start = program_of(net, scheme, net.rows())
    same, changed = TrainedNetwork(start, scheme).program(), disturbed(start, scheme).program()
    for first, untouched, op in zip(start.ops, same.ops, changed.ops, strict=True):
        if isinstance(first, ops.Weighted):
            for field in ("offset", "multiplier", "shift"):
                values = (getattr(each.requantize, field) for each in (first, untouched))
                np.testing.assert_array_equal(*values, field)
            lowest, highest = weight_range(op.weight_bits, scheme)
            assert (op.weights != first.weights).any()
            assert lowest <= op.weights.min() <= op.weights.max() <= highest
            assert op.requantize.multiplier.max() <= scheme.largest_multiplier
            assert np.abs(op.requantize.offset).max() <= largest_offset(16, scheme)
            assert scheme.per_channel or len(set(op.weight_scales)) == 1


@pytest.mark.parametrize("last", ["Softmax", "LogSoftmax"])
def test_gradients_reach_the_first_layer(last):
    net, scheme = two_layers(), SCHEMES["mcu 4 bits"]
    net.add(last)
    program = program_of(net, scheme, net.rows())
    network, x = TrainedNetwork(program, scheme), net.rows(1)
    scores = network({"x": torch.tensor(x[None])})[program.outputs[0]][0]
    expected = Reference(program)({"x": x})[program.outputs[0]]
    np.testing.assert_allclose(scores.detach(), expected, atol=1e-5)
    scores[0, 0].backward()
    assert all(parameter.grad.abs().sum() > 0 for parameter in network.parameters())


def test_an_op_that_cannot_be_trained_is_named():
    net = two_layers()
    net.add("CumSum", np.array(1))
    with pytest.raises(InputError, match=f"cannot train through CumSum '{net.last}'"):
        TrainedNetwork(program_of(net, SCHEMES["mcu"], net.rows()), SCHEMES["mcu"])
