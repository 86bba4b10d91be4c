"""Files that belong to a project, such as trained weights. They are named by content and never
change, so undo can return to any of them."""

import hashlib
import os
import shutil
from pathlib import Path

from platformdirs import user_data_path

from npu_workbench.base.disk import replacing

FOLDER_SUFFIX = ".npufiles"
_NAME_DIGITS = 16


def own_folder() -> Path:
    """Where the workbench keeps what must outlive it, unlike the cache."""
    return Path(os.environ.get("NPU_WORKBENCH_HOME") or user_data_path("npu-workbench", False))


def attach(content: bytes, suffix: str) -> Path:
    """Keep the content until the project is saved, and takes it along."""
    name = hashlib.sha256(content).hexdigest()[:_NAME_DIGITS] + suffix
    path = own_folder().resolve() / f"unsaved{FOLDER_SUFFIX}" / name
    with replacing(path) as draft:
        draft.write_bytes(content)
    return path


def taken_along(path: Path, project_file: Path) -> Path:
    """Where a saved project finds a file. An attachment is copied to a folder beside it."""
    if path.parent.suffix != FOLDER_SUFFIX:
        return path
    copy = project_file.with_suffix(FOLDER_SUFFIX) / path.name
    if path.is_file() and not copy.exists():
        with replacing(copy) as draft:
            shutil.copyfile(path, draft)
    return copy
