"""A signal as it arrives, cut into windows."""

from dataclasses import dataclass

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.data.features.plan import SignalPlan


@dataclass(frozen=True, eq=False)
class Window:
    last: int
    """The place of its last sample, in the piece that completed it."""
    samples: Array
    """Time × channels. The plan makes the model's input of them."""
    is_first: bool
    """A sequence begins here, so state and decisions start afresh."""


class WindowStream:
    """Gives the windows of a whole recording, whatever the pieces in which it is pushed."""

    def __init__(self, plan: SignalPlan) -> None:
        self._plan = plan
        self.restart()

    def restart(self) -> None:
        """To be called at a gap, which no window may span."""
        self._kept: Array = np.empty((0, self._plan.channels))
        self._missing = self._plan.window
        self._is_first = True

    def push(self, samples: Array) -> list[Window]:
        """From time × channels."""
        length, hop = self._plan.window, self._plan.hop
        signal, earlier = np.concatenate([self._kept, samples]), len(self._kept)
        windows = []
        for end in range(self._missing, len(samples) + 1, hop):
            stop = earlier + end
            windows.append(Window(end - 1, signal[stop - length : stop], self._is_first))
            self._is_first = False
        self._missing += len(windows) * hop - len(samples)
        self._kept = signal[-length:]
        return windows


def continuation(plan: SignalPlan, earlier: Array | None, window: Array) -> Array | None:
    """What to push after one window to get another. None if it does not follow on."""
    shared = max(plan.window - plan.hop, 0)
    if earlier is None or not np.array_equal(earlier[plan.hop :], window[:shared]):
        return None
    return np.pad(window[shared:], ((max(plan.hop - plan.window, 0), 0), (0, 0)))
