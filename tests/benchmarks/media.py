"""A voice detector through a stand-in microphone in real time, and a detector on a video file.

Run as `python -m tests.benchmarks.media`, on Linux, with NPU_WORKBENCH_CORPUS set.
"""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image

import npu_workbench as nw
from npu_workbench.live.sources.replay import read_stretch
from npu_workbench.project.file import save_project
from npu_workbench.tasks.detection.boxes import CONFIDENT
from tests.support.media import through_microphone, write_video

CORPUS = Path(os.environ["NPU_WORKBENCH_CORPUS"])


def voice(folder):
    speech = CORPUS / "data/audio/speech.wav"
    shapes, settings = {"input": "1,576", "state": "2,1,128"}, {"hop": 512}
    project = nw.open(
        CORPUS / "models/silero_vad_if.onnx", "enpu-v6", speech, None, shapes, settings
    )
    save_project(project, folder / "voice.npuproj")
    nw.compile(project, folder / "bundle")
    expected = nw.run(folder / "bundle", speech)["output"].ravel()
    samples, rate = soundfile.read(speech, dtype="int16")
    options = ("--port", "microphone", "--seconds", 21, "--record", folder / "voice.csv")
    done = through_microphone(samples, rate, folder, "monitor", folder / "voice.npuproj", *options)
    print(done.stdout, done.stderr)
    found = read_stretch(folder / "voice.csv", names=["output (emulator)"]).values[
        : len(expected), 0
    ]
    print(f"{np.sum(found.astype('f4') == expected)} of {len(expected)} outputs equal those of run")


def detector(folder):
    coco = CORPUS / "data/coco"
    project = nw.open(CORPUS / "models/yolov8n_320.onnx", "am67a", coco / "calibration")
    photos = sorted((coco / "images").iterdir())[:25]
    pictures = [np.asarray(Image.open(path).convert("RGB").resize((640, 480))) for path in photos]
    with nw.connect(write_video(folder / "clip.avi", pictures), project) as stream:
        start, counts = time.process_time(), []
        for block in stream.blocks():
            counts += [
                [np.sum(o.result.scores >= CONFIDENT) for o in block.overlays.values()]
            ] * bool(block.overlays)
        seconds = (time.process_time() - start) / len(counts)
    found, in_float = np.sum(counts, axis=0)
    print(f"{len(counts)} frames: {found} boxes, {in_float} in float; {seconds:.2f} CPU s each")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        voice(Path(scratch))
        detector(Path(scratch))
