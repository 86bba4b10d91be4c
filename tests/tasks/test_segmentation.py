from pathlib import Path

import numpy as np
import pytest

from npu_workbench.analysis.accuracy.score import Split, measure_accuracy
from npu_workbench.base.errors import InputError
from npu_workbench.compiler.accuracy_check import check_accuracy
from npu_workbench.compiler.results import Status
from npu_workbench.data.pixels import Raster
from npu_workbench.data.samples import Samples
from npu_workbench.project.project import Project
from npu_workbench.tasks.segmentation import ClassMap

TRUTH = np.repeat([[0, 0, 1, 1, 255, 255]], 4, axis=0)
ANSWER = np.repeat([[0, 1, 1, 1, 1, 0]], 4, axis=0)
ONE_HOT = np.eye(2)[ANSWER]


def scored(in_float, quantized, truth=TRUTH):
    labels = None if truth is None else truth[None]
    samples = Samples({"x": np.zeros((1, 3, 4, 6))}, labels, task="segmentation")
    return measure_accuracy([({"y": in_float}, {"y": quantized})], samples, Split())


@pytest.mark.parametrize(
    "output",
    [
        ONE_HOT[None],
        ONE_HOT.transpose(2, 0, 1)[None],
        ANSWER[None],
        ANSWER[None, None] * 0.8 + 0.1,
        ANSWER[None, None] * 8.5 - 4,
        ANSWER[None].repeat(2, axis=1).repeat(2, axis=2),
    ],
    ids=["last", "first", "numbers", "probability", "logit", "larger"],
)
def test_any_layout_gives_the_same_iou(output):
    accuracy = scored(output, output)
    found = {metric.key: metric.quantized for metric in accuracy.metrics}
    assert found["miou"] == pytest.approx(100 * (1 / 2 + 2 / 3) / 2)
    assert found["pixel_accuracy"] == 75
    assert [(each.count, round(each.quantized)) for each in accuracy.by_class.classes] == [
        (8, 50),
        (8, 67),
    ]


def test_without_labels_the_float_mask_is_the_truth():
    lead = scored(ANSWER[None], np.ones((1, 4, 6), int), truth=None).metrics[0]
    assert (lead.key, lead.float_model) == ("miou", None)
    assert lead.quantized == pytest.approx(100 * (0 + 4 / 6) / 2)


def test_masks_of_another_numbering_are_refused():
    with pytest.raises(InputError, match="holds class 26, but the model has 2"):
        scored(ONE_HOT[None], ONE_HOT[None], truth=TRUTH % 255 * 26)


def test_pictures_heat_maps_and_features_are_not_taken_for_masks():
    canvas, random = Raster(32, 32, 3, "channels_first"), np.random.default_rng(0)
    regions = 9 * np.eye(5)[np.arange(32).repeat(32).reshape(32, 32) // 8].transpose(2, 0, 1)
    others = (30 * regions[:3], random.random((17, 32, 32)) / 10, random.normal(0, 9, (16, 32, 32)))
    found = [
        ClassMap.fitting(each.shape, canvas).is_evident(each, canvas) for each in (regions, *others)
    ]
    assert found == [True, False, False, False]


@pytest.mark.parametrize(("lost", "status"), [(1, Status.FAILED), (2, Status.PASSED)])
def test_the_check_minds_a_lost_object_but_not_a_stray_pixel(lost, status):
    before = np.zeros((1, 40, 60), int)
    before[0, :4, :4], before[0, 9, 9:12] = 1, (2, 3, 4)
    accuracy = scored(before, np.where(before == lost, 0, before * (before < 3)), truth=None)
    assert check_accuracy(Project(Path("model.onnx"), "am67a"), accuracy).status is status
