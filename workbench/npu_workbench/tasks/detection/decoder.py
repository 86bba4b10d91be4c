"""The known heads, which of them a model has, and the way from its outputs to boxes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.metadata import EntryPoint, entry_points
from uuid import uuid4

import numpy as np
from numpy.typing import ArrayLike

from npu_workbench.base.arrays import Arrays, shape_text
from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.data.annotations import Boxes, Framing, Size
from npu_workbench.data.pixels import IMAGENET, LEVELS, UNIT, Habit
from npu_workbench.data.preprocessing import AUTO
from npu_workbench.tasks.detection import grids
from npu_workbench.tasks.detection.boxes import CONFIDENT, suppressed
from npu_workbench.tasks.detection.grids import Cells
from npu_workbench.tasks.detection.selections import selected

ENTRY_POINTS = "npu_workbench.decoders"
LEAST_SCORE, NMS_OVERLAP, MOST_BOXES = 0.01, 0.65, 100
SELECTING = "nms"
_QUIET, _SILENT = 0.25, 0.05
"""In most cells a trained detector's best score is under the first, and often under the second."""

Decode = Callable[[Arrays, Size], tuple[ArrayLike, ArrayLike]]
"""From the outputs by name and the input's width and height, to N × 4 corners in the input's
pixels and N × classes scores."""


@dataclass(frozen=True)
class Head:
    title: str
    read: Callable[[Arrays, Size], Cells | Boxes | None]
    """Boxes are final. None if the outputs do not have the head's shapes."""
    habit: Habit | None = None
    version: str = ""
    """Of a head that is not the workbench's own."""


_ULTRALYTICS = Habit(UNIT, "rgb", "letterbox")
_OWN = {
    "yolov8": Head("YOLOv8, 9 or 11", grids.yolov8, _ULTRALYTICS),
    "yolov5": Head("YOLOv5 or 7", grids.yolov5, _ULTRALYTICS),
    "yolov5_raw": Head(
        "YOLOv5's anchors, undecoded", partial(grids.anchored, grids.YOLOV5_ANCHORS), _ULTRALYTICS
    ),
    "yolov7_raw": Head(
        "YOLOv7's anchors, undecoded", partial(grids.anchored, grids.YOLOV7_ANCHORS), _ULTRALYTICS
    ),
    "yolox": Head("YOLOX", grids.yolox, Habit(LEVELS, "bgr", "letterbox_top_left")),
    "nanodet": Head("NanoDet", grids.nanodet, Habit(IMAGENET, "bgr")),
    "fastestdet": Head("FastestDet", grids.fastestdet, Habit(UNIT, "bgr")),
    "yunet": Head("YuNet", grids.yunet, Habit(LEVELS, "bgr", "letterbox_top_left")),
    "boxes": Head("boxes with scores", grids.boxes_and_scores),
    SELECTING: Head("the model ends in NMS", selected),
}


def _read_with(decode: Decode, outputs: Arrays, canvas: Size) -> Cells:
    corners, scores = (np.asarray(each, np.float64) for each in decode(outputs, canvas))
    if corners.shape[1:] != (4,) or scores.ndim != 2 or len(scores) != len(corners):
        raise InputError(
            f"A decoder gives corners of N×4 and scores of N×classes, and this one gave "
            f"{shape_text(corners.shape)} and {shape_text(scores.shape)}."
        )
    return Cells(corners, scores)


def _plugged_in(point: EntryPoint) -> Head:
    """It is imported only when it is chosen, so a broken one harms nothing else."""

    def read(outputs: Arrays, canvas: Size) -> Cells:
        try:
            decode = point.load()
        except Exception as error:
            raise InputError(f"The decoder {point.name} cannot be loaded: {error}") from error
        return _read_with(decode, outputs, canvas)

    return Head("from a plug-in", read, version=point.dist.version if point.dist else point.value)


HEADS = {point.name: _plugged_in(point) for point in entry_points(group=ENTRY_POINTS)} | _OWN
DECODER_TITLES = {AUTO: "from the model"} | {name: head.title for name, head in HEADS.items()}


def register_decoder(name: str, decode: Decode) -> None:
    """Make `decode` the setting decoder=`name`, for the rest of this process.

    It takes the outputs by name and the input's (width, height). It returns N × 4 corners (left,
    top, right, bottom) in the input's pixels, and N × classes scores. Suppression is done for it.
    """
    if name == AUTO or name in _OWN:
        raise InputError(f"There is a decoder '{name}' already. Choose another name.")
    HEADS[name] = Head("from a script", partial(_read_with, decode), version=uuid4().hex)
    DECODER_TITLES[name] = HEADS[name].title


