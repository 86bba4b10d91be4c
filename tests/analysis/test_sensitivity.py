import tracemalloc

import numpy as np
import pytest
from msgspec.structs import replace

from npu_workbench.analysis.sensitivity.errors import Cause, sqnr_of
from npu_workbench.compiler.culprits import culprits, short_name
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.project.project import Project
from npu_workbench.project.sources import open_source
from tests.support.lopsided import lopsided_net
from tests.support.nets import Net
from tests.support.projects import project_of, sqnr
from tests.support.schemes import PLAIN

PLAIN_TIDL = {"accuracy_level": 0}


def errors_of(project):
    return Pipeline(project).layer_errors


def test_a_dense_layer_against_numpy(tmp_path):
    net = Net((1, 16))
    weights = net.weights(6, 16)
    net.add("Gemm", weights, transB=1)
    project = project_of(net, tmp_path, "enpu-v6", PLAIN)
    x = np.load(project.calibration)
    y = x @ weights.T

    def rounded(values):
        step = np.abs(values).max() / 127
        return np.rint(values / step) * step

    source, layer = errors_of(project).layers
    assert sqnr_of(source.local) == pytest.approx(sqnr(x, rounded(x)), abs=0.01)
    assert sqnr_of(source.at_output) == pytest.approx(sqnr(y, rounded(x) @ weights.T), abs=0.01)
    assert sqnr_of(layer.weights.local) == pytest.approx(sqnr(y, x @ rounded(weights).T), abs=0.01)
    assert sqnr_of(layer.activations.local) == pytest.approx(sqnr(y, rounded(y)), abs=0.01)
    assert sqnr_of(layer.accumulated) == pytest.approx(
        Pipeline(project).accuracy.metrics[0].quantized, abs=0.01
    )
    spread = layer.output_spread
    assert spread.ranges == pytest.approx(np.c_[y.min(axis=0), y.max(axis=0)], abs=1e-5)
    assert np.abs(spread.counts - np.histogram(y, spread.edges)[0]).sum() <= 2
    assert layer.weight_spread.limits[0] == pytest.approx(np.abs(weights).max() * np.r_[-1, 1])


@pytest.mark.parametrize(
    ("target", "settings"),
    [("f28p55x", {}), ("cortex-m4", {}), ("am67a", PLAIN_TIDL), ("enpu-v6", {"refine": True})],
)
def test_sound_weights_have_little_error_under_every_kind_of_requantizing(
    tmp_path, target, settings
):
    net = Net((1, 4, 8, 8))
    net.conv(8, pads=[1] * 4)
    skip = net.add("Relu")
    net.conv(8, group=8, pads=[1] * 4)
    net.add("Add", skip)
    net.add("ConvTranspose", net.weights(8, 4, 2, 2), strides=[2, 2])
    net.add("MaxPool", kernel_shape=[2, 2], strides=[2, 2])
    net.add("Flatten")
    net.dense(32)
    layers = errors_of(project_of(net, tmp_path, target, settings)).layers
    weighted = [layer for layer in layers if layer.weights]
    assert len(weighted) == 4
    assert all(30 < sqnr_of(layer.weights.local) < 55 for layer in weighted)
    assert [layer.local for layer in layers if layer.operator == "Flatten"] == [None]


def test_the_lopsided_layer_is_blamed_and_the_shares_explain_the_loss(tmp_path):
    project = project_of(lopsided_net(), tmp_path, "enpu-v6", PLAIN)
    errors = errors_of(project)
    (culprit,) = culprits(errors)
    assert (culprit.label, culprit.cause) == ("culprit", Cause.WEIGHTS)
    assert errors.blame()[culprit.name] > 0.9
    loss = Pipeline(project).accuracy.metrics[0].quantized
    assert sqnr_of(errors.total) == pytest.approx(loss, abs=1)


def test_data_beyond_the_calibration_is_clipped(tmp_path):
    net = Net((1, 16))
    net.dense(4)
    project, rows = project_of(net, tmp_path, "enpu-v6"), 3 * net.rows(20)
    np.save(tmp_path / "loud.npy", rows)
    project = replace(project, evaluation=tmp_path / "loud.npy")
    errors = errors_of(project)
    source = errors.layers[0]
    low, high = source.output_spread.limits[0]
    assert source.saturation == pytest.approx(np.mean((rows < low) | (rows > high)), abs=0.01)
    assert source.cause is Cause.CLIPPING
    assert errors.basis == "20 evaluation samples"


def test_the_sine_example_survives_a_change_to_tidl():
    error = Pipeline(open_source("example:sine", "am67a")).accuracy.metrics[0]
    assert error.quantized < 0.01


def test_the_result_is_cached(tmp_path):
    project, steps = project_of(lopsided_net(), tmp_path, "enpu-v6"), []
    first = errors_of(project)
    assert Pipeline(project, steps.append).layer_errors.blame() == first.blame()
    assert all(step.was_cached for step in steps if step.stage.name == "ANALYSE")


def test_memory_does_not_grow_with_the_samples(tmp_path):
    net, peaks = Net((1, 1, 24, 24)), []
    net.conv(32)
    project = project_of(net, tmp_path, "enpu-v6")
    for count in (4, 40):
        np.save(tmp_path / f"{count}.npy", net.rows(count))
        pipeline = Pipeline(replace(project, evaluation=tmp_path / f"{count}.npy"))
        assert pipeline.accuracy.samples == count
        tracemalloc.start()
        assert pipeline.layer_errors.samples == count
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.3 * peaks[0]


def test_mobilenets_collapse_is_traced_to_its_first_two_depthwise_layers(corpus):
    model, photos = corpus / "models" / "mobilenetv1_025.onnx", corpus / "data" / "photos"
    project = Project(model, "enpu-v6", photos / "calibration", photos / "evaluation")
    errors = errors_of(project.with_settings(PLAIN))
    first_two = errors.ranked()[:2]
    names = {short_name(layer, errors) for layer in first_two}
    assert names == {"Conv2d_1_depthwise", "Conv2d_2_depthwise"}
    assert {layer.cause for layer in first_two} == {Cause.WEIGHTS}
