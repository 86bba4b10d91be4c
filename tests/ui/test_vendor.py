import re
import sys

import pytest
from PySide6.QtWidgets import QPushButton

from npu_workbench.project.file import load_project
from npu_workbench.project.project import Project
from npu_workbench.project.sources import open_source
from tests.support.faults import is_alive
from tests.support.handoffs import handed_over, run_script
from tests.support.projects import project_of
from tests.support.vendor_results import (
    NEVER_ENDS,
    TVMC,
    cycle_table,
    stand_in,
    vision_net,
    write_artifacts,
)
from tests.support.widgets import text_in


def vendor_pane(user):
    user.go_to("Compile")
    user.window.compile.bring_forward(user.window.compile.vendor)
    return user.window.compile.vendor


def bring_in(user, button, path):
    user.will_choose(path)
    user.click(button)
    user.wait()


def test_imported_results_reach_the_graph_and_the_project(user, tmp_path):
    model, artifacts = vision_net(pool=3).save(tmp_path), tmp_path / "artifacts"
    write_artifacts(model, artifacts, {"gate": "<b>No table</b>"})
    cycles = tmp_path / "perf.csv"
    cycles.write_text(cycle_table({1: 1000, 2: 1_250_000, 3: 2000, 4: 40_000, 5: 1000}))
    user.session.open(Project(model, "am67a"))
    user.wait()
    pane, graph = vendor_pane(user), user.window.model.graph

    bring_in(user, pane.import_file, cycles)
    assert "Import the artifacts folder first" in pane.complaint.message
    assert user.session.project.results == ()
    bring_in(user, pane.import_folder, artifacts)
    bring_in(user, pane.import_file, cycles)
    assert pane.complaint.message == ""
    strip = text_in(user.window.summary)
    assert "1\nof 6\nFallback nodes · measured" in strip
    assert "1.29 ms" in strip
    slowest, disputed = (each.list.topLevelItem(0) for each in (pane.times, pane.disagreements))
    assert [slowest.text(column) for column in range(3)] == ["act_out", "1,250,000", "1.25 ms"]
    assert (disputed.text(0), disputed.text(3)) == ("gate (Sigmoid)", "<b>No table</b>")

    graph.viewer.show_as_run(False)
    pane.disagreements.list.itemActivated.emit(disputed, 0)
    user.wait_for(lambda: graph.is_ready and "Compiler:" in text_in(user.window.model.inspector))
    assert "Fallback (measured)\n≠ This differs" in text_in(user.window.model.inspector)
    shading, boxes = graph.picture.shading, {b.name: b for b in graph.picture.diagram.boxes}
    marks = [shading.shades[shading.level(boxes[name])].mark for name in ("stem", "gate")]
    assert [mark.title for mark in marks] == ["Accelerator", "Not as predicted"]
    assert [shading.figure(boxes[n]) for n in ("stem", "act", "gate")] == [
        "1.25 ms",
        "",
        "Fallback",
    ]
    graph.viewer.colour_by("board")
    assert graph.picture.shading.caption == "Share of 1.29 ms (measured)"

    user.session.change_settings({"deny_list:layer_name": "gate"})
    assert pane.imports.found is None
    user.wait()
    assert pane.imports.found.disagreements == ()
    user.session.save(tmp_path / "p.npuproj")
    assert load_project(tmp_path / "p.npuproj").results == (artifacts, cycles)
    user.go_to("Compile")
    user.click(pane.summary.widget().findChildren(QPushButton)[-1])
    user.wait()
    assert (user.session.project.results, pane.imports.found.times) == ((artifacts,), ())


@pytest.mark.skipif(sys.platform != "linux", reason="the scripts need Linux")
def test_a_run_on_the_board_takes_the_strip_and_refits_the_estimate(user, tmp_path):
    project = project_of(vision_net(pool=3), tmp_path, "am67a")
    vendor = handed_over(project, tmp_path)[2]
    run_script(vendor, "compile.py")
    run_script(vendor, "infer.py", board=True)
    user.session.open(project)
    user.wait()
    bring_in(user, vendor_pane(user).import_folder, vendor / "artifacts")
    strip = user.window.summary
    assert "5 ms\n\nLatency · measured on the board" in text_in(strip.latency)
    assert "measured" in text_in(strip.accuracy)
    assert user.session.budgets.result.latency.is_refitted

    user.session.change_settings(
        {"advanced_options:params_16bit_names_list": "stem", "refine": True}
    )
    user.wait()
    assert "estimated, refitted to your board" in text_in(strip.latency)
    assert "emulated" in text_in(strip.accuracy)


def test_a_configuration_is_imported_and_what_may_not_run_is_marked(user, tmp_path):
    (config := tmp_path / "config.yaml").write_text("debug_level: 2\nplatform: J7")
    user.session.open(Project(vision_net().save(tmp_path), "am62a"))
    user.wait()
    assert "reported not to run" in text_in(user.window.summary)
    user.go_to("Compile")
    pane = user.window.compile.output
    user.window.compile.bring_forward(pane)
    bring_in(user, pane.import_button, config)
    assert user.session.project.settings == {"debug_level": 2}
    assert "platform" in pane.outcome.message
    assert pane.advanced.heading.text().endswith("(1 changed)")


@pytest.mark.skipif(sys.platform != "linux", reason="the stand-ins are Linux scripts")
def test_the_installed_tools_run_and_can_be_cancelled(user, tmp_path, monkeypatch):
    monkeypatch.delenv("C2000_CG_ROOT", raising=False)
    user.session.open(open_source("example:sine", None).with_settings({"fixes": ()}))
    user.wait()
    user.session.save(tmp_path / "sine.npuproj")
    pane = vendor_pane(user)
    tools = pane.tools
    pane.sides.setCurrentWidget(tools)
    assert not tools.start.isEnabled()
    user.window.compile.start()
    user.wait()
    vendor_pane(user)
    user.click(tools.start)
    user.wait()
    assert "Say where C2000_CG_ROOT is" in tools.failure.message

    user.type(tools.fields["C2000_CG_ROOT"], tmp_path)
    user.type(tools.fields["PATH"], stand_in(tmp_path / "bin", "tvmc", NEVER_ENDS).parent)
    user.click(tools.start)
    user.wait_for(lambda: "started" in pane.log.toPlainText())
    processes = re.search(r"processes (\d+) (\d+)", pane.log.toPlainText()).groups()
    user.click(tools.cancel)
    user.wait_for(lambda: not any(map(is_alive, processes)))
    assert (tools.outcome.text(), user.session.project.results) == ("Cancelled.", ())

    stand_in(tmp_path / "bin", "tvmc", TVMC)
    user.click(tools.start)
    user.wait_for(lambda: pane.imports.found)
    assert user.session.project.results == (tmp_path / "sine-f28p55x.build-2",)
    assert pane.imports.found.facts["Code"] == "900 bytes"
    user.session.save(tmp_path / "sine.npuproj")
    assert "bin" not in (tmp_path / "sine.npuproj").read_text("utf-8")
