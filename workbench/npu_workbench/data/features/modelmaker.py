"""The float features of TI's ModelMaker as steps: its presets, and its user_input_config.h."""

import re
from dataclasses import dataclass
from math import e, isclose
from pathlib import Path

from npu_workbench.base.disk import read_text
from npu_workbench.base.errors import InputError
from npu_workbench.data.features import steps
from npu_workbench.data.features.notation import steps_in, steps_text
from npu_workbench.data.features.steps import Step

_LARGEST_HEADER = 2**20
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)|//[^\n]*", re.DOTALL)
_DEFINITION = re.compile(r"^[ \t]*#[ \t]*define[ \t]+(FE_\w+)(.*)", re.MULTILINE)
_COVERED = {
    "FE_WIN",
    "FE_RAW",
    "FE_FFT",
    "FE_NORMALIZE",
    "FE_DC_REM",
    "FE_BIN",
    "FE_LOG",
    "FE_CONCAT",
}
UNCOVERED_PRESET = re.compile(r"Custom_.*|.*_FE_RFFT_.*|PIRDetection_.*|MotorFault_128Input_RAW_.*")
"""They take their sizes from elsewhere, work in Q15, or have statistics of their own."""


@dataclass(frozen=True)
class _Recipe:
    """ModelMaker applies what is asked for in one order, however it is listed."""

    length: int
    frames: int = 1
    every: int = 1
    divisor: float = 1
    tapers: bool = False
    centres: bool = False
    transforms: bool = False
    normalizes: bool = False
    drops_first: bool = False
    count: int = 0
    """Of a frame's features, if they are bins."""
    width: int = 0
    """Of a group of bins, if they are grouped."""
    first: int = 1
    averages: bool = False
    log: steps.Log | None = None

    def steps(self) -> tuple[Step, ...]:
        bins: Step = steps.Bins(self.count, int(self.drops_first))
        if self.width:
            first = self.first + self.drops_first
            bins = steps.Binning(self.width, first, self.count, "mean" if self.averages else "sum")
        chain = (
            self.divisor != 1 and steps.Scale(1 / self.divisor),
            steps.Frames(self.length),
            self.tapers and steps.Taper("hann", "symmetric"),
            self.centres and steps.RemoveMean(),
            self.transforms and steps.Spectrum(),
            self.normalizes and steps.Scale(1 / self.length),
            self.count and bins,
            self.log,
            steps.Stack(self.frames, self.every, "channels_first"),
        )
        return tuple(step for step in chain if isinstance(step, Step))


_DECIBELS = steps.Log(20, 10, 0)


def _arc(count: int, frames: int, share: int, first: int = 1) -> _Recipe:
    width, log = 512 // count // share, steps.Log(10, offset=1e-12)
    return _Recipe(
        1024,
        frames,
        tapers=True,
        transforms=True,
        normalizes=True,
        count=count,
        width=width,
        first=first,
        log=log,
    )


def _binned(length: int, count: int) -> _Recipe:
    return _Recipe(
        length,
        frames=8,
        transforms=True,
        drops_first=True,
        count=count,
        width=length // 2 // count,
        averages=True,
        log=_DECIBELS,
    )


