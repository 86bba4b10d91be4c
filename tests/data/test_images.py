import numpy as np
import pytest
from PIL import Image

from npu_workbench.base.errors import InputError
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.data.readers import images
from npu_workbench.data.readers.files import read_samples
from npu_workbench.model.graph import Tensor

PIXELS = np.arange(2 * 5 * 3, dtype=np.uint8).reshape(2, 5, 3) * 8


def read(path, shape=(1, 2, 5, 3), dtype="float32", **steps):
    return read_samples(path, [Tensor("x", dtype, shape)], Preprocessing(**steps))


def picture(path, pixels=PIXELS, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def test_layout_comes_from_the_model_and_mean_follows_the_channel_order(tmp_path):
    path = picture(tmp_path / "a.png")
    np.testing.assert_array_equal(read(path).rows["x"][0], PIXELS)
    found = read(path, (1, 3, 2, 5), channel_order="bgr", mean=("1", "2", "3"), scale=("1/4",))
    expected = [(PIXELS[..., 2 - channel] - 1.0 - channel) / 4 for channel in range(3)]
    np.testing.assert_array_equal(found.rows["x"][0], expected)


@pytest.mark.parametrize(
    ("steps", "shape", "expected"),
    [
        ({"resize": "crop"}, (2, 2), [[20, 30], [60, 70]]),
        ({"resize": "crop", "crop_fraction": 0.5}, (1, 2), [[60, 70]]),
        ({"resize": "pad"}, (4, 4), [[0] * 4, [10, 20, 30, 40], [50, 60, 70, 80], [0] * 4]),
        ({}, (2, 2), [[20, 40], [60, 80]]),
    ],
)
def test_ways_to_resize(tmp_path, steps, shape, expected):
    path = picture(tmp_path / "a.png", np.arange(10, 90, 10, dtype=np.uint8).reshape(2, 4))
    found = read(path, (1, 1, *shape), interpolation="nearest", **steps).rows["x"][0]
    np.testing.assert_array_equal(found[0], expected)


def test_a_turned_camera_and_sixteen_bits_read_like_a_plain_picture(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    picture(tmp_path / "a.png", np.rot90(PIXELS[..., 0]), exif=exif)
    picture(tmp_path / "b.PNG", PIXELS[..., 0].astype(np.uint16) * 257)
    np.testing.assert_array_equal(read(tmp_path, (1, 2, 5, 1)).rows["x"], [PIXELS[..., :1]] * 2)


def test_files_are_in_natural_order_and_litter_is_skipped(tmp_path):
    for number in (10, 2):
        picture(tmp_path / f"{number}.png", np.full_like(PIXELS, number))
    for name in ("._2.png", "Thumbs.db", "notes.txt"):
        (tmp_path / name).write_text("litter")
    assert read(tmp_path).rows["x"][:, 0, 0, 0].tolist() == [2, 10]


def test_the_digest_follows_files_and_steps_and_decodes_nothing(tmp_path, monkeypatch):
    for number in range(4):
        picture(tmp_path / f"{number}.png", PIXELS + number)
    plain, again, scaled = read(tmp_path), read(tmp_path), read(tmp_path, scale=("2",))
    with monkeypatch.context() as patch:
        patch.delattr(images, "_load")
        assert plain.digest == again.digest
        assert len({plain.digest, scaled.digest, plain.first(3).digest}) == 3
    picture(tmp_path / "3.png")
    assert read(tmp_path).digest != plain.digest


def test_pictures_that_cannot_be_used_get_their_cause(tmp_path):
    path = picture(tmp_path / "a.png")
    with pytest.raises(InputError, match="not one image"):
        read(path, (1, 640))
    with pytest.raises(InputError, match="mean has 2 values, but the data has 3"):
        read(path, mean=("127", "5"))
    with pytest.raises(InputError, match="values that uint8 cannot"):
        read(path, dtype="uint8", mean=("128",))
    path.write_bytes(path.read_bytes()[:50])
    with pytest.raises(InputError, match=r"a\.png is not a whole image"):
        read(path)
    (tmp_path / "huge.pgm").write_bytes(b"P5 9000 9000 255 ")
    with pytest.raises(InputError, match="over 64 million pixels"):
        read(tmp_path / "huge.pgm")
    (tmp_path / "b.wav").touch()
    with pytest.raises(InputError, match=r"mixes (audio|images)"):
        read(tmp_path)
