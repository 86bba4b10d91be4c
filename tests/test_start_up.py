import subprocess
import sys


def modules_after(statement):
    script = f"import sys; {statement}; print(*sys.modules)"
    return set(subprocess.check_output([sys.executable, "-c", script], text=True).split())


def test_the_window_opens_without_onnx():
    loaded = modules_after(
        "import npu_workbench.cli.main; from npu_workbench_ui import application as a;"
        "app = a.start_qt(); a.MainWindow().show()"
    )
    assert "PySide6" in loaded
    assert not loaded & {"onnx", "onnxruntime", "pygraphviz", "pyqtgraph"}


def test_no_workspace_needs_onnx():
    loaded = modules_after(
        "from npu_workbench_ui import application as a;"
        "from npu_workbench_ui.shell import window as w;"
        "app = a.start_qt(); list(map(a.MainWindow().workspace, w.TITLES))"
    )
    assert "pyqtgraph" in loaded
    assert not loaded & {"onnx", "onnxruntime", "pygraphviz"}


def test_the_command_line_needs_no_qt():
    loaded = modules_after("import npu_workbench.cli.main, npu_workbench.compiler.bundle.writer")
    assert "onnxruntime" in loaded
    assert "PySide6" not in loaded