@dataclass(frozen=True, eq=False)
class Decoder:
    name: str
    canvas: Size
    tail: Callable[[Arrays], Arrays] = dict
    """Does the work of the nodes that were cut off the model."""

    @property
    def head(self) -> Head:
        if self.name not in HEADS:
            raise unknown_name("decoder", self.name, HEADS)
        return HEADS[self.name]

    @property
    def key(self) -> str:
        return self.name + self.head.version

    def read(self, outputs: Arrays) -> Cells | Boxes:
        outputs = self.tail(outputs)
        with np.errstate(all="ignore"):
            found = self.head.read(outputs, self.canvas)
        if found is None:
            shapes = ", ".join(shape_text(np.shape(each)) for each in outputs.values())
            raise InputError(
                f"decoder is {self.name}, which outputs of {shapes} do not fit, for an input of "
                f"{self.canvas[0]}×{self.canvas[1]}."
            )
        return found

    def candidates(self, outputs: Arrays) -> Boxes:
        return _best_first(self.read(outputs))

    def __call__(self, outputs: Arrays, framing: Framing) -> Boxes:
        boxes = _best_first(found := self.read(outputs))
        boxes = Boxes(framing.corners_on_photo(boxes.corners), boxes.classes, boxes.scores)
        if isinstance(found, Boxes):
            return boxes[:MOST_BOXES]
        return suppressed(boxes, NMS_OVERLAP, MOST_BOXES)


def heads_that_fit(outputs: Arrays, canvas: Size, selects: bool) -> list[str]:
    """By the shapes alone. `selects` says whether the graph chooses among its boxes."""
    with np.errstate(all="ignore"):
        names = (name for name in _OWN if (name == SELECTING) == selects)
        return [name for name in names if _OWN[name].read(outputs, canvas) is not None]


def likely_heads(
    names: Sequence[str], tries: Sequence[Sequence[Arrays]], canvas: Size
) -> list[str]:
    """Those by which the float outputs make most sense. A try is one way to prepare pictures."""

    def sense(name: str, outputs: Sequence[Arrays]) -> tuple[bool, ...]:
        with np.errstate(all="ignore"):
            readings = [_OWN[name].read(each, canvas) for each in outputs]
            found = [each for each in readings if each is not None and _is_sound(each, canvas)]
        if (
            len(found) < len(outputs)
            or (background := np.median([*map(_background, found)])) > _QUIET
        ):
            return ()
        return any((each.scores > CONFIDENT).any() for each in found), bool(background < _SILENT)

    senses = {name: max(sense(name, outputs) for outputs in tries) for name in names}
    return [name for name in names if senses[name] and senses[name] == max(senses.values())]


def _background(found: Cells | Boxes) -> float:
    return float(np.median(found.scores.max(axis=1))) if isinstance(found, Cells) else 0.0


def _is_sound(found: Cells | Boxes, canvas: Size) -> bool:
    """Scores are scores, and boxes have a size and lie at their own cells."""
    if not found.scores.size:
        return True
    sizes = found.corners[:, 2:] - found.corners[:, :2]
    if not (found.scores.min() > -0.01 and found.scores.max() < 1.01 and np.mean(sizes >= 0) > 0.9):
        return False
    if isinstance(found, Boxes):
        return True
    centres = found.corners[:, :2] + sizes / 2
    places = np.divide(canvas, 2) if found.places is None else found.places
    reach = 1 / 2 if found.places is None else 1 / 8
    return bool(np.median(np.abs(centres - places) / canvas) < reach)


def _best_first(found: Cells | Boxes) -> Boxes:
    """A cell stands for its best class."""
    scores = found.scores if isinstance(found, Boxes) else found.scores.max(axis=1, initial=0)
    kept = np.flatnonzero((scores > LEAST_SCORE) & np.isfinite(found.corners).all(axis=1))
    kept = kept[np.argsort(-scores[kept], kind="stable")]
    classes = found.classes[kept] if isinstance(found, Boxes) else found.scores[kept].argmax(axis=1)
    return Boxes(found.corners[kept].astype(np.float64), classes, scores[kept].astype(np.float64))
