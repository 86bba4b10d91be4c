"""The features and the stream in C, against the Python that calibrated the model."""

import json

import numpy as np
import pytest

from npu_workbench.codegen.host import HostProgram
from npu_workbench.codegen.signal.features import generate_features
from npu_workbench.compiler.budgeting import budgets_of
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.features.decision import Decider
from npu_workbench.data.features.plan import plan_signal
from npu_workbench.data.features.stream import WindowStream
from npu_workbench.model.graph import Tensor
from npu_workbench.project.data_options import preprocessing_of
from npu_workbench.project.sources import open_source

STREAMING = """
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "model_stream.h"

static float signal[200000], whole[MODEL_FEATURES_SIZE];

int main(void)
{
    FILE *in = fopen("signal.bin", "rb"), *out = fopen("inputs.bin", "wb");
    const long steps = (long)fread(signal, sizeof(float), 200000, in) / MODEL_SIGNAL_CHANNELS;
    long windows = 0;
    if (model_stream_self_test()) return 2;
    for (long at = 0; at < steps;) {
        long piece = rand() % 2 ? rand() % 4 : rand() % 3000, before = windows;
        piece = piece < model_room() ? piece : model_room();
        piece = piece < steps - at ? piece : steps - at;
        const int status = model_push(signal + at * MODEL_SIGNAL_CHANNELS, (int32_t)piece);
        at += piece;
        for (const float *input; (input = model_next_input()); ++windows) {
            model_features(signal + windows * MODEL_WINDOW_HOP * MODEL_SIGNAL_CHANNELS, whole);
            if (memcmp(whole, input, sizeof whole)) return 3;
            if (model_is_first_input() != !windows) return 4;
            fwrite(input, sizeof whole, 1, out);
        }
        if (status != (windows > before)) return 5;
    }
    return fclose(out);
}
"""
FFT, MEL = {"features": "fft"}, {"features": "log_mel"}
CASES = {
    "window": ((1, 3, 20), 3, {"mean": "1,2,3", "scale": "1/3", "hop": 7}),
    "interleaved window": ((1, 20, 3), 3, {"scale": "1,-2,0.5", "hop": 5000}),
    "smallest fft": ((1, 2), 1, FFT | {"frame_length": 2, "taper": "none"}),
    "shared frames": ((1, 5, 12, 2), 2, FFT | {"frame_length": 25, "fft_size": 32, "hop": 24}),
    "odd size, bins first": (
        (1, 2, 20, 4),
        2,
        FFT | {"frame_length": 45, "spectrum_order": "frequency_first", "hop": 22, "window": 113},
    ),
    "overlap off the grid": ((1, 6, 10), 1, {"features": "mfcc", "frame_length": 128, "hop": 50}),
    "empty bands": ((1, 3, 30), 1, MEL | {"frame_length": 60, "taper": "hamming", "mel_low": 20}),
    "keywords": ((1, 49, 10, 1), 1, {"features": "mlperf_kws"}),
    "envelope": (
        (1, 2, 16),
        2,
        {"features": "highpass(500), abs, lowpass(900, taps=8), decimate(4), scale(9, 1), round"},
    ),
    "statistics": (
        (1, 2, 27),
        2,
        {
            "features": "fir(1, -0.97), frames(64, step=32), statistics(mean, rms, std, min, max, "
            "peak_to_peak, skewness, kurtosis, zero_crossings), stack(every=1)"
        },
    ),
    "one frame": ((1, 2, 32), 2, {"features": "decimate(2), remove_mean, taper(hann, symmetric)"}),
}


def planned(shape, channels, settings):
    return plan_signal(Tensor("x", "float32", shape), channels, 16_000, preprocessing_of(settings))


def built(plan, main, scores=0):
    files = generate_features(plan, "model", scores, has_self_test=True).files | {"main.c": main}
    return HostProgram(files, [name for name in files if name.endswith(".c")])


def streamed(plan, signal):
    executable = built(plan, STREAMING)
    signal.astype(np.float32).tofile(executable.folder / "signal.bin")
    executable.run()
    return np.fromfile(executable.folder / "inputs.bin", np.float32).reshape(-1, plan.size)


@pytest.mark.parametrize("case", CASES)
def test_pieces_of_any_size_give_what_whole_windows_give(sanitized, case):
    plan, random = planned(*CASES[case]), np.random.default_rng(0)
    length = plan.window + max(2 * plan.hop, 700)
    noise = random.normal(size=(length, plan.channels))
    signal = (np.sin(0.3 * np.arange(length))[:, None] + 0.1 * noise).astype(np.float32)
    starts = range(0, length - plan.window + 1, plan.hop)
    expected = np.array([plan(signal[at : at + plan.window]).ravel() for at in starts])

    stream, pieces = WindowStream(plan), np.split(signal, np.sort(random.integers(0, length, 40)))
    in_python = [plan(window.samples).ravel() for piece in pieces for window in stream.push(piece)]
    np.testing.assert_array_equal(in_python, expected)
    tolerance = 1e-4 * np.abs(expected).max()
    np.testing.assert_allclose(streamed(plan, signal), expected, rtol=0, atol=tolerance)


