"""Whatever people are sent: real models, files of other frameworks, and tails to cut."""

import json
import zipfile
from itertools import groupby
from pathlib import Path

import numpy as np
import onnx
import pytest
from click.testing import CliRunner

from npu_workbench.api import models
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import silent
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.cli.main import workbench
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.project.project import Project
from npu_workbench.targets.catalog import TARGETS
from npu_workbench.targets.vendor.toolchain import ModelFacts
from tests.support.nets import Net
from tests.support.projects import project_of, verdicts_of

LIGHT = sorted((Path(onnx.__file__).parent / "backend/test/data/light").glob("*.onnx"))
SHAPES = {
    "yunet_n_dynamic": ["input=1,3,320,320"],
    "ppocr_cls_mnv3": ["x=1,3,48,192"],
    "silero_vad_if": ["input=1,576", "state=2,1,128"],
}


def one_of_each_family(turn):
    """The members take turns, so that a run over many models meets every target."""
    by_rules = [target for target in TARGETS if target.placer.basis == "predicted"]
    families = [list(members) for _, members in groupby(by_rules, lambda target: target.family)]
    return [members[turn % len(members)] for members in families]


def check_everywhere(path, targets):
    options = [word for shape in SHAPES.get(path.stem, ()) for word in ("--shape", shape)]
    operators = [node.op_type for node in onnx.load(path).graph.node]
    for target in targets:
        arguments = ["check", str(path), "--target", target.name, "--json", *options]
        result = CliRunner().invoke(workbench, arguments, catch_exceptions=False)
        assert result.exit_code in (0, 1), result.output
        nodes = json.loads(result.stdout)["nodes"]
        assert [node["op_type"] for node in nodes] == operators
        assert result.exit_code == any(node["placement"] == "blocked" for node in nodes)
        assert all(n["reasons"] for n in nodes if n["placement"] in ("fallback", "blocked"))


def test_every_corpus_model_gets_its_verdicts_in_every_family(corpus):
    models = sorted(corpus.glob("*/*.onnx"))
    assert len(models) > len(TARGETS)
    for turn, path in enumerate(models):
        check_everywhere(path, one_of_each_family(turn))


@pytest.mark.parametrize("path", LIGHT, ids=lambda path: path.stem)
def test_every_light_model_gets_its_verdicts_in_every_family(path):
    check_everywhere(path, one_of_each_family(LIGHT.index(path)))


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("old.bin", b"\x80\x02\x8a\x0al\xfc\x9cF", "torch.onnx.export"),
        ("best.PT", b"anything", "'best.onnx'"),
    ],
)
def test_another_frameworks_file_gets_its_converter(cli, tmp_path, name, content, advice):
    (tmp_path / name).write_bytes(content)
    assert advice in cli("check", tmp_path / name, "--target", "am67a", status=2).output


def test_a_torch_archive_is_known_under_any_name(cli, tmp_path):
    with zipfile.ZipFile(tmp_path / "model.onnx", "w") as archive:
        archive.writestr("model/data.pkl", b"\x80\x02.")
    assert "PyTorch" in cli("check", tmp_path / "model.onnx", "--target", "am67a", status=2).output


@pytest.fixture
def detector():
    """A body, and a tail with an input of its own, that cannot be inferred."""
    net = Net((1, 4, 8, 8))
    weights = net.node("Identity", net.weights(4, 4, 1, 1), name="weights")
    net.node("Conv", "x", weights, name="body")
    net.add("Relu", name="head")
    net.add("Conv", net.weights(4, 7, 3, 3), name="misfit")
    net.add("Mul", net.input("scale", (1, "boxes")), name="decode")
    return net


def test_a_tail_that_cannot_be_read_is_cut_off(detector, tmp_path):
    verdicts = verdicts_of(detector, tmp_path, "am67a", {"cut_outputs": "head_out, body_out"})
    found = [verdict.placement for verdict in verdicts.values()]
    assert found == ["folded", "accelerator", "accelerator", "cut", "cut"]


def test_an_invalid_node_names_the_cut_that_avoids_it(detector, tmp_path):
    project = Project(detector.save(tmp_path), "am67a", shapes={"scale": (1, 6)})
    with pytest.raises(InputError, match="cut_outputs=head_out"):
        models.inspect(project, silent)


def test_a_cut_model_is_exported_and_compiled(detector, tmp_path):
    body = Net((1, 4, 8, 8))
    body.add("Conv", body.weights(4, 4, 1, 1))
    np.save(tmp_path / "rows.npy", body.rows())
    project = Project(detector.save(tmp_path), "am67a", calibration=tmp_path / "rows.npy")
    project = project.with_settings({"cut_outputs": "body_out"})
    assert "no longer reads input 'scale'" in models.inspect(project, silent).notices[0]
    assert Pipeline(project).program.outputs == ("body_out",)

    models.export_model(project, tmp_path / "cut.onnx", silent)
    sample = {"x": body.rows(1)}
    found = OnnxSession((tmp_path / "cut.onnx").read_bytes())(sample)
    np.testing.assert_array_equal(found["body_out"], body.in_onnxruntime()(sample)[body.last])


def test_each_cut_has_its_own_cache_key(tmp_path):
    net = Net((1, 4))
    cuts = ["", net.dense(4), net.dense(4)]
    projects = [project_of(net, tmp_path, "am67a", {"cut_outputs": cut}) for cut in cuts]
    assert len({Pipeline(project).prepared.key for project in projects}) == 3


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("haed_out", "Did you mean 'head_out'"),
        ("head", "is a node. To cut after it, name 'head_out'"),
        ("x", "is an input"),
        ("weights_out", "is a constant"),
    ],
)
def test_a_cut_that_cannot_be_made_says_why(detector, tmp_path, name, cause):
    with pytest.raises(InputError, match=cause):
        verdicts_of(detector, tmp_path, "am67a", {"cut_outputs": name})


def test_the_inspection_gives_the_files_versions(tmp_path):
    net = Net((1, 4), opset=11)
    net.add("Relu")
    inspection = models.inspect(project_of(net, tmp_path, "am67a"), silent)
    assert inspection.facts == ModelFacts(opset=11, ir_version=9, is_fully_offloaded=True)
