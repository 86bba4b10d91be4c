"""Every op of the program, through every engine, the cost models, the file and the exports."""

from dataclasses import replace
from functools import cache
from typing import get_args

import numpy as np
import pytest

from npu_workbench.analysis.cost.latency import PlacedNode, work_of
from npu_workbench.analysis.cost.memory import Capacity, planned_memory
from npu_workbench.base.archive import load_record, save_record
from npu_workbench.base.runtime import OnnxSession
from npu_workbench.codegen.host import CEngine
from npu_workbench.codegen.options import COptions
from npu_workbench.codegen.sources import generate_c
from npu_workbench.diagram.netron import program_model
from npu_workbench.engines.emulator import Emulator
from npu_workbench.engines.reference import Reference
from npu_workbench.model.outline import NodeOutline
from npu_workbench.placement.verdicts import Placement
from npu_workbench.program import ops
from npu_workbench.program.program import Program, program_hash
from npu_workbench.program.validity import check_program
from npu_workbench.quantize.exchange.qdq_export import export_qdq
from npu_workbench.quantize.scheme import always
from npu_workbench.targets.tinpu.export import export_integer_form
from tests.codegen.conftest import sanitized  # noqa: F401
from tests.support.layer_zoo import ZOO, quantized_model
from tests.support.projects import sqnr
from tests.support.schemes import FINE, SCHEMES

ZOO_SCHEMES = {name: SCHEMES[name] for name in ("cpu", "mcu", "tidl shift", "enpu 16 bits")}
ZOO_SCHEMES["fine"] = replace(FINE, fuses=always)
EVERY_MODEL = pytest.mark.parametrize("model", ZOO)


@cache
def built(model, scheme="cpu"):
    return quantized_model(ZOO[model], ZOO_SCHEMES[scheme])


def feeds_for(program, samples):
    """One sample as it is, one that saturates and one that is all zeros."""
    feed = samples.feed(0, program.input_buffers)
    return [{name: gain * values for name, values in feed.items()} for gain in (1, 20, 0)]


def worst_sqnr(first, second, program, samples):
    feeds = list(samples.feeds(program.input_buffers))
    results = [list(map(engine, feeds)) for engine in (first, second)]
    floats = (name for name in program.outputs if program.buffers[name].dtype == "float32")
    return min(sqnr(*([each[name] for each in side] for side in results)) for name in floats)


def test_the_models_reach_every_op():
    assert {type(op) for model in ZOO for op in built(model)[2].ops} == set(get_args(ops.Op))


@EVERY_MODEL
def test_only_what_is_meant_to_runs_in_float(model):
    floats = {op.operator for op in built(model)[2].ops if type(op) is ops.Float}
    assert floats == ({"LogSoftmax", "ArgMax"} if model == "float_kernels" else set())


@EVERY_MODEL
@pytest.mark.parametrize(("scheme", "least"), [("fine", 58), ("cpu", 27), ("mcu", 17)])
def test_the_program_follows_onnxruntime(model, scheme, least):
    net, outputs, program, samples = built(model, scheme)
    assert worst_sqnr(net.in_onnxruntime(*outputs), Emulator(program), program, samples) > least


@EVERY_MODEL
@pytest.mark.parametrize("scheme", ZOO_SCHEMES)
def test_the_emulator_equals_the_reference_in_every_buffer(model, scheme):
    _, _, program, samples = built(model, scheme)
    probes = [name for name, buffer in program.buffers.items() if buffer.encoding]
    emulator, reference = Emulator(program, probes), Reference(program, probes)
    for feed in feeds_for(program, samples):
        expected, found = reference(feed), emulator(feed)
        for name in (*probes, *program.outputs):
            np.testing.assert_array_equal(found[name], expected[name], name, strict=True)
            assert found[name].shape == program.buffers[name].shape


@EVERY_MODEL
@pytest.mark.usefixtures("sanitized")
def test_the_c_equals_the_emulator(model):
    _, _, program, samples = built(model)
    emulator, c = Emulator(program), CEngine(program, COptions(tuned=True))
    for feed in feeds_for(program, samples):
        expected, found = emulator(feed), c(feed)
        for name in program.outputs:
            tolerance = 1e-5 if name.startswith("logsoftmax") else 0
            np.testing.assert_allclose(found[name], expected[name], 0, tolerance, err_msg=name)


@EVERY_MODEL
def test_it_is_stored_whole_and_can_be_shown(model, tmp_path):
    program, path = built(model)[2], tmp_path / "program"
    save_record(path, program)
    check_program(loaded := load_record(path, Program), path)
    assert program_hash(loaded) == program_hash(program)
    assert len(program_model(loaded).graph.node) == len(program.ops)


@EVERY_MODEL
def test_the_cost_models_count_what_the_float_model_has(model):
    net, outputs, program, _ = built(model)
    nodes = [NodeOutline.of(node) for node in net.graph(*outputs).nodes]
    works = work_of(program, [PlacedNode(n.label, n.macs, Placement.SOFTWARE) for n in nodes])
    assert sum(work.macs for work in works) == sum(node.macs for node in nodes)
    memory = planned_memory(generate_c(program, COptions()).memory, Capacity(), nodes)
    assert memory.flash.used >= program.weight_bytes
    assert memory.ram.used >= max(moment.in_use for moment in memory.moments) > 0


@EVERY_MODEL
@pytest.mark.parametrize("scheme", ["fine", "enpu 16 bits"])
def test_the_qdq_export_follows_the_emulator(model, scheme):
    net, outputs, program, samples = built(model, scheme)
    exported = OnnxSession(export_qdq(net.graph(*outputs).pruned(), program).SerializeToString())
    assert worst_sqnr(Emulator(program), exported, program, samples) > 45


@EVERY_MODEL
def test_the_export_for_the_mcu_npu_follows_the_emulator(model):
    net, outputs, program, samples = built(model, "mcu")
    exported = export_integer_form(net.graph(*outputs).pruned(), program, {}, output_int=False)
    session = OnnxSession(exported.SerializeToString())
    assert worst_sqnr(Emulator(program), session, program, samples) > 120


@pytest.mark.parametrize("model", ["attention", "pairs", "magnitude", "resampling", "embedding"])
def test_training_computes_the_same_integers_and_has_gradients(model):
    torch = pytest.importorskip("torch")
    from npu_workbench.quantize.training.network import TrainedNetwork

    def ending_in_weights():
        net, outputs = ZOO[model]()
        return net, [net.node("Mul", name, 0.5) for name in outputs]

    *_, program, samples = quantized_model(ending_in_weights, SCHEMES["mcu"])
    feed = samples.feed(0, program.input_buffers)
    batch = {
        name: torch.tensor(x[None], requires_grad=x.dtype.kind == "f") for name, x in feed.items()
    }
    found, expected = TrainedNetwork(program, SCHEMES["mcu"])(batch), Reference(program)(feed)
    for name in program.outputs:
        np.testing.assert_array_equal(found[name].detach()[0], expected[name], name)
    sum(found[name].square().sum() for name in program.outputs).backward()
    assert all(x.grad.abs().sum() > 0 for x in batch.values() if x.requires_grad)
