"""Labelled boxes: COCO JSON, YOLO text and Pascal VOC XML."""

import hashlib
import re
import xml.etree.ElementTree as ET
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec import Struct

from npu_workbench.base.arrays import Array
from npu_workbench.base.disk import read_text
from npu_workbench.base.errors import InputError
from npu_workbench.data.annotations import Boxes, Objects, Photo, Size
from npu_workbench.data.readers.classes import classes_beside, classes_in
from npu_workbench.data.readers.label_folders import (
    files_by_photo,
    home_of,
    places_of,
    required_labels,
    usual_folders,
)

LARGEST_ANNOTATIONS = 2**29
"""Bytes of one file."""
_MOST_SHARE = 1.5
"""YOLO's coordinates are shares of the photo, and a box may stick out a little."""
_HIGHEST_CLASS = 100_000


class _Labelled(NamedTuple):
    corners: Sequence[float]
    number: int
    is_ignored: bool = False
    is_crowd: bool = False


@dataclass(frozen=True, eq=False)
class BoxLabels:
    source: Path
    objects: dict[Path, Objects]
    """By their photos, with classes that count along `names`."""
    names: tuple[str, ...]
    """Empty where the labels are bare numbers."""
    category_ids: tuple[int, ...] = ()
    image_ids: dict[Path, int | str] = field(default_factory=dict)

    def numbers_in(self, classes: Sequence[str]) -> list[int]:
        """The model's number for each name, or −1. A name may be spelled in another way."""
        own, known = list(map(folded, self.names)), list(map(folded, classes))

        def number_of(at: int, name: str) -> int:
            if name in known:
                return known.index(name)
            return at if len(own) == len(known) and known[at] not in own else -1

        return [number_of(at, name) for at, name in enumerate(own)]

    def attached(self, photo: Photo, numbers: Sequence[int] = ()) -> Photo:
        """`numbers` renumbers the classes. Boxes of a class that becomes −1 are left out."""
        if (objects := self.objects.get(photo.path)) is None:
            return photo
        boxes = objects.boxes
        classes = np.array(numbers, np.int64)[boxes.classes] if numbers else boxes.classes
        is_known = classes >= 0
        kept = Boxes(boxes.corners, classes, boxes.scores)[is_known]
        objects = Objects(kept, objects.is_ignored[is_known], objects.is_crowd[is_known])
        arrays = (kept.corners, kept.classes, objects.is_ignored, objects.is_crowd)
        digest = hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()
        return replace(photo, objects=objects, label_digest=digest)


def find_boxes(data: Path, photos: Sequence[Photo], name: str) -> BoxLabels | None:
    """Where `name` says, or else in a usual place. None if they are about none of the photos."""
    named = required_labels(data, name) if name else None
    if named and named.suffix.lower() == ".json":
        return _coco(named, photos)
    if named and named.is_file() and named.suffix.lower() not in (".yaml", ".yml"):
        raise InputError(
            f"labels is '{name}', but a detector's labels are COCO JSON, a data.yaml, or a folder "
            "of YOLO text or VOC XML."
        )
    names = named if named and named.is_file() else None
    for folder in [named] if named and not names else usual_folders(data):
        if found := _yolo(folder, photos, names) or _voc(folder, photos):
            return found
    return None if names else find_coco(named or data, photos)


def find_coco(data: Path, photos: Sequence[Photo]) -> BoxLabels | None:
    """Of the JSON files around the data, the likeliest that has boxes for these photos."""
    folders = list(usual_folders(data))
    files = [file for folder in (*folders, folders[0].parent) for file in folder.glob("*.json")]
    split = folders[0].name
    for file in sorted(files, key=lambda f: (split not in f.stem, "keypoints" in f.stem, f)):
        with suppress(InputError):
            if found := _coco(file, photos):
                return found
    return None


def folded(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name).casefold()


class _Image(Struct):
    id: int | str
    file_name: str
    width: float = 0
    height: float = 0


class _Category(Struct):
    id: int
    name: str | int


class _Annotation(Struct, gc=False):
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]
    iscrowd: bool = False


class _Coco(Struct):
    images: list[_Image]
    annotations: list[_Annotation]
    categories: list[_Category]


def _coco(path: Path, photos: Sequence[Photo]) -> BoxLabels | None:
    try:
        coco = msgspec.json.decode(_text(path), type=_Coco, strict=False)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path.name} is not COCO's JSON of labelled boxes: {error}.") from error
    categories = sorted(coco.categories, key=lambda each: each.id)
    numbers = {category.id: number for number, category in enumerate(categories)}
    listed = [PureWindowsPath(image.file_name) for image in coco.images]
    places = places_of(
        [(photo.path.parent.name, photo.path.stem) for photo in photos],
        [(file.parent.name, file.stem) for file in listed],
    )
    images = {photos[at]: coco.images[place] for at, place in places.items()}
    rows: dict[str, list[_Labelled]] = {str(image.id): [] for image in images.values()}
    for each in (each for each in coco.annotations if str(each.image_id) in rows):
        if each.category_id not in numbers:
            raise InputError(
                f"{path.name} uses category {each.category_id}, which it does not list."
            )
        left, top, width, height = each.bbox
        corners = (left, top, left + width, top + height)
        box = _Labelled(corners, numbers[each.category_id], is_crowd=each.iscrowd)
        rows[str(each.image_id)].append(box)
    objects = {
        photo.path: _objects(rows[str(image.id)], _scale(photo, image.width, image.height), path)
        for photo, image in images.items()
    }
    names = tuple(str(category.name) for category in categories)
    ids = {photo.path: image.id for photo, image in images.items()}
    return BoxLabels(path, objects, names, tuple(numbers), ids) if objects else None


