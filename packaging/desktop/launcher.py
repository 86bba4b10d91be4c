"""The desktop package's entry point."""

import multiprocessing
import os
import runpy
import sys

from npu_workbench.base.installation import RUN_MODULE


def restore_environment() -> None:
    """Compilers, vendors' tools and the browser must load their own libraries, and not ours."""
    if sys.platform == "linux":
        os.environ.pop("LD_LIBRARY_PATH", None)
        if usual := os.environ.pop("LD_LIBRARY_PATH_ORIG", None):
            os.environ["LD_LIBRARY_PATH"] = usual
        os.environ.pop("QT_PLUGIN_PATH", None)
    os.environ["PYINSTALLER_RESET_ENVIRONMENT"] = "1"  # Our own children then set theirs up anew.


if __name__ == "__main__":
    restore_environment()
    multiprocessing.freeze_support()
    module = "npu_workbench"
    if tuple(sys.argv[1:3]) == RUN_MODULE:
        module = sys.argv[3]
        del sys.argv[1:4]
    runpy.run_module(module, run_name="__main__", alter_sys=True)
