"""A model's outputs for many samples, as arrays or as a file."""

import shutil
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from npu_workbench.base.arrays import Array, Arrays, Shape, without_batch
from npu_workbench.base.disk import replacing
from npu_workbench.base.errors import InputError


def write_outputs(path: Path, results: Iterable[Arrays]) -> None:
    """An .npz with one array per output, one sample a row. The rows wait on disk, not in memory."""
    with replacing(path) as draft, ExitStack() as open_files:
        first: Arrays = {}
        spools: dict[str, IO[bytes]] = {}
        count = 0
        for result in results:
            first = first or {name: np.asarray(row) for name, row in result.items()}
            for name, like in first.items():
                _require_alike(name, np.shape(result[name]), like.shape)
                if name not in spools:
                    spools[name] = open_files.enter_context(TemporaryFile(dir=draft.parent))
                spools[name].write(np.asarray(result[name], like.dtype).tobytes())
            count += 1
        # np.savez takes names as keywords, and so cannot store an output that is called "file".
        with zipfile.ZipFile(draft, "w") as archive:
            for name, like in first.items():
                header = np.lib.format.header_data_from_array_1_0(np.empty(0, like.dtype))
                header["shape"] = (count, *without_batch(like.shape))
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array_header_1_0(member, header)
                    spools[name].seek(0)
                    shutil.copyfileobj(spools[name], member)


def stacked(results: Iterable[Arrays]) -> dict[str, Array]:
    """The same arrays as in the file."""
    rows: dict[str, list[Array]] = {}
    for result in results:
        for name, row in result.items():
            rows.setdefault(name, []).append(np.array(row))
            _require_alike(name, np.shape(row), rows[name][0].shape)
    return {
        name: np.stack(each).reshape(len(each), *without_batch(each[0].shape))
        for name, each in rows.items()
    }


def _require_alike(name: str, shape: Shape, first: Shape) -> None:
    if shape != first:
        raise InputError(
            f"The shape of output '{name}' changes from sample to sample, so its rows make no "
            "array. Run one sample at a time, or cut the model before it."
        )
