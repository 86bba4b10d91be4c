"""Channels that are worked out from others, and are recorded and fed to the model as those are."""

from collections.abc import Sequence
from dataclasses import replace
from math import isfinite
from typing import assert_never

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.live.alignment import Aligner
from npu_workbench.live.signals import Block, Channel, Trace
from npu_workbench.project.monitor import Derived


class Deriver:
    """A channel is made once its operands have come, unless the stream has one of its name."""

    def __init__(self, wanted: Sequence[Derived]) -> None:
        self._formulas = [_Formula(each) for each in wanted]
        self._given: set[str] = set()
        self._units: dict[str, str] = {}

    def __call__(self, block: Block) -> Block:
        if not self._formulas:
            return block
        traces = list(block.traces)
        given = {channel.name: channel.unit for trace in traces for channel in trace.channels}
        self._given |= given.keys()
        self._units |= given
        for formula in self._formulas:
            wanted = formula.wanted
            if wanted.name in self._given or not self._units.keys() >= set(wanted.channels):
                continue
            unit = "" if wanted.operation == "scale" else self._units[wanted.channels[0]]
            times, values = formula(traces)
            self._units[wanted.name] = unit
            if len(times):
                traces.append(Trace((Channel(wanted.name, unit),), times, values[:, None]))
        return replace(block, traces=tuple(traces))


class _Formula:
    def __init__(self, wanted: Derived) -> None:
        self.wanted, self._aligner = wanted, Aligner(wanted.channels)
        self._time, self._level = 0.0, np.nan

    def __call__(self, traces: Sequence[Trace]) -> tuple[Array, Array]:
        wanted, (times, rows) = self.wanted, self._aligner.rows(traces)
        with np.errstate(all="ignore"):
            match wanted.operation:
                case "scale":
                    return times, rows[:, 0] * wanted.factor + wanted.offset
                case "difference":
                    return times, rows[:, 0] - rows[:, 1:].sum(axis=1)
                case "magnitude":
                    return times, np.linalg.norm(rows, axis=1)
                case "low-pass":
                    return times, self._smoothed(times, rows[:, 0])
                case "high-pass":
                    return times, rows[:, 0] - self._smoothed(times, rows[:, 0])
                case _:
                    assert_never(wanted.operation)

    def _smoothed(self, times: Array, values: Array) -> Array:
        """As by a resistor and a capacitor, which need no even steps. A gap starts it afresh."""
        kept = np.exp(-2 * np.pi * self.wanted.cutoff * np.diff(times, prepend=self._time))
        levels, level = [], self._level
        for value, share in zip(values.tolist(), kept.tolist(), strict=True):
            level = value + share * (level - value) if isfinite(level) else value
            levels.append(level)
        if levels:
            self._time, self._level = times[-1], level
        return np.array(levels)
