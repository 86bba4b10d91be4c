"""Train the tone detector on synthetic audio, and write it beside this file.

A whistle is a sine and a buzzer a square wave, so Monitor's generator can play all three classes.
"""

from pathlib import Path

import numpy as np
import soundfile
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from npu_workbench_resources.examples.learning import export, fit, start

Floats = NDArray[np.float64]

CLASSES = ("noise", "whistle", "buzzer")
LOWEST_PITCH, HIGHEST_PITCH = 250, 1600
# The project's settings describe the same features.
SAMPLE_RATE, FRAME_LENGTH, FRAME_STEP, FRAMES, BANDS = 8000, 256, 64, 8, 32
LOG_OFFSET, SCALE = 0.01, 0.25
WINDOW = FRAME_LENGTH + (FRAMES - 1) * FRAME_STEP
WINDOWS_A_FILE = 32
STEPS, BATCH = 1500, 32


def sound(kind: str, windows: int, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Audio whose pitch and loudness wander, and its pitch in kHz, which is 0 for noise."""
    steps = np.arange(windows * WINDOW)

    def wandering(low: float, high: float) -> Floats:
        knots = np.linspace(0, len(steps), windows // 4 + 2)
        return np.interp(steps, knots, random.uniform(low, high, len(knots)))

    pitch = wandering(LOWEST_PITCH, HIGHEST_PITCH)
    sine = np.sin(2 * np.pi * np.cumsum(pitch) / SAMPLE_RATE)
    wave = {"noise": random.uniform(-1, 1, len(steps)), "whistle": sine, "buzzer": np.sign(sine)}
    hiss = random.normal(0, 10 ** wandering(-2.5, -1.3))
    return wave[kind] * 10 ** wandering(-1.3, -0.2) + hiss, pitch / 1000 * (kind != "noise")


def log_mel(windows: Floats) -> Floats:
    """Windows × frames × bands."""
    frames = np.lib.stride_tricks.sliding_window_view(windows, FRAME_LENGTH, axis=1)
    power = abs(np.fft.rfft(frames[:, ::FRAME_STEP] * np.hanning(FRAME_LENGTH + 1)[:-1])) ** 2
    corners = 700 * (np.geomspace(1, 1 + SAMPLE_RATE / 2 / 700, BANDS + 2) - 1)
    hertz = np.fft.rfftfreq(FRAME_LENGTH, 1 / SAMPLE_RATE)
    bands = [np.interp(hertz, corners[band : band + 3], (0, 1, 0)) for band in range(BANDS)]
    return np.asarray(np.log(power @ np.transpose(bands) + LOG_OFFSET) * SCALE)


class ToneDetector(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.relu1 = nn.Conv2d(1, 8, 3, stride=2, padding=1), nn.ReLU()
        self.conv2, self.relu2 = nn.Conv2d(8, 16, 3, stride=2, padding=1), nn.ReLU()
        self.flat = nn.Flatten()
        self.dense, self.relu3 = nn.Linear(FRAMES * BANDS, 32), nn.ReLU()
        self.tone_head, self.softmax = nn.Linear(32, len(CLASSES)), nn.Softmax(dim=1)
        self.pitch_head = nn.Linear(32, 1)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.relu2(self.conv2(self.relu1(self.conv1(features))))
        summary = self.relu3(self.dense(self.flat(maps)))
        return self.softmax(self.tone_head(summary)), self.pitch_head(summary)


def train(random: np.random.Generator) -> ToneDetector:
    network, each = ToneDetector(), 2000
    audio, pitch = np.hstack([sound(kind, each, random) for kind in CLASSES]).reshape(2, -1, WINDOW)
    features = torch.from_numpy(log_mel(audio)).float()[:, None]
    pitches = torch.from_numpy(pitch.mean(axis=1, keepdims=True)).float()

    def next_loss() -> Tensor:
        chosen = torch.randint(len(features), (BATCH,))
        tone, found = network(features[chosen])
        loss = nn.functional.cross_entropy(
            torch.log(tone + 1e-9), chosen // each, label_smoothing=0.02
        )
        return loss + nn.functional.l1_loss(found, pitches[chosen])

    fit(network, next_loss, STEPS, rate=0.005)
    return network


def write_example(folder: Path) -> None:
    start(seed=0)
    random = np.random.default_rng(seed=0)
    model, shape = folder / "tone-detector.onnx", (1, 1, FRAMES, BANDS)
    export(train(random), model, "log_mel", shape, ["tone", "pitch_khz"])
    for use in ("calibration", "evaluation"):
        for kind in CLASSES:
            path = folder / use / kind / "sound.flac"
            path.parent.mkdir(parents=True, exist_ok=True)
            soundfile.write(path, sound(kind, WINDOWS_A_FILE, random)[0], SAMPLE_RATE)


if __name__ == "__main__":
    write_example(Path(__file__).parent)
