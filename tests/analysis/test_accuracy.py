import numpy as np
import pytest

from npu_workbench.analysis.accuracy.score import Split, measure_accuracy
from npu_workbench.base.errors import InputError
from npu_workbench.data.samples import Samples
from npu_workbench.tasks.estimates import area_under_curve, proportion, ratio
from npu_workbench.tasks.metrics import Limit, worst


def accuracy_of(in_float, quantized, truth=None, inputs=None, classes=()):
    pairs = [
        ({"y": np.array([a])}, {"y": np.array([b])})
        for a, b in zip(in_float, quantized, strict=True)
    ]
    rows = {"x": np.zeros((len(pairs), 1)) if inputs is None else np.array(inputs)}
    samples = Samples(rows, None if truth is None else np.array(truth), classes)
    return measure_accuracy(pairs, samples, Split())


def metrics(*arguments, **more):
    found = accuracy_of(*arguments, **more).metrics
    return {metric.key: (metric.float_model, metric.quantized) for metric in found}


@pytest.mark.parametrize("labels", [[0, 1], [[0.0], [1.0]], [[1, 0], [0, 1]]])
def test_a_classifier(labels):
    assert metrics([[3, 0], [0, 4]], [[3, 0], [2, 1]], labels) == {
        "top1": (100, 50),
        "auc": (1, 1),
        "sqnr": (None, pytest.approx(10 * np.log10(25 / 13))),
        "agreement": (None, 50),
        "max_error": (None, 3),
    }


def test_a_regression():
    found = metrics([[1.0], [2.0]], [[1.5], [2.0]], [1.0, 3.0])
    assert list(found) == ["mae", "rmse", "r2", "sqnr", "max_error"]
    assert found["mae"] == (0.5, 0.75)
    assert found["rmse"] == pytest.approx((0.5**0.5, 0.625**0.5))
    assert found["r2"] == (0.5, 0.375)


def test_scores_that_rounding_has_tied_count_half():
    found = metrics([[0.1], [0.4], [0.45], [0.9]], [[0], [0.5], [0.5], [1]], [0, 0, 1, 1])
    assert found["auc"] == (1, 0.875)


def test_an_autoencoder_is_scored_by_its_reconstruction_error():
    inputs = np.array([[1.0, 2, 3], [1, 1, 1], [5, 0, 5]])
    in_float, quantized = inputs + np.c_[[0, 0.1, 1]], inputs + np.c_[[0, 2, 1]]
    found = metrics(in_float, quantized, [0, 0, 1], inputs=inputs)
    assert found["auc"] == (1, 0.5)
    assert "top1" not in found


@pytest.mark.parametrize("value", [1.0, 0.0])
def test_equal_outputs_are_exact_and_meet_any_limit(value):
    found = accuracy_of([[value]], [[value]]).metrics
    assert found[0].quantized_text == "exact"
    assert Limit("sqnr", 500).is_met(found)


def test_nan_is_not_exact_and_meets_no_limit():
    found = accuracy_of([[1.0], [1.0]], [[np.nan], [1.0]]).metrics
    assert [metric.quantized_text for metric in found] == ["–", "–"]
    assert not Limit("sqnr", -100).is_met(found)
    assert not Limit("max_error", 100).is_met(found)


def test_labels_beyond_the_classes_are_reported_and_not_scored():
    accuracy = accuracy_of([[1, 0], [0, 1]], [[1, 0], [0, 1]], [1, 2])
    assert "do not fit" in accuracy.notices[0]
    assert "top1" not in [metric.key for metric in accuracy.metrics]


def test_the_confusion_matrix():
    hot = np.eye(3)
    found = accuracy_of(hot[[0, 1, 2, 2]], hot[[0, 2, 2, 0]], [0, 1, 2, 2], classes=tuple("abc"))
    assert found.confusion.classes == ("a", "b", "c")
    assert found.confusion.quantized.tolist() == [[1, 0, 0], [0, 0, 1], [1, 0, 1]]
    assert found.confusion.float_model.tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 2]]


def test_of_many_classes_the_confused_ones_are_kept():
    answers = np.arange(200)
    answers[150] = 170
    confusion = accuracy_of(np.eye(200), np.eye(200)[answers]).confusion
    assert confusion.classes[-3:] == ("150", "170", "others")
    assert confusion.quantized[-3, -2] == 1
    assert confusion.quantized[-1].sum() == 0


def test_wilsons_interval_matches_newcombes_example():
    assert proportion(np.arange(263) < 81)[1] == pytest.approx((0.2553, 0.3662), abs=1e-4)


def test_intervals_hold_the_true_value_about_95_times_in_100():
    random, is_positive = np.random.default_rng(0), np.c_[np.arange(200) < 80]
    ratios = [ratio(random.gamma(2, 1, 200), random.gamma(4, 1, 200))[1] for _ in range(400)]
    scores = random.normal(size=(400, 200, 1)) + is_positive
    areas = [area_under_curve(each, is_positive)[1] for each in scores]
    for intervals, truth in ((ratios, 0.5), (areas, 0.76025)):
        assert 0.92 <= np.mean([low <= truth <= high for low, high in intervals]) <= 0.98


@pytest.mark.parametrize("text", ["top1=57", " Top-1 = 57 %", "top1>=57"])
def test_a_limit_as_it_is_typed_is_met_at_its_value(text):
    answers = np.eye(2)[(np.arange(100) < 57).astype(int)]
    found = accuracy_of(answers, answers, [1] * 100).metrics
    assert Limit.parse(text).is_met(found)
    assert not Limit("top1", 57.1).is_met(found)


@pytest.mark.parametrize(
    ("text", "message"), [("sqnr", "with a number"), ("sqnr=nan", "number"), ("snr=3", "'sqnr'")]
)
def test_a_bad_limit(text, message):
    with pytest.raises(InputError, match=message):
        Limit.parse(text)


def test_a_metric_that_the_data_cannot_give():
    with pytest.raises(InputError, match="no top1, only sqnr, max_error"):
        worst(accuracy_of([[1.0]], [[2.0]]).metrics, "top1")
