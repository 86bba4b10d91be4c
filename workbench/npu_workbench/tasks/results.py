"""What a model says of one sample, in a form that can be drawn."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct

from npu_workbench.base.arrays import Array
from npu_workbench.base.wording import percent_text
from npu_workbench.data.annotations import Boxes, Mask, Size
from npu_workbench.tasks.detection.boxes import CONFIDENT, Fate, fates

_MOST_RANKED, _MOST_POINTS = 5, 2048


class Ranking(Struct, frozen=True, tag=True):
    """The best classes, the best first."""

    classes: Array
    scores: Array

    @classmethod
    def of(cls, scores: Array) -> "Ranking":
        best = np.argsort(-np.ravel(scores).astype(np.float64), kind="stable")[:_MOST_RANKED]
        return cls(best, np.ravel(scores)[best].astype(np.float32))


class Curve(Struct, frozen=True, tag=True):
    values: Array
    stride: int
    """Every so many of the output's values are kept."""

    @classmethod
    def of(cls, values: Array) -> "Curve":
        stride = max(-(-np.size(values) // _MOST_POINTS), 1)
        return cls(np.ravel(values)[::stride].astype(np.float32), stride)


Result = Boxes | Mask | Ranking | Curve


class Backdrop(Struct, frozen=True):
    jpeg: bytes
    size: Size
    """Of the photo, in whose pixels boxes are. The JPEG may be smaller."""


class SampleResults(Struct, frozen=True):
    """Both models on one sample."""

    name: str
    sqnr: float | None
    """Of its first output. None where that is exact."""
    in_float: Result
    quantized: Result
    truth: Result | None
    backdrop: Backdrop | None

    def summary(self, names: Sequence[str], threshold: float = CONFIDENT) -> str:
        """What quantizing has changed."""
        match self.in_float, self.quantized:
            case Boxes() as before, Boxes() as after:
                old, new = fates(before, after, threshold)
                counts = {fate: (new if fate is Fate.GAINED else old).count(fate) for fate in Fate}
                listed = ", ".join(f"{count} {fate}" for fate, count in counts.items() if count)
                return f"Boxes: {listed or 'none'}"
            case Mask() as before, Mask() as after:
                changed = float(np.mean(before.classes != after.classes))
                return f"{percent_text(changed)} of the pixels change"
            case Ranking() as before, Ranking() as after if before.classes[0] != after.classes[0]:
                first, second = (
                    class_name(int(each.classes[0]), names) for each in (before, after)
                )
                return f"'{first}' becomes '{second}'"
        return "The same as float" if self.sqnr is None else f"SQNR {self.sqnr:.1f} dB"


def class_name(number: int, names: Sequence[str]) -> str:
    return names[number] if 0 <= number < len(names) else f"class {number}"
