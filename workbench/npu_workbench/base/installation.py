"""How this copy is installed: in a Python environment, or frozen into the desktop package."""

import re
import shlex
import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

DISTRIBUTION = "npu-workbench"
_EXTRAS = ("cc", "qnn", "tflite", "train", "video")
WINDOWED_PROGRAM = f"{DISTRIBUTION}-window"
"""The desktop package's program without a console, on Windows and macOS."""
IS_FROZEN: bool = getattr(sys, "frozen", False)
RUN_MODULE = ("-P", "-m")
"""Python's options for that. The desktop package's launcher understands the same."""
NO_CONSOLE: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)
"""The `creationflags` of every child. Windows would otherwise open a console window for it."""


@dataclass(frozen=True)
class Component:
    name: str
    version: str
    licence: str


def module_command(module: str) -> list[str]:
    """The command that runs one of the workbench's modules as a program."""
    return [sys.executable, *RUN_MODULE, module]


def window_command() -> list[str]:
    """The command that opens a window, and no console beside it."""
    program, *arguments = [sys.executable] if IS_FROZEN else module_command("npu_workbench")
    if sys.platform == "win32":
        program = str(Path(program).with_stem(WINDOWED_PROGRAM if IS_FROZEN else "pythonw"))
    return [program, *arguments]


def how_to_install(extra: str, *pip_options: str) -> str:
    """What to tell a user who lacks an extra. The command works from any folder."""
    if IS_FROZEN:
        return (
            "The desktop package leaves it out. Install NPU Workbench from its source, "
            f'with the extra "{extra}", as install.md describes.'
        )
    python = [sys.executable, "-m", "pip", "install", *pip_options]
    command = subprocess.list2cmdline(python) if sys.platform == "win32" else shlex.join(python)
    return " ".join(["Install it with:", command, *(f'"{each}"' for each in requirements(extra))])


def requirements(extra: str | None = None) -> list[str]:
    """What an extra adds, or without one what is always needed, as pip takes it."""
    declared = (line.partition(";") for line in metadata.requires(DISTRIBUTION) or ())
    return [wanted.strip() for wanted, _, marker in declared if _extra_in(marker) == extra]


def components() -> list[Component]:
    """The libraries that the workbench uses, with those of the extras that are installed."""
    wanted = [line for extra in (None, *_EXTRAS) for line in requirements(extra)]
    names = (re.split(r"[^\w.-]", line)[0] for line in wanted)
    installed = (next(iter(metadata.distributions(name=name)), None) for name in names)
    return [component_of(each) for each in installed if each]


def component_of(distribution: metadata.Distribution) -> Component:
    fields = distribution.metadata
    classifiers = [
        line.rpartition(" :: ")[2]
        for line in fields.get_all("Classifier", [])
        if line.startswith("License ::")
    ]
    # The old License field holds anything from a name to the whole text.
    names = [text for text in fields.get_all("License", []) if "\n" not in text]
    stated = fields.get_all("License-Expression") or names or classifiers
    return Component(distribution.name, distribution.version, ", ".join(stated) or "see its notice")


def _extra_in(marker: str) -> str | None:
    found = re.search(r"""extra == ["'](.+?)["']""", marker)
    return found[1] if found else None
