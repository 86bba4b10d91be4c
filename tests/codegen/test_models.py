"""Real models, from the command line and on the emulated Cortex-M4."""

import numpy as np
import pytest

from npu_workbench.codegen.options import COptions
from npu_workbench.codegen.sources import generate_c
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.project.project import Project
from tests.benchmarks.cortex_m4 import measure
from tests.codegen.toolchains import golden_vectors, require

MODELS = {
    "sine": ("tinpu/sine_float", "f28p55x", "tinpu/sine_float.npz"),
    "cnn1d": ("tinpu/cnn1d_float", "mspm0g5187", "tinpu/cnn1d_float.npz"),
    "keyword": ("models/tiny_kws_float", "f28p55x", "data/kws/evaluation.npz"),
    "ResNet-8": ("models/tiny_resnet8_float", "cortex-m4", "data/cifar10/evaluation.npz"),
    "MNIST": ("models/mnist_cntk", "am13e2", "data/mnist/evaluation.npz"),
}


def first_rows(path, count):
    stored = np.load(path)
    return stored["x" if "x" in stored else "inputs"][:count]


def assert_engines_agree(cli, folder, model, target, rows):
    data, bundle = folder / "rows.npy", folder / "bundle"
    np.save(data, rows)
    # The engine generates its own C, so the bundle's would only be built for nothing.
    settings = ("--target", target, "--calibration", data, "--set", "generate_c=never")
    cli("compile", model, *settings, "-o", bundle)
    for engine in ("c", "emulator"):
        cli("run", bundle, "--input", data, "--engine", engine, "-o", folder / f"{engine}.npz")
    found, expected = (dict(np.load(folder / f"{engine}.npz")) for engine in ("c", "emulator"))
    np.testing.assert_equal(found, expected, strict=True)
    assert all(len(np.unique(values)) > 2 for values in found.values())


@pytest.mark.parametrize("name", MODELS)
def test_the_c_engine_equals_the_emulator(sanitized, cli, corpus, tmp_path, name):
    model, target, data = MODELS[name]
    rows = first_rows(corpus / data, 4)
    assert_engines_agree(cli, tmp_path, corpus / f"{model}.onnx", target, rows)


def test_the_keyword_model_keeps_within_its_budget_on_a_cortex_m4(corpus):
    """Instructions are counted, not timed, so the load of this computer has no effect."""
    require("arm-none-eabi-gcc", "qemu-system-arm")
    data = corpus / "data/kws/calibration.npy"
    project = Project(corpus / "models/tiny_kws_float.onnx", "cortex-m4", calibration=data)
    program = Pipeline(project).program
    golden = golden_vectors(program, np.load(data)[:1])
    cost = measure(generate_c(program, COptions(tuned=True), golden=golden))
    macs = 2_660_000
    assert macs / 2 < cost.instructions < 5_500_000
    assert cost.ram + cost.stack <= 20_000
