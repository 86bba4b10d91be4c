"""From the scores of a stream to its class."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.data.preprocessing import Preprocessing, number_in

UNDECIDED = -1


@dataclass(frozen=True)
class DecisionRule:
    """The class with the highest mean over the latest scores, if that reaches the threshold.

    A lone score stands for class 1, and decides for class 0 below the threshold.
    """

    smoothing: int = 1
    threshold: float | None = None

    @classmethod
    def of(cls, settings: Preprocessing) -> "DecisionRule | None":
        """None unless something says that the first output holds scores."""
        rule = cls(
            settings.smoothing, number_in(settings.threshold) if settings.threshold else None
        )
        has_classes = settings.classes or settings.like.classes or settings.task == "classification"
        return rule if has_classes or rule != cls() else None

    def least(self, count: int) -> float | None:
        """The threshold for so many scores."""
        return 0.5 if count == 1 and self.threshold is None else self.threshold


class Decider:
    """It adds in float32, oldest first, as the generated C does, and so decides the same."""

    def __init__(self, rule: DecisionRule) -> None:
        self._rule = rule
        self._latest: deque[Array] = deque(maxlen=rule.smoothing)

    def restart(self) -> None:
        self._latest.clear()

    def __call__(self, scores: Array) -> int:
        self._latest.append(np.array(scores, np.float32).ravel())
        means = np.cumsum(self._latest, axis=0)[-1] / np.float32(len(self._latest))
        least = self._rule.least(len(means))
        is_reached = least is None or bool(means.max() >= np.float32(least))
        if len(means) == 1:
            return int(is_reached)
        return int(means.argmax()) if is_reached else UNDECIDED
