"""The settings that turn tables and audio into a model's input."""

from npu_workbench.data.features import LONGEST_FFT
from npu_workbench.data.kinds import DataKind
from npu_workbench.data.preprocessing import Preprocessing
from npu_workbench.project.option_kinds import (
    OptionGroup,
    choice_option,
    number_option,
    size_option,
)
from npu_workbench.settings.options import NameList

RECORDED = frozenset({DataKind.TABLE, DataKind.AUDIO})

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
        "In hertz. Audio at another rate is refused. 0 takes it from the audio file.",
        most=10**9,
    ),
    choice_option(
        "features",
        "Features",
        "What is computed from each window.",
        {"none": "the signal itself", "fft": "FFT magnitude", "log_mel": "log-mel"},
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
    size_option(
        "bins", "Bins", "FFT bins or mel bands a frame. 0 takes it from the model.", LONGEST_FFT
    ),
    choice_option(
        "spectrum_order",
        "Order",
        "Which of the two axes comes first in the model's input.",
        {"time_first": "frames × bins", "frequency_first": "bins × frames"},
    ),
)
_MEL = (
    number_option("mel_low", "Lowest frequency", "In hertz.", least=0, most=1e9),
    number_option("mel_high", "Highest frequency", "In hertz. 0 is half the sample rate.", 0, 1e9),
    number_option(
        "log_offset", "Log offset", "Added to a band's power before the logarithm.", 1e-30, 1
    ),
)

SIGNAL_GROUPS = (
    OptionGroup("Signal", RECORDED, _SIGNALS),
    OptionGroup("Spectrum", RECORDED, _SPECTRUM + _MEL),
)


def idle_signal_settings(steps: Preprocessing) -> dict[str, str]:
    """The keys that have no effect in this combination of settings, and why."""
    idle = {}
    if steps.features == "none":
        idle |= {option.key: "It needs features=fft or log_mel." for option in _SPECTRUM}
    if steps.features != "log_mel":
        idle |= {option.key: "It needs features=log_mel." for option in _MEL}
    return idle
