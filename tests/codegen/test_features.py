"""The preprocessing in C against the Python that calibrated the model."""

import numpy as np
import pytest

from npu_workbench.codegen.features import generate_features
from npu_workbench.codegen.host import HostProgram
from npu_workbench.data.features import plan_signal
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.model.graph import Tensor

MAIN = """
#include <stdio.h>
#include "model_features.h"

int main(void)
{
    static float window[MODEL_WINDOW_LENGTH * MODEL_SIGNAL_CHANNELS], found[MODEL_FEATURES_SIZE];
    if (fread(window, sizeof window, 1, fopen("window.bin", "rb")) != 1) return 1;
    model_features(window, found);
    return fwrite(found, sizeof found, 1, fopen("features.bin", "wb")) != 1;
}
"""
FFT, MEL = {"features": "fft"}, {"features": "log_mel"}
CASES = {
    "window": ((1, 3, 20), 3, {"mean": ("1", "2", "3"), "scale": ("1/3",)}),
    "interleaved window": ((1, 20, 3), 3, {"scale": ("1", "-2", "0.5")}),
    "fft": ((1, 3, 129), 3, FFT),
    "smallest fft": ((1, 2), 1, FFT | {"frame_length": 2, "taper": "none"}),
    "padded frames": ((1, 5, 12, 2), 2, FFT | {"frame_length": 25, "fft_size": 32}),
    "odd size": ((1, 2, 20, 4), 2, FFT | {"frame_length": 45, "spectrum_order": "frequency_first"}),
    "log-mel": ((1, 49, 40), 1, MEL | {"frame_length": 480, "frame_step": 320, "fft_size": 512}),
    "empty bands": ((1, 3, 30), 1, MEL | {"frame_length": 60, "taper": "hamming", "mel_low": 20}),
}


@pytest.mark.parametrize("case", CASES)
def test_the_c_follows_the_python(sanitized, case):
    shape, channels, settings = CASES[case]
    plan = plan_signal(Tensor("x", "float32", shape), channels, 16_000, Preprocessing(**settings))
    noise = np.random.default_rng(0).normal(size=(plan.window, channels))
    window = (np.sin(0.3 * np.arange(plan.window))[:, None] + 0.1 * noise).astype(np.float32)
    files = generate_features(plan, "model").files | {"main.c": MAIN}
    executable = HostProgram(files, ["model_features.c", "main.c"])
    window.tofile(executable.folder / "window.bin")
    executable.run()
    found, expected = np.fromfile(executable.folder / "features.bin", np.float32), plan(window)
    np.testing.assert_allclose(found, expected.ravel(), rtol=0, atol=2e-5 * np.abs(expected).max())
