import re
from urllib.request import ProxyHandler, build_opener
from xml.etree import ElementTree

import numpy as np
import onnx
import pytest
from PySide6.QtGui import QColor, QDesktopServices, QGuiApplication, QImage, qGray
from PySide6.QtWidgets import QFileDialog, QMessageBox, QPushButton

from npu_workbench.api.diagrams import NetronForm
from npu_workbench.base.errors import InputError
from npu_workbench_ui.graph.drawing.export import PAGE, SLIDE, Framing, export_graph
from npu_workbench_ui.graph.drawing.parts import tint
from npu_workbench_ui.graph.export_dialog import ExportDialog
from npu_workbench_ui.theme import LIGHT
from tests.diagram.graphs import residual_chain, two_blocks


def exported(bench, name, **framing):
    export_graph(bench.pane.picture, bench.folder / name, Framing(**framing))
    return bench.folder / name


def svg_texts(path):
    texts = ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")
    return ["".join(text.itertext()).strip() for text in texts]


def test_an_svg_has_title_legend_and_names_as_text(bench):
    bench.open(two_blocks("<a & b>"))
    texts = svg_texts(exported(bench, "graph.svg"))
    assert {"model.onnx", "Fallback", "<a & b>", "3×3 s2, 3 → 8", "⇅ 2.05 kB"} <= set(texts)


def test_a_folded_graph_shows_each_node_once(bench):
    bench.open(residual_chain(150))
    names = [text for text in svg_texts(exported(bench, "graph.svg")) if text.startswith("/block")]
    assert sorted(names[:150]) == sorted(box.name for box in bench.boxes if box.nodes)
    assert len(names) == 150 + 1  # and the model's output


def test_a_pdf_is_one_page_with_fonts_and_no_picture(bench):
    content = exported(bench, "graph.PDF").read_bytes()
    assert len(re.findall(rb"/Type /Page\b", content)) == 1
    assert b"/ToUnicode" in content
    assert b"/Subtype /Image" not in content


@pytest.mark.parametrize("aspect", [SLIDE, PAGE])
def test_a_tall_graph_folds_to_the_shape_asked_for(bench, aspect):
    bench.open(residual_chain(150))
    image = QImage(exported(bench, "graph.png", aspect=aspect, dpi=24))
    assert image.width() / image.height() == pytest.approx(aspect, rel=0.25)


def test_a_png_has_the_resolution_asked_for(bench):
    small, large = (QImage(exported(bench, "graph.png", dpi=dpi)) for dpi in (96, 288))
    assert large.width() == pytest.approx(3 * small.width(), abs=2)
    assert large.dotsPerMeterX() == round(288 / 0.0254)


def test_what_cannot_be_written_is_refused(bench):
    with pytest.raises(InputError, match=r"\.png, \.svg or \.pdf"):
        exported(bench, "graph.bmp")
    with pytest.raises(InputError, match="too large"):
        exported(bench, "graph.png", dpi=9600)
    assert not list(bench.folder.glob("graph.*"))


def test_a_fallback_stands_out_in_grey(bench):
    shades = (bench.pane.picture.shade(box) for box in (1, 3))
    accelerated, refused = (QColor(tint(LIGHT, s.mark.colour, s.strength)) for s in shades)
    assert qGray(accelerated.rgb()) - qGray(refused.rgb()) > 80


def test_the_dialog_exports_the_selection_and_asks_before_it_replaces(bench, monkeypatch):
    bench.click("/head/odd")
    bench.pane.ask_to_export()
    dialog = bench.pane.findChild(ExportDialog)
    dialog.part.setCurrentText("The selection")
    dialog.format.setCurrentIndex(dialog.format.findData(".svg"))
    (save,) = (each for each in dialog.findChildren(QPushButton) if each.text() == "Save…")
    (path := bench.folder / "part.svg").write_bytes(b"earlier")
    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(path.with_suffix("")), ""))
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.No)
    save.click()
    assert path.read_bytes() == b"earlier"
    monkeypatch.setattr(QMessageBox, "question", lambda *_: QMessageBox.Yes)
    save.click()
    texts = svg_texts(path)
    assert [text for text in texts if text.startswith("/")] == ["/head/odd"]


def test_the_view_goes_to_the_clipboard(bench):
    QGuiApplication.clipboard().clear()
    bench.pane.copy_view()
    image = QGuiApplication.clipboard().image()
    colours = np.asarray(image.constBits()).view(np.uint32)
    assert QColor(bench.pane.picture.shade(3).mark.colour).rgb() in colours


@pytest.fixture
def served(bench, monkeypatch):
    """The model that Netron's server hands out. No browser is opened."""
    addresses = []
    monkeypatch.setattr(QDesktopServices, "openUrl", addresses.append)

    def fetch(form):
        launcher = bench.pane.netron
        launcher.menu.aboutToShow.emit()
        if not launcher.actions[form].isEnabled():
            return None
        launcher.actions[form].trigger()
        bench.settle()
        assert addresses[-1].host() == "127.0.0.1"
        address = f"{addresses[-1].toString()}/data/model-{form}.onnx"
        with build_opener(ProxyHandler({})).open(address) as reply:
            return onnx.load_from_string(reply.read())

    return fetch


def test_netron_is_served_the_original_and_the_fixed_model(bench, served):
    assert served(NetronForm.FIXED) is None
    assert served(NetronForm.QUANTIZED) is None
    bench.menu("/stem/relu", "Cut the model here")
    assert served(NetronForm.ORIGINAL) == two_blocks().model()
    assert [node.op_type for node in served(NetronForm.FIXED).graph.node] == ["Conv", "Relu"]


def test_netron_is_served_the_integer_program(bench, served):
    np.save(bench.folder / "rows.npy", two_blocks().rows())
    bench.open(two_blocks(), calibration=bench.folder / "rows.npy")
    bench.qtbot.waitUntil(lambda: not bench.session.heavy.is_busy, timeout=60_000)
    model = served(NetronForm.QUANTIZED)
    onnx.checker.check_model(model)
    weights = [t for t in model.graph.initializer if t.name.endswith(":weights")]
    assert [tuple(tensor.dims) for tensor in weights] == [(8, 3, 3, 3), (4, 8, 1, 1)]
    assert "for viewing only" in model.doc_string
