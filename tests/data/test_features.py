"""Steps as users write and import them, and their numbers."""

import numpy as np
import pytest

from npu_workbench.base.errors import InputError
from npu_workbench.data.features.modelmaker import MODELMAKER_PRESETS, steps_in_header
from npu_workbench.data.features.notation import steps_in, steps_text
from npu_workbench.project.signal_options import FEATURES
from tests.codegen.test_features import planned

TIME = np.arange(4000)[:, None]
CHIRP = np.sin(TIME**2 / 700) + 0.1 * np.sin(TIME**3 % 101)


def features(text, shape, signal=CHIRP, **settings):
    plan = planned(shape, 1, {"features": text, **settings})
    return plan(signal[: plan.window]).ravel()


SLANEY = (
    "frames(512, step=160), taper, spectrum(power), mel(40, style=slaney), "
    "log(10, base=10), dct(13)"
)


@pytest.mark.parametrize(
    ("text", "bins", "expected"),
    [
        ("log_mel", 40, [-8.7171, -1.2302, 1.3691, 0.8397, -1.4851, 1.2201]),
        ("mfcc", 13, [12.347, -15.5071, 5.9949, -7.4849, -1.495, -2.7373]),
        (SLANEY, 13, [-81.7302, -35.7893, 36.7047, -22.7588, 1.0452, -12.8732]),
        ("mlperf_kws", 10, [20.7136, -10.7366, -6.0143, 1.2962, -1.8405, 0.7427]),
    ],
)
def test_the_eighth_frame_is_what_librosa_or_tensorflow_gave(text, bins, expected):
    """By the calls in tests/benchmarks/features.py, which compares whole signals."""
    found = features(text, (1, 8, bins), frame_length=512, frame_step=160)
    np.testing.assert_allclose(found[-bins:][:6], expected, atol=1e-4)


@pytest.mark.parametrize(("step", "gains"), [("lowpass", [1, 0.5, 0]), ("highpass", [0, 0.5, 1])])
@pytest.mark.parametrize("cutoff", [200, 4000])
def test_a_filter_is_long_enough_for_its_cutoff(step, gains, cutoff):
    tones = [np.cos(2 * np.pi * share * cutoff / 16_000 * TIME) for share in (0.5, 1, 1.5)]
    found = [
        features(f"{step}({cutoff}), frames(1600), statistics(rms)", (1,), tone) for tone in tones
    ]
    np.testing.assert_allclose(np.ravel(found) * np.sqrt(2), gains, atol=0.01)


def test_the_first_tap_is_the_newest_samples():
    assert features("fir(1, -0.5), decimate(2)", (1, 3), TIME**2).tolist() == [1, 7, 17]


def test_statistics_by_hand():
    names = "mean, rms, std, peak_to_peak, skewness, kurtosis, zero_crossings"
    signal = np.array([[-1], [-1], [3], [-1]])
    expected = [0, 3**0.5, 3**0.5, 4, 2 / 3**0.5, -2 / 3, 0.5]
    found = features(f"frames(4), statistics({names})", (1, 7), signal)
    np.testing.assert_allclose(found, expected)


def test_steps_may_be_typed_loosely_and_their_text_reads_back():
    loose = " Scale(1/4) ,\r\n\r\nframes( length=8 )\nspectrum('power'),"
    assert FEATURES.parse(loose) == "scale(0.25), frames(8), spectrum(power)"
    assert FEATURES.parse(["frames(8, 4)", "log"]) == "frames(8, step=4), log"
    assert all(steps_in(steps_text(steps)) == steps for steps in MODELMAKER_PRESETS.values())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("logmel", "Did you mean 'log_mel'"),
        ("frames(8) spectrum", "commas between them"),
        ("frames(open('x'))", "commas between them"),
        ("(" * 9000, "commas between them"),
        ("frames(0)", ">= 1 for length"),
        ("frames(8, stride=2)", "frames takes length, step"),
        ("abs(1)", "too many arguments"),
        ("abs," * 33, "over 32 steps"),
        ("FFT256Input_FE_RFFT_16Feature_8Frame_removeDC_Full_Bandwidth", "Q15"),
        ("frames(64), spectrum, log", r"gives 33. Change the step spectrum\(magnitude\)"),
        ("frames(64), spectrum, mel(4), log", "Change spectrum_order"),
        ("frames(64), mel(10)", r"step mel\(10\) of features: it needs a whole spectrum"),
        ("frames(64), spectrum, bins(10, first=30)", "past the 33 values"),
        ("frames(10), stack(8)", "stack of features from 8 frames to 4"),
        ("taper, frames(10)", "frames comes once, before"),
        ("spectrum, log", r"with the step frames\(LENGTH\)"),
        ("highpass(1)", "52,801 taps"),
        ("decimate(65536), decimate(65536)", "the limit is 16,777,216"),
    ],
    ids=lambda text: text[:24],
)
def test_a_mistake_is_named(text, cause):
    with pytest.raises(InputError, match=cause):
        features(text, (1, 4, 10))


MOTOR_HEADER = """
/* #define FE_WIN */
#ifndef INPUT_CONFIG_H_
#define INPUT_CONFIG_H_
// #define FE_NORMALIZE
#define FE_FFT
#define FE_DC_REM /* drops bin 0 */
  #  define FE_BIN
#define FE_LOG
#define FE_CONCAT
#define FE_FRAME_SIZE (256U)
#define FE_FEATURE_SIZE_PER_FRAME 16 // a channel
#define FE_SCALE None
#define FE_MIN_FFT_BIN 1
#define FE_FFT_BIN_SIZE 8
#define FE_BIN_NORMALIZE 1
#define FE_LOG_MUL 20.0f
#define FE_LOG_BASE 10
#define FE_LOG_TOL 0
#define FE_NUM_FRAME_CONCAT 8
#endif
"""


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_header_gives_the_steps_of_its_preset(tmp_path, encoding):
    (header := tmp_path / "config.h").write_text(MOTOR_HEADER, encoding, newline="\r\n")
    preset = MODELMAKER_PRESETS["Generic_256Input_FFTBIN_16Feature_8Frame"]
    assert FEATURES.parse(str(header)) == steps_text(preset)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [("FE_FFT\n", "FE_RFFT\n", "asks for FE_RFFT"), ("(256U)", "SIZE", "FE_FRAME_SIZE is not")],
)
def test_a_header_that_is_not_covered_is_refused(tmp_path, old, new, cause):
    (header := tmp_path / "config.h").write_text(MOTOR_HEADER.replace(old, new))
    with pytest.raises(InputError, match=cause):
        FEATURES.parse(str(header))


def test_a_number_of_endless_digits_in_a_header_is_refused(tmp_path):
    (header := tmp_path / "user_input_config.h").write_text(f"#define FE_FRAME_SIZE {'9' * 400}\n")
    with pytest.raises(InputError, match="FE_FRAME_SIZE is not defined as a number"):
        steps_in_header(header)
