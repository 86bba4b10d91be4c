import sys
import time

import numpy as np
import pytest
import soundfile
from PIL import Image

import npu_workbench as nw
from npu_workbench.live.signals import State
from npu_workbench.live.sources.replay import read_stretch
from tests.support.media import opencv, through_microphone, write_video
from tests.support.nets import Net

RANDOM = np.random.default_rng(0)
PICTURES = RANDOM.integers(0, 256, (6, 24, 32, 3), np.uint8)


def test_a_microphone_gives_the_outputs_that_run_gives_on_the_sound(tmp_path):
    sound = RANDOM.integers(-9000, 9000, 4000, np.int16)
    soundfile.write(tmp_path / "sound.wav", sound, 8000)
    net = Net((1, 250))
    net.dense(2, name="y")
    data = ("--target", "cortex-m4", "--calibration", tmp_path / "sound.wav")
    options = ("--port", "microphone", "--seconds", 1.5, "--record", tmp_path / "out.csv")
    done = through_microphone(sound, 8000, tmp_path, "monitor", net.save(tmp_path), *data, *options)
    assert done.returncode == 0, done.stderr

    heard = read_stretch(tmp_path / "out.csv", names=["channel 1"])
    np.testing.assert_array_equal(heard.values[:4000, 0].astype("f4") * 2**15, sound)
    assert np.diff(heard.times) == pytest.approx(1 / 8000, rel=1e-3)
    nw.compile(nw.open(tmp_path / "model.onnx", *data[1::2]), tmp_path / "bundle")
    expected = nw.run(tmp_path / "bundle", tmp_path / "sound.wav")["y_out"][:, 0]
    found = read_stretch(tmp_path / "out.csv", names=["y_out[0] (emulator)"]).values[:16, 0]
    np.testing.assert_array_equal(found.astype("f4"), expected)


@pytest.fixture
def classifier(tmp_path):
    (folder := tmp_path / "pictures").mkdir()
    for number, picture in enumerate(PICTURES):
        Image.fromarray(picture).save(folder / f"{number}.png")
    net = Net((1, 3, 8, 8))
    net.add("Flatten")
    net.dense(3, name="y")
    settings = {"scale": "1/255", "channel_order": "bgr", "resize": "crop"}
    return nw.open(net.save(tmp_path), "cortex-m4", folder, settings=settings)


def test_every_frame_of_a_video_gives_what_run_gives_on_its_picture(classifier, tmp_path):
    nw.compile(classifier, tmp_path / "bundle")
    expected = nw.run(tmp_path / "bundle", tmp_path / "pictures")["y_out"]
    with nw.connect(write_video(tmp_path / "clip.avi", PICTURES), classifier) as stream:
        block = stream.read(60)
    times, found = block.series("y_out[2] (emulator)")
    np.testing.assert_array_equal(found, expected[:, 2])
    assert times == pytest.approx(np.arange(6) / 25)
    assert block.overlays["picture"].result.classes[0] == expected[-1].argmax()
    assert block.health.state is State.ENDED


def test_a_cameras_pictures_are_collected(monkeypatch, tmp_path):
    class StandIn:
        def __init__(self, number):
            self.isOpened, self.release = lambda: number == 1, lambda: None

        def read(self):
            time.sleep(0.02)
            return True, PICTURES[0][..., ::-1]

    monkeypatch.setattr(opencv(), "VideoCapture", StandIn)
    with pytest.raises(nw.InputError, match="Camera 0 cannot be opened"):
        nw.connect("camera")
    with nw.connect("camera:1") as stream:
        take = stream.collect("noise", 0.6, tmp_path)
    assert len(take.files) > 1
    np.testing.assert_array_equal(Image.open(take.files[-1]), PICTURES[0])


def test_a_bad_video_and_a_missing_library_are_named(monkeypatch, tmp_path):
    opencv()
    (tmp_path / "notes.mp4").write_text("no video")
    with pytest.raises(nw.InputError, match=r"notes\.mp4 is not a video"):
        nw.connect(tmp_path / "notes.mp4")
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(nw.InputError, match="need OpenCV"):
        nw.connect(tmp_path / "notes.mp4")
