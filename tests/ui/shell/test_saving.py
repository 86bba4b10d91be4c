"""The window loses nothing that it did not write itself."""

import pytest
from PySide6.QtWidgets import QMessageBox

from npu_workbench.project.file import load_project, save_project
from npu_workbench_ui.dialogs import ask_where
from tests.support.nets import Net
from tests.support.projects import project_of


@pytest.fixture
def saved(user, tmp_path):
    net = Net((1, 4))
    net.dense(2)
    save_project(project_of(net, tmp_path, "cortex-m4"), path := tmp_path / "p.npuproj")
    user.open(path)
    user.session.change_settings({"c_module": "mine"})
    return path


@pytest.mark.parametrize("answer", [QMessageBox.Yes, QMessageBox.No, QMessageBox.Cancel])
def test_a_newer_file_is_saved_over_only_with_consent(user, saved, answer):
    saved.write_text("# reviewed\n" + saved.read_text())
    user.will_answer(answer)
    user.will_choose(other := saved.with_stem("other"))
    user.window.commands["save"].trigger()
    assert ("# reviewed" in saved.read_text()) == (answer != QMessageBox.Yes)
    assert other.exists() == (answer == QMessageBox.No)
    if answer != QMessageBox.Cancel:
        assert load_project(user.session.document.path).settings == {"c_module": "mine"}


def test_an_export_does_not_take_the_place_of_the_data(user, saved, qtbot):
    user.will_choose(data := user.session.project.calibration)
    with qtbot.waitSignal(user.session.complained) as complaint:
        assert ask_where(user.session, user.window, "Export", data, {".npy": "Arrays"}) is None
    assert "never written over" in complaint.args[0]
