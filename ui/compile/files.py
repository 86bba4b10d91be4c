"""The files of the bundle, with a look inside those that are text."""

from PySide6.QtCore import Qt, QUrl
from PySide6.QtGui import QDesktopServices, QFontDatabase
from PySide6.QtWidgets import QHeaderView, QPlainTextEdit, QTreeWidgetItem

from npu_workbench.compiler.bundle import MANIFEST
from npu_workbench.compiler.compilation import Compilation
from npu_workbench.ui.theme import GAP, MARGIN
from npu_workbench.ui.widgets import ElidedLabel, Panel, Placeholder, button, column, flat_list, row
from npu_workbench.units import byte_text

_PREVIEW_CHARACTERS = 200_000


class BundlePane(Placeholder):
    def __init__(self) -> None:
        self._compilation: Compilation | None = None
        self._folder = ElidedLabel("strong")
        self.files = flat_list("File", "Size")
        self.files.setFixedWidth(210)
        self.files.header().setStretchLastSection(False)
        self.files.header().setSectionResizeMode(0, QHeaderView.ResizeMode.Stretch)
        self.files.header().setSectionResizeMode(1, QHeaderView.ResizeMode.ResizeToContents)
        self.files.currentItemChanged.connect(self._show_file)
        self.preview = QPlainTextEdit(
            readOnly=True, lineWrapMode=QPlainTextEdit.LineWrapMode.NoWrap
        )
        self.preview.setFont(QFontDatabase.systemFont(QFontDatabase.SystemFont.FixedFont))
        heading = row(self._folder, button("Open folder", self._reveal, icon="folder-outline"))
        heading.setStretch(0, 1)
        contents = row(self.files, self.preview, spacing=MARGIN)
        super().__init__(Panel(column(heading, contents, margin=MARGIN, spacing=GAP)))
        self.show_bundle(None)

    def show_bundle(self, compilation: Compilation | None) -> None:
        self._compilation = compilation
        self.files.clear()
        self.say("" if compilation else "Press Compile to write a bundle. Its files appear here.")
        if compilation:
            self._folder.setText(compilation.bundle.name)
            for name, size in compilation.files.items():
                item = QTreeWidgetItem(self.files, [name, byte_text(size)])
                item.setTextAlignment(
                    1, Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter
                )
                if name == MANIFEST:
                    self.files.setCurrentItem(item)

    def _show_file(self, item: QTreeWidgetItem | None) -> None:
        if item is None or self._compilation is None:
            return
        try:
            with (self._compilation.bundle / item.text(0)).open(encoding="utf-8") as file:
                self.preview.setPlainText(file.read(_PREVIEW_CHARACTERS))
        except UnicodeDecodeError:
            self.preview.setPlainText("This is a binary file.")
        except OSError as error:
            self.preview.setPlainText(f"Cannot read it: {error.strerror}.")

    def _reveal(self) -> None:
        if self._compilation:
            QDesktopServices.openUrl(QUrl.fromLocalFile(self._compilation.bundle))
