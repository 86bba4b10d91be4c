import numpy as np
import pytest

from npu_workbench.analysis.accuracy import measure_accuracy
from npu_workbench.data.samples import Samples


def metrics(in_float, quantized, truth):
    pairs = [
        ({"y": np.array([a])}, {"y": np.array([b])})
        for a, b in zip(in_float, quantized, strict=True)
    ]
    samples = Samples({"x": np.zeros((len(pairs), 1))}, truth and np.array(truth))
    accuracy = measure_accuracy(pairs, samples, is_held_out=True)
    return {metric.name: (metric.float_model, metric.quantized) for metric in accuracy.metrics}


@pytest.mark.parametrize("labels", [[0, 1], [[0.0], [1.0]], [[1, 0], [0, 1]]])
def test_a_classifier(labels):
    assert metrics([[3, 0], [0, 4]], [[3, 0], [2, 1]], labels) == {
        "Top-1 accuracy": (100, 50),
        "AUC": (1, 1),
        "Output SQNR": (None, pytest.approx(10 * np.log10(25 / 13))),
        "Top-1 agreement with float": (None, 50),
        "Largest error against float": (None, 3),
    }


def test_a_regression():
    found = metrics([[1.0], [2.0]], [[1.5], [2.0]], [1.0, 3.0])
    assert found["Mean absolute error"] == (0.5, 0.75)
    assert "Top-1 agreement with float" not in found


def test_equal_outputs_have_no_sqnr():
    assert metrics([[1.0]], [[1.0]], None)["Output SQNR"] == (None, None)
