"""How long a stage has left, from how fast it has gone."""

from npu_workbench.compiler.results import Step

_SETTLING_SECONDS = 3
_LEAST_PROGRESS = 0.02
_ROUNDING_SECONDS = 5


class Pace:
    def __init__(self) -> None:
        self._first: Step | None = None
        self._last_share = self._start = 0.0

    def time_left(self, step: Step, now: float) -> str:
        """Empty until there is enough to go by."""
        if not self._first or step.stage != self._first.stage or step.share < self._last_share:
            self._first, self._start = step, now
        self._last_share = step.share
        spent, done = now - self._start, step.share - self._first.share
        if spent < _SETTLING_SECONDS or done < _LEAST_PROGRESS:
            return ""
        left = spent / done * (1 - step.share)
        if left > 90:
            return f"about {left / 60:.0f} min left"
        seconds = _ROUNDING_SECONDS * round(left / _ROUNDING_SECONDS)
        return f"about {seconds} s left" if seconds else ""
