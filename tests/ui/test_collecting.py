import threading
import weakref

from npu_workbench_ui.session import Session


class Cycle:
    def __init__(self):
        self.itself = self


def test_garbage_is_freed_in_the_windows_thread_whoever_allocates(qtbot):
    session, threads, kept = Session(), [], []
    weakref.finalize(Cycle(), lambda: threads.append(threading.current_thread()))
    busy = threading.Thread(target=lambda: kept.extend([] for _ in range(100_000)))
    busy.start()
    busy.join()
    qtbot.waitUntil(lambda: bool(threads), timeout=60_000)
    session.close()
    assert threads == [threading.main_thread()]
