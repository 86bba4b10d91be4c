"""Whatever the network, the overview has each layer once and hides no cause of a refusal."""

import numpy as np
import pytest

from npu_workbench.api.diagrams import draw
from npu_workbench.base.progress import silent
from npu_workbench.diagram.diagram import BoxRole, Overview, View
from npu_workbench.project.project import Project
from npu_workbench.project.sources import open_source
from tests.diagram.graphs import residual_chain, tangle, transformer, two_blocks
from tests.support.nets import Net


def drawn(project, **overview):
    return draw(project, View(overview=Overview(**overview)), silent)


def layers_in(diagram):
    shown = (box for box in diagram.boxes if box.role is not BoxRole.PORT)
    return [layer for box in shown for layer in box.inside or [box]]


def check(project, across, down):
    overview = drawn(project, across=across, down=down)
    layers = layers_in(draw(project, View(as_run=True), silent))
    assert sorted(b.nodes for b in layers_in(overview)) == sorted(
        b.nodes for b in layers if b.nodes
    )
    assert len(overview.boxes) <= across * down
    assert (overview.ends[:, 0] < overview.ends[:, 1]).all()
    boxes, points = overview.geometry.boxes, overview.geometry.points[:, None]
    assert not ((points > boxes[:, :2] + 1) & (points < boxes[:, 2:] - 1)).all(axis=2).any()
    return overview


@pytest.mark.parametrize("grid", [(6, 4), (2, 3)])
@pytest.mark.parametrize("net", [two_blocks(), residual_chain(300), transformer(300), tangle(150)])
def test_every_layer_is_in_one_box_of_a_grid_that_fits(net, grid, tmp_path):
    check(Project(net.save(tmp_path), "am67a"), *grid)


@pytest.mark.parametrize("grid", [(6, 4), (4, 2)])
def test_the_chips_add_up_to_all_that_crosses(grid):
    overview = check(open_source("example:detector", None), *grid)
    labels = zip(overview.edges, overview.geometry.labels, strict=True)
    chips = [edge for edge, (left, _, right, _) in labels if right > left]
    picture, heads = 3 * 96 * 96, (64 + 3) * (12 * 12 + 6 * 6)
    assert sum(size for edge in chips for _, size in edge.moved) == picture + heads


@pytest.mark.parametrize(
    ("model", "target"),
    [("yolov8n_320", "enpu-v6"), ("deeplabv3_mnv2_257", "am67a"), ("gtcrn_gru_raw", "enpu-v6")],
)
def test_each_cause_in_a_real_model_has_a_box_of_its_own(corpus, model, target):
    overview = check(Project(corpus / "models" / f"{model}.onnx", target), 6, 4)
    refused = [box for box in layers_in(overview) if box.placement.is_refusal]
    alone = {cause for box in overview.boxes for cause in box.causes}
    assert alone >= {cause for box in refused for cause in box.causes} != set()


@pytest.fixture
def blocks(tmp_path):
    """Ten residual blocks, then a node that falls back."""
    net = Net([1, 8, 8, 8])
    for _ in range(10):
        skip = net.last
        net.conv(8, 1)
        net.conv(8, 1)
        net.add("Add", skip)
    net.add("Softsign")
    return Project(net.save(tmp_path), "am67a")


def test_repeated_blocks_fold_and_open_where_they_are(blocks):
    folded = drawn(blocks)
    assert [box.title for box in folded.boxes[1:-1]] == ["10 × residual block", "Softsign"]
    assert folded.boxes[1].detail == "30 nodes · 100 % MACs"
    opened = drawn(blocks, opened=(folded.boxes[1].group,))
    assert [len(box.nodes) for box in opened.boxes[1:-2]] == [3] * 10
    np.testing.assert_array_equal(opened.geometry.boxes[:2], folded.geometry.boxes[:2])


def test_a_search_looks_inside_and_a_node_can_be_uncovered(blocks):
    folded = drawn(blocks)
    assert [match.index for match in folded.search("add accelerator")] == [1] * 10
    assert not folded.search("conv fallback")
    assert (16,) in [box.nodes for box in drawn(blocks, uncovered=16).boxes]
