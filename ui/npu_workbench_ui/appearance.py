"""The theme in force, applied to the whole application."""

from dataclasses import asdict
from functools import cache
from string import Template

import qtawesome
from PySide6.QtCore import QObject, Signal
from PySide6.QtGui import QAction, QColor, QIcon, QPalette
from PySide6.QtWidgets import QAbstractButton, QApplication

from npu_workbench_resources import FOLDER
from npu_workbench_ui import theme as colours
from npu_workbench_ui.theme import LIGHT, Theme


class Appearance(QObject):
    changed = Signal()
    theme = LIGHT

    def apply(self, theme: Theme) -> None:
        application = QApplication.instance()
        assert isinstance(application, QApplication)
        self.theme = theme
        application.setStyleSheet("")
        application.setStyle("Fusion")
        application.setPalette(_palette(theme))
        application.setStyleSheet(_style_sheet(theme))
        self.changed.emit()


@cache
def appearance() -> Appearance:
    return Appearance()


def icon(name: str, colour: str | None = None) -> QIcon:
    """One of the Material Design icons, in the current theme."""
    theme = appearance().theme
    drawn: QIcon = qtawesome.icon(
        f"mdi6.{name}", color=colour or theme.text, color_disabled=theme.tint(theme.muted, 0.5)
    )
    return drawn


class ThemedIcon(QObject):
    """Gives its owner an icon, and a new one whenever the theme changes."""

    def __init__(
        self, owner: QAction | QAbstractButton, name: str, on_accent: bool = False
    ) -> None:
        super().__init__(owner)
        self._set_icon, self._name, self._on_accent = owner.setIcon, name, on_accent
        appearance().changed.connect(self._redraw)
        self._redraw()

    def _redraw(self) -> None:
        self._set_icon(icon(self._name, appearance().theme.on_accent if self._on_accent else None))


def _palette(theme: Theme) -> QPalette:
    role = QPalette.ColorRole
    palette = QPalette(QColor(theme.panel), QColor(theme.window))
    texts = (role.WindowText, role.Text, role.ButtonText, role.ToolTipText, role.HighlightedText)
    for part, colour in (
        *((text, theme.text) for text in texts),
        (role.Base, theme.panel),
        (role.AlternateBase, theme.tint(theme.muted, 0.05)),
        (role.ToolTipBase, theme.panel),
        (role.PlaceholderText, theme.muted),
        (role.Highlight, theme.tint(theme.accent, 0.25)),
        (role.Accent, theme.accent),
        (role.Link, theme.accent),
    ):
        palette.setColor(part, QColor(colour))
    for text in texts:
        palette.setColor(QPalette.ColorGroup.Disabled, text, QColor(theme.tint(theme.muted, 0.6)))
    return palette


def _style_sheet(theme: Theme) -> str:
    template = Template((FOLDER / "themes" / "workbench.qss").read_text(encoding="utf-8"))
    return template.substitute(
        asdict(theme),
        icons=(FOLDER / "icons").as_posix(),
        faint=theme.tint(theme.muted, 0.6),
        hover=theme.tint(theme.muted, 0.12),
        accent_tint=theme.tint(theme.accent),
        error_tint=theme.tint(colours.VERMILION),
        notice_tint=theme.tint(colours.ORANGE),
        success_tint=theme.tint(colours.GREEN),
        tight=f"{colours.TIGHT}px",
        gap=f"{colours.GAP}px",
        margin=f"{colours.MARGIN}px",
    )
