"""The widths that the window shows are those of the program."""

import pytest

from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.program import ops
from npu_workbench.project.project import Project
from tests.support.nets import Net
from tests.support.projects import project_of


@pytest.mark.parametrize(
    ("model", "target", "widths"),
    [
        ("tinpu/cnn1d_tinpu_w4.onnx", "f28p55x", {4}),
        ("tinpu/sine_tinpu_w8.onnx", "enpu-v6", set()),
        ("models/tiny_kws_int8qdq.onnx", "f28p55x", {8}),
    ],
)
def test_a_quantized_model_shows_its_own_widths(corpus, model, target, widths):
    settings = {"weight_bits": 2, "activation_bits": 16}
    pipeline = Pipeline(Project(corpus / model, target, settings=settings))
    shown = {layer.origins: layer for layer in pipeline.inspection.layers}
    weighted = [op for op in pipeline.program.ops if isinstance(op, ops.Weighted)]
    for op in weighted:
        assert shown[op.origins].weight_bits == op.weight_bits
        assert shown[op.origins].output_bits == pipeline.program.encoding(op.outputs[0]).bits
    assert widths <= {layer.weight_bits for layer in shown.values()}
    assert sum(bool(layer.weight_bits) for layer in shown.values()) == len(weighted)


def test_a_node_that_the_enpu_blocks_runs_in_float(tmp_path):
    net = Net((1, 4, 8, 8))
    net.conv(4)
    net.add("Softsign", name="odd")
    pipeline = Pipeline(project_of(net, tmp_path, "enpu-v6"))
    assert pipeline.inspection.verdicts[1].placement == "blocked"
    assert [layer.output_bits for layer in pipeline.inspection.layers] == [8, None]
    assert ops.Float in {type(op) for op in pipeline.program.ops if op.origins == (1,)}
