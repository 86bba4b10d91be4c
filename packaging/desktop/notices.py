"""The licences of what the desktop package holds, gathered from the copies that went into it."""

import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

from npu_workbench.base.installation import DISTRIBUTION, component_of

NOTICES = "THIRD-PARTY-NOTICES.txt"
GNU_TEXTS = ("LGPL-3", "GPL-3")
"""Qt's wheels come without their licence, which is the first and builds on the second."""

_NOTICE_NAME = re.compile(r"licen[cs]e|copying|notice", re.IGNORECASE)
_WITHOUT_TEXT = {
    "netron": ("Lutz Roeder", "platformdirs"),
    "pyserial": ("2001-2020 Chris Liechti", "click"),
}
"""Wheels that lack their licence: its holder, and a library that has the same standard text."""
_VENDORED = re.compile(r"(lib.+?)-[0-9a-f]{8}\.")
_PREFACE = """\
NPU Workbench comes with the software below, all of it unchanged.

Qt, PySide6 and Shiboken are used under the LGPL 3, and libsndfile (in soundfile) under the
LGPL 2.1. They are separate shared libraries in this program's folder, and you may replace them
with builds of your own. So are Graphviz, which is under the Eclipse Public License, and the
libraries that come with it in pygraphviz, some of which are under the LGPL 2.1 too.

Their sources:
  Qt, PySide6, Shiboken   https://download.qt.io/official_releases/
  libsndfile              https://github.com/libsndfile/libsndfile
  Graphviz                https://graphviz.org/download/source/

QtAwesome brings icon fonts. Font Awesome and Elusive Icons are under the SIL Open Font License,
Material Design Icons and Remix Icon under Apache 2.0, Phosphor under the MIT licence, and
Microsoft's Codicons under CC BY 4.0. Its METADATA file in this program's folder has the links.
"""


def write_notices(bundled: Iterable[Path], stage: Path) -> Path:
    """`bundled` are the files in their original places. `stage` holds the GNU texts."""
    files = {path.resolve() for path in bundled if path.is_absolute()}
    sections = [
        *map(_of_distribution, _distributions_with(files)),
        _of_python(),
        *_of_debian_packages(files),
        *(_section(name, [_read(stage / name)]) for name in GNU_TEXTS),
    ]
    (path := stage / NOTICES).write_text("\n".join([_PREFACE, *sections]), encoding="utf-8")
    return path


def _distributions_with(files: set[Path]) -> Iterator[metadata.Distribution]:
    for each in sorted(metadata.distributions(), key=lambda each: each.name.lower()):
        if each.name != DISTRIBUTION and not files.isdisjoint(_files_of(each)):
            yield each


def _files_of(distribution: metadata.Distribution) -> Iterator[Path]:
    site = Path(str(distribution.locate_file(""))).resolve()
    return (site / file for file in distribution.files or ())


def _of_distribution(distribution: metadata.Distribution) -> str:
    component, fields = component_of(distribution), distribution.metadata
    about = [
        f"{key}: {value}"
        for key in ("Author", "Author-email", "Home-page", "Project-URL")
        for value in fields.get_all(key, [])
    ]
    texts = [
        _read(path)
        for path in _files_of(distribution)
        if _NOTICE_NAME.search(path.name) and path.suffix not in (".py", ".pyc")
    ]
    if not texts and distribution.name in _WITHOUT_TEXT:
        texts = [_usual_text(*_WITHOUT_TEXT[distribution.name])]
    title = f"{component.name} {component.version} ({component.licence})"
    return _section(title, ["\n".join(about), *dict.fromkeys(texts)])


def _usual_text(holder: str, lender: str) -> str:
    (path,) = (p for p in _files_of(metadata.distribution(lender)) if p.stem == "LICENSE")
    return re.sub(r"^Copyright.*", f"Copyright (c) {holder}", _read(path), count=1, flags=re.M)


def _of_python() -> str:
    places = (Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix))
    texts = [_read(path) for place in places for path in place.glob("LICENSE.txt")]
    return _section(f"Python {sysconfig.get_python_version()} (PSF-2.0)", texts[:1])


def _of_debian_packages(files: set[Path]) -> Iterator[str]:
    """Those that were bundled, and those of which a wheel brings its own build."""
    names = [f"*/{path.name}" for path in files if path.is_relative_to("/usr/lib")]
    names += [f"*/{found[1]}.*so*" for path in files if (found := _VENDORED.match(path.name))]
    if not (names and shutil.which("dpkg-query")):
        return
    found = subprocess.run(["dpkg-query", "--search", *names], capture_output=True, text=True)
    for package in sorted({line.partition(":")[0] for line in found.stdout.splitlines()}):
        texts = map(_read, Path("/usr/share/doc", package).glob("copyright"))
        yield _section(f"{package} (by the system that built this)", texts)


def _section(title: str, texts: Iterable[str]) -> str:
    return "\n".join(["=" * 79, title, "=" * 79, *(f"\n{text.strip()}\n" for text in texts)])


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace")
