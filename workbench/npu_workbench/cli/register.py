"""register: tell the user's desktop about this copy of the workbench and its project files."""

import re
import shutil
import subprocess
import sys
from contextlib import suppress

import click
from platformdirs import user_data_path

from npu_workbench.base.errors import InputError, file_access
from npu_workbench.base.installation import DISTRIBUTION, window_command
from npu_workbench.project.file import SUFFIX
from npu_workbench_resources import FOLDER, LOGO

_WINDOWS_TYPE = "NPUWorkbench.Project"


@click.command()
@click.option("--remove", is_flag=True, help="Take the entry and the file type away again.")
def register(remove: bool) -> None:
    """Have a double click open .npuproj files.

    On Linux it adds a menu entry too. It is for this user only.
    Run it again after moving the program.
    """
    if sys.platform == "win32":
        _in_registry(remove)
    elif sys.platform == "darwin":
        raise InputError("macOS learns the file type from NPU Workbench.app, once that has run.")
    else:
        _in_data_folder(remove)
    click.echo(f"{SUFFIX} files {'no longer' if remove else 'now'} open in NPU Workbench.")


def _in_data_folder(remove: bool) -> None:
    share, shipped = user_data_path(), FOLDER / "desktop"
    entry = (shipped / f"{DISTRIBUTION}.desktop").read_text(encoding="utf-8")
    command = " ".join(map(_quoted, window_command()))
    entry = entry.replace(f"Exec={DISTRIBUTION}", f"Exec={command}")
    files = {
        f"applications/{DISTRIBUTION}.desktop": entry.encode(errors="surrogateescape"),
        f"mime/packages/{DISTRIBUTION}.xml": (shipped / f"{DISTRIBUTION}.xml").read_bytes(),
        f"icons/hicolor/scalable/apps/{DISTRIBUTION}.svg": LOGO.read_bytes(),
    }
    for name, content in files.items():
        with file_access("write", path := share / name):
            if remove:
                path.unlink(missing_ok=True)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
    indexes = {"update-mime-database": "mime", "update-desktop-database": "applications"}
    for tool, folder in indexes.items():
        if shutil.which(tool):  # A desktop that reads such an index comes with its tool.
            subprocess.run([tool, share / folder], capture_output=True, check=False)


def _quoted(word: str) -> str:
    """An argument of Exec is escaped once for its quotes, and again as a value of the file."""
    escaped = re.sub(r'["`$\\]', r"\\\g<0>", word)
    return '"' + escaped.replace("\\", "\\\\").replace("%", "%%") + '"'


def _in_registry(remove: bool) -> None:
    if sys.platform == "win32":
        import winreg

        command = window_command()
        keys = {
            SUFFIX: _WINDOWS_TYPE,
            _WINDOWS_TYPE: "NPU Workbench project",
            rf"{_WINDOWS_TYPE}\DefaultIcon": f"{command[0]},0",
            rf"{_WINDOWS_TYPE}\shell": "open",
            rf"{_WINDOWS_TYPE}\shell\open": "",
            rf"{_WINDOWS_TYPE}\shell\open\command": (
                f'{subprocess.list2cmdline(command)} --from-desktop "%1"'
            ),
        }
        with winreg.CreateKey(winreg.HKEY_CURRENT_USER, r"Software\Classes") as classes:
            for key, value in reversed(keys.items()):  # A key must be empty to be deleted.
                if remove:
                    with suppress(FileNotFoundError):
                        winreg.DeleteKey(classes, key)
                else:
                    winreg.SetValue(classes, key, winreg.REG_SZ, value)
