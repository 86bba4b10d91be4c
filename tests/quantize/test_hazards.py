"""Masks, normalisation inside the model and small divisors, with default settings."""

import numpy as np
import pytest

import npu_workbench as nw
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.engines.emulator import Emulator
from tests.support.nets import Net
from tests.support.projects import sqnr

CAUSAL = np.triu(np.ones((6, 6), bool), 1)


def results(net, rows, target, folder):
    """The float model's outputs as it is written, the program's, and the notices."""
    pipeline = Pipeline(nw.open(net.save(folder), target, calibration=rows))
    expected, found = (
        np.array([run({"x": row[None]})[net.last] for row in rows])
        for run in (net.in_onnxruntime(), Emulator(pipeline.program))
    )
    return expected, found, " ".join(pipeline.quantization.notices)


def masked(value, gain=1.0):
    net = Net((1, 6, 8))
    net.add("MatMul", gain * net.weights(8, 6))
    net.add("Add", np.where(CAUSAL, value, 0))
    net.add("Softmax")
    return net


@pytest.mark.parametrize("target", ["cortex-m4", "f28p55x", "am67a", "enpu-v6"])
@pytest.mark.parametrize("value", [-1e9, float(np.finfo(np.float32).min), -np.inf])
def test_a_mask_costs_no_precision(value, target, tmp_path):
    net = masked(value)
    expected, found, notices = results(net, net.rows(40), target, tmp_path)
    assert sqnr(expected, found) >= 30
    assert "mask" not in notices


def test_scores_that_could_pass_the_mask_are_named(tmp_path):
    net = masked(-1e9, gain=40.0)
    assert "The scores at 'add1'" in results(net, net.rows(40), "cortex-m4", tmp_path)[2]


@pytest.mark.parametrize(
    ("target", "is_exact"), [("cortex-m4", True), ("f28p55x", True), ("enpu-v6", False)]
)
def test_an_inputs_normalisation_is_precise_or_named_as_the_cause(target, is_exact, tmp_path):
    mean, deviation = np.float32([100, 0.5, 2000]), np.float32([10, 0.01, 300])
    net = Net((1, 3))
    net.add("Sub", mean)
    net.add("Div", deviation)
    net.add("MatMul", net.weights(3, 2))
    expected, found, notices = results(net, net.rows(40) * deviation + mean, target, tmp_path)
    assert (sqnr(expected, found) >= 30) == is_exact
    assert ("before 'sub0' normalises it" in notices) != is_exact


def test_a_divisor_that_rounds_to_zero_is_named_and_the_result_stays_in_range(tmp_path):
    net = Net((1, 4, 6, 6))
    centred = net.node("Sub", "x", net.add("ReduceMean", axes=[1]))
    net.add("Mul", centred)
    net.add("ReduceMean", axes=[1])
    net.add("Add", 1e-6)
    net.node("Div", centred, net.add("Sqrt"), name="scaled")
    rows = net.rows(30) * np.geomspace(0.01, 10, 30, dtype=np.float32).reshape(-1, 1, 1, 1)
    expected, found, notices = results(net, rows, "enpu-v6", tmp_path)
    assert np.abs(found).max() <= 1.05 * np.abs(expected).max()
    assert "'scaled' may divide by zero" in notices


def test_a_faint_input_is_normalised_in_full_and_handed_off(tmp_path):
    net = Net((1, 4))
    net.add("Div", np.float32([1e-3, 1e-4, 1e-5, 1]))
    net.dense(4)
    rows = net.rows(40) * np.float32([1e-3, 1e-4, 1e-5, 1])
    bundle = nw.compile(nw.open(net.save(tmp_path), "f28p55x", rows, rows), tmp_path / "bundle")
    assert bundle.passes
    assert bundle.metrics[0].quantized > 30
