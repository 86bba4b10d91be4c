"""A stretch of a signal, saved as labelled calibration data.

Files are added to the label's subfolder, which makes the folder a data set with classes.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from math import prod
from pathlib import Path

import numpy as np

from npu_workbench.base.arrays import Array
from npu_workbench.base.disk import replacing
from npu_workbench.base.errors import InputError
from npu_workbench.data.outputs import write_outputs
from npu_workbench.data.samples import Port
from npu_workbench.live.flat import size_of, tensors_in
from npu_workbench.live.recording import header_line
from npu_workbench.live.scope.history import Past, Series
from npu_workbench.live.signals import MOST_ELEMENTS, Role, Trace, element_names

_LABEL = re.compile(r"\w(?:[\w .+-]{0,62}[\w+-])?")
_RESERVED_ON_WINDOWS = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?")


def save_labelled(stretch: Trace, label: str, folder: Path) -> list[Path]:
    """A sensor's signal, as tables that the project's preprocessing will cut into windows.

    Each piece between gaps gets a file of its own, so that no window spans a gap.
    """
    free = _free_paths(folder, label, ".csv")
    is_whole = np.isfinite(stretch.values).all(axis=1)
    edges = np.flatnonzero(np.diff(is_whole, prepend=False, append=False)).reshape(-1, 2)
    if not len(edges):
        raise InputError("The stretch holds no sample in which every chosen channel has a value.")
    header = header_line([channel.name for channel in stretch.channels])
    return [_save(next(free), header, stretch.values[start:end]) for start, end in edges]


def save_labelled_inputs(rows: Array, ports: Sequence[Port], label: str, folder: Path) -> Path:
    """Inputs as the network had them, a row of `Inferences.inputs` each. No step applies again."""
    path = next(_free_paths(folder, label, ".npz"))
    whole = [row for row in rows if len(row) == size_of(ports) and np.isfinite(row).all()]
    if not whole:
        raise InputError("The stretch holds no whole input of this model.")
    write_outputs(path, [tensors_in(row, ports) for row in whole])
    return path


def _free_paths(folder: Path, label: str, suffix: str) -> Iterator[Path]:
    label = label.strip()
    if not _LABEL.fullmatch(label) or _RESERVED_ON_WINDOWS.fullmatch(label):
        raise InputError(
            f"'{label}' cannot be a label, as it names a folder. Use up to 64 letters, digits, "
            "spaces and hyphens."
        )
    paths = (folder / label / f"stretch-{number:04}{suffix}" for number in count(1))
    return (path for path in paths if not path.exists())


def _save(path: Path, header: bytes, values: Array) -> Path:
    rows = "".join(f"{','.join(row)}\n" for row in values.astype(str).tolist())
    with replacing(path) as draft:
        draft.write_bytes(header + rows.encode())
    return path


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
