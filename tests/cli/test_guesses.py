"""A guess that can change a result is checked against the data, or asked."""

import json
import re
from pathlib import Path

import numpy as np
import onnx
import pytest
import soundfile
from PIL import Image

from tests.support.nets import Net, linear

COMPILE = "compile model.onnx --target cortex-m4 --set generate_c=never -o b"
TRAIN = "train model.onnx --target f28p55x --epochs 1 -o b"
NAMES = np.array(["normal", "bearing", "imbalance"])


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def sensor(here, random):
    """Samples of a three-class model, and its answers."""
    weights, rows = random.normal(size=(8, 3)), random.normal(size=(150, 8)).astype(np.float32)
    linear([1, 8], weights).save(here)
    return rows, (rows @ weights).argmax(axis=1)


def save_folders(folder, rows, names):
    for name in set(names):
        Path(folder, name).mkdir(parents=True)
        np.save(Path(folder, name, "x.npy"), rows[names == name])


def save_pictures(folder, pictures):
    Path(folder).mkdir()
    for number, pixels in enumerate(pictures):
        Image.fromarray(pixels).save(f"{folder}/{number}.png")


def first_answer(result):
    return re.search(r"--set .*", result.stderr)[0]


@pytest.mark.parametrize("command", [COMPILE, TRAIN])
def test_words_that_sort_into_another_order_are_refused_with_the_right_one(
    typed, evaluated, sensor, command
):
    rows, answers = sensor
    table = np.column_stack([rows.astype(str), NAMES[answers]])
    np.savetxt("data.csv", table, "%s", ",", header="a,b,c,d,e,f,g,h,label", comments="")
    remedy = first_answer(typed(f"{command} --calibration data.csv", status=2))
    assert remedy == "--set classes=normal,bearing,imbalance"
    assert not Path("b").exists()
    assert evaluated(f"--calibration data.csv {remedy}")["top1"] > 90


def test_folders_that_are_no_classes_are_neither_scored_nor_trained_on(typed, evaluated, sensor):
    rows, _ = sensor
    save_folders("days", rows, np.repeat(["2026-03-01", "2026-03-02"], 75))
    assert "top1" not in evaluated("--calibration days")
    remedy = first_answer(typed(f"{TRAIN} --calibration days", status=2))
    assert "It learnt from the float model" in typed(f"{TRAIN} --calibration days {remedy}").stdout


def test_folders_numbered_from_one_are_not_taken_for_the_outputs_numbers(typed, sensor):
    rows, answers = sensor
    save_folders("data", rows, (answers + 1).astype(str))
    assert first_answer(typed(f"{COMPILE} --calibration data", status=2)) == "--set classes=1,2,3"


def test_evaluation_data_that_lacks_a_class_keeps_the_numbering(typed, evaluated, sensor):
    rows, answers = sensor
    names = np.array(["idle", "run", "walk"])[answers]
    save_folders("all", rows, names)
    save_folders("two", rows[answers > 0], names[answers > 0])
    assert evaluated("--calibration all --evaluation two")["top1"] > 95
    typed(f"{COMPILE} --calibration all")
    manifest = json.loads(Path("b/manifest.json").read_bytes())
    assert manifest["data"]["classes"] == ["idle", "run", "walk"]

    np.save("bare.npy", rows)
    refusal = typed(f"{COMPILE} --calibration bare.npy --evaluation two", status=2)
    assert first_answer(refusal) == "--set classes=class0,run,walk"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("classes.txt", "normal\r\nbearing\r\nimbalance\r\n"),
        ("numbered.csv", "index,name\n0,normal\n1,bearing\n2,imbalance\n"),
        ("config.json", '{"id2label": {"1": "bearing", "0": "normal", "2": "imbalance"}}'),
        ("data.yaml", "path: x\nnames: [normal, bearing, imbalance]\n"),
    ],
)
def test_classes_come_from_a_file(evaluated, sensor, name, text):
    rows, answers = sensor
    save_folders("data", rows, NAMES[answers])
    Path(name).write_bytes(text.encode("utf-8-sig"))
    assert evaluated(f"--calibration data --set classes={name}")["top1"] > 90


@pytest.mark.parametrize("names", [("anomaly", "normal"), ("worn", "new")])
def test_an_anomaly_detector_scores_alike_however_its_classes_sort(here, evaluated, random, names):
    linear([1, 8], np.diag([1, 1, 1, 1, 0, 0, 0, 0])).save(here)
    rows = random.normal(size=(100, 8)).astype(np.float32)
    rows[50:, 4:] *= 0.05
    save_folders("data", rows, np.repeat(names, 50))
    assert evaluated("--calibration data")["auc"] > 0.95


@pytest.fixture
def pictures(here, random):
    """Of a model that tells their brightest row only if they run from -1 to 1."""
    pixels = random.integers(0, 256, (120, 4, 4), dtype=np.uint8)
    weights = np.repeat(np.diag([1.0, 2, 4, 8]), 4, axis=0)
    linear([1, 1, 4, 4], weights).save(here)
    save_pictures("pictures", pixels)
    return pixels, ((pixels.reshape(-1, 16) / 127.5 - 1) @ weights).argmax(axis=1)


