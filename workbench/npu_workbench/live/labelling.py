"""A stretch of a signal, saved as labelled calibration data.

Files are added to the label's subfolder, which makes the folder a data set with classes.
"""

import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from npu_workbench.arrays import Array
from npu_workbench.data.outputs import write_outputs
from npu_workbench.data.samples import Port
from npu_workbench.disk import replacing
from npu_workbench.errors import InputError
from npu_workbench.live.flat import size_of, tensors_in
from npu_workbench.live.recording import header_line
from npu_workbench.live.signals import Trace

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