@pytest.mark.parametrize("example", ["arc_fault", "motor_fault", "fan_blade_anomalydetection"])
def test_the_features_of_tis_examples_follow_from_their_headers(
    sanitized, corpus, tmp_path, example
):
    macros = json.loads((corpus / "ti_features" / f"{example}.json").read_text())
    lines = [f"#define {name} {'' if value is True else value}" for name, value in macros.items()]
    (tmp_path / "user_input_config.h").write_text("\r\n".join(lines))
    channels, width = int(macros["FE_VARIABLES"]), int(macros["FE_STACKING_FRAME_WIDTH"])
    settings = {"features": str(tmp_path / "user_input_config.h")}
    plan = planned((1, channels, width, 1), channels, settings)
    vectors = np.load(corpus / "ti_features" / f"{example}.npz")
    frames = vectors["raw"].reshape(len(vectors["raw"]), channels, -1).swapaxes(1, 2)
    signal = np.concatenate([*frames[[0] * (plan.frames - 1)], *frames])

    expected = vectors["features"].reshape(len(frames), channels, width)
    in_python = [plan(window.samples) for window in WindowStream(plan).push(signal)]
    for found in (in_python, streamed(plan, signal)):
        errors = (np.reshape(found, expected.shape) - expected)[..., -plan.bins :]
        assert np.abs(errors).max() < 1e-3 * np.ptp(expected)


def test_the_self_test_notices_other_features(sanitized):
    plan = planned((1, 4, 8), 1, MEL | {"frame_length": 64})
    files = generate_features(plan, "model", has_self_test=True).files
    files |= generate_features(planned((1, 4, 8), 1, FFT | {"frame_length": 64}), "model").files
    files["main.c"] = """
        #include <stdint.h>
        int32_t model_stream_self_test(void);
        int main(void) { return model_stream_self_test() < 60; }
    """
    HostProgram(files, [name for name in files if name.endswith(".c")]).run()


INTERRUPTED = """
#define _DEFAULT_SOURCE
#include <signal.h>
#include <stdio.h>
#include <sys/time.h>
#include "model_stream.h"

static volatile long ticks;

static void sample(int number)
{
    (void)number;
    for (int i = 0; i < 5; ++i) {
        const float value = (float)ticks++;
        model_push(&value, 1);
    }
}

int main(void)
{
    const struct itimerval often = {{0, 50}, {0, 50}};
    float last = 0;
    signal(SIGALRM, sample);
    setitimer(ITIMER_REAL, &often, NULL);
    for (int windows = 0, firsts = 0; windows < 2000;) {
        const float *input = model_next_input();
        if (!input) continue;
        for (const long end = ticks + (++windows % 100 ? 0 : 200); ticks < end;) {}
        for (int i = 1; i < MODEL_FEATURES_SIZE; ++i) {
            if (input[i] != input[0] + (float)i) return 2;
        }
        firsts += model_is_first_input();
        if (model_is_first_input() == (input[0] == last + MODEL_WINDOW_HOP)) return 3;
        if (firsts > 1 + (int)model_overruns()) return 4;
        last = input[0];
    }
    return model_overruns() < 15;
}
"""


def test_no_window_spans_what_an_interrupt_could_not_push(sanitized):
    built(planned((1, 24), 1, {"hop": 7}), INTERRUPTED).run()


DECIDING = """
#include <stdio.h>
#include "model_stream.h"

int main(void)
{
    FILE *in = fopen("scores.bin", "rb");
    float scores[COUNT];
    for (int row = 0; fread(scores, sizeof scores, 1, in); ++row) {
        if (row == 100) model_restart();
        printf("%d ", (int)model_decide(scores));
    }
    return 0;
}
"""


@pytest.mark.parametrize(
    ("count", "settings", "outcomes"),
    [(3, {"smoothing": 5, "threshold": 0.6}, {-1, 0, 1, 2}), (1, {"smoothing": 2}, {0, 1})],
)
def test_the_c_decides_as_python_does_even_on_ties(sanitized, count, settings, outcomes):
    plan = planned((1, 4), 1, settings)
    scores = (np.random.default_rng(0).integers(0, 11, (300, count)) / 10).astype(np.float32)
    executable = built(plan, DECIDING.replace("COUNT", str(count)), count)
    scores.tofile(executable.folder / "scores.bin")
    expected = [
        *map(Decider(plan.decision), scores[:100]),
        *map(Decider(plan.decision), scores[100:]),
    ]
    assert list(map(int, executable.run().split())) == expected
    assert set(expected) == outcomes


def test_features_count_in_flash_ram_and_time_by_what_is_new():
    def budgets(**settings):
        project = open_source("example:motor-fault", None).with_settings(settings)
        return budgets_of(Pipeline(project))

    preset = "Generic_256Input_FFTBIN_16Feature_8Frame"
    raw, shared, whole = budgets(), budgets(features=preset), budgets(features=preset, hop=2048)
    assert shared.memory.flash.used - raw.memory.flash.used == 2 * (2 * 129 + 8)
    ring, frame, spectrum, features, scores = 3 * 512, 256, 129, 384, 4
    assert shared.memory.signal_ram == 2 * (ring + frame + spectrum + features + scores)
    assert "Features" not in [layer.name for layer in raw.latency.layers]
    assert whole.latency.layers[0].seconds == pytest.approx(8 * shared.latency.layers[0].seconds)
