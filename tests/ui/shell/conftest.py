import pytest

from npu_workbench.project.file import save_project
from npu_workbench_ui.shell.window import MainWindow
from tests.support.nets import Net
from tests.support.projects import project_of


@pytest.fixture
def project_file(tmp_path):
    net = Net((1, 4, 8, 8))
    net.conv(4, name="first")
    (folder := tmp_path / "R&D").mkdir()
    save_project(project_of(net, folder, "am67a", {"accuracy_level": 0}), folder / "p.npuproj")
    return folder / "p.npuproj"


@pytest.fixture
def another_window(qapp):
    """Starts a further window of the same user."""
    windows = []

    def start():
        windows.append(window := MainWindow())
        window.show_as_last_time()
        return window

    yield start
    for window in windows:
        window.session.close()
        window.hide()
        window.deleteLater()
