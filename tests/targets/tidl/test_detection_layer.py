"""TIDL's detection layer: the prototxt that is written, and one that the user brings."""

import numpy as np
import pytest
import yaml

import npu_workbench
from npu_workbench.base.errors import InputError
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.model.onnx.writer import float_session
from npu_workbench.targets.tidl.detection.layer import written_prototxt
from npu_workbench.targets.tidl.detection.prototxt import prototxt_of, read_prototxt
from tests.support.nets import Net

TYPE, FILE = "object_detection:meta_arch_type", "object_detection:meta_layers_names_list"
ANCHORS = {8: [[10, 13], [16, 30], [33, 23]], 16: [[30, 61], [62, 45], [59, 119]]}


def levels(net):
    for stride in ANCHORS:
        net.last = "x"
        yield stride, 32 // stride, net.conv(8, stride, strides=(stride, stride))


@pytest.fixture
def yolov5(tmp_path):
    net, rows = Net([1, 3, 32, 32]), []
    for stride, side, _ in levels(net):
        net.conv(3 * 7, 1, name=f"head{stride}")
        net.add("Reshape", np.array([1, 3, 7, side, side]))
        net.add("Transpose", perm=(0, 1, 3, 4, 2))
        xy, wh, rest = net.node("Split", net.add("Sigmoid"), np.array([2, 2, 3]), axis=4, outputs=3)
        grid = np.indices((side, side))[::-1].transpose(1, 2, 0) - 0.5
        xy = net.node("Mul", net.node("Add", net.node("Mul", xy, 2.0), grid), float(stride))
        anchors = 4.0 * np.reshape(ANCHORS[stride], (3, 1, 1, 2))
        wh = net.node("Mul", net.node("Mul", wh, wh), anchors)
        rows.append(
            net.node("Reshape", net.node("Concat", xy, wh, rest, axis=4), np.array([1, -1, 7]))
        )
    net.node("Concat", *rows, axis=1, name="rows")
    return net.save(tmp_path)


@pytest.fixture
def yolox(tmp_path):
    net, rows = Net([1, 3, 32, 32]), []
    for _, _, features in levels(net):
        parts = []
        for channels in (4, 1, 2):
            net.last = features
            parts.append(net.conv(channels, 1))
        net.node("Concat", parts[0], *(net.node("Sigmoid", part) for part in parts[1:]), axis=1)
        rows.append(net.add("Reshape", np.array([1, 7, -1])))
    net.node("Transpose", net.node("Concat", *rows, axis=2), perm=(0, 2, 1))
    return net.save(tmp_path)


def pipeline(model, settings):
    return Pipeline(npu_workbench.open(model, target="am67a", settings=settings))


def described(model, folder):
    chosen = pipeline(model, {TYPE: 6})
    (folder / "own.prototxt").write_bytes(written_prototxt(chosen.network, chosen.project.settings))
    return chosen.network, read_prototxt(folder / "own.prototxt")["tidl_yolo"][0]


def test_yolov5_is_described_with_its_own_anchors(yolov5, tmp_path):
    _, block = described(yolov5, tmp_path)
    assert block["yolo_param"] == [
        {
            "input": f"head{stride}_out",
            "anchor_width": [w for w, _ in own],
            "anchor_height": [h for _, h in own],
        }
        for stride, own in ANCHORS.items()
    ]
    output = block["detection_output_param"]
    assert (output["num_classes"], output["code_type"]) == (2, "CODE_TYPE_YOLO_V5")


def test_yolox_hands_over_logits_and_computes_the_same(yolox, tmp_path):
    network, block = described(yolox, tmp_path)
    for level, stride in zip(block["yolo_param"], ANCHORS, strict=True):
        assert level["anchor_width"] == level["anchor_height"] == [stride]
        joined = network.producers[level["input"]].inputs
        assert [network.producers[tensor.name].op for tensor in joined] == ["Conv"] * 3
    feed = {"x": np.random.default_rng(0).normal(size=(1, 3, 32, 32)).astype(np.float32)}
    outputs = (
        float_session(each)(feed).popitem()[1] for each in (network, pipeline(yolox, {}).network)
    )
    np.testing.assert_allclose(*outputs, atol=1e-6)


def test_the_tail_is_shown_as_replaced_and_the_hand_off_has_the_options(tmp_path):
    project = npu_workbench.open("example:detector", settings={TYPE: 8, "generate_c": "never"})
    last = npu_workbench.check(project).nodes[-1]
    assert (last.placement, last.warnings[0].rule) == ("accelerator", "tidl.detection-layer")
    compiled = npu_workbench.compile(project, tmp_path / "b")
    assert compiled.passes
    assert compiled.metrics[0].quantized > 78
    options = yaml.safe_load((tmp_path / "b/vendor/config.yaml").read_bytes())["compile_options"]
    assert (options[TYPE], options.get("deny_list:layer_name")) == (8, None)
    block = read_prototxt(tmp_path / "b/vendor" / options[FILE])["caffe_ssd"][0]
    assert block["box_input"] == ["boxes8_out", "boxes16_out"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("head8_out", "head8", "no tensor 'head8'. Did you mean 'head8_out'"),
        ("rows_out", "detections", "no output 'detections'"),
        ("in_width: 32", "in_width: 640", "for pictures of 640×32"),
        ("num_classes: 2", "num_classes: 80", "need 255 channels"),
        ("keep_top_k", "keep_top", 'no field named "keep_top"'),
        ("in_height: 32", "", "in_height"),
    ],
)
def test_a_users_prototxt_is_checked_against_the_model(yolov5, tmp_path, old, new, message):
    described(yolov5, tmp_path)
    settings = {TYPE: 6, FILE: str(own := tmp_path / "own.prototxt")}
    assert any(verdict.is_replaced for verdict in pipeline(yolov5, settings).verdicts.values())
    own.write_text(own.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        npu_workbench.check(pipeline(yolov5, settings).project)


def test_another_type_than_the_heads_is_refused(yolov5):
    with pytest.raises(InputError, match=f"needs {TYPE}=6"):
        npu_workbench.check(pipeline(yolov5, {TYPE: 8}).project)


def test_tis_own_files_are_read_whole(corpus):
    files = sorted((corpus / "tidl_prototxt").glob("*.prototxt"))
    assert len(files) == 4
    for file in files:
        assert sorted(prototxt_of(read_prototxt(file)).split()) == sorted(file.read_text().split())
