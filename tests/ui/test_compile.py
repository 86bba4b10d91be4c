"""The Compile workspace and the budgets in the summary strip, through the real widgets."""

import pytest
from PySide6.QtCore import QPointF, Qt
from PySide6.QtWidgets import QPushButton, QTabBar

from npu_workbench.compiler import checks
from npu_workbench.compiler.bundle.manifest import read_manifest
from npu_workbench.project.file import save_project
from tests.support.nets import Net
from tests.support.projects import project_of


@pytest.fixture
def compiling(user, tmp_path):
    net = Net((1, 4, 32, 32))
    net.conv(8, name="<b>stem", pads=[1] * 4)
    net.add("Relu")
    net.conv(4, 1, name="head")
    save_project(project_of(net, tmp_path, "mspm0g5187"), tmp_path / "p.npuproj")
    user.open(tmp_path / "p.npuproj")
    user.go_to("Compile")
    return user.window.compile


def open_tab(user, title):
    for tabs in user.window.compile.findChildren(QTabBar):
        for index in range(tabs.count()):
            if tabs.tabText(index).startswith(title):
                user.click(tabs, tabs.tabRect(index).center())


def click_row(user, view, text, column=0):
    (item,) = view.findItems(text, Qt.MatchExactly | Qt.MatchRecursive, column)
    view.scrollToItem(item)
    user.click(view.viewport(), view.visualItemRect(item).center())
    return item


def test_settings_reach_the_bundle_and_a_failed_check_leads_to_its_nodes(user, compiling, tmp_path):
    open_tab(user, "Output")
    user.type(user.control("c_module"), "motor")
    user.type(user.control("ram_kib"), 2)
    user.click(user.control("ti_shim"))
    user.click(user.window.toolbar.compile)
    user.wait()
    assert "1 failed" in compiling.outcome.text()
    assert "too large" in compiling.memory.ram.figures.text()
    assert compiling.checks.list.currentItem().text(1) == checks.RAM
    assert click_row(user, compiling.checks.list, checks.RAM, column=1).text(0) == "Failed"
    assert user.session.selection
    assert f"{checks.RAM}: failed" in compiling.log.toPlainText()

    open_tab(user, "Files")
    click_row(user, compiling.bundle.files, "motor_nn.h")
    assert "motor_run" in compiling.bundle.preview.toPlainText()
    click_row(user, compiling.bundle.files, "program.zip")
    assert "binary" in compiling.bundle.preview.toPlainText()
    assert any(
        "tvmgen" in name for name in read_manifest(tmp_path / "model-mspm0g5187.bundle").files
    )

    open_tab(user, "Checks")
    (link,) = (b for b in compiling.checks.findChildren(QPushButton) if b.isVisible())
    user.click(link)
    assert user.window.model.isVisible()


def test_budgets_need_no_bundle_and_grey_out_when_stale(user, compiling):
    summary, chart = user.window.summary, compiling.latency.chart
    assert summary.latency.value.text() == compiling.latency.total.text() != "–"
    assert "error is not known" in compiling.latency.basis.text()  # larger than any published
    assert "of 32,768 bytes" in compiling.memory.ram.figures.text()
    user.click(
        chart.viewport(), chart.mapFromScene(chart.plotItem.vb.mapViewToScene(QPointF(2, 1)))
    )
    assert user.session.selection == (2,)
    assert "head" in chart.name.text()
    assert "head" in compiling.memory.chart.name.text()

    user.go_to("Model")
    graph = user.window.model.graph
    user.wait_for(lambda: graph.is_ready)
    for colouring, level in (("Memory", "peak"), ("Time", "20 %")):
        user.pick(graph.colourings, colouring)
        assert "estimated" in graph.picture.shading.caption
        (stem,) = graph.picture.diagram.boxes_of([0])
        assert level in graph.picture.shade(stem).mark.title
    assert summary.latency.value.text() in graph.picture.shading.caption
    user.go_to("Compile")

    assert summary.memory.isEnabled()
    user.pick(user.window.toolbar.target, "Qualcomm eNPU v5")
    assert not any(part.isEnabled() for part in (summary.memory, summary.latency, chart))
    user.wait()
    assert graph.picture.shade(stem).mark.title == "No estimate"
    assert summary.memory.isEnabled()
    assert summary.latency.value.text() == "–"
    assert "Too few timings" in compiling.latency.hint
    open_tab(user, "Output")
    user.type(user.control("fps"), 50)
    assert user.session.project.settings == {"fps": 50}
