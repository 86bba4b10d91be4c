import numpy as np
import pytest
import soundfile
from onnx import TensorProto

from npu_workbench.base.errors import InputError
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.data.readers.files import read_samples
from npu_workbench.model.graph import Tensor
from tests.support.nets import Net

STEPS = np.arange(20).reshape(10, 2)
NOISE = np.random.default_rng(0).integers(-20000, 20000, 1000) / 32768


def read(path, shape, **steps):
    return read_samples(path, [Tensor("x", "float32", shape)], Preprocessing(**steps))


@pytest.fixture
def log(tmp_path):
    lines = [f"{at},{a},{b},{'idle' if at < 5 else 'busy'}" for at, (a, b) in enumerate(STEPS)]
    (tmp_path / "log.csv").write_text("\n".join(["time,a,b,label", *lines]))
    return tmp_path / "log.csv"


def sound(folder, values, rate=8000, subtype="PCM_16", name="a.wav"):
    soundfile.write(folder / name, values, rate, subtype)
    return folder / name


def test_window_and_layout_come_from_the_model(log):
    first = read(log, (1, 2, 4, 1), hop=3, classes=("idle", "busy"))
    np.testing.assert_array_equal(
        first.rows["x"][:, ..., 0], [STEPS[s : s + 4].T for s in (0, 3, 6)]
    )
    assert first.truth.tolist() == [0, 1, 1]
    np.testing.assert_array_equal(read(log, (1, 5, 2)).rows["x"], STEPS.reshape(2, 5, 2))
    np.testing.assert_array_equal(read(log, (1, 2), mean=("0", "1")).rows["x"], STEPS[:, [0, 0]])
    assert read(log, (1, 4), layout="channels_first").rows["x"][0].tolist() == [0, 2, 1, 3]


@pytest.mark.parametrize(
    ("shape", "steps", "cause"),
    [
        ((1, 4), {}, "2 channels either way"),
        ((1, 3, 5), {}, r"\(a, b\).*does not fit the data's 2 channels"),
        ((1, 2, 5), {"window": 4}, "window is 4.*takes 5 steps"),
        ((1, 2, 11), {}, "has 10 steps.*needs 11"),
        ((1, 2, 3), {"features": "log_mel", "frame_length": 8}, "needs sample_rate"),
        ((1, 2, 7), {"features": "fft", "window": 8}, "takes 7 bins.*gives 5"),
    ],
)
def test_a_signal_that_does_not_fit_gets_its_cause(log, shape, steps, cause):
    with pytest.raises(InputError, match=cause):
        read(log, shape, **steps)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("channels", [1, 2])
def test_audio_as_people_save_it_reads_alike(tmp_path, subtype, channels):
    path = sound(tmp_path, np.tile(NOISE[:, None], channels), subtype=subtype)
    np.testing.assert_array_equal(read(path, (1, 100), hop=90).rows["x"][3], NOISE[270:370])


def test_audio_flaws_are_reported(tmp_path):
    assert "every value is 0" in read(sound(tmp_path, 0 * NOISE), (1, 100)).notices[0]
    sound(tmp_path, NOISE[:0], name="b.wav")
    assert "1 of 2 files, such as b.wav" in read(tmp_path, (1, 100)).notices[0]
    with pytest.raises(InputError, match=r"NaN or infinity at 0\.125 s"):
        read(sound(tmp_path, np.append(NOISE, np.nan), subtype="FLOAT"), (1, 100))
    (tmp_path / "a.wav").write_text("RIFF")
    with pytest.raises(InputError, match="not a whole audio file"):
        read(tmp_path / "a.wav", (1, 100))


def test_a_cosine_has_half_the_frame_length_in_its_bin_and_hann_spreads_it(tmp_path):
    path = sound(tmp_path, np.cos(2 * np.pi * 3 * np.arange(16) / 16), subtype="DOUBLE")
    plain = read(path, (1, 8), features="fft", taper="none").rows["x"][0]
    np.testing.assert_allclose(plain, [0, 0, 0, 8, 0, 0, 0, 0], atol=1e-6)
    tapered = read(path, (1, 9), features="fft").rows["x"][0]
    np.testing.assert_allclose(tapered, [0, 0, 2, 4, 2, 0, 0, 0, 0], atol=1e-6)


def test_a_spectrogram_matches_the_stft_of_onnxruntime(tmp_path):
    net = Net((1, 256, 1))
    window = net.node("HannWindow", np.int64(64), output_datatype=TensorProto.FLOAT)
    net.node("STFT", "x", np.int64(48), window, np.int64(64))
    (parts,) = net.in_onnxruntime()({"x": NOISE[None, :256, None].astype("f")}).values()
    steps = {"features": "fft", "window": 256, "spectrum_order": "frequency_first"}
    found = read(sound(tmp_path, NOISE), (1, 33, 5), **steps).rows["x"][0]
    np.testing.assert_allclose(found.T, np.hypot(*parts[0].T).T, atol=1e-4)


def test_log_mel_by_hand(tmp_path):
    # Corners at 0, 700, 2100 and 4900 Hz are evenly spaced in mels. A tone of 1400 Hz lies
    # halfway down the first triangle and halfway up the second, with a power of (14 / 2)².
    path = sound(tmp_path, np.cos(2 * np.pi * 1400 * np.arange(14) / 9800), 9800, "DOUBLE")
    found = read(path, (1, 2), features="log_mel", window=14, taper="none", log_offset=1.0)
    np.testing.assert_allclose(found.rows["x"][0], np.log([25.5, 25.5]), rtol=1e-6)


@pytest.mark.parametrize("rate", [8000, 22_050, 48_000])
def test_audio_at_another_rate_is_resampled_without_a_seam_or_an_alias(tmp_path, rate):
    def tones(rate, *pitches):
        return sum(0.4 * np.sin(2 * np.pi * pitch * np.arange(rate) / rate) for pitch in pitches)

    path = sound(tmp_path, tones(rate, 440, *[10_000] * (rate > 20_000)), rate, "FLOAT")
    samples = read(path, (1, 1000), sample_rate=16_000)
    assert f"{rate} Hz is resampled to 16000 Hz" in samples.notices[0]
    found = np.ravel(samples.rows["x"])
    np.testing.assert_allclose(found[300:-300], tones(16_000, 440)[300:-300], atol=1e-4)


def test_a_folder_of_mixed_rates_takes_that_of_most_files(tmp_path):
    for name, rate in (("a", 44_100), ("b", 8000), ("c", 8000)):
        sound(tmp_path, np.resize(NOISE, rate), rate, name=f"{name}.wav")
    reading = read(tmp_path, (1, 4000)).readings["x"]
    assert (reading.profile.sample_rate, reading.counts) == (8000, [2, 2, 2])
