"""Refine on small networks, against onnxruntime on the model as written."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npu_workbench.base.archive import load_record, save_record
from npu_workbench.engines.emulator import Emulator
from npu_workbench.model.affine import affine_of
from npu_workbench.model.layers import WEIGHTED, fuse
from npu_workbench.program import ops
from npu_workbench.program.program import Program
from npu_workbench.quantize.refine.patches import measure_patches
from npu_workbench.quantize.scheme import REFINING, Calibration
from tests.support.nets import Net
from tests.support.projects import fidelity, program_of, sqnr
from tests.support.random_nets import random_net
from tests.support.schemes import FINE, SCHEMES


def refining(scheme):
    return replace(scheme, calibration=REFINING)


def gain(net, scheme, rows):
    """In dB over the plain method, on the half of the rows that neither has seen."""
    seen, unseen = np.split(rows, 2)
    plain = replace(scheme, calibration=Calibration())
    before, after = (fidelity(net, s, rows=seen, unseen=unseen) for s in (plain, refining(scheme)))
    # 16-bit ranges give up a few decibels beyond this, to have room for what the samples lack.
    return min(after, 60) - min(before, 60)


@pytest.mark.parametrize("size", [1e-9, 1e22])
def test_values_of_any_unit_are_refined(size):
    net = Net((1, 16))
    net.add("MatMul", net.weights(16, 16))
    net.add("Relu")
    net.add("MatMul", net.weights(16, 4))
    assert fidelity(net, refining(FINE), rows=net.rows(64) * np.float32(size)) > 55


@settings(max_examples=30)
@given(seed=st.integers(0, 2**32))
def test_at_16_bits_any_graph_still_computes_the_same(seed):
    assert fidelity(random_net(seed), refining(FINE)) > 55


@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_scheme_gains_on_random_networks(scheme):
    nets = map(random_net, range(6))
    gains = [gain(net, SCHEMES[scheme], net.rows(200)) for net in nets]
    assert min(gains) > -3
    assert np.mean(gains) > 0 or SCHEMES[scheme].weight_bits == 16


@settings(max_examples=40)
@given(seed=st.integers(0, 2**32))
def test_patches_times_weights_are_the_layers_output(seed):
    net = random_net(seed, depth=2)
    for layer in fuse(net.graph()):
        if layer.kind in WEIGHTED and layer.bounds == (-np.inf, np.inf):
            names = layer.inputs[0].name, layer.name
            x, y = net.in_onnxruntime(*names)({"x": net.rows(1)}).values()
            affine, mean = affine_of(layer), measure_patches(layer, [(x, x)], 1, 1).mean
            weights = affine.weights.reshape(len(mean), -1, mean[0].size)
            expected = y.swapaxes(0, layer.channel_axis).reshape(len(affine.bias), -1).mean(axis=1)
            found = (weights @ mean[:, 0]).ravel() + affine.bias
            np.testing.assert_allclose(found, expected, atol=1e-4)


def lopsided(activation):
    """Hidden channels that differ up to 30-fold in size, and matter equally."""
    net = Net((1, 3, 6, 6))
    sizes = np.geomspace(0.1, 3, 8)
    net.add("Conv", net.weights(8, 3, 1, 1) * sizes.reshape(-1, 1, 1, 1))
    net.add(*activation, name="hidden")
    net.add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
    net.add("Transpose", perm=[0, 2, 3, 1])
    net.add("Flatten", name="flat")
    net.add("MatMul", net.weights(72, 4) / np.tile(sizes, 9)[:, None])
    return net


@pytest.mark.parametrize("activation", [("Relu",), ("Clip", 0.0, 6.0), ("Identity",)])
def test_equalised_buffers_lead_back_to_the_users_tensors(activation, tmp_path):
    net = lopsided(activation)
    rows = net.rows(64)
    assert gain(net, SCHEMES["enpu"], rows) > 6

    save_record(tmp_path / "program.zip", program_of(net, refining(SCHEMES["enpu"]), rows))
    program = load_record(tmp_path / "program.zip", Program)
    for tensor in ("hidden_out", "flat_out"):
        buffer, feed = program.holders[tensor], {"x": rows[:1]}
        assert max(buffer.factors.values) > 5
        found = buffer.real(Emulator(program, [buffer.name])(feed)[buffer.name])
        assert sqnr(net.in_onnxruntime(tensor)(feed)[tensor], found) > 30


def test_a_tensor_that_the_user_sees_is_not_equalised():
    net = lopsided(("Relu",))
    outputs = ["flat_out", net.last]
    assert fidelity(net, refining(FINE), outputs) > 60


def test_narrow_weights_make_up_for_each_other_where_inputs_are_correlated():
    net = Net((1, 1500))
    net.dense(8)
    rows = net.random.normal(size=(512, 6)) @ net.random.normal(size=(6, 1500))
    assert gain(net, SCHEMES["mcu 4 bits"], rows.astype(np.float32)) > 6


def test_a_huge_weight_on_a_dead_input_does_not_set_the_scale():
    net = Net((1, 2, 8, 8))
    net.add("Conv", np.reshape([1.0, 0, 0, 0], (2, 2, 1, 1)))
    net.add("Relu")
    net.add("Conv", net.weights(2, 1, 3, 3) * np.reshape([1.0, 50], (2, 1, 1, 1)), group=2)
    assert gain(net, SCHEMES["enpu"], net.rows(32)) > 10


def test_sizes_that_depend_on_the_data():
    net = Net((1, 6))
    hidden = net.dense(6)
    net.add("Greater", 0.0)
    picked = net.add("NonZero")
    net.last = hidden
    net.dense(6)
    late = net.dense(6)
    net.node("Cast", picked, to=1)
    net.add("ReduceSum")
    net.add("Mul", 0.0)
    net.add("Add", late)
    assert fidelity(net, refining(FINE)) > 60


@pytest.mark.parametrize("scheme", SCHEMES)
def test_a_single_sample_leaves_the_weights_alone(scheme):
    net, rows = Net((1, 3)), np.ones((1, 3), np.float32)
    net.add("Gemm", [[1.0, -1, 1], [-1, 0, 1]], [0.5, 0.25], transB=1)
    program = program_of(net, refining(SCHEMES[scheme]), rows)
    (dense,) = (op for op in program.ops if isinstance(op, ops.Dense))
    assert np.sign(dense.weights).tolist() == [[1, -1, 1], [-1, 0, 1]]
    feed = {"x": rows}
    assert sqnr(net.in_onnxruntime()(feed)[net.last], Emulator(program)(feed)[net.last]) > 30
