"""The .npuproj file: TOML, with a format number and paths relative to itself."""

import os
import re
import tomllib
from contextlib import suppress
from functools import partial, reduce
from pathlib import Path, PureWindowsPath

import msgspec
import tomli_w
from msgspec.structs import replace

from npu_workbench.base.disk import read_whole, replacing
from npu_workbench.base.errors import InputError, check_format
from npu_workbench.data.kinds import RANDOM
from npu_workbench.project.attachments import taken_along
from npu_workbench.project.connections import split_format_1
from npu_workbench.project.data_options import CLASSES, DATA_OPTIONS
from npu_workbench.project.limits import with_limits
from npu_workbench.project.project import Project
from npu_workbench.project.shares import allow_share, check_share
from npu_workbench.targets.catalog import TARGETS
from npu_workbench_resources import EXAMPLES

SUFFIX = ".npuproj"
FORMAT = 2
LARGEST_PROJECT = 2**24
"""Bytes."""
EXAMPLE_PREFIX = "example:"
_FORMAT_1 = {
    "refine": False,
    "advanced_options:quantization_scale_type": 0,
    "scale": "1",
    "channel_order": "rgb",
    "resize": "stretch",
}
"""What format 1 meant by saying nothing: the vendor's method, and pictures as they are read."""
# tomllib's time and memory grow with the square of a key's parts.
_ENDLESS_KEY = re.compile(
    r"""(?:\.[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+){200}"""
)


def load_project(path: Path) -> Project:
    def path_from(_: type, text: object) -> Path:
        if not isinstance(text, str) or not text.strip() or "\0" in text:
            raise TypeError("Expected a path in quotes")
        if text == str(RANDOM):
            return RANDOM
        check_share(text.removeprefix(EXAMPLE_PREFIX), path)
        base = EXAMPLES if text.startswith(EXAMPLE_PREFIX) else path.parent
        return (base / PureWindowsPath(text.removeprefix(EXAMPLE_PREFIX)).as_posix()).resolve()

    try:
        text = read_whole(path, LARGEST_PROJECT, "a project").decode("utf-8-sig")
        if _ENDLESS_KEY.search(text):
            raise ValueError("a key has too many parts")
        table = tomllib.loads(text)
        number = msgspec.convert(table.pop("format", 0), int, strict=False)
        check_format(path, number, FORMAT)
        settings = msgspec.convert(table.pop("settings", {}), dict[str, object])
        if number == 1:
            settings |= {key: value for key, value in _FORMAT_1.items() if key not in settings}
            monitor = msgspec.convert(table.get("monitor", {}), dict[str, object])
            if "connection" in monitor:
                flat = msgspec.convert(monitor["connection"], dict[str, object])
                table["monitor"] = monitor | split_format_1(flat)
        limits = with_limits({}, msgspec.convert(table.pop("limits", {}), dict[str, object]))
        project = msgspec.convert(table | {"limits": limits}, Project, dec_hook=path_from)
    except UnicodeDecodeError as error:
        raise InputError(f"{path.name} is not UTF-8 text. Save it again as UTF-8.") from error
    except InputError:
        raise
    except (ValueError, msgspec.ValidationError, RuntimeError) as error:
        # Nesting without end, and links in a circle, raise kinds of RuntimeError.
        raise InputError(f"{path.name} is not a valid project: {error}.") from error
    for name in (
        str(settings.get("labels", "")).strip(),
        *CLASSES.parse(settings.get(CLASSES.key, "")),
    ):
        check_share(name, path)
    project = replace(project, target=project.chip.name)
    return reduce(partial(_with_saved, path.parent), settings.items(), project)


def _with_saved(folder: Path, project: Project, setting: tuple[str, object]) -> Project:
    """A value that was carried over from another target is kept, and becomes a conflict."""
    try:
        return project.with_settings(dict([setting]), folder)
    except InputError:
        for other in TARGETS if setting[0] not in DATA_OPTIONS else ():
            with suppress(InputError):
                elsewhere = replace(project, target=other.name).with_settings(dict([setting]))
                return replace(elsewhere, target=project.target)
        raise


def save_project(project: Project, path: Path) -> None:
    folder = path.resolve().parent

    def text_for(target: Path) -> str:
        if target == RANDOM:
            return str(RANDOM)
        target = taken_along(target.resolve(), folder / path.name)
        # The examples move with the installation, not with the project.
        if target.is_relative_to(EXAMPLES) and target.parent != folder:
            return EXAMPLE_PREFIX + target.relative_to(EXAMPLES).as_posix()
        is_on_this_drive = target.drive == folder.drive
        written = Path(os.path.relpath(target, folder) if is_on_this_drive else target)
        allow_share(str(written))
        return f"./{written}" if written == RANDOM else written.as_posix()

    allow_share(str(project.settings.get("labels", "")))
    table = {"format": FORMAT} | msgspec.to_builtins(project, enc_hook=text_for)
    with replacing(path) as draft:
        draft.write_text(tomli_w.dumps(table), encoding="utf-8")
