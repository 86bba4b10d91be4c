"""Install NPU Workbench into .venv and run it, or its tests. Needs only Python 3.11 or later.

python packaging/bootstrap.py run [ARGS]     the workbench
python packaging/bootstrap.py test [ARGS]    pytest
python packaging/bootstrap.py lint           ruff, mypy and import-linter
python packaging/bootstrap.py quick          format, lint, and the tests that take under a minute
python packaging/bootstrap.py package        a folder that runs without Python, in dist/
"""

from __future__ import annotations  # so that an old Python reaches the version check

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venv"
TOOLS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PINS = ROOT / "packaging" / "constraints.txt"
DEBIAN_PACKAGES = ROOT / "packaging" / "debian-packages.txt"
DEBIAN_TEST_PACKAGES = ROOT / "packaging" / "debian-test-packages.txt"
DEBIAN_LICENCE_PACKAGES = ROOT / "packaging" / "debian-licence-packages.txt"
LINTERS = ("ruff check", "ruff format --check", "mypy", "lint-imports --no-cache")
FORMATTERS = ("ruff check --fix-only --quiet", "ruff format --quiet")
DEVELOPMENT = "[dev,qnn,tflite,train,video]"
EXTRAS = {"run": "", "package": "[package]"} | dict.fromkeys(("test", "lint", "quick"), DEVELOPMENT)


def call(*command: str | Path, **options: Any) -> None:
    """Run a step of the set-up. Its chatter stays out of the workbench's own output."""
    if subprocess.call(command, stdout=sys.stderr, **options):
        sys.exit(f"This failed: {' '.join(map(str, command))}")


def install_system_packages(listed_in: Path, purpose: str) -> None:
    if not (shutil.which("dpkg-query") and shutil.which("apt-get")):
        return
    lines = listed_in.read_text(encoding="utf-8").splitlines()
    wanted = [name for line in lines for name in line.partition("#")[0].split()]
    if sys.base_prefix == "/usr":
        wanted.append("python3-venv")
    fields = "${db:Status-Status} ${Package} ${Provides}\n"
    listing = subprocess.check_output(["dpkg-query", "--show", "-f", fields], text=True)
    rows = (line.replace(",", " ").split() for line in listing.splitlines())
    present = {name for row in rows if row[0] == "installed" for name in row[1:]}
    if not (missing := [name for name in wanted if name not in present]):
        return
    install = ["apt-get", "install", "--yes", "--no-install-recommends", *missing]
    if os.geteuid() == 0:
        call("apt-get", "update")
        call(*install, env=os.environ | {"DEBIAN_FRONTEND": "noninteractive"})
    else:
        print(f"{purpose} needs system packages:\n  sudo {' '.join(install)}", file=sys.stderr)


def install_project(extras: str) -> None:
    """As an editable install, which is renewed when the dependencies change."""
    watched = [ROOT / "pyproject.toml", PINS]
    state = hashlib.sha256(b"".join([bytes(ROOT), *map(Path.read_bytes, watched)])).hexdigest()
    stamp = ENVIRONMENT / f"installed{extras}"
    if stamp.exists() and stamp.read_text() == state:
        return
    if not shutil.which("pip", path=TOOLS):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    project = ["--editable", f".{extras}"]
    call(TOOLS / "python", "-m", "pip", "install", "--constraint", PINS, *project, cwd=ROOT)
    stamp.write_text(state)


def main(action: str = "", *arguments: str) -> int:
    if action not in EXTRAS or sys.version_info < (3, 11):
        sys.exit(__doc__)
    install_system_packages(DEBIAN_PACKAGES, "The window")
    if action == "test":
        install_system_packages(DEBIAN_TEST_PACKAGES, "Testing the generated C")
    if action == "package":
        install_system_packages(DEBIAN_LICENCE_PACKAGES, "Gathering the licences")
    install_project(EXTRAS[action])
    python: list[str | Path] = [TOOLS / "python", "-m"]
    if action == "run":
        return subprocess.call([*python, "npu_workbench", *arguments])
    if action == "test":
        return subprocess.call([*python, "pytest", *(arguments or ["-n", "auto"])], cwd=ROOT)
    if action == "package":
        return subprocess.call([TOOLS / "python", ROOT / "packaging/desktop/build.py", *arguments])
    steps = (*FORMATTERS, *LINTERS, "pytest -q -n auto -m quick") if action == "quick" else LINTERS
    commands = map(str.split, steps)
    return max(subprocess.call([TOOLS / tool, *rest], cwd=ROOT) != 0 for tool, *rest in commands)


if __name__ == "__main__":
    sys.exit(int(main(*sys.argv[1:])))