def test_pictures_of_an_unknown_range_get_a_question_whose_answers_work(typed, pictures):
    refusal = typed(f"{COMPILE} --calibration pictures", status=2)
    choices = re.findall(r"--set .*", refusal.stderr)
    assert choices == ["--set scale=1", "--set scale=1/255", "--set mean=127.5 --set scale=1/127.5"]
    for choice in choices:
        typed(f"{COMPILE} --calibration pictures {choice}")


def test_the_labels_tell_the_range_and_the_bundle_keeps_it(typed, answers, pictures):
    _, labels = pictures
    np.save("pictures_labels.npy", labels)
    assert "Pixels go in as −1 to 1" in typed(f"{COMPILE} --calibration pictures").stderr
    assert np.mean(answers("pictures").argmax(axis=1) == labels) > 0.95


def test_the_metadata_tells_the_range(typed, answers, pictures):
    model = onnx.load("model.onnx")
    onnx.helper.set_model_props(model, {"Image.NominalPixelRange": "Normalized_1_1"})
    onnx.save(model, "model.onnx")
    typed(f"{COMPILE} --calibration pictures")
    assert np.mean(answers("pictures").argmax(axis=1) == pictures[1]) > 0.95


def test_a_bundle_of_arrays_takes_pictures_in_the_range_that_they_spanned(typed, answers, pictures):
    pixels, labels = pictures
    np.save("prepared.npy", pixels / 127.5 - 1)
    typed(f"{COMPILE} --calibration prepared.npy")
    assert np.mean(answers("pictures").argmax(axis=1) == labels) > 0.95

    np.save("other.npy", pixels * 40.0)
    typed(f"{COMPILE} --calibration other.npy")
    assert "Which range" in typed("run b --input pictures -o out.npz", status=2).stderr


def test_an_array_that_still_needs_its_mean_and_scale_is_refused(typed, answers, pictures):
    pixels, _ = pictures
    np.save("levels.npy", pixels)
    np.save("prepared.npy", pixels / 127.5 - 1)
    signed = "--set mean=127.5 --set scale=1/127.5"
    assert "units of input" in typed(f"{COMPILE} --calibration levels.npy {signed}", 2).stderr
    typed(f"{COMPILE} --calibration pictures {signed}")
    assert "-1 to 1 in calibration" in typed("run b --input levels.npy -o out.npz", 2).stderr
    np.testing.assert_array_equal(answers("prepared.npy"), answers("pictures"))


def test_audio_and_the_c_keep_to_the_rate_of_the_calibration_data(typed, here, random):
    linear([1, 8], random.normal(size=(8, 2))).save(here)
    for rate in (16_000, 48_000):
        soundfile.write(f"{rate}.wav", random.uniform(-0.5, 0.5, 4096), rate)
    np.save("features.npy", random.normal(4, 0.3, size=(12, 8)))
    command = (
        "compile model.onnx --target cortex-m4 --calibration 16000.wav -o b "
        "--set features=log_mel --set frame_length=256"
    )
    typed(f"{command} --evaluation 48000.wav")
    typed(f"{command} --evaluation features.npy")
    assert "SAMPLE_RATE 16000" in Path("b/c/model_features.h").read_text(encoding="utf-8")
    assert "resampled to 16000 Hz" in typed("run b --input 48000.wav -o out.npz").stderr


def test_columns_are_taken_in_the_order_of_the_calibration_data(typed, answers, here, random):
    linear([1, 3], np.eye(3)).save(here)
    rows = random.normal(size=(40, 3)) * (1, 2, 3)
    for name, header, columns in [("a", "x,y,z", rows), ("b", "Z,y,x", rows[:, ::-1])]:
        np.savetxt(f"{name}.csv", columns, "%.3f", ",", header=header, comments="")
    np.savetxt("c.csv", rows, "%.3f", ",", header="x,y,pressure", comments="")
    typed(f"{COMPILE} --calibration a.csv")
    np.testing.assert_array_equal(answers("b.csv"), answers("a.csv"))
    assert "has no column 'z'" in typed("run b --input c.csv -o out.npz", status=2).stderr


@pytest.mark.parametrize("dtype", ["uint8", "int16", "float64"])
def test_raw_bytes_that_make_no_sense_as_floats_get_a_question(typed, here, random, dtype):
    linear([1, 16], np.ones((16, 1))).save(here)
    random.uniform(0, 100, (64, 16)).astype(dtype).tofile("x.bin")
    assert f"--set raw_type={dtype}" in typed(f"{COMPILE} --calibration x.bin", status=2).stderr
    assert "12 held-out" in typed(f"{COMPILE} --calibration x.bin --set raw_type={dtype}").stdout


@pytest.mark.parametrize("stored_as", ["uint8", "float32"])
def test_an_input_of_bytes_takes_raw_files_of_bytes_or_floats(
    typed, answers, here, random, stored_as
):
    net = Net([1, 16], dtype="uint8")
    net.add("Cast", to=onnx.TensorProto.FLOAT)
    net.save(here)
    rows = random.integers(0, 256, (4, 16))
    rows.astype(stored_as).tofile("x.raw")
    typed(f"{COMPILE} --calibration x.raw")
    np.testing.assert_allclose(answers("x.raw"), rows, atol=1)
