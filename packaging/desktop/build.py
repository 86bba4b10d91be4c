"""Build the desktop package: a folder that runs without Python, on the system that built it."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from tempfile import TemporaryDirectory

import click
from hatchling.builders.wheel import WheelBuilder
from notices import GNU_TEXTS, NOTICES
from PySide6.QtCore import QSize
from PySide6.QtGui import QImageReader

from npu_workbench.base.installation import DISTRIBUTION
from npu_workbench_resources import FOLDER, LOGO

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
_FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command(help=__doc__)
@click.option("-o", "--output", type=_FOLDER, default=ROOT / "dist", show_default=True)
@click.option(
    "--gnu-texts",
    type=_FOLDER,
    default="/usr/share/common-licenses",
    show_default=True,
    help=f"A folder with the files {' and '.join(GNU_TEXTS)}, which must go along with Qt.",
)
def build(output: Path, gnu_texts: Path) -> None:
    if missing := [name for name in GNU_TEXTS if not (gnu_texts / name).is_file()]:
        raise click.UsageError(
            f"{gnu_texts} has no {' and no '.join(missing)}. Save the texts from "
            "https://www.gnu.org/licenses/ under these names, and give their folder as --gnu-texts."
        )
    with TemporaryDirectory() as scratch:
        stage = Path(scratch)
        for name in GNU_TEXTS:
            shutil.copy(gnu_texts / name, stage)
        draw_icon(stage / "icon.png")
        freeze(unpack_wheel(stage), stage, output)
        beside = [ROOT / "LICENSE", stage / NOTICES, ROOT / "docs" / "install.md"]
        if sys.platform == "linux":
            beside += (FOLDER / "desktop").iterdir()
            shutil.copy(LOGO, output / DISTRIBUTION / f"{DISTRIBUTION}.svg")
        for path in beside:
            shutil.copy(path, output / DISTRIBUTION)
    click.echo(f"Wrote {output / DISTRIBUTION}")


def draw_icon(path: Path) -> None:
    reader = QImageReader(str(LOGO))
    reader.setScaledSize(QSize(1024, 1024))
    reader.read().save(str(path))


def unpack_wheel(stage: Path) -> Path:
    """The package then holds what pip would install, whatever else is in the checkout."""
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(stage), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(site := stage / "site")
    return site


def freeze(site: Path, stage: Path, output: Path) -> None:
    options = [
        "--noconfirm",
        "--log-level=WARN",
        "--workpath",
        stage / "work",
        "--distpath",
        output,
    ]
    recipe = HERE / f"{DISTRIBUTION}.spec"
    command = [sys.executable, "-m", "PyInstaller", *options, recipe, "--", stage]
    if subprocess.call(command, env=os.environ | {"PYTHONPATH": str(site)}):
        raise click.ClickException("PyInstaller failed.")


if __name__ == "__main__":
    build()
