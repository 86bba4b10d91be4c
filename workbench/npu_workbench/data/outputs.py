"""Results, written back to a file."""

import shutil
import zipfile
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from npu_workbench.base.arrays import Arrays, without_batch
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
                if np.shape(result[name]) != like.shape:
                    raise InputError(
                        f"The shape of output '{name}' changes from sample to sample, so its rows "
                        "make no array. Run one sample at a time, or cut the model before it."
                    )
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
