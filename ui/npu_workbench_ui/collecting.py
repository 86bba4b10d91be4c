"""Python's garbage collector, kept to the window's thread."""

import gc
from functools import cache

from PySide6.QtCore import QCoreApplication, QTimer

_PERIOD_MS = 200


@cache
def collect_between_events() -> None:
    """Left to itself the collector runs in any thread that allocates, such as one that listens to
    a worker. Qt crashes if it destroys a widget or a plot's item there."""
    gc.disable()
    timer = QTimer(QCoreApplication.instance(), interval=_PERIOD_MS)
    timer.timeout.connect(_collect_what_is_due)
    timer.start()


def _collect_what_is_due() -> None:
    counts = zip(gc.get_count(), gc.get_threshold(), strict=True)
    if due := [generation for generation, (count, most) in enumerate(counts) if count > most]:
        gc.collect(due[-1])