def _whole(length: int) -> _Recipe:
    return _Recipe(length, transforms=True, drops_first=True, count=length // 2, log=_DECIBELS)


_ARCS = {
    "256Feature_1Frame_Full_Bandwidth": _arc(256, 1, 1),
    "256Feature_1Frame_Half_Bandwidth": _arc(256, 1, 2, first=122),
    "64Feature_4Frame_Half_Bandwidth": _arc(64, 4, 2),
    "32Feature_8Frame_Quarter_Bandwidth": _arc(32, 8, 4),
}
_RECIPES = {
    **{f"{a}1024Input_{name}": arc for a in ("FFT", "ArcFault_") for name, arc in _ARCS.items()},
    **{
        f"Generic_{n}Input_FFTBIN_{count}Feature_8Frame": _binned(n, count)
        for n, count in ((32, 4), (256, 16), (512, 32), (1024, 64))
    },
    **{f"Generic_{n}Input_FFT_{n // 2}Feature_1Frame": _whole(n) for n in (256, 512, 1024)},
    **{
        f"Generic_{n}Input_RAW_{n}Feature_1Frame": _Recipe(n, centres=True) for n in (128, 256, 512)
    },
    "Generic_8Input_ABS_8Feature_1Frame": _Recipe(8, log=_DECIBELS),
    "Input256_FFTBIN_16Feature_8Frame_3InputChannel_removeDC_1D": _binned(256, 16),
    "Input256_FFTBIN_16Feature_8Frame_3InputChannel_removeDC_2D1": _binned(256, 16),
    "Input256_FFT_128Feature_1Frame_3InputChannel_removeDC_2D1": _whole(256),
    "Input128_RAW_128Feature_1Frame_3InputChannel_removeDC_2D1": _Recipe(128, centres=True),
}
MODELMAKER_PRESETS = {name: recipe.steps() for name, recipe in _RECIPES.items()} | {
    "ECG2500Input_Roundoff_1Frame": steps_in("round, frames(2500)"),
    "HandGesture256Input_RangeNormalize_1Frame": steps_in(
        "scale(1/4096), frames(256, step=64), stack(1, every=1, layout=channels_first)"
    ),
}


def steps_in_header(path: Path) -> tuple[Step, ...]:
    text = read_text(path, _LARGEST_HEADER, "a header")
    found = _DEFINITION.findall("\n".join(_COMMENT.sub(" ", text).splitlines()))
    macros = {name: value.strip() for name, value in found}
    if others := sorted({name for name, value in macros.items() if not value} - _COVERED):
        raise InputError(
            f"{path.name} asks for {', '.join(others)}. Only TI's float features are covered: "
            f"{', '.join(sorted(_COVERED))}."
        )
    try:
        # By way of their text, which checks the range of each number.
        return steps_in(steps_text(_recipe_in(macros).steps()))
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def _recipe_in(macros: dict[str, str]) -> _Recipe:
    def number(name: str, default: float | None = None) -> float:
        text = macros.get(name, "None").strip("() ").rstrip("fFuUlL")
        if text == "None" and default is not None:
            return default
        if not re.fullmatch(r"[-+]?(\d{1,30}(\.\d*)?|\.\d+)([eE](-\d+|\+?\d\d?))?", text):
            raise InputError(f"{name} is not defined as a number, as ModelMaker writes it.")
        return float(text)

    is_binned, log = "FE_BIN" in macros, None
    has_bins = is_binned or "FE_FFT" in macros or "FE_DC_REM" in macros
    if "FE_LOG" in macros:
        base = number("FE_LOG_BASE")
        base = e if isclose(base, e, rel_tol=1e-7) else base
        log = steps.Log(number("FE_LOG_MUL"), base, number("FE_LOG_TOL"))
    return _Recipe(
        length=int(number("FE_FRAME_SIZE")) or -1,
        frames=int(number("FE_NUM_FRAME_CONCAT", 1)) if "FE_CONCAT" in macros else 1,
        every=int(number("FE_FRAME_SKIP", 1)),
        divisor=number("FE_SCALE", 1) or 1,
        tapers="FE_WIN" in macros,
        centres="FE_RAW" in macros,
        transforms="FE_FFT" in macros,
        normalizes="FE_NORMALIZE" in macros,
        drops_first="FE_DC_REM" in macros,
        count=int(number("FE_FEATURE_SIZE_PER_FRAME")) if has_bins else 0,
        width=int(number("FE_FFT_BIN_SIZE")) if is_binned else 0,
        first=int(number("FE_MIN_FFT_BIN", 0)),
        averages=number("FE_BIN_NORMALIZE", 0) == 1,
        log=log,
    )
