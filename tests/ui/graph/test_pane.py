from functools import partial

import numpy as np
import pytest
from PySide6.QtCore import QEvent, QPoint, QPointF, Qt
from PySide6.QtGui import QColor, QMouseEvent, QWheelEvent
from PySide6.QtWidgets import QApplication

from npu_workbench_ui.graph.drawing.painter import READABLE
from npu_workbench_ui.graph.pane import GraphPane
from npu_workbench_ui.theme import VERMILION
from tests.diagram.graphs import branching, residual_chain, two_blocks
from tests.support.nets import Net

Key, Modifier, LEFT = Qt.Key, Qt.KeyboardModifier, Qt.MouseButton.LeftButton
WIDE_WEIGHTS = "advanced_options:params_16bit_names_list"


def drag(bench, start, end, modifier=Modifier.NoModifier):
    bench.qtbot.mousePress(bench.canvas, LEFT, modifier, start)
    point, buttons = QPointF(end), (Qt.MouseButton.NoButton, LEFT)
    QApplication.sendEvent(
        bench.canvas, QMouseEvent(QEvent.Type.MouseMove, point, point, *buttons, modifier)
    )
    bench.qtbot.mouseRelease(bench.canvas, LEFT, modifier, end)


def choose(picker, text):
    picker.activated.emit(picker.findText(text))


def is_in_sight(bench, node):
    (box,) = bench.pane.picture.diagram.boxes_of([node])
    return bench.canvas.region.contains(bench.pane.picture.area(box))


def test_a_fallback_is_painted_in_its_colour_and_named_in_the_legend(bench):
    header = bench.point_of("/head/odd") + QPoint(50, -12)
    assert bench.canvas.grab().toImage().pixelColor(header) == QColor(VERMILION)
    assert bench.pane.legend.key.texts[:3] == ["Placement (predicted):", "Accelerator", "Fallback"]


def test_clicks_select_and_control_adds_or_takes_away(bench):
    bench.click("/stem/conv")
    bench.click("/head/odd", Modifier.ControlModifier)
    assert bench.session.selection == (0, 2)
    bench.click("/stem/conv", Modifier.ControlModifier)
    assert bench.session.selection == (2,)
    bench.press(Key.Key_Escape)
    assert bench.session.selection == ()


def test_shift_drag_selects_an_area(bench):
    start = bench.point_of("/stem/relu") - QPoint(200, 0)
    drag(bench, start, bench.point_of("/head/conv"), Modifier.ShiftModifier)
    assert bench.session.selection == (1, 2, 3)


def test_a_long_model_opens_readable_at_its_input_and_pans_by_dragging(bench):
    bench.open(residual_chain(200))
    assert bench.canvas.zoom >= 2 * READABLE
    assert is_in_sight(bench, 0)
    top = bench.canvas.region.top()
    drag(bench, QPoint(20, 400), QPoint(20, 100))
    assert bench.canvas.region.top() - top == pytest.approx(300 / bench.canvas.zoom)


def test_the_wheel_zooms_at_the_pointer(bench):
    point = QPointF(bench.point_of("/stem/relu"))
    under, zoom = bench.canvas.to_diagram(point), bench.canvas.zoom
    turn = (Qt.MouseButton.NoButton, Modifier.NoModifier, Qt.ScrollPhase.NoScrollPhase, False)
    QApplication.sendEvent(bench.canvas, QWheelEvent(point, point, QPoint(), QPoint(0, 240), *turn))
    assert bench.canvas.zoom > 1.5 * zoom
    assert (bench.canvas.to_diagram(point) - under).manhattanLength() < 0.01


