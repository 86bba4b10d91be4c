"""What the window remembers from one start to the next."""

from PySide6.QtCore import QByteArray, QSettings

from npu_workbench.project.attachments import own_folder


def recall_text(key: str) -> str:
    value = _store().value(key)
    return value if isinstance(value, str) else ""


def recall_state(key: str) -> QByteArray:
    value = _store().value(key)
    return value if isinstance(value, QByteArray) else QByteArray()


def remember(key: str, value: str | QByteArray) -> None:
    store = _store()
    store.setValue(key, value)
    store.sync()


def forget(key: str) -> None:
    """With every key below it."""
    store = _store()
    store.remove(key)
    store.sync()


def _store() -> QSettings:
    """Opened afresh each time, since other windows write to it too. Qt locks and merges."""
    return QSettings(str(own_folder() / "window.ini"), QSettings.Format.IniFormat)
