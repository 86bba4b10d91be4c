"""The files of the bundle, with a look inside those that are text."""

from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices
from PySide6.QtWidgets import QHeaderView, QPlainTextEdit, QTreeWidgetItem

from npu_workbench.base.wording import byte_text
from npu_workbench.compiler.bundle.manifest import MANIFEST, VENDOR_FOLDER
from npu_workbench.compiler.results import Compilation
from npu_workbench.targets.vendor.handoff import README
from npu_workbench_ui.theme import GAP, MARGIN
from npu_workbench_ui.widgets import (
    FLUSH_RIGHT,
    ElidedLabel,
    Panel,
    Placeholder,
    button,
    column,
    fixed_font,
    flat_list,
    row,
)

_PREVIEW_CHARACTERS = 200_000
_MOST_UNFOLDED = 12
NEXT_STEPS = f"{VENDOR_FOLDER}/{README}"
_BINARY = "This is a binary file."
_PATH = Qt.ItemDataRole.UserRole


class BundlePane(Placeholder):
    def __init__(self) -> None:
        self._compilation: Compilation | None = None
        self._folder = ElidedLabel("strong")
        self.files = flat_list("File", "Size")
        self.files.setRootIsDecorated(True)
        self.files.header().setStretchLastSection(False)
        self.files.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.files.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self.files.currentItemChanged.connect(self._show_file)
        self.preview = QPlainTextEdit(
            readOnly=True, lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap
        )
        self.preview.setFont(fixed_font())
        heading = row(self._folder, button("Open folder", self._reveal, icon="folder-outline"))
        heading.setStretch(0, 1)
        listing = Panel(column(heading, self.files))
        listing.setFixedWidth(320)
        super().__init__(Panel(row(listing, self.preview, margin=GAP, spacing=MARGIN)))
        self.show_bundle(None)

    def show_bundle(self, compilation: Compilation | None) -> None:
        """The file on view stays on view, if the new bundle has it."""
        current = self.files.currentItem()
        chosen = current.data(0, _PATH) if current else None
        self._compilation = compilation
        self.files.clear()
        self.say("" if compilation else "Press Compile to write a bundle. Its files appear here.")
        if compilation:
            self._folder.setText(compilation.bundle.name)
            wanted = (name for name in (chosen, NEXT_STEPS) if name in compilation.files)
            self._list_files(compilation.files, next(wanted, MANIFEST))

    def _list_files(self, sizes: Mapping[str, int], chosen: str) -> None:
        """A folder of very many files, such as calibration inputs, starts closed."""
        folders = {PurePosixPath(): self.files.invisibleRootItem()}
        for name, size in sorted(sizes.items(), key=lambda entry: "/" in entry[0]):
            path = PurePosixPath(name)
            for folder in reversed(path.parents):
                if folder not in folders:
                    folders[folder] = QTreeWidgetItem(folders[folder.parent], [folder.name])
            item = QTreeWidgetItem(folders[path.parent], [path.name, byte_text(size)])
            item.setData(0, _PATH, name)
            item.setTextAlignment(1, FLUSH_RIGHT)
            if name == chosen:
                self.files.setCurrentItem(item)
        for item in folders.values():
            item.setExpanded(item.childCount() <= _MOST_UNFOLDED)

    def _show_file(self, item: QTreeWidgetItem | None) -> None:
        if item and self._compilation and (name := item.data(0, _PATH)):
            self.preview.setPlainText(_text_of(self._compilation.bundle / name))

    def _reveal(self) -> None:
        if self._compilation:
            QDesktopServices.openUrl(QUrl.fromLocalFile(self._compilation.bundle))


def _text_of(path: Path) -> str:
    try:
        with path.open(encoding="utf-8") as file:
            text, is_cut = file.read(_PREVIEW_CHARACTERS), bool(file.read(1))
    except UnicodeDecodeError:
        return _BINARY
    except OSError as error:
        return f"Cannot read it: {error.strerror}."
    if "\0" in text:
        return _BINARY
    return text + "\n\n… The file goes on. Open it in an editor for the rest." * is_cut
