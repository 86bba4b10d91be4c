"""Recurrent and attention models as PyTorch exports them, with default settings."""

import warnings

import numpy as np
import pytest

import npu_workbench as nw
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.program import ops
from tests.codegen.toolchains import require
from tests.support.projects import sqnr

torch = pytest.importorskip("torch")
nn = torch.nn


def exported(module, folder, inputs, outputs, opset=17):
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            folder / "model.onnx",
            input_names=list(inputs),
            output_names=outputs,
            opset_version=opset,
            dynamo=False,
        )
    return folder / "model.onnx"


class Stacked(nn.Module):
    def __init__(self, cell, **options):
        super().__init__()
        self.cell = cell(6, 16, num_layers=2, batch_first=True, **options)
        self.readout = nn.Linear(16 * (1 + self.cell.bidirectional), 4)

    def forward(self, x):
        return self.readout(self.cell(x)[0])


def block(**options):
    """Wrapped, since the exporter would trace the layer's own optional arguments."""
    layer = nn.TransformerEncoderLayer(16, 2, 32, activation="gelu", batch_first=True, **options)
    return nn.Sequential(layer)


@pytest.mark.parametrize(
    ("build", "width", "opset"),
    [
        pytest.param(lambda: Stacked(nn.LSTM), 6, 17, id="two LSTM layers"),
        pytest.param(lambda: Stacked(nn.GRU, bidirectional=True), 6, 17, id="GRUs both ways"),
        pytest.param(block, 16, 17, id="transformer block"),
        pytest.param(lambda: block(norm_first=True), 16, 14, id="its norms spelled out"),
    ],
)
def test_it_becomes_integer_c_that_follows_pytorch(build, width, opset, tmp_path):
    require("gcc")
    torch.manual_seed(0)
    module, (seen, unseen) = build(), torch.randn(2, 24, 12, width)
    model = exported(module, tmp_path, {"x": seen[:1]}, ["y"], opset)
    project = nw.open(model, "cortex-m4", calibration=seen.numpy())
    assert {node.placement for node in nw.check(project).nodes} <= {"software", "folded"}
    bundle = nw.compile(project, tmp_path / "bundle")
    assert bundle.passes
    emulated, in_c = (nw.run(bundle, unseen.numpy(), engine=e)["y"] for e in ("emulator", "c"))
    np.testing.assert_array_equal(in_c, emulated)
    assert sqnr(module(unseen).detach(), in_c) > 30


class Observer(nn.Module):
    """Its update gate stays nearly shut, so the state remembers about a hundred steps."""

    def __init__(self, is_spelled_out):
        super().__init__()
        self.cell, self.readout = (nn.GRUCell if is_spelled_out else nn.GRU)(1, 8), nn.Linear(8, 1)
        *_, hidden_bias = self.cell.parameters()
        hidden_bias.data[8:16] = 4.5
        self.readout.bias.data[:] = 0

    def forward(self, x, h):
        h = self.cell(x, h) if isinstance(self.cell, nn.GRUCell) else self.cell(x, h)[1]
        return self.readout(h), h


@pytest.mark.parametrize("target", ["cortex-m4", "f28p55x"])
@pytest.mark.parametrize("is_spelled_out", [True, False], ids=["GRUCell", "GRU"])
def test_slow_state_keeps_its_accuracy_in_closed_loop(target, is_spelled_out, tmp_path):
    torch.manual_seed(1)
    module, state = Observer(is_spelled_out), torch.zeros(1, 8)
    seen, unseen = torch.rand(2, 8, 1).repeat_interleave(100, dim=1) + 0.02 * torch.randn(2, 800, 1)
    model = exported(module, tmp_path, {"x": seen[:1], "h": state}, ["y", "h1"])
    project = nw.open(model, target, calibration=seen.numpy(), settings={"feedback": "h=h1"})
    expected = []
    for x in unseen:
        y, state = module(x[None], state)
        expected.append(y.item())
    found = nw.run(nw.compile(project, tmp_path / "bundle"), unseen.numpy())["y"].ravel()
    assert sqnr(expected, found) > 30
    program = Pipeline(project).program
    assert program.integer_form("h1").grid.bits == 16
    if target == "f28p55x":
        dense = [op for op in program.ops if isinstance(op, ops.Dense)]
        assert {program.encoding(n).bits for op in dense for n in op.inputs + op.outputs} == {8}
