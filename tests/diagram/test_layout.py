from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from npu_workbench.api.diagrams import draw
from npu_workbench.base.progress import silent
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.diagram.columns import Column, fold
from npu_workbench.diagram.content import file_content
from npu_workbench.diagram.diagram import Box, BoxRole, Content, Edge, View
from npu_workbench.diagram.layout import lay_out
from npu_workbench.placement.verdicts import Placement
from npu_workbench.project.project import Project
from tests.diagram.graphs import residual_chain, tangle, transformer

DENSENET = Path(onnx.__file__).parent / "backend/test/data/light/light_densenet121.onnx"


def overlaps(first, second):
    """Which rectangles of one array share an area with which of the other."""
    low = np.maximum(first[:, None, :2], second[None, :, :2])
    high = np.minimum(first[:, None, 2:], second[None, :, 2:])
    return (high - low > 0.5).all(axis=2)


def connections(diagram):
    """Each edge by the names of its boxes, with links joined up again."""
    boxes = diagram.boxes
    return Counter(
        (boxes[(boxes[edge.source].far_ends or (edge.source,))[0]].name, boxes[edge.target].name)
        for edge in diagram.edges
        if boxes[edge.target].role is not BoxRole.LINK
    )


def assert_tidy(diagram):
    geometry = diagram.geometry
    solid = np.vstack([geometry.boxes, geometry.labels])
    assert not np.triu(overlaps(solid, solid), 1).any()
    for index, edge in enumerate(diagram.edges):
        curve = geometry.curve(index)
        assert curve[0, 1] < curve[-1, 1]
        for point, box in ((curve[0], edge.source), (curve[-1], edge.target)):
            assert (geometry.boxes[box, :2] - 2 <= point).all()
            assert (point <= geometry.boxes[box, 2:] + 2).all()
    outlined = overlaps(geometry.boxes, diagram.outlines.areas).any(axis=1)
    assert not outlined[diagram.refusals].any()
    assert outlined[[box.placement is Placement.ACCELERATOR for box in diagram.boxes]].all()


@st.composite
def contents(draw):
    random = np.random.default_rng(draw(st.integers(0, 2**16)))
    count, reach = draw(st.integers(1, 120)), draw(st.sampled_from([1, 3, 60]))
    boxes, edges = [], []
    for index in range(count):
        subgraph = int(random.integers(2)) if random.random() < 0.7 else None
        placement = Placement.FALLBACK if subgraph is None else Placement.ACCELERATOR
        title, detail = "W" * random.integers(1, 40), "d" * random.integers(2)
        boxes.append(
            Box(BoxRole.NODE, title, str(index), detail, (index,), (), placement, subgraph)
        )
        sources = random.integers(max(index - reach, 0), index, random.integers(3)) if index else ()
        edges += [Edge(int(source), index, f"t{source}", "1×8 f32") for source in set(sources)]
    return Content(boxes, edges)


@settings(max_examples=40)
@given(contents(), st.sampled_from([0, 60]))
def test_any_graph_keeps_its_edges_and_nothing_overlaps(content, time_limit):
    diagram = lay_out(content, View(), time_limit=time_limit)
    assert_tidy(diagram)
    assert connections(diagram) == connections(content)


@pytest.mark.parametrize("as_run", [False, True])
@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("models/fastestdet_coco.onnx", "am67a"),
        ("models/ultraface_rfb320.onnx", "am67a"),
        ("models/gtcrn_gru_raw.onnx", "am67a"),
        ("tinpu/cnn1d_tinpu_w8.onnx", "f28p55x"),
    ],
)
def test_real_models_are_tidy(corpus, name, target, as_run):
    assert_tidy(draw(Project(corpus / name, target), View(as_run), silent))


def laid_out(path, time_limit=600):
    pipeline = Pipeline(Project(path, "am67a"))
    content = file_content(pipeline.prepared.model.graph, pipeline.inspection)
    return lay_out(content, View(), time_limit=time_limit)


def test_densenet_has_every_edge_of_its_file():
    diagram, nodes = laid_out(DENSENET), onnx.load(DENSENET).graph.node
    writers = {name: index for index, node in enumerate(nodes) for name in node.output}
    expected = {(writers[n], i) for i, node in enumerate(nodes) for n in node.input if n in writers}
    drawn = {diagram.boxes[a].nodes + diagram.boxes[b].nodes for a, b in diagram.ends}
    assert {pair for pair in drawn if len(pair) == 2} == expected
    assert_tidy(diagram)


def test_a_mask_that_feeds_every_block_becomes_links(tmp_path):
    diagram = laid_out(transformer(900).save(tmp_path))
    mask = next(index for index, box in enumerate(diagram.boxes) if box.title == "mask")
    readers = diagram.neighbours(mask, downwards=True)
    assert [diagram.boxes[reader].title for reader in readers] == ["Add"] * 60
    assert all(mask in diagram.neighbours(reader, downwards=False) for reader in readers)
    assert not diagram.geometry.is_simplified


def test_a_graph_with_no_natural_cut_is_still_laid_out_by_graphviz(tmp_path):
    assert not laid_out(tangle(700, reach=6).save(tmp_path)).geometry.is_simplified


@pytest.mark.parametrize(("net", "limit"), [(residual_chain(50), 0), (tangle(500, reach=500), 600)])
def test_past_the_limits_boxes_go_in_plain_rows(tmp_path, net, limit):
    diagram = laid_out(net.save(tmp_path), limit)
    assert diagram.geometry.is_simplified
    assert_tidy(diagram)


def test_repeated_blocks_do_not_drift_sideways(tmp_path):
    places = laid_out(residual_chain(1500).save(tmp_path)).geometry.boxes
    assert places[:, 2].max() - places[:, 0].min() < 800


@pytest.mark.parametrize("aspect", [16 / 9, 0.7])
def test_columns_fit_the_page_and_cut_through_no_box(tmp_path, aspect):
    geometry = laid_out(residual_chain(400).save(tmp_path)).geometry
    whole = Column(-1000, geometry.boxes[:, 1].min(), 1000, geometry.boxes[:, 3].max())
    columns = fold(geometry, np.vstack([geometry.boxes, geometry.labels]), whole, aspect)
    areas = np.array([(c.left, c.top, c.right, c.bottom) for c in columns])
    assert (overlaps(geometry.boxes, areas).sum(axis=1) == 1).all()
    shape = (areas[:, 2] - areas[:, 0]).sum() / (areas[:, 3] - areas[:, 1]).max()
    assert shape == pytest.approx(aspect, rel=0.25)
    assert all(column.leaving for column in columns[:-1])
