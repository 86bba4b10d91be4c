"""How models take pictures: the layout, the range of values, and what tells ranges apart."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from npu_workbench.base.arrays import Shape, shape_text
from npu_workbench.base.errors import InputError, Question
from npu_workbench.data.annotations import Size
from npu_workbench.data.preprocessing import (
    AUTO,
    CHANNELS_FIRST,
    CHANNELS_LAST,
    Preprocessing,
    number_in,
)
from npu_workbench.data.samples import Port


@dataclass(frozen=True)
class Raster:
    height: int
    width: int
    channels: int
    layout: str

    @classmethod
    def of(cls, port: Port, layout: str) -> "Raster":
        if raster := cls.fitting(port.shape, layout):
            return raster
        raise InputError(
            f"Input '{port.name}' is {shape_text(port.shape)}, which is not one image of 1, 3 or 4 "
            f"channels{'' if layout == AUTO else f' with layout={layout}'}."
        )

    @classmethod
    def fitting(cls, sizes: Shape, layout: str = AUTO) -> "Raster | None":
        while len(sizes) > 3 and sizes[0] == 1:
            sizes = sizes[1:]
        if len(sizes) == 2 and sizes[0] > 1:
            return cls(*sizes, 1, CHANNELS_LAST)
        if len(sizes) == 3:
            first = cls(sizes[1], sizes[2], sizes[0], CHANNELS_FIRST)
            for raster in (first, cls(sizes[0], sizes[1], sizes[2], CHANNELS_LAST)):
                if raster.channels in (1, 3, 4) and layout in (AUTO, raster.layout):
                    return raster
        return None

    @property
    def size(self) -> Size:
        return self.width, self.height


@dataclass(frozen=True)
class PixelRange:
    title: str
    mean: tuple[str, ...]
    scale: tuple[str, ...]

    @property
    def settings(self) -> dict[str, str]:
        mean = {"mean": ",".join(self.mean)} if self.mean != LEVELS.mean else {}
        return mean | {"scale": ",".join(self.scale)}

    def in_order(self, channel_order: str) -> "PixelRange":
        """ImageNet's values belong to colours. A user's own are in the model's order already."""
        is_turned = self == IMAGENET and channel_order == "bgr"
        return replace(self, mean=self.mean[::-1], scale=self.scale[::-1]) if is_turned else self

    def applied_to(self, steps: Preprocessing) -> Preprocessing:
        return replace(steps, mean=self.mean, scale=self.scale)


LEVELS = PixelRange("0 to 255", ("0",), ("1",))
UNIT = PixelRange("0 to 1", ("0",), ("1/255",))
SIGNED = PixelRange("−1 to 1", ("127.5",), ("1/127.5",))
IMAGENET = PixelRange(
    "ImageNet standardised", ("123.675", "116.28", "103.53"), ("1/58.395", "1/57.12", "1/57.375")
)
_NOMINAL_RANGES = {"nominalrange_0_255": LEVELS, "normalized_0_1": UNIT, "normalized_1_1": SIGNED}
"""The words of ONNX's own metadata for images."""


@dataclass(frozen=True)
class Habit:
    """How a family of models is usually given its pictures."""

    pixels: PixelRange
    channel_order: str = "rgb"
    resize: str = "stretch"

    @property
    def title(self) -> str:
        resize = self.resize.replace("_", " ")
        return f"{self.channel_order.upper()}, {self.pixels.title}, {resize}"

    @property
    def settings(self) -> dict[str, str]:
        pixels = self.pixels.in_order(self.channel_order).settings
        return pixels | {"channel_order": self.channel_order, "resize": self.resize}

    def applied_to(self, steps: Preprocessing) -> Preprocessing:
        steps = replace(steps, channel_order=self.channel_order, resize=self.resize)
        return self.pixels.in_order(self.channel_order).applied_to(steps)


def usual_ranges(steps: Preprocessing, channels: int = 3) -> list[PixelRange]:
    """In the model's channel order."""
    return [LEVELS, UNIT, SIGNED, *[IMAGENET.in_order(steps.channel_order)] * (channels == 3)]


def range_of(steps: Preprocessing) -> PixelRange:
    """The usual one that the steps have, or else their own."""
    own = PixelRange("the mean and scale that are set", steps.mean, steps.scale)
    alike = (each for each in (LEVELS, UNIT, SIGNED) if each == replace(own, title=each.title))
    return next(alike, own)


def is_by_ultralytics(metadata: Mapping[str, str]) -> bool:
    notes = {key.casefold(): value.casefold() for key, value in metadata.items()}
    return "ultralytics" in notes.get("author", "") + notes.get("description", "")


def range_in_metadata(metadata: Mapping[str, str]) -> PixelRange | None:
    notes = {key.casefold(): value.casefold() for key, value in metadata.items()}
    nominal = _NOMINAL_RANGES.get(notes.get("image.nominalpixelrange", ""))
    return UNIT if is_by_ultralytics(metadata) else nominal


def resize_in_metadata(metadata: Mapping[str, str]) -> str | None:
    if not is_by_ultralytics(metadata):
        return None
    return "crop" if metadata.get("task") == "classify" else "letterbox"


def order_in_metadata(metadata: Mapping[str, str]) -> str | None:
    notes = {key.casefold(): value.casefold() for key, value in metadata.items()}
    order = notes.get("image.bitmappixelformat", "")[:3]
    return order if order in ("rgb", "bgr") else None


def range_spanning(
    span: tuple[float, float], steps: Preprocessing, channels: int
) -> PixelRange | None:
    """The usual range that arrays with these extremes fill: they keep within it, and reach far."""
    low, high = span
    for usual in usual_ranges(steps, channels):
        pairs = list(zip(map(number_in, usual.mean), map(number_in, usual.scale), strict=True))
        least = min(-mean * scale for mean, scale in pairs)
        most = max((255 - mean) * scale for mean, scale in pairs)
        slack = (most - least) / 100
        if least - slack <= low and high <= most + slack and high - low > (most - least) / 2:
            return usual
    return None


def with_calibrated_range(steps: Preprocessing, port: str, channels: int) -> Preprocessing:
    """For pictures, where arrays calibrated the model. It asks unless those fill a usual range."""
    span = steps.like.ranges.get(port)
    if usual := span and range_spanning(span, steps, channels):
        return usual.applied_to(steps)
    raise range_question(steps, channels)


def expects_levels(steps: Preprocessing) -> bool:
    """Whether the mean and the scale are those of a model that was trained on 8-bit pictures."""
    scales = map(number_in, steps.scale)
    means = map(number_in, steps.mean)
    return all(1 / 256 <= scale <= 1 / 25 for scale in scales) and max(means) <= 255


def range_question(steps: Preprocessing, channels: int, habit: Habit | None = None) -> Question:
    likely = {f"As is usual for its head: {habit.title}": habit.settings} if habit else {}
    return Question(
        "Which range of pixel values was the model trained on? Neither the model nor the data "
        "tells it, and a wrong one spoils every result. Choose one, or give mean and scale.",
        likely | {usual.title: usual.settings for usual in usual_ranges(steps, channels)},
    )
