"""Files that already hold a model's input: .npy, .npz and raw tensors."""

import shutil
import weakref
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache, partial
from math import prod
from pathlib import Path
from tempfile import mkdtemp

import numpy as np

from npu_workbench.base.archive import ZIP_AND_ARRAY_ERRORS, open_member
from npu_workbench.base.arrays import Array, Shape, shape_text, without_batch
from npu_workbench.base.errors import InputError, Question, file_access
from npu_workbench.data.preprocessing import AUTO, Preprocessing
from npu_workbench.data.rows import KEPT_BYTES, LazyRows, Reading, fingerprint_of, locator
from npu_workbench.data.samples import Port, flaw_in, squeezed

LARGEST_MEMBER = 2**34
"""Bytes of one array in an .npz, unpacked."""
LARGEST_LABELS = 2**30
"""Bytes of labels or targets in one file, which are held in memory."""
_PROBED_VALUES = 2**16
_INPUT_KEYS = ("x", "inputs")
_TRUTH_KEYS = ("labels", "targets")

Stored = Callable[[], Array]
"""Maps an array afresh: a mapping that lived on would keep each page that it has touched."""


@dataclass(frozen=True)
class _Part:
    """The samples of one input in one file."""

    path: Path
    stored: Stored
    count: int

    def rows(self) -> Array:
        values = self.stored()
        return values if values.shape[:1] == (self.count,) else values[np.newaxis]


def read_arrays(files: Sequence[Path], ports: Sequence[Port]) -> dict[str, Reading]:
    parts: dict[str, list[_Part]] = {port.name: [] for port in ports}
    truths = []
    for path in files:
        arrays = stored_arrays(path)
        for port in ports:
            key = _key_for(port, ports, arrays, path)
            parts[port.name].append(_checked(path, arrays[key], port))
        counts = {name: found[-1].count for name, found in parts.items()}
        if key_of_truth := next((k for k in _TRUTH_KEYS if k in arrays and k not in parts), None):
            truths.append(labels_from(arrays[key_of_truth], path))
            counts[key_of_truth] = len(truths[-1])
        check_counts(counts, path)
    if truths and (len(truths) != len(files) or len({t.shape[1:] for t in truths}) > 1):
        raise InputError(f"The files beside {files[0].name} do not all hold labels of one shape.")
    truth = np.concatenate(truths) if truths else None
    return {port.name: _joined(parts[port.name], port, "As stored", truth) for port in ports}


