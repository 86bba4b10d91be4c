"""Features beside librosa's and TensorFlow's, where those are installed, and their cost in C.

python -m tests.benchmarks.features
"""

import os
import tempfile
from importlib.util import find_spec
from pathlib import Path
from unittest.mock import patch

import numpy as np
import soundfile

from npu_workbench.codegen.signal.features import generate_features, work_of_features
from npu_workbench.data.features.plan import plan_signal
from npu_workbench.model.graph import Tensor
from npu_workbench.project.data_options import preprocessing_of
from tests.benchmarks.cortex_m4 import INSTRUCTIONS_PER_TICK
from tests.benchmarks.measuring import heading, row
from tests.codegen.toolchains import CORTEX_M4, on_cortex_m4, write_files

RATE = 16_000
FRAMES = {"frame_length": 512, "frame_step": 160}
SLANEY = (
    "frames(512, step=160), taper, spectrum(power), mel(40, style=slaney), "
    "log(10, base=10, offset=1e-6), dct(13)"
)
COSTED = {
    "Generic_256Input_FFTBIN_16Feature_8Frame": ((1, 3, 128), 3),
    "FFT1024Input_256Feature_1Frame_Full_Bandwidth": ((1, 256), 1),
    "Generic_512Input_FFT_256Feature_1Frame": ((1, 256), 1),
    "Generic_256Input_RAW_256Feature_1Frame": ((1, 256), 1),
    "mlperf_kws": ((1, 49, 10), 1),
    "lowpass(1000), decimate(4), frames(128), statistics(rms, kurtosis)": ((1, 2), 1),
}
CORES = {"Cortex-M4F": CORTEX_M4, "Cortex-M0+": ["-mcpu=cortex-m0plus", "-mthumb"]}
"""The Cortex-M4 that QEMU emulates runs the code of both."""
TIMED = r"""
#include <stdio.h>
#include <stdlib.h>
#include "board.h"
#include "model_stream.h"

int main(void)
{
    static float step[MODEL_SIGNAL_CHANNELS];
    uint32_t ticks = 0;
    for (int inputs = 0; inputs < 2;) {
        const int32_t room = model_room();
        for (int32_t i = 0; i < room; ++i) {
            for (int c = 0; c < MODEL_SIGNAL_CHANNELS; ++c) step[c] = rand() % 4096 / 4096.0f;
            if (model_push(step, 1)) break;
        }
        const uint32_t start = board_ticks();
        const int is_whole = model_next_input() != NULL;
        ticks += inputs ? board_ticks() - start : 0;
        inputs += is_whole;
    }
    printf("%lu\n", ticks);
    return 0;
}
"""


def planned(shape, channels, settings):
    return plan_signal(Tensor("x", "float32", shape), channels, RATE, preprocessing_of(settings))


def by_librosa(audio):
    import librosa

    def mels(**style):
        return librosa.feature.melspectrogram(
            y=audio, sr=RATE, n_fft=512, hop_length=160, n_mels=40, center=False, **style
        )

    log_mel = np.log(mels(htk=True, norm=None) + 1e-6)
    yield "librosa", {"features": "log_mel"} | FRAMES, log_mel.T
    yield "librosa", {"features": "mfcc"} | FRAMES, librosa.feature.mfcc(S=log_mel, n_mfcc=13).T
    decibels = 10 * np.log10(mels() + 1e-6)
    yield "librosa", {"features": SLANEY}, librosa.feature.mfcc(S=decibels, n_mfcc=13).T


def by_tensorflow(audio):
    from tensorflow import signal

    magnitudes = np.abs(signal.stft(audio.astype(np.float32), 480, 320))
    mels = magnitudes @ signal.linear_to_mel_weight_matrix(40, 257, RATE, 20, 4000).numpy()
    coefficients = signal.mfccs_from_log_mel_spectrograms(np.log(mels + 1e-6))
    yield "TensorFlow", {"features": "mlperf_kws"}, coefficients.numpy()[:, :10]


def compare(audio):
    heading("Peer", "Features", "Largest difference, of the range")
    for module, peer in (("librosa", by_librosa), ("tensorflow", by_tensorflow)):
        for name, settings, expected in peer(audio) if find_spec(module) else ():
            found = planned((1, *expected.shape), 1, settings)(audio[:, None])[..., 0]
            error = np.abs(found - expected).max() / np.ptp(expected)
            row(name, settings["features"], f"{error:.1e}")


def instructions(plan, flags):
    files = generate_features(plan, "model").files | {"main.c": TIMED}
    with tempfile.TemporaryDirectory() as name, patch("tests.codegen.toolchains.CORTEX_M4", flags):
        write_files(Path(name), files)
        sources = [name for name in files if name.endswith(".c")]
        console = on_cortex_m4(Path(name), sources)
    return int(console.split()[0]) * INSTRUCTIONS_PER_TICK


def cost():
    plans = [planned(*port, {"features": features}) for features, port in COSTED.items()]
    counts = np.array([[instructions(plan, flags) for flags in CORES.values()] for plan in plans])
    heading("Features", *(f"{core}, instructions" for core in CORES))
    for features, each in zip(COSTED, counts, strict=True):
        row(features, *(f"{count:,}" for count in each))
    work = np.array([(each.products, each.calls) for each in map(work_of_features, plans)])
    for core, found in zip(CORES, counts.T, strict=True):
        rates = np.linalg.lstsq(work / found[:, None], np.ones(len(found)))[0]
        worst = np.exp(np.abs(np.log(work @ rates / found)).max())
        print(f"{core}: {rates[0]:.1f} a product, {rates[1]:.0f} a call; worst factor {worst:.2f}")


if __name__ == "__main__":
    speech = Path(os.environ["NPU_WORKBENCH_CORPUS"]) / "data" / "audio" / "speech.wav"
    compare(soundfile.read(speech, 5 * RATE)[0])
    cost()
