"""A file as people really save it gives the same samples as a clean one."""

import numpy as np
import pytest
import soundfile
from PIL import Image

from npu_workbench.base.errors import InputError
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.data.readers.files import profile_of, read_samples
from npu_workbench.model.graph import Tensor

ROWS = [[-6.5, 8.25, 1.5], [7.25, 7.5, -8.5], [-8.75, -3.25, 7.75]]
STROKE = np.where(np.arange(8) == 4, 0, np.full((8, 8), 255)).astype(np.uint8)


def read(path, shape, **steps):
    return read_samples(path, [Tensor("x", "float32", shape)], Preprocessing(**steps))


def table(tmp_path, lines, encoding="utf-8"):
    (tmp_path / "log.txt").write_bytes("\r\n".join(lines).encode(encoding))
    return tmp_path / "log.txt"


def cells(row, delimiter=","):
    return delimiter.join(map(str, row))


@pytest.mark.parametrize(
    "form",
    [
        "12:25:03.10{n} -> {}",
        "12:25:03.10{n} > {}",
        "[2026-03-01 12:25:03.10{n}] {}",
        "{};",
        "12:25:0{n},{}",
    ],
)
def test_a_terminals_time_and_a_closing_semicolon_are_no_data(tmp_path, form):
    path = table(tmp_path, [form.format(cells(row), n=n) for n, row in enumerate(ROWS)])
    assert np.asarray(read(path, (1, 3)).rows["x"]).tolist() == ROWS


def test_a_number_behind_unknown_text_is_not_dropped(tmp_path):
    with pytest.raises(InputError, match="line 1 begins with 'IMU: -6"):
        read(table(tmp_path, [f"IMU: {cells(row)}" for row in ROWS]), (1, 2))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
@pytest.mark.parametrize("delimiter", [",", "\t"])
def test_a_table_is_read_in_the_encodings_of_excel(tmp_path, encoding, delimiter):
    header = ["Höhe (µm)", "T (°C)", "Preis €"]
    path = table(tmp_path, [cells(row, delimiter) for row in (header, *ROWS)], encoding)
    reading = read(path, (1, 3)).readings["x"]
    assert (list(reading.channels), np.asarray(reading.rows).tolist()) == (header, ROWS)


@pytest.mark.parametrize(
    ("header", "first", "is_channel"),
    [
        ("Id (A),Iq (A)", [-5.2, -4.1, -5.6], True),
        ("id,iq", [512, 498, 530], True),
        ("id,speed", [7, 3, 9], False),
        ("T,humidity", [21.5, 21.2, 21.4], True),
        ("t,speed", [0.1, 0.2, 0.3], False),
        ("Sample,accel", [0, 1, 2], False),
        ("Sample,accel", [0.3, -0.2, 0.9], True),
    ],
)
def test_the_values_tell_a_counter_from_a_channel(tmp_path, header, first, is_channel):
    path = table(tmp_path, [header, *(f"{value},{n}.5" for n, value in enumerate(first))])
    channels = read(path, (1, 1 + is_channel)).readings["x"].channels
    assert list(channels) == header.split(",")[not is_channel :]


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ([",filename,label"], "{n},{name}.png,{label}"),
        ([",id,label"], "{n},{name},{label}"),
        ([], "{name}.png {label}"),
    ],
)
def test_labels_go_by_the_files_names_and_not_by_an_index(tmp_path, header, form):
    for name in range(12):
        Image.fromarray(STROKE).save(tmp_path / f"{name}.png")
    listed = enumerate(sorted(range(12), key=str))
    lines = [*header, *(form.format(n=n, name=name, label=name % 3) for n, name in listed)]
    labels = table(tmp_path, lines).name
    assert read(tmp_path, (8, 8), labels=labels).truth.tolist() == [0, 1, 2] * 4


def test_a_picture_has_the_same_levels_in_every_form(tmp_path):
    ink = np.dstack([np.zeros((8, 8, 3), np.uint8), 255 - STROKE])
    forms = {
        "transparent.png": ink,
        "wide.tif": STROKE.astype(np.int32),
        "sixteen.png": STROKE.astype(np.uint16) * 257,
        "twelve.png": (STROKE / 255 * 4095).astype(np.uint16),
        "plain.gif": STROKE,
        "license.png": STROKE,
        "12_labels.png": STROKE,
    }
    for name, pixels in forms.items():
        Image.fromarray(pixels).save(tmp_path / name)
    Image.fromarray(STROKE).save(tmp_path / "photo.jfif", "JPEG", quality=100)
    np.testing.assert_allclose(read(tmp_path, (8, 8)).rows["x"], [STROKE] * 8, atol=1)


def test_a_white_drawing_on_a_transparent_ground_stays_visible(tmp_path):
    Image.fromarray(np.dstack([np.full((8, 8, 3), 255, np.uint8), STROKE])).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read(tmp_path, (8, 8)).rows["x"][0], STROKE)


def test_a_picture_that_cannot_be_read_is_not_passed_over(tmp_path):
    Image.fromarray(STROKE).save(tmp_path / "a.png")
    (tmp_path / "b.HEIC").write_bytes(b"ftyp")
    with pytest.raises(InputError, match=r"b\.HEIC, which cannot be read"):
        read(tmp_path, (8, 8))


def test_a_sensors_counts_reach_the_model_unless_it_expects_levels(tmp_path):
    counts = np.arange(7900, 7964, dtype=np.uint16).reshape(8, 8)
    Image.fromarray(counts).save(path := tmp_path / "thermal.png")
    samples = read(path, (8, 8))
    np.testing.assert_array_equal(samples.rows["x"][0], counts)
    assert read(path, (8, 8), scale=("1/255",)).rows["x"][0].max() < 1

    Image.fromarray(STROKE).save(tmp_path / "plain.png")
    with pytest.raises(InputError, match="has 8 bits a pixel"):
        read(tmp_path / "plain.png", (8, 8), like=profile_of(samples))


def test_a_clip_that_is_shorter_than_the_window_is_padded_with_silence(tmp_path):
    for name, length in (("a/short", 3), ("b/long", 9)):
        (tmp_path / name).parent.mkdir()
        soundfile.write(tmp_path / f"{name}.wav", np.full(length, 0.5), 8000)
    samples = read(tmp_path, (1, 4))
    assert np.asarray(samples.rows["x"]).tolist() == [[0.5, 0.5, 0.5, 0], [0.5] * 4, [0.5] * 4]
    assert samples.truth.tolist() == [0, 1, 1]
