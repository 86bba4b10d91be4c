"""Train the motor fault classifier on synthetic vibration, and write it beside this file.

The faults are textbook sketches, not recordings of a machine.
"""

from collections import OrderedDict
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from npu_workbench_resources.examples.learning import export, fit, start

CLASSES = ("healthy", "imbalance", "misalignment", "bearing")
SAMPLE_RATE, WINDOW = 1000, 128
WINDOWS_A_FILE = 24
STEPS, BATCH = 800, 32
IMPACTS_A_TURN, RESONANCE = 3.6, 310


def vibration(fault: str, windows: int, random: np.random.Generator) -> NDArray[np.float64]:
    """Steps × axes, in g. x and y are radial. The speed and the fault's severity wander."""
    time = np.arange(windows * WINDOW) / SAMPLE_RATE

    def wandering(low: float, high: float) -> NDArray[np.float64]:
        knots = np.linspace(0, time[-1], windows // 3 + 2)
        return np.interp(time, knots, random.uniform(low, high, len(knots)))

    speed, severity = wandering(20, 30), wandering(0.15, 1)
    turns = np.cumsum(speed) / SAMPLE_RATE

    def harmonic(order: int, *amplitudes: float) -> NDArray[np.float64]:
        phases = np.array([0, np.pi / 2, 1])
        return np.asarray(
            np.sin(2 * np.pi * order * turns[:, None] + phases) * np.array(amplitudes)
        )

    since_impact = turns * IMPACTS_A_TURN % 1 / (speed * IMPACTS_A_TURN)
    ringing = np.exp(-since_impact / 0.003) * np.sin(2 * np.pi * RESONANCE * since_impact)
    symptom = {
        "healthy": 0,
        "imbalance": harmonic(1, 0.9, 0.8, 0.05),
        "misalignment": harmonic(2, 0.5, 0.4, 0.7) + harmonic(3, 0.1, 0.1, 0.2),
        "bearing": ringing[:, None] * np.array([1.8, 1.2, 0.5]),
    }[fault]
    noise = random.normal(0, 0.07, (len(time), 3))
    return np.asarray(harmonic(1, 0.2, 0.2, 0.06) + severity[:, None] * symptom + noise)


def classifier() -> nn.Module:
    """In the layout that TI's compiler wants of a time series: channels × steps × 1."""
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for number, (inputs, outputs) in enumerate([(3, 8), (8, 16), (16, 16)], start=1):
        layers[f"conv{number}"] = nn.Conv2d(inputs, outputs, (5, 1), (2, 1), padding=(2, 0))
        layers[f"relu{number}"] = nn.ReLU()
    layers["average"] = nn.AdaptiveAvgPool2d(1)
    layers["flat"] = nn.Flatten()
    layers["dense"] = nn.Linear(16, len(CLASSES))
    return nn.Sequential(layers)


def train(random: np.random.Generator) -> nn.Module:
    network, each = classifier(), 1000
    signals = np.concatenate([vibration(fault, each, random) for fault in CLASSES])
    windows = torch.from_numpy(signals).float().reshape(-1, WINDOW, 3, 1).transpose(1, 2)

    def next_loss() -> Tensor:
        chosen = torch.randint(len(windows), (BATCH,))
        scores = network(windows[chosen])
        # Smoothing keeps the scores in a range that 8 bits resolve.
        return nn.functional.cross_entropy(scores, chosen // each, label_smoothing=0.05)

    fit(network, next_loss, STEPS, rate=0.01)
    return network


def write_example(folder: Path) -> None:
    start(seed=0)
    random = np.random.default_rng(seed=0)
    export(train(random), folder / "motor-fault.onnx", "vibration", (1, 3, WINDOW, 1), ["fault"])
    for use in ("calibration", "evaluation"):
        for fault in CLASSES:
            path = folder / use / fault / "vibration.csv"
            path.parent.mkdir(parents=True, exist_ok=True)
            signal = vibration(fault, WINDOWS_A_FILE, random)
            np.savetxt(path, signal, "%.2f", ",", header="x,y,z", comments="")


if __name__ == "__main__":
    write_example(Path(__file__).parent)
