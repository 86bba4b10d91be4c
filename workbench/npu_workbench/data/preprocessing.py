"""How files become a model's input. docs/reference/data.md gives the arithmetic."""

from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np
from msgspec import Struct

from npu_workbench.base.arrays import Array
from npu_workbench.base.errors import InputError
from npu_workbench.base.wording import counted

AUTO = "auto"
NO_LABELS = NO_TIME = "none"
CHANNELS_FIRST, CHANNELS_LAST = "channels_first", "channels_last"


class Profile(Struct, frozen=True, omit_defaults=True):
    """What the calibration data was. Other data for the model follows it, or is refused."""

    sample_rate: float = 0
    columns: dict[str, tuple[str, ...]] = {}
    """By input, where a table's header named them."""
    classes: tuple[str, ...] = ()
    ranges: dict[str, tuple[float, float]] = {}
    """By input, in the model's units."""
    pixel_bits: int = 0
    """The depth of the deepest picture. 0 for other data."""
    has_counts: bool = False
    """The pictures hold a sensor's counts, which were not brought to levels of 0 to 255."""


@dataclass(frozen=True)
class Preprocessing:
    """Each field is the setting of the same key. A size of 0 is left to the model or the file."""

    resize: str = "stretch"
    crop_fraction: float = 1.0
    fill: int = 114
    interpolation: str = "bilinear"
    channel_order: str = "rgb"

    columns: tuple[str, ...] = ()
    decimal: str = AUTO
    time_column: str = ""
    sample_rate: int = 0
    window: int = 0
    hop: int = 0
    features: str = "none"
    frame_length: int = 0
    frame_step: int = 0
    fft_size: int = 0
    taper: str = "hann"
    bins: int = 0
    spectrum_order: str = "time_first"
    mel_bands: int = 40
    mel_low: float = 0.0
    mel_high: float = 0.0
    log_offset: float = 1e-6
    smoothing: int = 1
    threshold: str = ""

    layout: str = AUTO
    mean: tuple[str, ...] = ("0",)
    scale: tuple[str, ...] = ("1",)
    """As the user typed them, so that 1/255 stays 1/255."""

    raw_type: str = AUTO
    random_samples: int = 32
    random_low: float = -1.0
    random_high: float = 1.0

    task: str = AUTO
    decoder: str = AUTO
    labels: str = ""
    label_column: str = ""
    classes: tuple[str, ...] = ()
    feedback: tuple[str, ...] = ()
    constants: tuple[str, ...] = ()

    like: Profile = field(default_factory=Profile)
    """No setting, but what the data must be like. It is empty for the calibration data itself."""

    @property
    def normalizes(self) -> bool:
        return any(map(number_in, self.mean)) or any(number_in(each) != 1 for each in self.scale)


@dataclass(frozen=True, eq=False)
class Normalization:
    """(x − mean) × scale, with the channels on the last axis."""

    mean: Array
    scale: Array

    @classmethod
    def of(cls, steps: Preprocessing, channels: int) -> "Normalization":
        for key, values in (("mean", steps.mean), ("scale", steps.scale)):
            if len(values) not in (1, channels):
                raise InputError(
                    f"{key} has {len(values)} values, but the data has "
                    f"{counted(channels, 'channel')}. Give one value, or one for each channel, "
                    "with decimal points."
                )
        return cls(*(np.array(list(map(number_in, each))) for each in (steps.mean, steps.scale)))

    def __call__(self, values: Array) -> Array:
        with np.errstate(over="ignore"):
            normalized: Array = (values - self.mean) * self.scale
        return normalized

    def __str__(self) -> str:
        mean, scale = (", ".join(f"{v:g}" for v in each) for each in (self.mean, self.scale))
        return f"minus {mean}, times {scale}"


def number_in(text: str) -> float:
    """A finite number or a quotient, such as 1/127.5. Raises ValueError for anything else."""
    numerator, slash, denominator = text.partition("/")
    try:
        return float(Fraction(float(numerator)) / Fraction(float(denominator) if slash else 1))
    except ArithmeticError as error:
        raise ValueError(text) from error


def assignments(pairs: tuple[str, ...]) -> dict[str, str]:
    """From NAME=VALUE items."""
    parts = (pair.partition("=") for pair in pairs)
    return {name.strip(): value.strip() for name, _, value in parts}
