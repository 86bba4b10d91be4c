"""A stretch of a signal, saved as labelled calibration data."""

import re
from itertools import count
from pathlib import Path

import numpy as np

from npu_workbench.archive import replacing
from npu_workbench.arrays import Array
from npu_workbench.errors import InputError
from npu_workbench.live.recording import header_line
from npu_workbench.live.signals import Trace

_LABEL = re.compile(r"\w(?:[\w .+-]{0,62}[\w+-])?")
_RESERVED_ON_WINDOWS = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?")


def save_labelled(stretch: Trace, label: str, folder: Path) -> list[Path]:
    """Adds tables to the label's subfolder, which makes the folder a data set with classes.

    Each piece between gaps gets a file of its own, so that no window spans a gap.
    """
    label = label.strip()
    if not _LABEL.fullmatch(label) or _RESERVED_ON_WINDOWS.fullmatch(label):
        raise InputError(
            f"'{label}' cannot be a label, as it names a folder. Use up to 64 letters, digits, "
            "spaces and hyphens."
        )
    is_whole = np.isfinite(stretch.values).all(axis=1)
    edges = np.flatnonzero(np.diff(is_whole, prepend=False, append=False)).reshape(-1, 2)
    if not len(edges):
        raise InputError("The stretch holds no sample in which every chosen channel has a value.")
    header = header_line([channel.name for channel in stretch.channels])
    paths = (folder / label / f"stretch-{number:04}.csv" for number in count(1))
    free = (path for path in paths if not path.exists())
    return [_save(next(free), header, stretch.values[start:end]) for start, end in edges]


def _save(path: Path, header: bytes, values: Array) -> Path:
    rows = "".join(f"{','.join(row)}\n" for row in values.astype(str).tolist())
    with replacing(path) as draft:
        draft.write_bytes(header + rows.encode())
    return path
