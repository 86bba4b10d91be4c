"""What scripts pass, turned into what jobs take."""

import atexit
import os
import shutil
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
from numpy.typing import ArrayLike

from npu_workbench.api.results import Result
from npu_workbench.base.arrays import Array, Shape
from npu_workbench.base.disk import file_digest
from npu_workbench.base.errors import InputError, system_refusal
from npu_workbench.base.progress import Step, stage_progress
from npu_workbench.data.kinds import data_path
from npu_workbench.project.attachments import FOLDER_SUFFIX
from npu_workbench.project.project import Project, parse_shape
from npu_workbench.workers.worker import Report

Place = str | os.PathLike[str]
Data = Place | ArrayLike | Mapping[str, ArrayLike]
"""A file or folder; an array with one sample a row; or such arrays by name, as in an .npz."""
Subject = Project | Result
"""A project, or the result of an earlier job, which stands for its project."""
Watcher = Callable[[Step], None]


def project_of(subject: Subject) -> Project:
    if isinstance(subject, Result):
        return subject.project
    if not isinstance(subject, Project):
        raise InputError(f"This takes a project, as open() gives, not {type(subject).__name__}.")
    return subject


def path_of(place: Place, role: str) -> Path:
    if not isinstance(place, str | os.PathLike):
        raise InputError(f"The {role} must be a path, not {type(place).__name__}.")
    return Path(place)


def shape_of(sizes: str | Sequence[int]) -> Shape:
    return parse_shape(sizes if isinstance(sizes, str) else ",".join(map(str, np.ravel(sizes))))


def file_of(data: Data, role: str) -> Path:
    """Arrays become a file that lasts as long as this process, and that a saved project keeps."""
    if isinstance(data, str | os.PathLike):
        return data_path(os.fspath(data))
    draft = Path(mkdtemp(dir=_scratch())) / role
    if isinstance(data, Mapping):
        # np.savez takes names as keywords, and so cannot store an input that is called "file".
        with zipfile.ZipFile(draft, "w") as archive:
            for name, values in data.items():
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, _array(values, f"'{name}' in the {role} data"))
    else:
        with draft.open("wb") as file:
            np.save(file, _array(data, f"The {role} data"))
    suffix = ".npz" if isinstance(data, Mapping) else ".npy"
    path = _scratch() / f"{role}-{file_digest(draft)[:12]}{suffix}"
    if not path.exists():  # Windows cannot replace a file that is being read.
        draft.rename(path)
    shutil.rmtree(draft.parent)
    return path


@contextmanager
def working(progress: Watcher | None = None) -> Iterator[Report]:
    """Gives a job's report, which shows a bar unless the script watches the steps itself."""
    try:
        with nullcontext(progress) if progress else stage_progress() as watch:
            yield lambda news: watch(news) if isinstance(news, Step) else None
    except BrokenPipeError:
        raise
    except OSError as error:
        raise system_refusal(error) from error


def _array(values: object, subject: str) -> Array:
    advice = 'Give one sample a row, or a dict such as {"x": samples, "labels": labels}.'
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{subject} makes no array: {error}. {advice}") from error
    if array.dtype.hasobject:
        raise InputError(f"{subject} is not an array of numbers. {advice}")
    return array


@cache
def _scratch() -> Path:
    folder = Path(mkdtemp(FOLDER_SUFFIX, "npu-workbench-")).resolve()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
