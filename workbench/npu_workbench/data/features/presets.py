"""The steps that a value of `features` stands for."""

from math import prod

import msgspec

from npu_workbench.base.arrays import Shape, shape_text
from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.data.features import steps
from npu_workbench.data.features.modelmaker import MODELMAKER_PRESETS, UNCOVERED_PRESET
from npu_workbench.data.features.notation import steps_in, steps_text
from npu_workbench.data.features.steps import LONGEST_FFT, MOST_BANDS, STEPS, Step
from npu_workbench.data.preprocessing import Preprocessing

NO_FEATURES = "none"
SPECTRA = ("fft", "log_mel", "mfcc")
"""The presets that follow the model's input and the settings of the spectrum."""
FIXED_PRESETS = {
    NO_FEATURES: (),
    "mlperf_kws": steps_in(
        "frames(480, step=320), taper(hann), spectrum(magnitude, size=512), "
        "mel(40, low=20, high=4000, style=tensorflow), log, dct(10, style=tensorflow)"
    ),
    **MODELMAKER_PRESETS,
}
PRESET_RATES = {"mlperf_kws": 16_000}
"""Of the presets that count their frames in samples of one rate."""
_PRESET_NAMES = {name.casefold(): name for name in (*SPECTRA, *FIXED_PRESETS)}


def features_in(text: str) -> str:
    """A preset's name or a list of steps, checked and in its usual spelling."""
    if name := _PRESET_NAMES.get(text.casefold() or NO_FEATURES):
        return name
    if UNCOVERED_PRESET.fullmatch(text):
        raise InputError(
            f"features cannot be {text}: ModelMaker's Q15 and PIR presets are not covered, and a "
            "custom one needs its user_input_config.h."
        )
    if text.isidentifier() and text.casefold() not in STEPS:
        raise unknown_name("preset or step of features", text, [*_PRESET_NAMES.values(), *STEPS])
    return steps_text(steps_in(text))


def steps_for(sizes: Shape, settings: Preprocessing) -> tuple[Step, ...]:
    """`sizes` are those that the model's input has for one channel."""
    if settings.features in SPECTRA:
        return _spectrum_steps(sizes, settings)
    if settings.features in FIXED_PRESETS:
        return FIXED_PRESETS[settings.features]
    return steps_in(settings.features)


def _spectrum_steps(sizes: Shape, settings: Preprocessing) -> tuple[Step, ...]:
    frames, bins = _frames_and_bins(sizes, settings)
    length = settings.frame_length or (settings.window if frames == 1 else 0) or settings.fft_size
    if not length:
        if settings.features != "fft":
            raise InputError(
                f"features={settings.features} needs frame_length: the model does not tell it."
            )
        length = max(bins // 2 * 4, 1)  # Both 128 and 129 bins come from 256 steps.
    size = settings.fft_size or length
    if not length <= size <= LONGEST_FFT:
        raise InputError(
            f"The FFT size is {size}; it must be from the frame length, {length}, to {LONGEST_FFT}."
        )
    if bins > size // 2 + 1:
        raise InputError(
            f"The input takes {bins} bins, but an FFT of {size} gives {size // 2 + 1}."
        )
    spread = (settings.window - length) // (frames - 1) if frames > 1 else 0
    step = settings.frame_step or (spread if spread > 0 else max(length // 2, 1))
    chain: list[Step] = [steps.Frames(length, step)]
    if settings.taper != "none":
        chain.append(msgspec.convert({"shape": settings.taper}, steps.Taper))
    padded = size if size > length else 0
    if settings.features == "fft":
        return (*chain, steps.Spectrum("magnitude", padded), steps.Bins(bins))
    return (*chain, steps.Spectrum("power", padded), *_mel_steps(bins, settings))


def _mel_steps(bins: int, settings: Preprocessing) -> list[Step]:
    if bins > MOST_BANDS:
        raise InputError(
            f"The input would take {bins} mel bands, and the limit is {MOST_BANDS}. "
            "If it holds several frames in a row, set bins."
        )
    is_mfcc = settings.features == "mfcc"
    mel = steps.Mel(settings.mel_bands if is_mfcc else bins, settings.mel_low, settings.mel_high)
    return [mel, steps.Log(offset=settings.log_offset), *[steps.Dct(bins)] * is_mfcc]


def _frames_and_bins(sizes: Shape, settings: Preprocessing) -> tuple[int, int]:
    ordered = sizes[::-1] if settings.spectrum_order == "frequency_first" else sizes
    bins = settings.bins or prod(ordered[-1:])
    if len(sizes) > 2 or prod(sizes) % bins or (len(sizes) == 2 and bins != ordered[-1]):
        raise InputError(
            f"The input takes {shape_text(sizes)} values a channel, which are not frames of "
            f"{bins} bins with spectrum_order={settings.spectrum_order}."
        )
    return prod(sizes) // bins, bins
