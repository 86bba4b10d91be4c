"""QDQ exports in onnxruntime, against the emulator and the model as written."""

from dataclasses import replace

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs
from onnx import numpy_helper

from npu_workbench.base.runtime import OnnxSession
from npu_workbench.engines.emulator import Emulator
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.program import ops
from npu_workbench.quantize.exchange.qdq_export import export_qdq
from npu_workbench.quantize.exchange.rounded import rounded_network
from npu_workbench.quantize.scheme import REFINING, Calibration
from tests.support.nets import Net
from tests.support.projects import quantized, sqnr
from tests.support.random_nets import random_net
from tests.support.schemes import FINE, SCHEMES


def outputs(run, rows):
    return [next(iter(run({"x": row[None].astype(np.float32)}).values())) for row in rows]


def exported(net, scheme, rows, *names):
    graph = net.graph(*names).pruned()
    program = quantized(graph, scheme, rows)
    model = export_qdq(graph, program)
    onnx.checker.check_model(model, full_check=True)
    return model, program


@pytest.mark.parametrize("calibration", [Calibration(), REFINING], ids=["plain", "refined"])
@settings(max_examples=15)
@given(seed=st.integers(0, 2**32))
def test_at_16_bits_random_networks_follow_the_model_as_written(calibration, seed):
    net = random_net(seed)
    rows, graph = net.rows(4), net.graph()
    model, program = exported(net, replace(FINE, calibration=calibration), rows)
    expected = outputs(net.in_onnxruntime(), rows)
    assert sqnr(expected, outputs(OnnxSession(model.SerializeToString()), rows)) > 55
    assert (
        sqnr(expected, outputs(float_session(rounded_network(graph, program).network), rows)) > 55
    )


@pytest.mark.parametrize("scheme", ["cpu", "enpu", "tidl multiplier", "tidl shift"])
def test_the_model_has_the_programs_weights_and_nearly_its_outputs(scheme):
    net = Net((1, 3, 8, 8))
    net.conv(4)
    net.add("Relu")
    net.add("Flatten")
    net.dense(16)
    rows = net.rows()
    model, program = exported(net, replace(SCHEMES[scheme], calibration=REFINING), rows)
    stored = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    conv, dense = (op for op in program.ops if isinstance(op, ops.Weighted))
    assert np.array_equal(stored["conv0/weights/quantized"], conv.weights)
    assert np.array_equal(stored["gemm3/weights/quantized"], dense.weights.T)
    found = outputs(OnnxSession(model.SerializeToString()), rows)
    step = program.integer_form(net.last).grid.scale
    assert np.abs(np.subtract(found, outputs(Emulator(program), rows))).max() < 1.01 * step


def test_a_scaling_node_is_rewritten_only_if_training_has_moved_it():
    net = Net((1, 3, 4, 4))
    net.add("Div", 2.0)
    rows, graph = net.rows(), net.graph()
    program = quantized(graph, SCHEMES["enpu"], rows)
    assert [node.op for node in rounded_network(graph, program).network.nodes] == ["Div"]

    entry, scale, end = program.ops
    moved = (entry, structs.replace(scale, weights=scale.weights // 2), end)
    trained = structs.replace(program, ops=moved)
    found = outputs(OnnxSession(export_qdq(graph, trained).SerializeToString()), rows)
    assert sqnr(outputs(Emulator(trained), rows), found) > 30


def test_nodes_and_ports_keep_their_names():
    net = Net((1, 3, 6, 6), opset=9, dtype="float16")
    ports = [net.conv(4), net.add("Sigmoid"), net.add("Softmax", axis=1)]
    model, _ = exported(net, SCHEMES["cpu"], net.rows(), *ports)
    assert [port.name for port in model.graph.output] == ports
    assert {"conv0", "sigmoid1", "softmax2"} <= {node.name for node in model.graph.node}
