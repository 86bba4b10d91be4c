"""TI's integer form, imported, gives exactly what onnxruntime gives for the file."""

from dataclasses import replace

import numpy as np
import pytest

from npu_workbench.engines.emulator import Emulator
from npu_workbench.engines.reference import Reference
from npu_workbench.model.quantized.prequantized import is_prequantized
from npu_workbench.program import ops
from npu_workbench.quantize.exchange.prequantized import adopt
from npu_workbench.targets.catalog import target_named
from tests.support.integer_nets import INT8, UINT8, WIDE, IntegerNet, cnn1d, res1d
from tests.support.nets import Net
from tests.support.placing import graph_in

SCHEME = target_named("f28p55x").numerics.scheme({})
EXPORTS = ["cnn1d_tinpu_w8", "cnn1d_tinpu_w4", "cnn1d_tinpu_w8_raw", "cnn1d_tinpu_w8_folded"]
EXPORTS += ["sine_tinpu_w8", "sine_conv_tinpu_w8"]


def floats_in(program):
    return [op.operator for op in program.ops if isinstance(op, ops.Float)]


def checked(net, *outputs, scheme=SCHEME, falls_back=lambda _: False):
    """The net's program, after comparing both engines with onnxruntime."""
    program = adopt(net.graph(*outputs).pruned(), scheme, falls_back)
    original, engines = net.in_onnxruntime(*outputs), (Emulator(program), Reference(program))
    seen = set()
    for row in net.rows(6):
        expected = original({"x": row[None]})
        seen.update(expected[program.outputs[0]].flat)
        for engine in engines:
            for name, found in engine({"x": row[None]}).items():
                np.testing.assert_array_equal(found, expected[name], strict=True)
    assert len(seen) > 2, "the net's outputs are saturated"
    return program


@pytest.mark.parametrize("engine", [Emulator, Reference])
@pytest.mark.parametrize("name", EXPORTS)
def test_every_stored_output_is_reproduced(corpus, name, engine):
    program = adopt(graph_in(corpus / f"tinpu/{name}.onnx"), SCHEME, lambda _: True)
    assert not floats_in(program)
    stored, run, (port,) = np.load(corpus / f"tinpu/{name}.npz"), engine(program), program.inputs
    rows = stored["inputs"].reshape(-1, *program.buffers[port].shape)
    found = np.array([run({port: row})[program.outputs[0]] for row in rows])
    np.testing.assert_array_equal(found.reshape(stored["outputs"].shape), stored["outputs"])


def test_the_program_holds_the_files_own_numbers(corpus):
    graph = graph_in(corpus / "tinpu/cnn1d_tinpu_w4.onnx")
    conv = next(op for op in adopt(graph, SCHEME, bool).ops if isinstance(op, ops.Conv))
    first = next(index for index, node in enumerate(graph.nodes) if node.op == "Conv")
    weights, offset, scale, factor = (n.inputs[1].contents for n in graph.nodes[first : first + 4])
    assert conv.weight_bits == 4
    assert np.array_equal(conv.weights, weights)
    assert np.array_equal(conv.requantize.offset, offset.ravel())
    assert np.array_equal(conv.requantize.multiplier, scale.ravel())
    assert np.array_equal(0.5**conv.requantize.shift, factor.ravel())


def test_the_output_scale_is_that_of_the_integer_output(corpus):
    program = adopt(graph_in(corpus / "tinpu/sine_tinpu_w8.onnx"), SCHEME, bool)
    assert program.integer_form(program.outputs[0]).grid == ops.Encoding(1 / 64, 0, 8, True)


@pytest.mark.parametrize("spelling", ["mul", "div", "merged"])
@pytest.mark.parametrize("bits", [2, 4, 8])
def test_every_spelling_and_width(bits, spelling):
    program = checked(cnn1d(bits, spelling))
    assert not floats_in(program)
    assert {op.weight_bits for op in program.ops if isinstance(op, ops.Weighted)} == {bits}


def test_the_wrappers_residual_block():
    assert not floats_in(checked(res1d()))


def test_the_compilers_residual_block_and_a_rescaled_sum():
    net = IntegerNet((1, 8, 16, 1))
    skip = net.last
    net.residual()
    net.add("Add", skip)
    net.rescale(1, INT8, scale=3, shift=3)
    assert not floats_in(checked(net))


def test_moves_and_a_concatenation_of_different_types():
    net = IntegerNet((1, 3, 16, 1))
    signed = net.add("Pad", np.array([0, 1, 0, 0, 0, 0, 0, 0]))
    unsigned = net.integer_conv(4, (1, 1), UINT8)
    net.node("Concat", signed, unsigned, axis=1)
    net.add("Slice", np.array([1]), np.array([7]), np.array([1]))
    net.rescale(1, WIDE, scale=5, shift=2)
    net.add("ConvTranspose", net.whole(6, 4, 2, 1), strides=(2, 1))
    net.rescale(48, INT8)
    assert not floats_in(checked(net))


def test_a_normalisation_per_channel_with_a_negative_scale():
    net = Net((1, 2, 8, 1))
    net.add("Add", np.reshape([0.3, -0.1], (2, 1, 1)))
    net.add("Mul", np.reshape([-1733.0, 57.25], (2, 1, 1)))
    net.add("Mul", np.reshape([1 / 32, 1.0], (2, 1, 1)))
    net.add("Floor")
    net.add("Clip", -128.0, 127.0)
    net.add("MaxPool", kernel_shape=(2, 1))
    assert not floats_in(checked(net))


def test_what_is_not_integer_runs_in_float():
    net = IntegerNet((1, 4, 16, 1))
    inner = net.integer_conv(4)
    net.add("Conv", net.whole(4, 4, 1, 1) + 0.5)
    net.rescale(4, INT8)
    net.integer_conv(4)
    last = net.add("Abs")
    assert floats_in(checked(net, last, inner)) == ["Conv", "Abs"]


def test_a_layer_that_falls_back_in_float_stays_exact():
    scheme = replace(SCHEME, falls_back_in_float=True)
    program = checked(res1d(), scheme=scheme, falls_back=lambda node: node.op == "Round")
    assert floats_in(program) == ["AveragePool", "ReduceSum"]


def test_a_float_model_is_not_adopted_even_if_it_rounds():
    net = Net((1, 4, 8, 8))
    net.conv(4)
    net.add("Mul", 255.0)
    net.add("Floor")
    net.add("Clip", 0.0, 255.0)
    assert not is_prequantized(net.graph())
    assert is_prequantized(res1d().graph())
