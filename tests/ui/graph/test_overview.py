"""The first view, in the real pane."""

import pytest
from PySide6.QtCore import QPoint, QPointF, Qt
from PySide6.QtWidgets import QLabel

from npu_workbench_ui.model.fixer import Fixer
from npu_workbench_ui.model.problems import ProblemList
from npu_workbench_ui.widgets import while_shown
from tests.support.nets import Net

BLOCKS = "12 × residual block"


@pytest.fixture
def bench(bench):
    net = Net([1, 8, 8, 8])
    net.add("Softsign")
    for _ in range(12):
        skip = net.last
        net.conv(8, 1)
        net.conv(8, 1)
        net.add("Add", skip)
    net.add("Softsign")
    bench.press(Qt.Key.Key_O)
    bench.open(net)
    return bench


def test_all_is_in_sight_and_a_box_opens_in_place(bench):
    assert bench.titles[1:-1] == ["Softsign", BLOCKS, "Softsign"]
    assert bench.canvas.region.contains(bench.pane.picture.bounds)
    assert bench.canvas.zoom >= 0.8
    place = bench.point_of(BLOCKS)
    bench.double_click(BLOCKS)
    assert bench.boxes[bench.canvas.box_at(QPointF(place))].nodes == (1, 2, 3)
    bench.press(Qt.Key.Key_Backspace)
    assert BLOCKS in bench.titles
    bench.press(Qt.Key.Key_V)
    assert bench.titles.count("Conv") == 24


def test_zooming_into_a_box_opens_it(bench):
    place = QPointF(bench.point_of(BLOCKS))
    bench.canvas.zoom_by(2, place)
    bench.settle()
    assert bench.boxes[bench.canvas.box_at(place)].nodes == (1, 2, 3)


def test_find_counts_lists_marks_and_uncovers(bench):
    search = bench.pane.search
    search.begin()
    search.setText("soft fallback")
    assert (search.tally.text(), search.matches.count(), bench.canvas.marked) == ("2", 2, [1, 3])
    search.setText("add")
    assert (search.tally.text(), bench.canvas.marked) == ("12", [2])
    for _ in range(2):
        bench.qtbot.keyClick(search, Qt.Key.Key_Return)
        bench.settle()
    assert search.tally.text() == "2/12"
    assert [box.nodes for box in bench.pane.viewer.selected_boxes] == [(6,)]


def test_the_strip_leads_to_a_node_from_which_to_trace(bench):
    strip = bench.pane.strip
    bench.qtbot.mouseClick(strip, Qt.MouseButton.LeftButton, pos=QPoint(strip.width() // 2, 8))
    bench.settle()
    (node,) = bench.session.selection
    assert 14 < node < 20
    assert [box.nodes for box in bench.pane.viewer.selected_boxes] == [(node,)]
    bench.press(Qt.Key.Key_Up, Qt.KeyboardModifier.ShiftModifier)
    assert bench.session.selection == tuple(range(node + 1))
    bench.session.select([36])
    bench.press(Qt.Key.Key_Down, Qt.KeyboardModifier.ShiftModifier)
    assert bench.session.selection == (36, 37)


def test_problems_has_one_row_for_a_cause(bench):
    problems = ProblemList(bench.session, Fixer(bench.session))
    bench.qtbot.addWidget(problems)
    problems.show()
    row = problems.tree.topLevelItem(0)
    assert (problems.tree.topLevelItemCount(), row.text(1)) == (1, "2 × Softsign")
    assert row.text(3)


def test_a_pane_out_of_sight_works_once_when_it_is_shown(qtbot):
    qtbot.addWidget(pane := QLabel())
    done = []
    ask = while_shown(pane, lambda: done.append(pane.isVisible()))
    ask()
    ask("with a signal's argument")
    assert done == []
    pane.show()
    ask()
    assert done == [True, True]
