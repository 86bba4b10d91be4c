"""The ranges that models take a picture's values in, and what tells them apart."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from npu_workbench.base.errors import Question
from npu_workbench.data.preprocessing import Preprocessing, number_in


@dataclass(frozen=True)
class PixelRange:
    title: str
    mean: tuple[str, ...]
    scale: tuple[str, ...]

    @property
    def settings(self) -> dict[str, str]:
        mean = {"mean": ",".join(self.mean)} if self.mean != LEVELS.mean else {}
        return mean | {"scale": ",".join(self.scale)}

    def applied_to(self, steps: Preprocessing) -> Preprocessing:
        return replace(steps, mean=self.mean, scale=self.scale)


LEVELS = PixelRange("0 to 255", ("0",), ("1",))
UNIT = PixelRange("0 to 1", ("0",), ("1/255",))
SIGNED = PixelRange("−1 to 1", ("127.5",), ("1/127.5",))
_IMAGENET = PixelRange(
    "ImageNet standardised", ("123.675", "116.28", "103.53"), ("1/58.395", "1/57.12", "1/57.375")
)
_NOMINAL_RANGES = {"nominalrange_0_255": LEVELS, "normalized_0_1": UNIT, "normalized_1_1": SIGNED}
"""The words of ONNX's own metadata for images."""


def usual_ranges(steps: Preprocessing, channels: int = 3) -> list[PixelRange]:
    """In the model's channel order."""
    step = -1 if steps.channel_order == "bgr" else 1
    imagenet = replace(_IMAGENET, mean=_IMAGENET.mean[::step], scale=_IMAGENET.scale[::step])
    return [LEVELS, UNIT, SIGNED, *[imagenet] * (channels == 3)]


def range_in_metadata(metadata: Mapping[str, str]) -> PixelRange | None:
    notes = {key.casefold(): value.casefold() for key, value in metadata.items()}
    if "ultralytics" in notes.get("author", "") + notes.get("description", ""):
        return UNIT
    return _NOMINAL_RANGES.get(notes.get("image.nominalpixelrange", ""))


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


def expects_levels(steps: Preprocessing) -> bool:
    """Whether the mean and the scale are those of a model that was trained on 8-bit pictures."""
    scales = map(number_in, steps.scale)
    means = map(number_in, steps.mean)
    return all(1 / 256 <= scale <= 1 / 25 for scale in scales) and max(means) <= 255


def range_question(steps: Preprocessing, channels: int) -> Question:
    return Question(
        "Which range of pixel values was the model trained on? Neither the model nor the data "
        "tells it, and a wrong one spoils every result. Choose one, or give mean and scale.",
        {usual.title: usual.settings for usual in usual_ranges(steps, channels)},
    )
