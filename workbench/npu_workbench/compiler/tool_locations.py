"""Where the vendors' tools are on this computer. No project or bundle has a say in that."""

import os
import tomllib
from collections.abc import Mapping
from pathlib import Path

import msgspec
import tomli_w

from npu_workbench.disk import replacing
from npu_workbench.errors import InputError, file_access
from npu_workbench.project.attachments import own_folder

PROGRAMS = "PATH"
"""The name of the folder that is searched first for the programs. The others name variables."""

Locations = Mapping[str, str]


def saved_locations(family: str) -> Locations:
    return _load().get(family, {})


def save_locations(family: str, changes: Locations) -> None:
    """An empty location is forgotten."""
    table = _load()
    wanted = table.get(family, {}) | {name: _absolute(text) for name, text in changes.items()}
    table[family] = {name: place for name, place in wanted.items() if place}
    with replacing(_file()) as draft:
        draft.write_text(tomli_w.dumps(table), encoding="utf-8")


def _absolute(text: str) -> str:
    """Explorer's "Copy as path" adds the quotes."""
    if not (bare := text.strip().strip('"')):
        return ""
    path = Path(os.path.expanduser(bare)).absolute()  # noqa: PTH111, as Path's raises for ~nobody
    with file_access("find", path):
        path.stat()
    return str(path)


def _file() -> Path:
    return own_folder() / "tools.toml"


def _load() -> dict[str, dict[str, str]]:
    path = _file()
    try:
        with file_access("read", path):
            text = path.read_text(encoding="utf-8-sig") if path.exists() else ""
        return msgspec.convert(tomllib.loads(text), dict[str, dict[str, str]])
    except (UnicodeDecodeError, tomllib.TOMLDecodeError, msgspec.ValidationError) as error:
        raise InputError(f"{path} is damaged: {error}. Mend it or delete it.") from error
