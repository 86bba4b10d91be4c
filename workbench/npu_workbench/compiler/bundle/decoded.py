"""A bundle's boxes or masks: as records, as COCO's results, or as PNGs."""

import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from npu_workbench.base.arrays import Arrays
from npu_workbench.base.disk import read_whole, replacing
from npu_workbench.base.errors import InputError, file_access
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.compiler.bundle.folder import replacing_folder, require_empty
from npu_workbench.compiler.bundle.manifest import LARGEST_MANIFEST, Manifest, listed_file
from npu_workbench.data.annotations import DETECTION, UNLABELLED, VOID, Boxes, Mask, Photo
from npu_workbench.data.preprocessing import AUTO, Preprocessing
from npu_workbench.data.readers.boxes import BoxLabels, find_boxes, find_coco
from npu_workbench.data.readers.classes import COCO_CLASSES
from npu_workbench.data.readers.masks import voc_palette
from npu_workbench.data.samples import Samples
from npu_workbench.tasks.catalog import canvas_of, task_of
from npu_workbench.tasks.detection.decoder import Decoder
from npu_workbench.tasks.results import Result
from npu_workbench.tasks.task import first_output

TAIL = "tail.onnx"
"""In the bundle of a detector that is cut before its decode tail, or has integer outputs."""


def decoded(
    folder: Path, manifest: Manifest, steps: Preprocessing, samples: Samples, ran: Iterable[Arrays]
) -> Iterator[Result]:
    """Boxes and masks are in the pixels of each sample's own photo."""
    if steps.task == DETECTION or steps.decoder != AUTO:
        if (canvas := canvas_of(samples)) is None or steps.decoder == AUTO:
            raise InputError("Boxes need a model that takes pictures, and the setting decoder.")
        decoder = Decoder(steps.decoder, canvas.size)
        if TAIL in manifest.files:
            model = read_whole(listed_file(folder, manifest, TAIL), LARGEST_MANIFEST, "a tail")
            decoder = replace(decoder, tail=OnnxSession(model))
        samples = replace(samples, decoder=decoder)
    for index, outputs in enumerate(ran):
        framing = samples.photos[index].framing if samples.photos else None
        yield task_of(first_output(outputs).shape, samples).result(outputs, framing)


def write_coco(
    path: Path, results: Iterable[Result], data: Path, photos: Sequence[Photo], steps: Preprocessing
) -> None:
    """With the ids of the data's own COCO labels, if it has any."""
    with file_access("read", path):
        if path.is_file() and path.stat().st_size and _holds_an_object(path):
            raise InputError(
                f"{path.name} holds no results, and may be labels. Choose another name."
            )
    labels = _coco_labels(data, photos, steps)
    categories = _category_ids(labels, steps.classes)
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as file:
        separator = "["
        for index, boxes in enumerate(results):
            if not isinstance(boxes, Boxes):
                raise InputError(f"{path.name} would hold boxes, but this model is no detector.")
            image = _image_id(photos[index], labels) if photos else index
            sizes = np.hstack([boxes.corners[:, :2], boxes.corners[:, 2:] - boxes.corners[:, :2]])
            for box, number, score in zip(sizes, boxes.classes.tolist(), boxes.scores, strict=True):
                if (category := categories.get(number) if categories else number) is not None:
                    entry = {"image_id": image, "category_id": category}
                    entry |= {"bbox": box.round(3).tolist(), "score": round(float(score), 7)}
                    file.write(f"{separator}\n{json.dumps(entry)}")
                    separator = ","
        file.write("[]\n" if separator == "[" else "\n]\n")


def write_masks(
    folder: Path, results: Iterable[Result], data: Path, photos: Sequence[Photo]
) -> None:
    """Palette PNGs under the photos' names, in Pascal VOC's colours."""
    require_empty(folder)
    top = data if data.is_dir() else data.parent
    with replacing_folder(folder.resolve()) as draft:
        for index, mask in enumerate(results):
            assert isinstance(mask, Mask)
            name = photos[index].path.relative_to(top) if photos else Path(str(index))
            if (file := draft / name.with_suffix(".png")).exists():
                raise InputError(f"Two photos would both have the mask {file.name}. Rename one.")
            file.parent.mkdir(parents=True, exist_ok=True)
            _as_image(mask).save(file)


def _as_image(mask: Mask) -> Image.Image:
    classes = np.where(mask.classes == UNLABELLED, VOID, mask.classes)
    if classes.max() > VOID:
        return Image.fromarray(classes.astype(np.uint16))
    image = Image.fromarray(classes.astype(np.uint8))
    image.putpalette(voc_palette().tobytes())
    return image


def _holds_an_object(path: Path) -> bool:
    with path.open("rb") as file:
        return b"[" not in file.read(64).partition(b"{")[0]


def _coco_labels(data: Path, photos: Sequence[Photo], steps: Preprocessing) -> BoxLabels | None:
    if not photos:
        return None
    with suppress(InputError):  # The bundle's setting may be about other data.
        if steps.labels.lower().endswith(".json") and (
            own := find_boxes(data, photos, steps.labels)
        ):
            return own
    return find_coco(data, photos)


def _category_ids(labels: BoxLabels | None, classes: Sequence[str]) -> dict[int, int]:
    """By the model's numbers. Empty if those are to stand."""
    if labels and classes:
        pairs = zip(labels.numbers_in(classes), labels.category_ids, strict=True)
        return {number: id for number, id in pairs if number >= 0}
    if labels:
        return dict(enumerate(labels.category_ids))
    return dict(enumerate(COCO_CLASSES)) if [*classes] == [*COCO_CLASSES.values()] else {}


def _image_id(photo: Photo, labels: BoxLabels | None) -> int | str:
    stem = photo.path.stem
    usual = int(stem) if stem.isdecimal() else stem
    return labels.image_ids.get(photo.path, usual) if labels else usual
