"""When a take begins and ends: at once, or at each firing of the trigger."""

from dataclasses import replace

from npu_workbench.base.arrays import Array
from npu_workbench.live.scope.history import Past
from npu_workbench.live.scope.triggers import firings
from npu_workbench.live.signals import PICTURE
from npu_workbench.project.monitor import Trigger

_PICTURE_SECONDS = 0.25
_MOST_PICTURES = 40


class Taker:
    """Time is the signal's own, so a take has its length however the samples arrive."""

    def __init__(self, seconds: float, since: float, trigger: Trigger | None = None) -> None:
        self._seconds, self._trigger, self._searched = seconds, trigger, since
        self.start = None if trigger else since
        """Of the take that is under way."""
        self._pictures: dict[float, Array] = {}

    def share(self, past: Past) -> float:
        return 0.0 if self.start is None else min((past.end - self.start) / self._seconds, 1)

    def follow(self, past: Past) -> Past | None:
        """A take that is now whole. The next follows it, or waits for the trigger."""
        if self._trigger and self.start is None:
            if len(fired := firings(past, self._trigger, self._searched, past.end)):
                self.start = float(fired[0]) - self._seconds * self._trigger.pre_roll / 100
            else:  # The trigger's channel may lag behind the others.
                self._searched = max(self._searched, past.end - 1)
        if self.start is None:
            return None
        interval = max(_PICTURE_SECONDS, self._seconds / _MOST_PICTURES)
        if PICTURE in past.images and past.end >= max(self._pictures, default=-interval) + interval:
            self._pictures[past.end] = past.images[PICTURE]
        if past.end < (end := self.start + self._seconds):
            return None
        images = {f"{PICTURE} {n}": pixels for n, pixels in enumerate(self._pictures.values())}
        stretch = replace(past.cropped(past.series, self.start + 1e-9, end), images=images)
        self.start, self._searched, self._pictures = None if self._trigger else end, end, {}
        return stretch
