"""The microcontrollers and the eNPU, through the command line."""

import json
import re
from pathlib import Path

import onnx
import pytest

from npu_workbench.model.onnx.reader import read_graph
from npu_workbench.placement.verdicts import Placement
from tests.support.placing import place

TARGETS = ["f28p55x", "mspm0g5187", "am13e2", "enpu-v5", "enpu-v6", "cortex-m4"]
SHAPES = {
    "yunet_n_dynamic": {"input": (1, 3, 320, 320)},
    "ppocr_cls_mnv3": {"x": (1, 3, 48, 192)},
    "silero_vad_if": {"input": (1, 576), "state": (2, 1, 128)},
}


def assert_every_node_is_placed(path):
    graph = read_graph(onnx.load(path), SHAPES.get(path.stem, {})).graph.pruned()
    for target in TARGETS:
        verdicts = place(graph, target)
        assert set(verdicts) == {node for node in graph.nodes if not node.is_constant}
        assert all(v.reasons for v in verdicts.values() if v.placement.is_refusal)


def test_every_node_of_the_corpus_is_placed(corpus):
    paths = sorted(corpus.glob("*/*.onnx"))
    assert paths
    for path in paths:
        assert_every_node_is_placed(path)


@pytest.mark.parametrize(
    "path",
    sorted(Path(onnx.__file__).parent.glob("backend/test/data/light/*.onnx")),
    ids=lambda p: p.stem,
)
def test_every_node_of_onnxs_topologies_is_placed(path):
    assert_every_node_is_placed(path)


def test_the_setting_that_a_remedy_names_unblocks_the_model(cli, corpus):
    command = ("check", corpus / "models/fastestdet_coco.onnx", "--target", "enpu-v6", "--json")
    setting = re.search(r"cut_outputs=\S+", cli(*command, status=1).stdout).group()
    nodes = json.loads(cli(*command, "--set", setting).stdout)["nodes"]
    assert {Placement.ACCELERATOR, Placement.CUT} <= {node["placement"] for node in nodes}