def test_the_minimap_leads_anywhere_and_fit_shows_everything(bench):
    bench.open(residual_chain(200))
    minimap = bench.pane.minimap
    bench.qtbot.mouseClick(minimap, LEFT, pos=QPoint(minimap.width() // 2, minimap.height() - 2))
    assert is_in_sight(bench, 199)
    bench.press(Key.Key_F)
    assert bench.canvas.region.contains(bench.pane.picture.bounds)


def test_one_fallback_among_a_thousand_nodes_shows_from_afar(bench):
    net = residual_chain(1000)
    net.nodes[501].op_type = "Softsign"
    bench.open(net)
    bench.canvas.fit()
    for widget in (bench.canvas, bench.pane.minimap):
        image = widget.grab().toImage()
        assert QColor(VERMILION).rgb() in np.asarray(image.constBits()).view(np.uint32)


def test_keys_follow_edges_and_find_fallbacks(bench):
    bench.press(Key.Key_N)
    assert bench.session.selection == (2,)
    bench.press(Key.Key_Down)
    assert bench.session.selection == (3,)
    bench.press(Key.Key_Up)
    bench.press(Key.Key_Up)
    assert bench.session.selection == (1,)


@pytest.mark.parametrize(
    ("text", "first", "second"),
    [("BLOCK31/conv", 155, 157), ("add", 3, 8), (" /block20/add_out", 103, 103)],
)
def test_search_by_name_operator_or_tensor(bench, text, first, second):
    bench.open(residual_chain(200))
    bench.qtbot.keyClicks(bench.pane.search, text)
    assert bench.session.selection == (first,)
    bench.qtbot.keyClick(bench.pane.search, Key.Key_Return)
    assert bench.session.selection == (second,)
    assert is_in_sight(bench, second)


def test_both_views_keep_the_selection(bench):
    bench.click("/stem/relu")
    bench.press(Key.Key_V)
    assert [box.title for box in bench.pane.viewer.selected_boxes] == ["Conv + Relu"]
    bench.press(Key.Key_V)
    assert [box.name for box in bench.pane.viewer.selected_boxes] == ["/stem/relu"]


def test_each_colouring_has_its_legend(bench):
    choose(bench.pane.colourings, "MACs")
    assert bench.pane.legend.key.texts[:3] == ["Share of 63.5 k MACs:", "None", "10 % or more"]
    bench.menu("/head/conv", "16-bit weights")
    choose(bench.pane.colourings, "Precision")
    assert bench.pane.legend.key.texts[1:4] == ["8 bits", "Float, or as stored", "16 bits"]


def test_tooltips_give_in_full_what_a_box_elides(bench):
    name = "<b>" + "long_" * 40
    bench.open(two_blocks(name))
    bench.pane.show_fixable([2])
    hint = bench.canvas.hint_at(QPointF(bench.point_of(name)))
    assert hint.splitlines() == ["Softsign", name, "Fallback", "Uncertain, Fixable"]


def test_the_menu_edits_the_targets_lists(bench):
    bench.menu("/head/relu", "16-bit weights")
    assert bench.session.project.settings == {WIDE_WEIGHTS: ("/head/relu_out",), "refine": True}
    assert bench.menu("/head/conv", "16-bit weights")["16-bit weights"]
    assert bench.session.project.settings == {"refine": True}
    assert "16-bit weights" not in bench.menu("/head/odd")
    bench.menu("/stem/conv", "Keep off the accelerator")
    assert bench.boxes[1].placement == "fallback"


def test_the_menu_offers_only_what_the_target_has(bench):
    bench.open(two_blocks(), "cortex-m4")
    assert not {"16-bit weights", "Keep off the accelerator"} & set(bench.menu("/stem/conv"))


def test_the_menu_cuts_the_model(bench):
    bench.menu("/stem/relu", "Cut the model here")
    assert [box.placement for box in bench.boxes if box.nodes][2:] == ["cut"] * 3
    bench.menu("/head/odd", "Add to the cut's outputs")
    assert bench.session.project.settings["cut_outputs"] == ("/stem/relu_out", "/head/odd_out")
    bench.menu("/head/odd", "Remove the cut")
    assert bench.session.project.settings == {}


def test_collapse_and_expand(bench):
    bench.menu("/head/conv", "Collapse head")
    bench.menu("/stem/conv", "Collapse subgraph 1")
    assert bench.titles[1:-1] == ["Subgraph 1", "head"]
    bench.double_click("head")
    bench.click("/head/odd")
    bench.click("/head/conv", Modifier.ControlModifier)
    bench.press(Key.Key_C)
    assert bench.titles[1:-1] == ["Subgraph 1", "Group", "Relu"]


def test_enter_a_branch_inspect_a_node_in_it_and_come_back(bench):
    bench.open(branching())
    bench.double_click("choice")
    bench.click("scale")
    assert "Inside If 'choice'" in bench.inspector_text
    assert "= 2.5" in bench.inspector_text
    bench.press(Key.Key_Backspace)
    bench.menu("choice", "Enter else_branch")
    assert "Neg" in bench.titles
    bench.session.select([0])
    bench.settle()
    assert [box.name for box in bench.pane.viewer.selected_boxes] == ["first"]


def test_an_edit_leaves_the_view_where_it_was(bench):
    bench.open(residual_chain(200))
    name = "/block30/conv1"
    place = partial(bench.point_of, name)
    before = place()
    bench.menu(name, "Keep off the accelerator")
    assert (place() - before).manhattanLength() <= 2


def test_a_reloaded_model_may_have_fewer_nodes(bench):
    bench.open(branching())
    bench.double_click("choice")
    bench.click("scale")
    smaller = Net((1, 4))
    smaller.add("Tanh")
    smaller.save(bench.folder)
    bench.session.reload()
    bench.settle()
    assert bench.titles[1:-1] == ["Tanh"]
    assert bench.table.rows.rowCount() == 1


def test_a_model_without_nodes_is_shown(bench):
    bench.open(Net((1, 4)))
    assert bench.titles == ["x", "x"]


def test_a_compact_pane_shares_the_layout_and_fits_450_pixels(bench):
    second = GraphPane(bench.session, "precision", compact=True)
    bench.qtbot.addWidget(second)
    second.viewer.show_as_run(False)
    assert second.canvas.picture is None
    second.show()
    assert second.picture.diagram is bench.pane.picture.diagram
    assert second.minimumSizeHint().width() <= 450


def test_a_file_that_grew_on_disk_selects_nothing_unknown_before_its_reload(bench):
    residual_chain(20).save(bench.folder)
    bench.press(Key.Key_V)
    bench.click("/block3/add")
    assert bench.session.selection == ()


def test_a_cancelled_layout_can_be_tried_again(bench):
    bench.pane.viewer.show_as_run(True)
    bench.session.resident.kill()
    assert "cancelled" in bench.pane.placeholder.hint
    bench.qtbot.mouseClick(bench.pane.retry, LEFT)
    bench.settle()
    assert "Conv + Relu" in bench.titles
