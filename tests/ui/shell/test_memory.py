"""What the window remembers: recent files, the layout, and edits that were never saved."""

import subprocess
import sys

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QApplication, QDockWidget, QLineEdit, QMessageBox, QPushButton

from npu_workbench.project.attachments import own_folder
from npu_workbench.project.file import load_project
from npu_workbench_ui.preferences import recall_text
from npu_workbench_ui.shell.recent import Recent, RecentMenu

CRASH = """
import os, sys
from pathlib import Path
from npu_workbench.project.document import Document
from npu_workbench.project.file import load_project
from npu_workbench_ui.application import start_qt
from npu_workbench_ui.session import Session
from npu_workbench_ui.shell.recovery import Recovery

application, path, session = start_qt(), Path(sys.argv[1]), Session()
recovery = Recovery(session, None)
session.document = document = Document(load_project(path), path)
document.edit(document.project.with_settings({"tensor_bits": 16}))
session.changed.emit()
print("edited", flush=True)
sys.stdin.read()
"""


def recent_titles(window):
    menu = window.findChild(RecentMenu)
    menu.aboutToShow.emit()
    return [action.iconText().split()[1] for action in menu.actions()[:-2]]


def test_recent_files_reach_other_windows(user, project_file, another_window):
    model = load_project(project_file).model
    user.open(project_file)
    user.pick(user.window.toolbar.target, "TI F28P55x")
    user.open(model)
    user.open("example:sine")
    user.open(project_file.with_name("absent.npuproj"))
    assert recent_titles(user.window) == [model.name, "p.npuproj"]

    other = another_window()
    other.toolbar.target.setCurrentIndex(other.toolbar.target.findData("am62a"))
    user.click(other.welcome.recent.findChildren(QPushButton)[0])
    user.wait_for(lambda: other.session.project)
    assert (other.session.project.model, other.session.project.target) == (model, "f28p55x")

    project_file.unlink()
    recent_titles(other)
    other.findChild(RecentMenu).actions()[1].trigger()
    assert "p.npuproj" in other.banners.error.message
    assert recent_titles(user.window) == [model.name]


def test_damaged_settings_are_as_good_as_none(another_window):
    (own_folder() / "recovery").mkdir(parents=True)
    (own_folder() / "recovery" / "half.json").write_text('{"path": ')
    (own_folder() / "window.ini").write_bytes(b"[General]\nrecent=[1,\ngeometry=7\n\xff\x00[")
    window = another_window()
    assert window.isVisible()
    assert not window.welcome.recent.isVisible()
    assert not window.recovery.isVisible()


def test_layout_and_theme_come_back_until_reset(user, project_file, another_window, qapp):
    def inspector_of(window):
        docks = window.model.findChildren(QDockWidget)
        (dock,) = (each for each in docks if each.isAncestorOf(window.model.inspector))
        return dock

    def place_in(window):
        qapp.processEvents()
        return window.model.dockWidgetArea(inspector_of(window)), inspector_of(window).width()

    user.open(project_file)
    at_first = place_in(user.window)
    user.window.model.addDockWidget(Qt.LeftDockWidgetArea, inspector_of(user.window))
    user.window.model.resizeDocks([inspector_of(user.window)], [333], Qt.Horizontal)
    user.window.commands["theme"].trigger()
    assert place_in(user.window) == (Qt.LeftDockWidgetArea, 333)
    assert user.window.close()
    assert recall_text("theme") == "dark"

    other = another_window()
    other.resize(user.window.size())
    other.files.open(str(project_file))
    user.wait_for(other.model.isVisible)
    assert place_in(other) == (Qt.LeftDockWidgetArea, 333)
    other.commands["reset-layout"].trigger()
    assert place_in(other) == at_first


def test_edits_are_offered_after_a_crash_but_not_before(user, project_file, another_window):
    command = [sys.executable, "-c", CRASH, project_file]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as doomed:
        assert doomed.stdout.readline().strip() == b"edited"
        assert not another_window().recovery.isVisible()
        doomed.kill()

    undecided = another_window()
    assert "unsaved changes to p.npuproj" in undecided.recovery.message
    assert not another_window().recovery.isVisible()
    user.click(undecided.recovery.later)

    window = another_window()
    user.click(window.recovery.recover)
    user.wait_for(lambda: window.session.project)
    assert window.session.project.settings == {"accuracy_level": 0, "tensor_bits": 16}
    assert (window.session.document.path, window.isWindowModified()) == (project_file, True)
    assert not window.recovery.isVisible()
    assert len(list(own_folder().glob("recovery/*.json"))) == 1
    assert window.close()
    assert not any(own_folder().glob("recovery/*"))


def test_text_that_is_still_being_typed_counts_as_an_edit(user, project_file, qtbot):
    user.open(project_file)
    field = user.window.model.findChild(QLineEdit, "deny_list:layer_type")
    user.window.model.bring_forward(
        user.window.model.findChildren(QDockWidget)[0].widget().widget(2)
    )
    with qtbot.waitActive(user.window):
        user.window.activateWindow()
    field.setFocus()
    qtbot.keyClicks(field, "Conv")
    user.will_answer(QMessageBox.Save)
    assert user.window.close()
    assert load_project(project_file).settings["deny_list:layer_type"] == ("Conv",)

    project_file.write_text("another project")
    user.will_choose(project_file.with_suffix(""))
    user.will_answer(QMessageBox.No)
    assert not user.window.files.save_as()
    assert project_file.read_text("utf-8") == "another project"


def test_a_moved_project_opens_and_its_moved_files_are_located(user, project_file, tmp_path):
    folder = project_file.parent.rename(tmp_path / "moved")
    project = load_project(folder / "p.npuproj")
    user.open(folder / "p.npuproj")
    missing = user.window.banners.missing
    assert (user.session.project.model.parent, missing.message) == (folder, "")

    (elsewhere := tmp_path / "elsewhere").mkdir()
    model = project.model.rename(elsewhere / project.model.name)
    data = project.calibration.rename(elsewhere / "renamed.npy")
    user.open(folder / "p.npuproj")
    assert missing.message == f"{model.name} is not in {folder}."
    assert not user.window.banners.error.isVisible()
    for found in (model, data):
        user.will_choose(found)
        user.click(missing.locate)
        user.wait()
    assert (user.session.project.model, user.session.project.calibration) == (model, data)
    assert user.session.quantization.answers(user.session.project)
    assert user.window.isWindowModified()
    assert not missing.isVisible()


def test_the_window_fits_a_small_screen_however_many_files_are_recent(user, tmp_path):
    user.window.files.recent._keep([Recent(str(tmp_path / f"{n}.onnx"), "am67a") for n in range(9)])
    QApplication.processEvents()
    assert user.window.minimumSizeHint().height() < 700
