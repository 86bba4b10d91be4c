import csv

import numpy as np
import pytest
from PySide6.QtCore import QPointF

from npu_workbench.project.file import save_project
from npu_workbench.project.project import Project
from npu_workbench.project.review import Variant
from npu_workbench.targets.catalog import target_named
from tests.support.nets import Net


def model(folder, width, name="model.onnx"):
    net = Net((1, 8))
    net.dense(width, name="<b>first</b>")
    net.add("Relu")
    net.dense(4)
    return net.save(folder, name=name)


@pytest.fixture
def pane(user, tmp_path):
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).normal(size=(24, 8)))
    variants = (Variant(settings={"weight_bits": 4}), Variant(settings={"weight_bits": 3}))
    project = Project(model(tmp_path, 16), "f28p55x", tmp_path / "rows.npy", variants=variants)
    save_project(project, tmp_path / "net.npuproj")
    user.open(tmp_path / "net.npuproj")
    user.go_to("Review")
    user.window.review.bring_forward(user.window.review.compare)
    user.wait()
    return user.window.review.compare


def cells(pane, title):
    table = pane.table
    titles = [table.headerItem().text(c).partition("\n")[0] for c in range(table.columnCount())]
    rows = map(table.topLevelItem, range(table.topLevelItemCount()))
    return [item.text(titles.index(title)) for item in rows]


def click_row(user, pane, number):
    item = pane.table.topLevelItem(number - 1)
    user.click(pane.table.viewport(), pane.table.visualItemRect(item).center())


def choose(menu, *titles):
    menu.aboutToShow.emit()
    for title in titles:
        (action,) = (each for each in menu.actions() if each.text().startswith(title))
        menu = action.menu()
    assert action.isEnabled()
    action.trigger()


def test_runs_are_compared_held_to_limits_and_adopted(user, pane, tmp_path):
    session = user.session
    assert cells(pane, "Result") == ["✓ fits", "✓ fits", "✗ failed"]
    assert "weight_bits cannot be '3'" in pane.why.message
    wide, narrow, _ = cells(pane, "SQNR")
    assert wide == session.quantization.result.accuracy.metrics[0].quantized_text
    assert pane.trade_off.points[1][1] == pytest.approx(float(wide[:-3]), abs=0.05)

    first = pane.changes.list.topLevelItem(0)
    assert [first.text(c) for c in range(3)] == ["<b>first</b>", "precision", "W8A8 → W4A8"]
    assert "&lt;b&gt;first" in first.toolTip(0)
    user.click(pane.changes.list.viewport(), pane.changes.list.visualItemRect(first).center())
    assert session.selection == (0,)
    shading, boxes = pane.graph.picture.shading, pane.graph.picture.diagram.boxes
    marks = [shading.shades[shading.level(box)].mark.title for box in boxes if box.nodes]
    assert marks == ["Precision", "Precision"]

    chart = pane.trade_off.chart
    spot = chart.plotItem.vb.mapViewToScene(QPointF(*pane.trade_off.points[2]))
    user.click(chart.viewport(), chart.mapFromScene(spot))
    assert [item.text(0) for item in pane.table.selectedItems()] == ["2"]

    field = pane.limits.fields["sqnr"].field
    user.type(field, "lots")
    assert "takes a number" in pane.limits.complaint.message
    user.type(field, f"{float(wide[:-3]) - 1} dB")
    assert not pane.limits.complaint.message
    assert not session.heavy.is_busy
    assert cells(pane, "Result") == ["✓ meets limits", "✗ misses a limit", "✗ failed"]
    session.undo()
    assert not field.text()

    user.will_choose(tmp_path / "out.csv")
    user.click(pane.export)
    saved = list(csv.DictReader((tmp_path / "out.csv").read_text("utf-8-sig").splitlines()))
    assert [row["Result"] for row in saved] == ["fits", "fits", "failed"]

    last = pane.table.columnCount() - 1
    assert pane.table.itemWidget(pane.table.topLevelItem(2), last) is None
    user.click(pane.table.itemWidget(pane.table.topLevelItem(1), last))
    assert session.project.settings == {"weight_bits": 4}
    assert cells(pane, "SQNR") == [narrow, wide, "–"]
    session.undo()
    assert cells(pane, "SQNR") == [wide, narrow, "–"]


def test_no_figure_outlives_its_settings_or_its_file(user, pane, tmp_path):
    session = user.session
    session.change_settings({"refine": False})
    user.click(pane.cancel)
    user.wait()
    assert cells(pane, "Result") == ["not run", "not run", "✗ failed"]
    assert cells(pane, "SQNR") == ["–"] * 3
    assert (pane.status.text(), pane.trade_off.points) == ("Cancelled.", {})
    assert pane.comparer.marks() is None
    user.click(pane.run)
    user.wait()
    assert cells(pane, "Result")[:2] == ["✓ fits"] * 2

    click_row(user, pane, 3)
    user.click(pane.remove)
    choose(pane.add.menu(), "Target", target_named("cortex-m4").family, "Arm Cortex-M4")
    user.will_choose(model(tmp_path, 32, "&amp;new.onnx"))
    choose(pane.add.menu(), "Model or project")
    user.wait()
    assert cells(pane, "")[2:] == ["model.onnx, cortex-m4", "&amp;new.onnx, f28p55x"]
    assert cells(pane, "Latency")[2] == "–"
    click_row(user, pane, 4)
    user.wait()
    assert pane.changes.list.topLevelItem(0).text(1) == "shape"

    before = cells(pane, "Flash")[3]
    model(tmp_path, 64, "&amp;new.onnx")
    user.wait_for(lambda: cells(pane, "Flash")[3] not in (before, "–"))
