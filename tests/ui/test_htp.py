import os
import subprocess
import sys

import pytest
from PySide6.QtWidgets import QLabel

from npu_workbench.project.file import save_project
from tests.support.nets import Net
from tests.support.projects import project_of

ADVICE = 'pip install "onnxruntime-qnn'


@pytest.fixture
def project_file(tmp_path):
    net = Net((1, 4))
    net.dense(4)
    save_project(project_of(net, tmp_path, "htp-sm8650"), tmp_path / "p.npuproj")
    return tmp_path / "p.npuproj"


@pytest.fixture
def no_extra(tmp_path, monkeypatch):
    """In the processes that start from now on."""
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['onnxruntime_qnn'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)


def test_the_window_labels_the_compilers_placement_as_measured(user, project_file):
    pytest.importorskip("onnxruntime_qnn")
    user.open(project_file)
    user.session.select([0])
    texts = " ".join(each.text() for each in user.window.findChildren(QLabel) if each.isVisible())
    assert "MACs offloaded · measured" in texts
    assert "subgraph 1, measured" in texts
    assert "predicted" not in texts


def test_without_the_extra_a_command_says_how_to_install_it(no_extra, project_file):
    command = [sys.executable, "-m", "npu_workbench", "check", project_file]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 2
    assert ADVICE in result.stderr


def test_without_the_extra_the_window_stays_usable(no_extra, user, project_file):
    user.open(project_file)
    assert ADVICE in user.window.banners.notice.message
    assert user.session.inspection.result.basis == "predicted"

    user.session.edit(target="htp-sm8750")
    user.wait()
    assert ADVICE in user.window.banners.placement.message
    user.session.undo()
    user.wait()
    assert user.session.inspection.answers(user.session.project)
