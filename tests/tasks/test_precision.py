import json

import numpy as np
import pytest

from npu_workbench.data.annotations import Boxes, Objects
from npu_workbench.data.readers.boxes import find_boxes
from npu_workbench.data.readers.files import read_samples
from npu_workbench.model.graph import Tensor
from npu_workbench.tasks.detection.boxes import Fate, fates, suppressed
from npu_workbench.tasks.detection.precision import match, mean_precisions


def boxes(*rows):
    """Each is a left edge, a class and a score. All are 10 pixels wide and high."""
    lefts, classes, scores = np.reshape(rows, (-1, 3)).T
    corners = np.column_stack([lefts, 0 * lefts, lefts + 10, 0 * lefts + 10])
    return Boxes(corners.astype(float), classes.astype(int), scores)


def truth(*rows, ignored=(), crowds=()):
    places = np.arange(len(rows))
    return Objects(boxes(*rows), np.isin(places, ignored), np.isin(places, crowds))


def test_precision_is_read_at_101_recalls():
    found = boxes((0, 0, 0.9), (50, 0, 0.8), (20, 0, 0.7))
    expected = (51 + 50 * 2 / 3) / 101
    assert mean_precisions([match(found, truth((0, 0, 1), (20, 0, 1)))]) == pytest.approx(
        [expected] * 3
    )


def test_a_box_counts_up_to_its_overlap():
    found = match(boxes((2, 0, 0.9)), truth((0, 0, 1)))  # The IoU is 8/12.
    assert mean_precisions([found]) == pytest.approx((0.4, 1, 0))


@pytest.mark.parametrize(("kind", "expected"), [("crowds", 1), ("ignored", 0.5)])
def test_a_crowd_excuses_many_boxes_and_a_difficult_one_a_single_box(kind, expected):
    found = boxes((30, 0, 0.9), (30, 0, 0.8), (0, 0, 0.7))
    assert (
        mean_precisions([match(found, truth((0, 0, 1), (30, 0, 1), **{kind: [1]}))])[0] == expected
    )


def test_suppression_keeps_other_classes():
    kept = suppressed(boxes((0, 0, 0.9), (1, 0, 0.8), (1, 1, 0.7), (6, 0, 0.6)), 0.65, 100)
    assert kept.scores.tolist() == [0.9, 0.7, 0.6]


def test_boxes_are_kept_moved_lost_or_gained():
    before = boxes((0, 0, 0.9), (20, 0, 0.8), (40, 0, 0.7), (60, 0, 0.31))
    after = boxes((0, 0, 0.9), (23, 0, 0.8), (40, 1, 0.7), (60, 0, 0.29))
    assert fates(before, after, 0.3) == (
        [Fate.KEPT, Fate.MOVED, Fate.LOST, Fate.KEPT],
        [Fate.KEPT, Fate.MOVED, Fate.GAINED],
    )


@pytest.mark.parametrize(
    ("name", "expected", "tolerance"),
    [
        ("boxes.json", (36.075, 51.534, 39.774), 0.0005),
        ("instances.json", (35.859, 51.663, 39.336), 0.0005),
        ("labels", (36.075, 51.534, 39.774), 0.005),
        ("voc", (36.075, 51.534, 39.774), 0.5),
    ],
)
def test_stored_detections_score_as_in_pycocotools(corpus, name, expected, tolerance):
    coco = corpus / "data" / "coco"
    photos = read_samples(
        coco / "images", [Tensor("x", "float32", (1, 3, 8, 8))], is_labelled=False
    ).photos
    ids = find_boxes(coco / "images", photos, "boxes.json").category_ids
    labels = find_boxes(coco / "images", photos, name)
    results = json.loads((coco / "yolox_nano_416_detections.json").read_bytes())
    matches = []
    for photo in photos:
        own = [each for each in results if each["image_id"] == int(photo.path.stem)]
        corners = np.reshape([each["bbox"] for each in own], (-1, 4))
        corners[:, 2:] += corners[:, :2]
        classes = np.array([ids.index(each["category_id"]) for each in own])
        found = Boxes(corners, classes, np.array([each["score"] for each in own]))
        matches.append(match(found, labels.objects[photo.path]))
    assert 100 * np.array(mean_precisions(matches)) == pytest.approx(expected, abs=tolerance)