def read_raw(files: Sequence[Path], port: Port, steps: Preprocessing) -> Reading:
    name = _raw_type(files[0], port) if steps.raw_type == AUTO else steps.raw_type
    dtype = np.dtype(name).newbyteorder("<")
    sample_bytes = prod(port.shape) * dtype.itemsize
    parts = []
    for path in files:
        size = _size_of(path)
        if not sample_bytes or size % sample_bytes:
            raise InputError(
                f"{path.name} has {size:,} bytes, which is no multiple of the {sample_bytes:,} of "
                f"one {shape_text(port.shape)} {dtype.name} sample. Is it truncated, or does "
                "raw_type need setting?"
            )
        shape = (size // sample_bytes, *port.shape)
        parts.append(_checked(path, partial(_map_raw, path, dtype, shape), port))
    return _joined(parts, port, f"Little-endian {dtype.name}", None)


def _raw_type(path: Path, port: Port) -> str:
    """The input's own, unless the bytes speak against it. A raw file does not say."""
    size = _size_of(path)
    if not prod(port.shape) or size % (4 * prod(port.shape)):
        return port.dtype
    with file_access("read", path):
        floats = np.fromfile(path, "<f4", _PROBED_VALUES)
    sizes = np.abs(floats[floats != 0])
    usual = float(np.mean((sizes > 1e-15) & (sizes < 1e15))) if sizes.size else None
    if port.dtype == "float32" and usual is not None and usual < 0.9:
        raise Question(
            f"Which type of number does {path.name} hold? As float32, many of its values would be "
            "beyond 1e15 or below 1e-15. Set raw_type.",
            {name: {"raw_type": name} for name in ("uint8", "int8", "int16", "float64", "float32")},
        )
    if np.dtype(port.dtype).kind in "iu" and usual == 1 and sizes.max() < 1e6:
        if not flaw_in(floats, port.dtype):
            return "float32"
        raise Question(
            f"Which type of number does {path.name} hold? Input '{port.name}' is {port.dtype}, but "
            "the bytes look like float32 values, and like none that it can take. Set raw_type.",
            {name: {"raw_type": name} for name in (port.dtype, "float32")},
        )
    return port.dtype


def stored_arrays(path: Path) -> dict[str, Stored]:
    _size_of(path)
    with _explained(path):
        with path.open("rb") as file:
            is_archive = file.read(2) == b"PK"
        if not is_archive:
            return {"x": partial(_map_npy, path)}
        with zipfile.ZipFile(path) as archive:
            names = (name for name in archive.namelist() if name.endswith(".npy"))
            return {name.removesuffix(".npy"): _Member(path, name) for name in names}


def labels_from(stored: Stored, path: Path) -> Array:
    values = stored()
    # An array without bytes can still claim any length.
    if max(values.nbytes, *values.shape, 0) > LARGEST_LABELS:
        raise InputError(
            f"The labels in {path.name} are over {LARGEST_LABELS >> 30} GiB, which is the limit."
        )
    return np.array(values, ndmin=1)


def check_counts(counts: Mapping[str, int], path: Path) -> None:
    if len(set(counts.values())) > 1:
        listed = ", ".join(f"{count} for '{name}'" for name, count in counts.items())
        raise InputError(f"{path.name} has differing numbers of samples: {listed}.")


class _Member:
    """An array in an .npz. A large one is unpacked to a temporary file, and mapped."""

    def __init__(self, path: Path, name: str) -> None:
        self._path, self._name = path, name
        self._unpacked: Path | None = None

    def __call__(self) -> Array:
        if self._unpacked is None:
            with _explained(self._path), zipfile.ZipFile(self._path) as archive:
                size = archive.getinfo(self._name).file_size
                if size <= KEPT_BYTES:
                    with open_member(archive, self._name) as member:
                        return np.lib.format.read_array(member, allow_pickle=False)
                self._unpacked = self._unpack(archive, size)
        with _explained(self._path):
            return np.lib.format.open_memmap(self._unpacked, "r")

    def _unpack(self, archive: zipfile.ZipFile, size: int) -> Path:
        if size > LARGEST_MEMBER:
            raise InputError(
                f"{self._path.name} unpacks to over {LARGEST_MEMBER >> 30} GiB, which is the "
                "limit. Save it as an .npy file, which has none."
            )
        folder = mkdtemp(prefix="npu-workbench-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        unpacked = Path(folder, "member.npy")
        with open_member(archive, self._name) as member, unpacked.open("wb") as file:
            shutil.copyfileobj(member, file)
        return unpacked


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        with file_access("read", path):
            yield
    except InputError:
        raise
    except ZIP_AND_ARRAY_ERRORS as error:
        raise InputError(
            f"{path.name} is not a whole .npy or .npz file of numbers: it is truncated, "
            "in another format, or holds pickled objects, which are never loaded."
        ) from error


def _size_of(path: Path) -> int:
    with file_access("read", path):
        size = path.stat().st_size
    if not size:
        raise InputError(f"{path.name} is empty (0 bytes).")
    return size


def _map_npy(path: Path) -> Array:
    with _explained(path):
        return np.lib.format.open_memmap(path, "r")


def _map_raw(path: Path, dtype: np.dtype[np.generic], shape: Shape) -> Array:
    with file_access("read", path):
        return np.memmap(path, dtype, "r", shape=shape)


def _key_for(port: Port, ports: Sequence[Port], arrays: Mapping[str, Stored], path: Path) -> str:
    keys = [port.name]
    if len(ports) == 1:
        others = [key for key in arrays if key not in _TRUTH_KEYS]
        keys += [*_INPUT_KEYS, *(others if len(others) == 1 else ())]
    if key := next((key for key in keys if key in arrays), None):
        return key
    wanted, found = ", ".join(repr(each.name) for each in ports), ", ".join(map(repr, arrays))
    advice = " State goes in the setting feedback, and a fixed value in constants."
    raise InputError(
        f"{path.name} has no array for input '{port.name}'. It needs to be an .npz with the keys "
        f"{wanted}, and has {found or 'none'}.{advice * (len(ports) > 1)}"
    )


def _checked(path: Path, stored: Stored, port: Port) -> _Part:
    """Only axes of size 1 are forgiven: others could be swapped."""
    values = stored()
    if values.dtype.kind not in "buif":
        raise InputError(f"{path.name} holds {values.dtype.name} values, not real numbers.")
    has_rows = values.ndim > 0 and squeezed(values.shape[1:]) == squeezed(port.shape)
    if not has_rows and squeezed(values.shape) != squeezed(port.shape):
        raise _wrong_shape(values.shape, port, path.name)
    part = _Part(path, stored, len(values) if has_rows else 1)
    if not part.count:
        raise InputError(f"{path.name} holds no samples.")
    step = max(KEPT_BYTES // 4 * part.count // max(values.nbytes, 1), 1)
    for start in range(0, part.count, step):
        if flaw_in(block := part.rows()[start : start + step], port.dtype):
            flaws = ((at, flaw_in(row, port.dtype)) for at, row in enumerate(block, start))
            index, flaw = next(found for found in flaws if found[1])
            raise InputError(f"{path.name}: sample {index} for input '{port.name}' {flaw}.")
    return part


def _wrong_shape(shape: Shape, port: Port, source: str) -> InputError:
    wanted = "×".join(["N", *map(str, without_batch(port.shape))])
    is_permuted = sorted(squeezed(shape[1:])) == sorted(squeezed(port.shape))
    hint = " The axes are in another order: channels first or last?" if is_permuted else ""
    return InputError(
        f"{source} has shape {shape_text(shape)}, but input '{port.name}' needs {wanted}, "
        f"with one sample a row.{hint}"
    )


def _joined(parts: Sequence[_Part], port: Port, method: str, truth: Array | None) -> Reading:
    counts, shape = [part.count for part in parts], without_batch(port.shape)
    if len(parts) == 1 and (whole := parts[0].rows()).nbytes <= KEPT_BYTES:
        return Reading(np.array(whole).reshape(counts[0], *shape), counts, method, labels=truth)
    locate = locator(counts)
    opened = lru_cache(1)(_Part.rows)

    def decode(index: int) -> Array:
        file, row = locate(index)
        rows = opened(parts[file])
        if rows.nbytes > KEPT_BYTES:
            opened.cache_clear()
        return np.array(rows[row]).reshape(shape)

    fingerprint = fingerprint_of([part.path for part in parts], method, port.name)
    return Reading(LazyRows(sum(counts), decode, fingerprint), counts, method, labels=truth)
