"""Samples and results in NumPy's files."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from npu_workbench.archive import replacing
from npu_workbench.arrays import Array, Arrays, without_batch
from npu_workbench.data.samples import Port, Samples, fitted_rows
from npu_workbench.errors import InputError, file_access

_INPUT_KEYS = ("x", "inputs")
_TRUTH_KEYS = ("labels", "targets")


def read_samples(path: Path, ports: Sequence[Port]) -> Samples:
    arrays = _read_arrays(path)
    rows = {
        port.name: fitted_rows(_array_for(port, ports, arrays, path), port, path.name)
        for port in ports
    }
    truth_key = next((key for key in _TRUTH_KEYS if key in arrays and key not in rows), None)
    counts = {name: len(values) for name, values in rows.items()}
    if truth_key:
        counts[truth_key] = len(np.atleast_1d(arrays[truth_key]))
    if len(set(counts.values())) != 1:
        listed = ", ".join(f"{count} for '{name}'" for name, count in counts.items())
        raise InputError(f"{path.name} has differing numbers of samples: {listed or 'none'}.")
    return Samples(rows, np.atleast_1d(arrays[truth_key]) if truth_key else None)


def write_outputs(path: Path, results: Sequence[Arrays]) -> None:
    """An .npz with one array per output, one sample a row."""
    # np.savez takes names as keywords, and so cannot store an output that is called "file".
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        for name in results[0]:
            rows = [np.asarray(result[name]) for result in results]
            if any(row.shape != rows[0].shape for row in rows):
                raise InputError(
                    f"The shape of output '{name}' changes from sample to sample, so its rows "
                    "make no array. Run one sample at a time, or cut the model before it."
                )
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, np.reshape(rows, (len(rows), *without_batch(rows[0].shape))))


def _read_arrays(path: Path) -> Arrays:
    with file_access("read", path):
        if path.stat().st_size == 0:
            raise InputError(f"{path.name} is empty (0 bytes).")
        try:
            # Mapped, so that a large calibration set costs no memory.
            contents = np.load(path, mmap_mode="r", allow_pickle=False)
            if isinstance(contents, np.ndarray):
                return {"x": contents}
            with contents:
                return {name: np.asarray(contents[name]) for name in contents.files}
        except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(
                f"{path.name} is not a whole .npy or .npz file of numbers: it is truncated, "
                "in another format, or holds pickled objects, which are never loaded."
            ) from error


def _array_for(port: Port, ports: Sequence[Port], arrays: Arrays, path: Path) -> Array:
    keys = [port.name]
    if len(ports) == 1:
        others = [key for key in arrays if key not in _TRUTH_KEYS]
        keys += [*_INPUT_KEYS, *(others if len(others) == 1 else ())]
    for key in keys:
        if key in arrays:
            return arrays[key]
    wanted, found = ", ".join(repr(each.name) for each in ports), ", ".join(map(repr, arrays))
    raise InputError(
        f"{path.name} has no array for input '{port.name}'. "
        f"It needs to be an .npz with the keys {wanted}, and has {found or 'none'}."
    )
