"""Models that others have quantized keep their scales, and run as integer layers."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto
from onnxruntime import quantization

import npu_workbench as nw
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.engines.emulator import Emulator
from npu_workbench.program import ops
from tests.support.nets import Net
from tests.support.projects import sqnr

SHAPE = (1, 4, 6, 6)


class Rows(quantization.CalibrationDataReader):
    def __init__(self, rows):
        self._feeds = ({"x": row[None]} for row in rows)

    def get_next(self):
        return next(self._feeds, None)


def float_model(folder):
    net = Net(SHAPE)
    first = net.conv(4, pads=[1] * 4)
    net.add("LeakyRelu")
    net.add("Add", first)
    net.add("Mul", net.node("Sigmoid", first))
    net.add("Concat", first, axis=1)
    net.add("AveragePool", kernel_shape=[2, 2])
    net.add("MaxPool", kernel_shape=[2, 2])
    net.add("GlobalAveragePool")
    net.add("Flatten")
    net.dense(6)
    net.add("MatMul", net.weights(6, 3))
    onnx.save(onnx.shape_inference.infer_shapes(net.model()), folder / "float.onnx")
    return folder / "float.onnx", net.rows(16)


def by_onnxruntime(folder, **options):
    source, rows = float_model(folder)
    quantization.quantize_static(source, folder / "model.onnx", Rows(rows), **options)
    return folder / "model.onnx"


def qlinear(folder):
    form, unsigned = quantization.QuantFormat.QOperator, quantization.QuantType.QUInt8
    return by_onnxruntime(folder, quant_format=form, activation_type=unsigned, per_channel=True)


def microsoft(folder):
    """16 bits, in an opset whose own QuantizeLinear has only 8."""
    wide, options = quantization.QuantType.QUInt16, {"UseQDQContribOps": True}
    model = onnx.load(by_onnxruntime(folder, activation_type=wide, extra_options=options))
    next(each for each in model.opset_import if not each.domain).version = 17
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def rounded(net, data, scale, between=None, **attributes):
    zero = np.zeros(np.shape(scale), np.int8)
    net.node("QuantizeLinear", data, scale, zero, **attributes)
    if between:
        between()
    return net.add("DequantizeLinear", scale, zero, **attributes)


def convolution(folder, between):
    net = Net(SHAPE)
    data = rounded(net, "x", 0.03, lambda: between(net))
    net.node("Conv", data, rounded(net, net.weights(4, 4, 3, 3), 0.02, lambda: between(net)))
    rounded(net, net.add("Relu"), 0.02, lambda: between(net))
    return net.save(folder)


def pytorch(folder):
    return convolution(folder, lambda net: net.add("Cast", to=TensorProto.INT8))


def brevitas(folder):
    return convolution(folder, lambda net: net.add("Clip", np.int8(-7), np.int8(7)))


def aimet(folder):
    net = Net(SHAPE)
    rounded(net, "x", 0.03)
    data = net.add("Flatten")
    rounded(net, net.weights(5, 144), np.linspace(0.002, 0.004, 5), axis=0)
    net.node("MatMul", data, net.add("Transpose", perm=[1, 0]))
    rounded(net, net.add("Add", net.weights(5)), 0.04)
    return net.save(folder)


@pytest.mark.parametrize("exporter", [qlinear, microsoft, pytorch, brevitas, aimet])
def test_it_compiles_without_data_to_within_a_step_of_onnxruntime(exporter, tmp_path):
    path = exporter(tmp_path)
    pipeline = Pipeline(nw.open(path, "cortex-m4"))
    assert {verdict.placement for verdict in pipeline.inspection.verdicts} == {"software", "folded"}
    assert sum(node.macs for node in pipeline.inspection.nodes) > 0
    program = pipeline.program
    assert not any(isinstance(op, ops.Float) for op in program.ops)
    step = program.buffers[program.ops[-1].inputs[0]].grid.scale
    original, emulator = OnnxSession(path.read_bytes()), Emulator(program)
    rows = Net(SHAPE, seed=1).rows(8)
    expected, found = (
        np.array([each.popitem()[1] for each in (run({"x": row[None]}) for row in rows)])
        for run in (original, emulator)
    )
    assert np.abs(found - expected).max() <= 1.01 * step or sqnr(expected, found) > 70


@pytest.mark.parametrize(
    ("exporter", "op", "rule"),
    [
        (qlinear, "QLinearConv", "enpu.operator"),
        (pytorch, "Cast", "enpu.announced-operator"),
        (aimet, "Transpose", "onnx.turned-weights"),
    ],
)
def test_a_vendor_is_warned_about_and_handed_the_form_that_works(exporter, op, rule, tmp_path):
    project = nw.open(exporter(tmp_path), "enpu-v6")
    checked = nw.check(project)
    assert checked.passes
    assert rule in {w.rule for node in checked.nodes if node.op_type == op for w in node.warnings}
    assert nw.compile(project, tmp_path / "bundle").passes
    handed = onnx.load(tmp_path / "bundle/vendor/model.onnx")
    assert op not in {node.op_type for node in handed.graph.node}
    assert not any(node.warnings for node in nw.check(nw.open(project.model, "cortex-m4")).nodes)


def test_a_dynamically_quantized_model_is_calibrated_as_a_float_one(tmp_path):
    source, rows = float_model(tmp_path)
    path = tmp_path / "dynamic.onnx"
    quantization.quantize_dynamic(source, path, weight_type=quantization.QuantType.QUInt8)
    pipeline = Pipeline(nw.open(path, "cortex-m4", calibration=rows))
    assert "needs calibration data" in pipeline.inspection.notices[0]
    assert not any(isinstance(op, ops.Float) for op in pipeline.program.ops)
    sample = {"x": rows[:1]}
    (expected,), (found,) = (
        run(sample).values() for run in (OnnxSession(path.read_bytes()), Emulator(pipeline.program))
    )
    assert sqnr(expected, found) > 25
