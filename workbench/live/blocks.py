"""What a live source sends, and the recent past that a plot keeps of it."""

from dataclasses import dataclass

import numpy as np

from npu_workbench.arrays import Array


@dataclass(frozen=True, eq=False)
class Trace:
    times: Array
    """Seconds since the source started."""
    values: Array
    """One row per time, one column per channel."""

    def then(self, later: "Trace", seconds: float) -> "Trace":
        """Both traces, back to the last point before the given number of seconds."""
        times = np.concatenate([self.times, later.times])
        first = max(int(np.searchsorted(times, times[-1] - seconds)) - 1, 0)
        return Trace(times[first:], np.concatenate([self.values, later.values])[first:])


@dataclass(frozen=True, eq=False)
class Block:
    input_name: str
    output_name: str
    output_size: int
    """How many values the output has. The traces hold the first few."""
    input: Trace
    emulated: Trace
    in_float: Trace
    is_late: bool
    """The source cannot keep up with its rate, so signal time runs slower than the clock."""

    def then(self, later: "Block", seconds: float) -> "Block":
        return Block(
            later.input_name,
            later.output_name,
            later.output_size,
            self.input.then(later.input, seconds),
            self.emulated.then(later.emulated, seconds),
            self.in_float.then(later.in_float, seconds),
            later.is_late,
        )
