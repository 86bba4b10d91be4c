"""PyInstaller's recipe for Linux, Windows and macOS. build.py prepares what it needs."""

import sys
from fnmatch import fnmatch
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

sys.path.append(SPECPATH)
from notices import write_notices

import npu_workbench
import npu_workbench_resources
import npu_workbench_ui
from npu_workbench.base.installation import DISTRIBUTION, WINDOWED_PROGRAM

STAGE = Path(sys.argv[1])
PACKAGES = [
    Path(package.__file__).parent
    for package in (npu_workbench, npu_workbench_resources, npu_workbench_ui)
]
ICON = str(STAGE / "icon.png")

EXTRAS = ["ai_edge_litert", "cv2", "ethosu", "onnxruntime_qnn", "torch", "ziglang"]
"""Qualcomm's compiler may not be passed on, and the others would outweigh all the rest."""
UNUSED = [
    *("hypothesis", "IPython", "matplotlib", "mypy", "pytest", "scipy", "setuptools", "sympy"),
    *("pygments", "readline", "rich", "tkinter", "PySide6.QtNetwork"),
]
UNUSED_FILES = [
    *("*virtualkeyboard*", "*qt6qml*", "*qt6quick*", "*qt6pdf*", "*qpdf*", "*eglfs*", "*qgtk3*"),
    *("*qvnc*", "pyside6/*translations/*", "onnxruntime_qnn*", "torch-*"),
]
RARE_ON_LINUX = [
    *("libxcb-cursor*", "libxcb-icccm*", "libxcb-image*", "libxcb-keysyms*", "libxcb-util*"),
    *("libxcb-render-util*", "libxcb-xkb*", "libxkbcommon*"),
    *("libbz2*", "libcrypto*", "libexpat*", "libffi*", "liblzma*", "libssl*"),
]
"""Libraries that a desktop may lack, or have in another version. Fonts and drivers need its own."""


def own_modules():
    """All of them, since some are started by name."""
    for package in PACKAGES:
        for path in package.rglob("*.py"):
            parts = path.relative_to(package.parent).with_suffix("").parts
            if "examples" not in parts:
                yield ".".join(parts).removesuffix(".__init__")


def is_used(entry):
    return not any(fnmatch(Path(entry[0]).as_posix().lower(), each) for each in UNUSED_FILES)


analysis = Analysis(
    ["launcher.py"],
    hiddenimports=[*own_modules(), *collect_submodules("serial.urlhandler")],
    excludes=EXTRAS + UNUSED,
    datas=[
        (npu_workbench_resources.FOLDER, "npu_workbench_resources"),
        *collect_data_files("netron"),
        *copy_metadata(DISTRIBUTION, recursive=True),  # It lists the targets.
    ],
    # Tracebacks show the sources, and the cache tells one build from another by their dates.
    module_collection_mode={package.name: "pyz+py" for package in PACKAGES},
)
if sys.platform == "linux":
    analysis.exclude_system_libraries(RARE_ON_LINUX)
binaries = list(filter(is_used, analysis.binaries))
kept = {Path(name).name for name, _, _ in binaries}
datas = [
    entry
    for entry in filter(is_used, analysis.datas)
    if entry[2] != "SYMLINK" or Path(entry[1]).name in kept or sys.platform == "darwin"
]
notices = write_notices([Path(source) for _, source, _ in analysis.pure + binaries], STAGE)
datas.append((notices.name, str(notices), "DATA"))

archive = PYZ(analysis.pure)
# That hook imports pygraphviz in every process, and Qt crashes on the libxcb that comes with it.
scripts = [entry for entry in analysis.scripts if entry[0] != "pyi_rth_pygraphviz"]


def program(name, console):
    icon = None if sys.platform == "linux" else ICON
    options = {"exclude_binaries": True, "upx": False, "icon": icon}
    return EXE(archive, scripts, name=name, console=console, **options)


programs = [program(DISTRIBUTION, console=True)]
if sys.platform != "linux":  # A program there has a console or has none, however it is started.
    programs.append(program(WINDOWED_PROGRAM, console=False))
folder = COLLECT(*programs, binaries, datas, name=DISTRIBUTION, upx=False)

if sys.platform == "darwin":
    project = {
        "CFBundleTypeName": "NPU Workbench project",
        "CFBundleTypeExtensions": ["npuproj"],
        "CFBundleTypeRole": "Editor",
    }
    BUNDLE(
        folder,
        name="NPU Workbench.app",
        icon=ICON,
        bundle_identifier=DISTRIBUTION,
        version=npu_workbench.__version__,
        info_plist={"CFBundleExecutable": WINDOWED_PROGRAM, "CFBundleDocumentTypes": [project]},
    )
