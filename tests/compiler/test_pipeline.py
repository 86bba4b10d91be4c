import numpy as np
import pytest
from msgspec.structs import replace

from npu_workbench.base.progress import Stage
from npu_workbench.compiler import cache
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.program import ops
from tests.support.nets import Net
from tests.support.projects import project_of

STAGES = {Stage.CALIBRATE, Stage.QUANTIZE, Stage.EVALUATE}


@pytest.fixture
def net():
    net = Net((1, 4, 12, 12))
    net.conv(4, 3)
    net.conv(4, 4, name="even")
    net.conv(4, 1)
    return net


@pytest.fixture
def project(net, tmp_path):
    return project_of(net, tmp_path, "am67a", {"accuracy_level": 0})


def cached_stages(project):
    steps = []
    assert Pipeline(project, steps.append).quantization.accuracy.samples == 8
    return {step.stage for step in steps if step.was_cached}


def test_a_fallback_runs_in_float_on_tidl_but_not_on_a_microcontroller(project):
    def computing(target):
        program = Pipeline(replace(project, target=target)).program
        return [
            (type(op), op.origins) for op in program.ops if isinstance(op, ops.Conv | ops.Float)
        ]

    assert computing("am67a") == [(ops.Conv, (0,)), (ops.Float, (1,)), (ops.Conv, (2,))]
    assert computing("f28p55x") == [(ops.Conv, (0,)), (ops.Conv, (1,)), (ops.Conv, (2,))]


def test_a_16_bit_list_reuses_the_statistics(project):
    assert cached_stages(project) == set()
    assert cached_stages(project) == STAGES
    wider = project.with_settings({"advanced_options:params_16bit_names_list": "conv0"})
    assert cached_stages(wider) == {Stage.CALIBRATE}


def test_the_cache_follows_contents_not_paths(net, project, tmp_path):
    cached_stages(project)
    moved = replace(project, model=project.model.rename(tmp_path / "moved.onnx"))
    assert cached_stages(moved) == STAGES
    np.save(project.calibration, net.rows())
    assert cached_stages(moved) == set()
    net.add("Relu")
    net.save(tmp_path, name="moved.onnx")
    assert cached_stages(moved) == set()


def test_a_damaged_cache_entry_is_computed_again(project, tmp_path):
    cached_stages(project)
    for entry in (tmp_path / "cache").iterdir():
        entry.write_bytes(entry.read_bytes()[:-40])
    assert cached_stages(project) == set()


def test_the_cache_keeps_to_its_size(project, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "LARGEST_CACHE", 8000)
    cached_stages(project)
    assert sum(entry.stat().st_size for entry in (tmp_path / "cache").iterdir()) <= 8000
