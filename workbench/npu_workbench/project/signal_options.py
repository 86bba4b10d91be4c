"""The settings that turn tables and audio into a model's input."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import msgspec

from npu_workbench.data.features.modelmaker import steps_in_header
from npu_workbench.data.features.notation import steps_text
from npu_workbench.data.features.presets import NO_FEATURES, SPECTRA, features_in
from npu_workbench.data.features.steps import LONGEST_FFT, MOST_BANDS
from npu_workbench.data.kinds import DataKind
from npu_workbench.data.preprocessing import NO_TIME, Preprocessing, number_in
from npu_workbench.project.option_kinds import (
    OptionGroup,
    choice_option,
    number_option,
    size_option,
)
from npu_workbench.settings.options import Count, NameList, Option, Text

RECORDED = frozenset({DataKind.TABLE, DataKind.AUDIO})
MOST_SMOOTHED = 256


@dataclass(frozen=True, kw_only=True)
class FeatureSteps(Option[str]):
    @property
    def accepted(self) -> str:
        return "a preset, a list of steps, or the path of TI's user_input_config.h"

    def _convert(self, value: object) -> str:
        text = value if isinstance(value, str) else ", ".join(msgspec.convert(value, list[str]))
        return features_in(self.imported(text, Path()))

    @staticmethod
    def imported(text: str, folder: Path) -> str:
        """A header is read once, and the project keeps its steps."""
        is_header = text.lower().endswith(".h")
        return steps_text(steps_in_header(folder / text)) if is_header else text


@dataclass(frozen=True, kw_only=True)
class NumberOrNone(Option[str]):
    default: str = ""

    @property
    def accepted(self) -> str:
        return "a number with a decimal point, or nothing"

    def _convert(self, value: object) -> str | None:
        with suppress(ValueError):
            if value == "" or abs(number_in(str(value))) <= 1e30:
                return str(value)
        return None


FEATURES = FeatureSteps(
    key="features",
    label="Features",
    help="What is computed from each window: a preset, such as fft, log_mel, mfcc or one of "
    "ModelMaker's; a list of steps; or TI's user_input_config.h.",
    default=NO_FEATURES,
)
_SIGNALS = (
    NameList(
        key="columns",
        label="Columns",
        help="The channels, by name or by number from 1. Without any, every column of numbers "
        "but the time, the index and the label.",
    ),
    size_option("window", "Window", "The steps in one sample. 0 takes it from the model."),
    size_option("hop", "Hop", "The steps from one sample to the next. 0 is one window."),
    size_option(
        "sample_rate",
        "Sample rate",
        "In hertz. Audio at another rate is resampled. 0 takes it from the audio file, or from "
        "the time column of a table.",
        most=10**9,
    ),
    Text(
        key="time_column",
        label="Time column",
        help="By name or by number from 1. One called time or timestamp is found unasked. With "
        f"{NO_TIME}, the rows count as evenly spaced, without gaps.",
    ),
)
_SPECTRUM = (
    size_option(
        "frame_length",
        "Frame length",
        "The steps in one FFT. 0 takes it from the window or the number of bins.",
        LONGEST_FFT,
    ),
    size_option(
        "frame_step",
        "Frame step",
        "The steps between frames. 0 spreads them over the window, or is half a frame.",
    ),
    size_option(
        "fft_size", "FFT size", "Frames are padded with zeros to this. 0 pads none.", LONGEST_FFT
    ),
    choice_option(
        "taper",
        "Taper",
        "The window function on each frame, in its periodic form.",
        {"hann": "Hann", "hamming": "Hamming", "none": "rectangular"},
    ),
    size_option("bins", "Bins", "The values of a frame. 0 takes it from the model.", LONGEST_FFT),
)
_ORDER = choice_option(
    "spectrum_order",
    "Order",
    "Which of the two axes comes first in the model's input.",
    {"time_first": "frames × bins", "frequency_first": "bins × frames"},
)
_MEL_BANDS = Count(
    key="mel_bands",
    label="Mel bands",
    help="The bands from which the coefficients are taken.",
    default=Preprocessing().mel_bands,
    most=MOST_BANDS,
)
_MEL = (
    number_option("mel_low", "Lowest frequency", "In hertz.", least=0, most=1e9),
    number_option("mel_high", "Highest frequency", "In hertz. 0 is half the sample rate.", 0, 1e9),
    number_option(
        "log_offset", "Log offset", "Added to a band's power before the logarithm.", 1e-30, 1
    ),
)
_DECISION = (
    Count(
        key="smoothing",
        label="Smoothing",
        help="A stream decides on the mean of so many inferences' scores.",
        default=Preprocessing().smoothing,
        most=MOST_SMOOTHED,
    ),
    NumberOrNone(
        key="threshold",
        label="Threshold",
        help="A stream decides for no class while the best mean score is below this.",
    ),
)

FEATURE_GROUP = OptionGroup("Features", RECORDED, (FEATURES,))
SIGNAL_GROUPS = (
    FEATURE_GROUP,
    OptionGroup("Spectrum", RECORDED, (*_SPECTRUM, _ORDER, _MEL_BANDS, *_MEL)),
    OptionGroup("Signal", RECORDED, _SIGNALS),
    OptionGroup("Decision", RECORDED, _DECISION),
)
DECISION_KEYS = frozenset(option.key for option in _DECISION)
"""They act on the outputs, and so never change the program."""


def idle_signal_settings(steps: Preprocessing) -> dict[str, str]:
    """The keys that have no effect in this combination of settings, and why."""
    idle = {}
    if steps.features == NO_FEATURES:
        idle[_ORDER.key] = "It needs features."
    if steps.features not in SPECTRA:
        idle |= {option.key: "It needs features=fft, log_mel or mfcc." for option in _SPECTRUM}
    if steps.features not in ("log_mel", "mfcc"):
        idle |= {option.key: "It needs features=log_mel or mfcc." for option in _MEL}
    if steps.features != "mfcc":
        idle[_MEL_BANDS.key] = "It needs features=mfcc."
    return idle