def _yolo(folder: Path, photos: Sequence[Photo], listing: Path | None) -> BoxLabels | None:
    """A photo without a file has no objects."""
    if not (files := files_by_photo(folder, ".txt", [photo.path for photo in photos])):
        return None
    listing = listing or classes_beside(folder)
    names = tuple(classes_in(listing.name, [listing.parent])) if listing else ()
    has_keypoints = listing is not None and "kpt_shape" in _text(listing)
    objects = {}
    for photo in photos:
        file = files.get(photo.path)
        rows = list(_yolo_rows(file, len(names), has_keypoints)) if file else []
        objects[photo.path] = _objects(rows, photo.framing.photo, file or folder)
    return BoxLabels(home_of(files), objects, names)


def _yolo_rows(file: Path, classes: int, has_keypoints: bool) -> Iterator[_Labelled]:
    for line, text in enumerate(_text(file).splitlines(), start=1):
        if not text.partition("#")[0].strip():
            continue
        place = f"{file.name}, line {line}"
        try:
            number, *values = map(float, text.partition("#")[0].split())
        except ValueError:
            values = []
        if len(values) < 4 or not (number.is_integer() and 0 <= number < _HIGHEST_CLASS):
            raise InputError(f"{place} is not YOLO's 'class x y width height'.")
        if classes and number >= classes:
            raise InputError(
                f"{place} has class {number:g}, but only {classes} classes have names."
            )
        if max(values[:4]) > _MOST_SHARE:
            raise InputError(f"{place} is in pixels, but YOLO's labels are shares of the photo.")
        if len(values) > 4 and len(values) % 2 == 0 and not has_keypoints:
            outline = np.reshape(values, (-1, 2))
            yield _Labelled([*outline.min(axis=0), *outline.max(axis=0)], int(number))
        else:
            x, y, width, height = values[:4]
            yield _Labelled(
                [x - width / 2, y - height / 2, x + width / 2, y + height / 2], int(number)
            )


def _voc(folder: Path, photos: Sequence[Photo]) -> BoxLabels | None:
    if not (files := files_by_photo(folder, ".xml", [photo.path for photo in photos])):
        return None
    pages = {photo: _voc_page(files[photo.path]) for photo in photos if photo.path in files}
    everything = [box for _, boxes in pages.values() for box in boxes]
    names = sorted({name for name, _ in everything})
    if listing := classes_beside(folder):
        listed = classes_in(listing.name, [listing.parent])
        names = listed if set(names) <= set(listed) else names
    # VOC counts pixels from 1 and includes both ends. Tools that count from 0 give themselves away.
    first = 1 if all(min(box.corners[:2]) >= 1 for _, box in everything) else 0
    objects = {}
    for photo, (size, boxes) in pages.items():
        rows = [
            box._replace(
                corners=np.subtract(box.corners, (first, first, 0, 0)).tolist(),
                number=names.index(name),
            )
            for name, box in boxes
        ]
        objects[photo.path] = _objects(rows, _scale(photo, *size), files[photo.path])
    return BoxLabels(home_of(files), objects, tuple(names))


def _voc_page(file: Path) -> tuple[list[float], list[tuple[str, _Labelled]]]:
    try:
        page = ET.fromstring(_text(file).lstrip())
        size = [float(page.findtext(f"size/{side}") or 0) for side in ("width", "height")]
        boxes = []
        for each in page.findall("object"):
            ends = (each.findtext(f"bndbox/{end}", "") for end in ("xmin", "ymin", "xmax", "ymax"))
            is_difficult = each.findtext("difficult", "").strip().lower() in ("1", "true")
            box = _Labelled(list(map(float, ends)), 0, is_difficult)
            boxes.append((each.findtext("name", "").strip(), box))
    except (ET.ParseError, ValueError) as error:
        raise InputError(
            f"{file.name} is not Pascal VOC's XML with a box for each object: {error}."
        ) from error
    return size, boxes


def _text(path: Path) -> str:
    return read_text(path, LARGEST_ANNOTATIONS, "a file of labelled boxes")


def _scale(photo: Photo, width: float, height: float) -> tuple[float, float]:
    """Photos are often made smaller after they were labelled."""
    own = photo.framing.photo
    is_turned = (height, width) == own
    return (1, 1) if is_turned or min(width, height) <= 0 else (own[0] / width, own[1] / height)


def _objects(rows: Sequence[_Labelled], scale: tuple[float, float] | Size, file: Path) -> Objects:
    def column(name: str, kind: type) -> Array:
        return np.array([getattr(row, name) for row in rows], kind)

    corners = column("corners", float).reshape(-1, 4) * np.tile(scale, 2)
    if not np.isfinite(corners).all():
        raise InputError(f"{file.name} has a box with NaN or infinity in it.")
    ends = np.sort(corners.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    boxes = Boxes(ends, column("number", np.int64), np.ones(len(rows)))
    return Objects(boxes, column("is_ignored", bool), column("is_crowd", bool))
