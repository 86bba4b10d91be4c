import shutil

from PySide6.QtCore import QPoint, QSizeF, Qt
from PySide6.QtGui import QGuiApplication, QImage

from npu_workbench.project.file import load_project
from npu_workbench.project.review import Topic
from npu_workbench.project.sources import open_source
from npu_workbench_ui.appearance import appearance
from npu_workbench_ui.report.snapshot_dialog import SnapshotDialog
from npu_workbench_ui.report.snapshots import thumbnail
from npu_workbench_ui.theme import DARK
from tests.support.nets import Net
from tests.support.projects import project_of
from tests.support.reports import FORMULA, HOSTILE, Page, json_report, pdf_pages, svg_text


def open_sine(user):
    user.session.open(open_source("example:sine", None))
    user.wait()
    return user.window.review


def save(user, kind, path):
    user.wait()
    user.will_choose(path)
    user.click(user.window.review.report.savers[kind])
    return path


def snapshot(user, caption, pane=None):
    user.window.commands["snapshot"].trigger()
    (dialog,) = (each for each in user.window.findChildren(SnapshotDialog) if each.isVisible())
    user.wait_for(dialog.isActiveWindow)
    if pane:
        user.pick(dialog.pane, pane)
    user.type(dialog.caption, caption)
    assert not dialog.complaint.message
    assert not dialog.isVisible()


def test_what_is_written_can_be_undone_and_a_stale_report_cannot_be_saved(user, qtbot, tmp_path):
    review, session = open_sine(user), user.session
    assert review.report.finding.asked is None, "nothing is computed out of sight"
    user.click(user.window.toolbar.report)
    user.wait()
    findings = review.report.findings
    user.type(review.contents.title, "Gate 2")
    user.click(review.contents.choice.heading)
    user.click(review.contents.sections[Topic.MEMORY], QPoint(8, 8))
    qtbot.keyClicks(review.contents.notes, HOSTILE)
    report = json_report(save(user, "JSON", tmp_path / "r.json"))
    assert (report["title"], report["notes"]) == ("Gate 2", HOSTILE)
    assert "memory" not in report["sections"]
    assert review.report.findings is findings
    assert review.report.view.pages.report.notes == HOSTILE
    session.undo()
    assert review.contents.notes.toPlainText() == ""
    session.undo()
    assert review.contents.sections[Topic.MEMORY].isChecked()

    session.change_settings({"refine": False})
    assert review.report.view.pages is None
    assert not any(saver.isEnabled() for saver in review.report.savers.values())
    session.cancel()
    user.click(review.report.retry)
    later = json_report(save(user, "JSON", tmp_path / "r.json"))
    assert later["answers"]["accuracy"]["value"] > report["answers"]["accuracy"]["value"]

    (tmp_path / "file").touch()
    save(user, "PDF", tmp_path / "file" / "r.pdf")
    assert "Cannot write" in review.report.complaint.message

    qtbot.keyClicks(review.contents.notes, "last words")
    qtbot.keyPress(review.contents.notes, Qt.Key_Control, Qt.ControlModifier)
    qtbot.keyRelease(review.contents.notes, Qt.Key_Control)
    assert session.project.review.notes == "last words"


def test_snapshots_move_with_the_project_and_say_when_they_are_of_other_settings(user, tmp_path):
    review, session = open_sine(user), user.session
    snapshot(user, FORMULA)
    user.go_to("Compile")
    snapshot(user, "Peak", pane="Memory")
    snapshot(user, "Unwanted")
    user.go_to("Review")
    review.bring_forward(review.snapshots)
    user.type(review.snapshots.cards[1].caption, HOSTILE)
    user.click(review.snapshots.cards[2].remover)
    session.save(tmp_path / "a" / "p.npuproj")
    shutil.rmtree(tmp_path / "home" / "unsaved.npufiles")
    moved = shutil.move(tmp_path / "a", tmp_path / "b") / "p.npuproj"
    session.open(load_project(moved), moved)
    user.wait()
    user.go_to("Review")

    page = Page(save(user, "HTML", tmp_path / "r.html"))
    assert [value for name, value in page.attributes if name == "alt"][-2:] == [FORMULA, HOSTILE]
    assert "dense2" in svg_text(page.svgs[-2])
    assert "RAM" in svg_text(page.svgs[-1])
    assert "other settings" not in page.text
    session.change_settings({"refine": False})
    assert "refine was true" in review.snapshots.cards[0].warning.message
    printed = "".join(pdf_pages(save(user, "PDF", tmp_path / "r.pdf")))
    assert printed.count("Taken under other settings: refine was true.") == 2

    user.go_to("Compile")
    session.undo()
    snapshot(user, "Too early", pane="Memory")
    assert session.project.review.snapshots[-1].conditions["figures"] == "outdated"


def test_a_capture_has_its_timings_and_its_channels_can_be_read(user, tmp_path):
    net = Net((1, 1))
    net.dense(1, name=f"<script>{FORMULA}")
    user.session.open(project_of(net, tmp_path, "am67a"))
    user.wait()
    user.go_to("Monitor")
    monitor = user.window.monitor
    user.wait_for(
        lambda: monitor.view.plots and monitor.summary() and monitor.summary().stage_times
    )
    snapshot(user, "Ramp")
    user.go_to("Review")
    blocks = json_report(save(user, "JSON", tmp_path / "r.json"))["sections"]["monitor"]
    picture, *_, timings = blocks
    assert (picture["title"], picture["basis"]) == ("Ramp", "emulated")
    assert "not on the target" in timings["basis"]
    assert {"infer", "total"} <= {row[0] for row in timings["rows"]}
    assert f"<script>{FORMULA}" in svg_text(picture["svg"])
    whole, nameless = (
        thumbnail(svg, QSizeF(800, 450), 1).toImage()
        for svg in (picture["svg"], picture["svg"].replace("&lt;script&gt;", ""))
    )
    assert whole != nameless, "the name is not clipped away"


def test_a_pane_goes_to_a_slide_in_the_light_theme_and_the_window_stays_as_it_was(user, tmp_path):
    appearance().apply(DARK)
    open_sine(user)
    user.window.commands["copy-pane"].trigger()
    graph = QGuiApplication.clipboard().image()
    user.go_to("Compile")
    memory = user.window.compile.memory
    memory.chart.setFocus()
    QGuiApplication.processEvents()
    place = memory.geometry()
    user.will_choose(tmp_path / "slide")
    user.window.commands["save-pane"].trigger()
    for image in (graph, QImage(tmp_path / "slide.png")):
        assert (image.width(), image.height()) == (1920, 1080)
        shades = [
            image.pixelColor(x, y).lightness()
            for x in range(0, 1920, 9)
            for y in range(3, 1080, 60)
        ]
        assert min(shades) < 200 < sorted(shades)[len(shades) // 2]
    assert (appearance().theme, memory.geometry()) == (DARK, place)
    QGuiApplication.clipboard().clear()
