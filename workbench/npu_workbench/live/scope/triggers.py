"""When a trigger fires: at an edge, when a class begins to win, or at a mismatch."""

from itertools import combinations

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.live.scope.history import Past, Series
from npu_workbench.live.scope.measurements import edges_in
from npu_workbench.live.signals import Origin, Role
from npu_workbench.project.monitor import MISMATCH, Trigger


def watched(past: Past, trigger: Trigger) -> list[Series]:
    """A board must equal the emulator exactly, and all that pick a class must agree."""
    if trigger.channel != MISMATCH:
        return past.pick([trigger.channel])
    return [
        series
        for series in past.series.values()
        if series.channel.role is Role.CLASS
        or (series.channel.role, series.channel.origin) == (Role.RESIDUAL, Origin.BOARD)
    ]


def firings(past: Past, trigger: Trigger, first: float, last: float) -> Array:
    """In order, after the first time and up to the last."""
    parts = [series.between(first, last, margin=1) for series in watched(past, trigger)]
    classes = [part for part in parts if part.channel.role is Role.CLASS]
    others = [part for part in parts if part.channel.role is not Role.CLASS]
    if trigger.channel == MISMATCH:
        found = [part.times[np.abs(part.values) > 0] for part in others]
        found += [_disagreements(*pair) for pair in combinations(classes, 2)]
    else:
        found = [edges_in(part, trigger) for part in others]
        for part in classes:
            wins = part.values == trigger.winner
            found.append(part.times[1:][wins[1:] & ~wins[:-1]])
    times = np.sort(np.concatenate([np.empty(0), *found]))
    return times[(times > first) & (times <= last)]


def _disagreements(one: Series, other: Series) -> Array:
    """Between the classes of one output, or those and the label."""
    subjects = {series.channel.name.partition(" class (")[0] for series in (one, other)}
    if len(subjects - {"label"}) > 1:
        return np.empty(0)
    times, mine, theirs = np.intersect1d(one.times, other.times, return_indices=True)
    return np.asarray(times[np.abs(one.values[mine] - other.values[theirs]) > 0])
