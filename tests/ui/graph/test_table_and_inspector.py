import csv

from PySide6.QtCore import Qt
from PySide6.QtGui import QGuiApplication

from npu_workbench_ui.model.inspector import WeightHistogram
from tests.diagram.graphs import residual_chain, two_blocks


def cells(bench, title):
    rows = bench.table.rows
    column = [field.title for field in rows.fields].index(title)
    return [rows.index(row, column).data() for row in range(rows.rowCount())]


def sort(bench, title, order=Qt.SortOrder.AscendingOrder):
    column = [field.title for field in bench.table.rows.fields].index(title)
    bench.table.view.sortByColumn(column, order)


def test_numbers_sort_by_value_and_the_selection_stays(bench):
    bench.click("/head/conv")
    sort(bench, "MACs", Qt.SortOrder.DescendingOrder)
    assert cells(bench, "MACs") == ["55,296", "8,192", "", "", ""]
    assert bench.session.selection == (3,)
    assert [index.row() for index in bench.table.view.selectionModel().selectedRows()] == [1]


def test_names_sort_as_people_count(bench):
    bench.open(residual_chain(60))
    sort(bench, "Name")
    assert cells(bench, "Name")[::5] == [f"/block{block}/add" for block in range(12)]


def test_a_filtered_row_selects_its_own_node(bench):
    bench.qtbot.keyClicks(bench.table.filter, "relu 1x4x16")
    assert cells(bench, "Name") == ["/head/relu"]
    view = bench.table.view
    cell = view.visualRect(bench.table.rows.index(0, 1)).center()
    bench.qtbot.mouseClick(view.viewport(), Qt.MouseButton.LeftButton, pos=cell)
    assert [box.name for box in bench.pane.viewer.selected_boxes] == ["/head/relu"]


def test_csv_and_clipboard_keep_names_as_text(bench):
    bench.open(two_blocks('=1+1,"é"'))
    bench.table.export_csv(bench.folder / "layers.csv")
    with (bench.folder / "layers.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["MACs"] for row in rows] == ["55296", "", "", "8192", ""]
    assert (rows[2]["Name"], rows[2]["Placement"]) == ('\'=1+1,"é"', "fallback")
    bench.session.select([2])
    bench.table.copy()
    lines = QGuiApplication.clipboard().text().splitlines()
    assert list(csv.DictReader(lines, delimiter="\t")) == rows[2:3]


def test_a_csv_that_cannot_be_written_is_reported(bench):
    with bench.qtbot.waitSignal(bench.session.complained) as complaint:
        bench.table.export_csv(bench.folder / "model.onnx" / "layers.csv")
    assert "Cannot write" in complaint.args[0]


def test_the_inspector_gives_reason_source_remedy_and_the_extras(bench):
    bench.click("/head/odd")
    (reason,) = bench.session.inspection.result.verdicts[2].reasons
    for part in (reason.message, reason.remedy, reason.source.url, "extra for 2"):
        assert part in bench.inspector_text


def test_the_inspector_shows_attributes_and_the_weights_histogram(bench):
    bench.click("/stem/conv")
    assert "strides\n2, 2" in bench.inspector_text
    (histogram,) = bench.inspector.widget().findChildren(WeightHistogram)
    assert histogram.distribution.counts.sum() == 8 * 3 * 3 * 3


def test_the_inspector_sums_up_several_nodes(bench):
    bench.session.select([0, 3])
    assert "2 nodes" in bench.inspector_text
    assert "63.5 k" in bench.inspector_text
