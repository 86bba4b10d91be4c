"""Detectors and segmenters, from a model and photos to boxes and masks."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from PIL import Image

import npu_workbench
from npu_workbench.analysis.accuracy.score import Split, measure_accuracy
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.annotations import Boxes
from npu_workbench.data.readers.boxes import find_boxes
from npu_workbench.project.sources import open_source
from npu_workbench.tasks.detection import decoder
from npu_workbench.tasks.detection.precision import match, mean_precisions
from npu_workbench_resources import EXAMPLES

DATA = "--calibration calibration --evaluation evaluation --set refine=false"
SET_UP = f"{DATA} --set scale=1/255 --set resize=letterbox --set channel_order=rgb"
FLOAT_MAP = pytest.approx(80.4, abs=0.3)


@pytest.fixture
def detector(here):
    shutil.copytree(EXAMPLES / "detector", here, dirs_exist_ok=True)
    Path("detector.onnx").rename("model.onnx")


def edit_model(change):
    change(model := onnx.load("model.onnx"))
    onnx.save(model, "model.onnx")


def edit_labels(change):
    change(labels := json.loads(Path("evaluation.json").read_bytes()))
    Path("evaluation.json").write_text(json.dumps(labels))


def in_float(record):
    return record["metrics"][0]["float_model"]


def map_of(results):
    """Of COCO's results, against the example's labels."""
    photos = Pipeline(open_source("example:detector", None)).evaluation.photos
    labels, matches = find_boxes(photos[0].path.parent, photos, ""), []
    for path, objects in labels.objects.items():
        own = [each for each in results if each["image_id"] == labels.image_ids[path]]
        corners = np.array([np.add(each["bbox"], [0, 0, *each["bbox"][:2]]) for each in own])
        classes, scores = (
            np.array([each[key] for each in own]) for key in ("category_id", "score")
        )
        matches.append(match(Boxes(corners, classes - 1, scores), objects))
    return 100 * mean_precisions(matches)[0]


def test_the_labels_tell_how_pictures_go_in(detector, evaluated):
    def to_bgr(model):
        first = model.graph.initializer[0]
        first.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(first)[:, ::-1], first.name))

    edit_model(to_bgr)
    record = evaluated(f"{DATA} --set classes=apple,lemon,lime --set resize=letterbox")
    assert "Pictures go in as BGR, 0 to 1, letterbox" in record["notices"][0]
    assert in_float(record) == FLOAT_MAP
    assert {each["name"] for each in record["by_class"]["classes"]} == {"apple", "lemon", "lime"}


def test_a_better_preprocessing_than_the_users_is_offered(detector, evaluated):
    notices = " ".join(evaluated(SET_UP.replace("1/255", "1/127.5 --set mean=127.5"))["notices"])
    assert (
        "With scale=1/255 channel_order=rgb resize=letterbox, the float model has an mAP of 80"
        in notices
    )


def test_without_labels_the_range_is_asked_and_float_is_the_truth(detector, typed, evaluated):
    asked = typed(f"evaluate model.onnx --target am67a {DATA} --set labels=none", status=2)
    assert "As is usual for its head: RGB, 0 to 1, letterbox" in asked.stderr
    record = evaluated(f"{SET_UP} --set labels=none")
    assert (record["metrics"][0]["key"], in_float(record)) == ("map", None)
    assert record["map"] > 90
    assert record["boxes_kept"] > 95


def test_without_labels_pictures_go_in_as_is_usual_for_the_head(detector, evaluated):
    found = evaluated(f"{DATA} --set labels=none --set scale=1/255")
    stated = evaluated(f"{DATA} --set labels=none --set scale=1/255 --set resize=letterbox")
    assert "Pictures go in with resize=letterbox, as is usual for such a head." in found["notices"]
    assert found["metrics"] == stated["metrics"]


def test_an_ultralytics_export_needs_no_setting(detector, evaluated):
    notes = {
        "author": "Ultralytics",
        "task": "detect",
        "names": "{0: 'apple', 1: 'lemon', 2: 'lime'}",
    }
    edit_model(lambda model: helper.set_model_props(model, notes))
    edit_labels(lambda labels: labels["categories"].append({"id": 0, "name": "fruit"}))
    assert in_float(evaluated(DATA)) == FLOAT_MAP


def test_a_parent_category_does_not_shift_the_classes(detector, evaluated):
    edit_labels(lambda labels: labels["categories"].append({"id": 0, "name": "fruit"}))
    assert in_float(evaluated(SET_UP)) == FLOAT_MAP


def test_an_unusual_order_of_classes_is_asked_about(detector, typed, evaluated):
    def shuffle(labels):
        for each in labels["categories"] + labels["annotations"]:
            key = "category_id" if "bbox" in each else "id"
            each[key] = each[key] % 3 + 1
        labels["categories"][0]["name"] = "red apple"

    edit_labels(shuffle)
    asked = typed(f"evaluate model.onnx --target am67a {SET_UP}", status=2).stderr
    assert '--set "classes=red apple,lemon,lime"' in asked


def test_a_cut_detector_is_still_scored_and_run_writes_its_boxes(detector, typed):
    source = f"model.onnx --target enpu-v6 {SET_UP}"
    cut = "cut_outputs=boxes8_out,boxes16_out,classes8_out,classes16_out"
    typed(f"compile {source} --set {cut} --set generate_c=never -o b")
    lead = json.loads(Path("b/manifest.json").read_bytes())["accuracy"]["metrics"][0]
    assert lead["quantized"] > 78
    typed("run b --input evaluation -o boxes.json")
    assert map_of(json.loads(Path("boxes.json").read_bytes())) == pytest.approx(
        lead["quantized"], abs=0.01
    )
    assert "may be labels" in typed("run b --input evaluation -o evaluation.json", status=2).stderr
    assert len(npu_workbench.decode("b", "evaluation/e01.jpg")[0]) > 0


def test_a_detector_that_quantizing_kills_fails(detector, typed):
    def enlarge(model):
        (strides,) = (each for each in model.graph.initializer if each.name == "boxes_constant")
        values = numpy_helper.to_array(strides).copy()
        values[:, -1] *= 20  # One far cell widens the output's range, as a large input does.
        strides.CopyFrom(numpy_helper.from_array(values, strides.name))

    edit_model(enlarge)
    source = f"evaluate model.onnx {SET_UP} --no-layers --target"
    printed = typed(f"{source} enpu-v6", status=1).stdout
    assert re.search("mAP falls from 80.* cut_outputs=boxes8_out,", printed)
    typed(f"{source} cortex-m4 --limit map=75")


def test_a_model_that_ends_in_nms_is_scored(detector, evaluated):
    def select(model):
        constants = {
            "zero": [0],
            "four": [4],
            "end": [7],
            "one": [1],
            "most": [50],
            "two": 2,
            "kind": 1,
        }
        constants |= {"overlap": np.float32([0.65]), "least": np.float32([0.01])}
        model.graph.initializer.extend(
            numpy_helper.from_array(np.array(v), k) for k, v in constants.items()
        )
        model.graph.node.extend(
            helper.make_node(op, inputs.split(), [output], **attributes)
            for op, inputs, output, attributes in (
                ("Transpose", "boxes", "turned", {"perm": (0, 2, 1)}),
                (
                    "NonMaxSuppression",
                    "turned scores most overlap least",
                    "picks",
                    {"center_point_box": 1},
                ),
                ("Gather", "picks two", "cell", {"axis": 1}),
                ("Gather", "picks kind", "labels", {"axis": 1}),
                ("GatherND", "scores picks", "confidences", {}),
                ("Gather", "turned cell", "chosen", {"axis": 1}),
                ("MatMul", "chosen to_corners", "corners", {}),
            )
        )
        to_corners = np.float32([[1, 0, 1, 0], [0, 1, 0, 1], [-0.5, 0, 0.5, 0], [0, -0.5, 0, 0.5]])
        model.graph.initializer.append(numpy_helper.from_array(to_corners, "to_corners"))
        del model.graph.output[:]
        model.graph.output.extend(
            onnx.ValueInfoProto(name=n) for n in ("corners", "labels", "confidences")
        )

    edit_model(select)
    record = evaluated(f"{SET_UP} --target am67a")
    assert in_float(record) == pytest.approx(80.4, abs=1)
    assert record["map"] > 78


def test_a_script_brings_its_own_decoder(detector, monkeypatch):
    def decode(outputs, size):
        x, y, width, height, *scores = outputs["detections"][0]
        corners = np.column_stack([x - width / 2, y - height / 2, x + width / 2, y + height / 2])
        return corners, np.transpose(scores)

    for table in (decoder.HEADS, decoder.DECODER_TITLES):
        monkeypatch.setitem(table, "mine", None)  # so that it is taken out again
    npu_workbench.register_decoder("mine", decode)
    project = npu_workbench.open("example:detector", settings={"decoder": "mine"})
    assert Pipeline(project).accuracy.metrics[0].float_model == FLOAT_MAP


def test_a_segmenter_is_scored_on_png_masks_and_writes_its_own(here, typed):
    stored = np.load(EXAMPLES / "segmenter" / "evaluation.npz")
    for folder in ("images", "masks"):
        Path(folder).mkdir()
    for at, (photo, classes) in enumerate(
        zip(stored["image"], stored["targets"].argmax(1), strict=True)
    ):
        for path, pixels in (
            (f"images/{at}.png", photo.transpose(1, 2, 0)),
            (f"masks/{at}.png", classes),
        ):
            Image.fromarray(pixels.astype(np.uint8)).resize(
                (128, 192), Image.Resampling.NEAREST
            ).save(path)
    shutil.copy(EXAMPLES / "segmenter" / "segmenter.onnx", "model.onnx")
    typed("compile model.onnx --target cortex-m4 --calibration images --set generate_c=never -o b")
    lead = json.loads(Path("b/manifest.json").read_bytes())["accuracy"]["metrics"][0]
    assert lead["key"] == "miou"
    assert lead["float_model"] > 90
    typed("run b --input images -o out")
    found, truth = (np.array(Image.open(f"{folder}/3.png")) for folder in ("out", "masks"))
    assert np.mean(found == truth) > 0.95
    assert "not empty" in typed("run b --input images -o masks", status=2).stderr


def test_arrays_calibrate_beside_labelled_photos(detector, evaluated):
    np.save("frames.npy", Pipeline(open_source("example:detector", None)).calibration.rows["image"])
    record = evaluated(
        "--calibration frames.npy --evaluation evaluation --set labels=evaluation.json"
    )
    assert in_float(record) == FLOAT_MAP


def test_integer_outputs_are_decoded_in_their_real_units(detector):
    def quantize_outputs(model):
        for name, values in (("step", np.float32(0.2)), ("zero", np.int8(0))):
            model.graph.initializer.append(numpy_helper.from_array(values, name))
        heads = [f"{kind}{stride}_out" for kind in ("boxes", "classes") for stride in (8, 16)]
        del model.graph.output[:]
        for head in heads:
            model.graph.node.append(
                helper.make_node("QuantizeLinear", [head, "step", "zero"], [f"{head}_q"])
            )
            model.graph.output.append(onnx.ValueInfoProto(name=f"{head}_q"))

    edit_model(quantize_outputs)
    samples = Pipeline(
        npu_workbench.open("model.onnx", target="am67a", evaluation="evaluation")
    ).evaluation
    session = OnnxSession(Path("model.onnx").read_bytes())
    outputs = [session({"image": row[None]}) for row in samples.rows["image"]]
    assert (
        measure_accuracy(zip(outputs, outputs, strict=True), samples, Split()).metrics[0].quantized
        > 77
    )
