"""What of a stretch on the screen becomes calibration data."""

from collections.abc import Sequence
from math import prod
from pathlib import Path

import numpy as np

from npu_workbench.arrays import Array
from npu_workbench.data.samples import Port
from npu_workbench.errors import InputError
from npu_workbench.live.history import Past, Series
from npu_workbench.live.labelling import save_labelled, save_labelled_inputs
from npu_workbench.live.signals import MOST_ELEMENTS, Role, element_names


def save_stretch(stretch: Past, ports: Sequence[Port], label: str, folder: Path) -> list[Path]:
    """The network's own inputs if the channels are those, and otherwise a sensor's signal."""
    if any(f"{port.name} mean" in stretch.series for port in ports):
        raise InputError("Pictures are not kept over time, so a stretch of them cannot be saved.")
    names = [_channels_of(port) for port in ports]
    if ports and all(name in stretch.series for own in names for name in own):
        rows = _inferences(stretch, ports, [stretch.pick(own) for own in names])
        return [save_labelled_inputs(rows, ports, label, folder)]
    roles = {name: series.channel.role for name, series in stretch.series.items()}
    signal = [name for name, role in roles.items() if role is Role.INPUT]
    signal = signal or [name for name, role in roles.items() if role is Role.OTHER]
    traces = stretch.traces(signal, stretch.start, stretch.end)
    if len(traces) != 1:
        raise InputError("The source must have input channels, and sample them all together.")
    return save_labelled(traces[0], label, folder)


def _channels_of(port: Port) -> list[str]:
    size = prod(port.shape)
    return [port.name] if size > MOST_ELEMENTS else element_names(port.name, size)


def _inferences(stretch: Past, ports: Sequence[Port], inputs: Sequence[list[Series]]) -> Array:
    """A row for each whole input. The sparsest channel has one sample at the end of each."""
    sampled = (series for series in stretch.series.values() if len(series.times))
    marker = min(sampled, key=lambda series: len(series.times), default=inputs[0][0])
    ends = marker.times[np.isfinite(marker.values)]
    columns = []
    for port, channels in zip(ports, inputs, strict=True):
        steps = prod(port.shape) // len(channels)
        for series in channels:
            places = series.times.searchsorted(ends, "right")[:, None] + np.arange(1 - steps, 1)
            columns.append(np.append(np.nan, series.values)[places.clip(0)])
    return np.hstack(columns)
