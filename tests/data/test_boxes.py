"""Boxes and masks as people have them, and the way between a photo and the input."""

import json

import numpy as np
import pytest
from PIL import Image

from npu_workbench.base.errors import InputError
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.data.readers.boxes import find_boxes
from npu_workbench.data.readers.files import read_samples
from npu_workbench.data.readers.masks import find_masks
from npu_workbench.model.graph import Tensor

PORTS = [Tensor("x", "float32", (1, 3, 20, 20))]
CORNERS = [10, 5, 30, 15]
YOLO = "1 0.5 0.5 0.5 0.5\n"
VOC = (
    "<annotation><size><width>40</width><height>20</height></size><object><name>dog</name>"
    "<part><name>head</name><bndbox><xmin>1</xmin></bndbox></part>"
    "<bndbox><xmin>11</xmin><ymin>6</ymin><xmax>30</xmax><ymax>15</ymax></bndbox></object></annotation>"
)


def coco(scale=1, name="a.jpg"):
    box = {"image_id": 7, "category_id": 18, "bbox": [scale * n for n in (10, 5, 20, 10)]}
    image = {"id": 7, "file_name": name, "width": 40 * scale, "height": 20 * scale}
    categories = [{"id": 18, "name": "dog"}, {"id": 17, "name": "cat"}]
    return json.dumps({"images": [image], "annotations": [box], "categories": categories})


@pytest.fixture
def data_set(tmp_path):
    def write(photo, files):
        for name, content in {photo: Image.new("RGB", (40, 20)), **files}.items():
            (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Image.Image):
                content.save(path)
            else:
                path.write_bytes(content.encode() if isinstance(content, str) else content)
        folder = (tmp_path / photo).parent
        return folder, read_samples(folder, PORTS, is_labelled=False).photos

    return write


@pytest.mark.parametrize(
    ("photo", "files", "setting"),
    [
        ("images/val/a.jpg", {"labels/val/a.txt": YOLO, "data.yaml": "names: [cat, dog]"}, ""),
        ("val/images/a.jpg", {"val/labels/a.txt": YOLO, "set.yml": "names: [cat, dog]"}, "set.yml"),
        ("all/a.jpg", {"all/a.txt": YOLO.encode("utf-16"), "all/classes.txt": "cat\r\ndog"}, ""),
        (
            "all/a.jpg",
            {"all/a.txt": "\ufeff1 .25 .25 .75 .3 .5 .75\r\n\r\n", "classes.txt": "cat\ndog"},
            "",
        ),
        ("JPEGImages/a.jpg", {"Annotations/a.xml": VOC}, ""),
        ("all/a.jpg", {"mine/a.xml": '<?xml version="1.0" encoding="utf-8"?>' + VOC}, "mine"),
        ("val2017/a.jpg", {"annotations/instances_val2017.json": coco(), "x.json": "[]"}, ""),
        ("all/a.jpg", {"all/_annotations.coco.json": coco(name="C:\\set\\a.jpg")}, ""),
        ("all/a.jpg", {"notes/large.json": coco(scale=4)}, "notes/large.json"),
    ],
)
def test_labels_are_found_and_give_the_same_box(data_set, photo, files, setting):
    labels = find_boxes(*data_set(photo, files), setting)
    ((boxes,),) = [[each.boxes] for each in labels.objects.values()]
    np.testing.assert_allclose(boxes.corners, [CORNERS])
    assert labels.names[boxes.classes[0]] == "dog"


def test_a_photo_without_yolo_text_has_no_objects(data_set):
    folder, photos = data_set(
        "images/a.jpg", {"images/b.jpg": Image.new("L", (9, 9)), "labels/a.txt": YOLO}
    )
    assert [len(each.boxes) for each in find_boxes(folder, photos, "").objects.values()] == [1, 0]


def test_classes_are_matched_by_name(data_set):
    labels = find_boxes(*data_set("all/a.jpg", {"all/set.json": coco()}), "")
    assert labels.numbers_in(["bird", "Dog", "Cat"]) == [2, 1]
    assert labels.numbers_in(["kitten", "dog"]) == [0, 1]
    assert labels.numbers_in(["dog"]) == [-1, 0]


@pytest.mark.parametrize(
    ("files", "setting", "message"),
    [
        ({"labels/a.txt": "\n1 20 10 20 10"}, "", "a.txt, line 2 is in pixels"),
        ({"labels/a.txt": "dog 0.5 0.5 0.5 0.5"}, "", "a.txt, line 1 is not YOLO's"),
        ({"labels/a.txt": "1 nan 0.5 0.5 0.5"}, "", "NaN"),
        ({"labels/a.txt": "2 .5 .5 .5 .5", "classes.txt": "cat\ndog"}, "", "only 2 classes"),
        ({"labels/a.xml": VOC[:-5]}, "", "a.xml is not Pascal VOC's"),
        ({"set.json": "[]"}, "set.json", "set.json is not COCO's"),
        ({}, "set.json", "neither in nor beside"),
    ],
)
def test_faulty_labels_are_named(data_set, files, setting, message):
    with pytest.raises(InputError, match=message):
        find_boxes(*data_set("images/a.jpg", files), setting)


def mask(*values, palette=None):
    image = Image.fromarray(np.array([values], np.uint8))
    if palette:
        image.putpalette(palette)
    return image


@pytest.mark.parametrize(
    ("image", "has_two_classes", "expected"),
    [
        (mask(0, 2, 255, palette=[9] * 768), False, [0, 2, -1]),
        (mask(0, 2, 255).convert("RGB"), False, [0, 2, -1]),
        (mask((0, 0, 0), (0, 128, 0), (224, 224, 192)), False, [0, 2, -1]),
        (mask(0, 1, 255), True, [0, 1, -1]),
        (mask(0, 250, 255), True, [0, 1, 1]),
        (mask(0, 255).convert("1"), True, [0, 1]),
    ],
)
def test_masks_give_their_classes(data_set, image, has_two_classes, expected):
    folder, photos = data_set("images/a.jpg", {"masks/a.png": image})
    labels = find_masks(folder, photos, "", has_two_classes)
    assert labels.attached(photos[0]).mask().classes.tolist() == [expected]
    assert len(read_samples(folder.parent, PORTS)) == 1


@pytest.mark.parametrize("resize", ["stretch", "crop", "pad", "letterbox", "letterbox_top_left"])
@pytest.mark.parametrize("is_turned", [False, True])
def test_what_the_model_sees_leads_back_to_the_photo(tmp_path, resize, is_turned):
    photo, tags = Image.new("L", (80, 40)), Image.Exif()
    photo.paste(255, (28, 8, 48, 32))
    tags[274] = 6 if is_turned else 1
    photo.rotate(90 * is_turned, expand=True).save(tmp_path / "a.png", exif=tags)
    samples = read_samples(tmp_path, PORTS, Preprocessing(resize=resize, interpolation="nearest"))
    seen, framing = samples.rows["x"][0][0], samples.photos[0].framing
    rows, columns = np.nonzero(seen == 255)
    corners = np.array([[columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]])
    np.testing.assert_allclose(framing.corners_on_photo(corners), [[28, 8, 48, 32]])
    np.testing.assert_array_equal(
        framing.mask_on_photo(seen == 255).classes == 1, np.array(photo) > 0
    )
    assert seen[-1, -1] == (114 if resize.startswith("letterbox") else 0)


def test_an_int8_input_takes_levels_less_128(tmp_path):
    Image.new("L", (4, 4), 200).save(tmp_path / "a.png")
    assert read_samples(tmp_path, [Tensor("x", "int8", (1, 5, 5, 1))]).rows["x"][0].max() == 72
