"""One known box is encoded as each head's own training would, and must come out again."""

from itertools import product

import numpy as np
import pytest

from npu_workbench.base.errors import InputError
from npu_workbench.data.annotations import Framing
from npu_workbench.tasks.detection.decoder import Decoder, heads_that_fit, likely_heads

CANVAS = WIDTH, HEIGHT = 96, 64
STRIDES, CLASSES = (8, 16, 32), 3
STRIDE, COLUMN, ROW = 16, 3, 1
"""Of the cell that answers."""
CENTRE, SIZE, CLASS = np.array([58.0, 27.0]), np.array([36.0, 30.0]), 2
CORNERS = np.concatenate([CENTRE - SIZE / 2, CENTRE + SIZE / 2])


def cells(anchors=1, strides=STRIDES):
    for stride in strides:
        for anchor, row, column in np.ndindex(anchors, HEIGHT // stride, WIDTH // stride):
            answers = (stride, column, row, anchor) == (STRIDE, COLUMN, ROW, anchors - 1)
            yield np.array([column, row]), stride, answers


def logit(share):
    return np.log(np.divide(share, np.subtract(1, share)))


def scores(answers, usual=0.001):
    return np.where((np.arange(CLASSES) == CLASS) & answers, 0.9, usual)


def centred(place, stride, answers):
    return [*CENTRE, *SIZE] if answers else [*(place + 0.5) * stride, stride, stride]


def offsets(place, stride, answers):
    return [*(CENTRE / stride - place), *np.log(SIZE / stride)] if answers else [0.5, 0.5, 0, 0]


def bins(point, stride, answers, count):
    sides = np.abs(CORNERS - np.tile(point * stride, 2)) / stride if answers else np.ones(4)
    return np.log((1 - np.abs(sides[:, None] - np.arange(count))).clip(1e-9)).ravel() + 3


def table(row, **grid):
    return np.array([np.hstack(row(*cell)) for cell in cells(**grid)], np.float32)[None]


def planes(row):
    levels = (table(row, strides=[stride])[0].T for stride in STRIDES)
    return [
        rows.reshape(1, -1, HEIGHT // s, WIDTH // s)
        for rows, s in zip(levels, STRIDES, strict=True)
    ]


def v8_rows():
    return table(lambda *cell: [centred(*cell), scores(cell[2])])


def v8_with_masks():
    rows = table(lambda *cell: [centred(*cell), scores(cell[2]), np.full(8, -3)])
    return [rows.transpose(0, 2, 1), np.zeros((1, 8, HEIGHT // 4, WIDTH // 4))]


def v8_cut():
    boxes = planes(lambda place, *rest: [bins(place + 0.5, *rest, 16)])
    return boxes + planes(lambda *cell: [logit(scores(cell[2]))])


def yolox(box):
    return [table(lambda *cell: [box(*cell), 1 if cell[2] else 1e-4, scores(cell[2], 0.15)])]


def nanodet():
    rows = (lambda *cell: [scores(cell[2])]), (lambda place, *rest: [bins(place + 0.5, *rest, 8)])
    return [table(row, strides=[stride]) for row, stride in product(rows, STRIDES)]


def fastestdet():
    def row(place, stride, answers):
        shift, size = np.arctanh((CENTRE / stride - place) * answers), logit(SIZE / CANVAS)
        return [0.9 ** (1 / 0.6) if answers else 1e-3, shift, size, np.eye(CLASSES)[CLASS]]

    return planes(row)[1:2]


def ssd():
    boxes = table(
        lambda place, stride, hit: [CORNERS if hit else np.hstack([place, place + 1]) * stride]
    )
    shares = table(lambda *cell: [1 - scores(cell[2]).sum(), scores(cell[2])])
    return [shares, boxes / np.tile(CANVAS, 2)]


def tensorflow():
    boxes = np.array([[CORNERS / np.tile(CANVAS, 2), [0.1, 0.1, 0.2, 0.2]]])[..., [1, 0, 3, 2]]
    return [boxes, np.array([[CLASS, 0.0]]), np.array([[0.9, 0.8]]), np.array([1.0])]


FORMS = {
    "v8": ("yolov8", lambda: [v8_rows().transpose(0, 2, 1)]),
    "v8 turned": ("yolov8", lambda: [v8_rows()]),
    "v8 in shares": (
        "yolov8",
        lambda: [(v8_rows() / (*CANVAS, *CANVAS, 1, 1, 1)).transpose(0, 2, 1)],
    ),
    "v8 with masks": ("yolov8", v8_with_masks),
    "v8 cut": ("yolov8", v8_cut),
    "v5": ("yolov5", lambda: [table(lambda *c: [centred(*c), c[2], scores(c[2], 0.2)], anchors=3)]),
    "X": ("yolox", lambda: yolox(offsets)),
    "X decoded": ("yolox", lambda: yolox(centred)),
    "NanoDet": ("nanodet", nanodet),
    "NanoDet-Plus": ("nanodet", lambda: [table(lambda *c: [scores(c[2]), bins(*c, 8)])]),
    "FastestDet": ("fastestdet", fastestdet),
    "boxes and scores": ("boxes", ssd),
    "rows": ("nms", lambda: [np.array([[[*CORNERS, 0.9, CLASS], [0] * 6]])]),
    "rows of v7": ("nms", lambda: [np.array([[0, *CORNERS, CLASS, 0.9]])]),
    "MMDetection": ("nms", lambda: [np.array([[[*CORNERS, 0.9]]]), np.array([[CLASS]])]),
    "torchvision": ("nms", lambda: [CORNERS[None], np.array([CLASS]), np.array([0.9])]),
    "TensorFlow": ("nms", tensorflow),
}


def named(arrays):
    return {f"output{place}": array for place, array in enumerate(arrays)}


def assert_finds_the_box(name, outputs):
    boxes = Decoder(name, CANVAS)(outputs, Framing.whole(CANVAS))
    boxes = boxes[boxes.scores > 0.3]
    assert boxes.classes.tolist() == [CLASS]
    assert boxes.scores[0] == pytest.approx(0.9, abs=0.01)
    np.testing.assert_allclose(boxes.corners[0], CORNERS, atol=0.01)


@pytest.mark.parametrize("form", FORMS)
def test_a_head_is_told_from_its_values_and_decoded(form):
    name, make = FORMS[form]
    outputs = named(make())
    fitting = heads_that_fit(outputs, CANVAS, selects=name == "nms")
    assert likely_heads(fitting, [[outputs]], CANVAS) == [name]
    assert_finds_the_box(name, outputs)


def test_anchors_that_the_file_does_not_hold_leave_two_heads():
    def row(place, stride, answers):
        box = [*logit((CENTRE / stride - place + 0.5) / 2), *logit((SIZE / (59, 119)) ** 0.5 / 2)]
        return [box, 20, logit(scores(True))] if answers else [np.zeros(4), -9, np.zeros(CLASSES)]

    with np.errstate(invalid="ignore"):
        levels = [
            table(row, anchors=3, strides=[s]).reshape(1, 3, HEIGHT // s, -1, 8) for s in STRIDES
        ]
    outputs = named(levels)
    found = likely_heads(heads_that_fit(outputs, CANVAS, False), [[outputs]], CANVAS)
    assert found == ["yolov5_raw", "yolov7_raw"]
    assert_finds_the_box("yolov5_raw", outputs)


def test_features_of_a_detectors_shape_are_no_detector():
    outputs = named([np.random.default_rng(0).normal(size=v8_rows().shape)])
    assert len(fitting := heads_that_fit(outputs, CANVAS, False)) > 1
    assert likely_heads(fitting, [[outputs]], CANVAS) == []


def test_a_model_that_selects_nothing_gives_no_boxes():
    outputs = named([np.zeros((1, 0, 5)), np.zeros((1, 0), int)])
    assert len(Decoder("nms", CANVAS)(outputs, Framing.whole(CANVAS))) == 0


def test_a_decoder_that_does_not_fit_says_so():
    with pytest.raises(InputError, match="yolov5, which outputs of 1×126×7 do not fit"):
        Decoder("yolov5", CANVAS).candidates(named([v8_rows()]))
