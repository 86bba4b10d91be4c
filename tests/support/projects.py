"""From a test model to the pipeline's results."""

import numpy as np

from npu_workbench.base.progress import silent
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.data.samples import Samples
from npu_workbench.engines.emulator import Emulator
from npu_workbench.project.project import Project
from npu_workbench.quantize.precision import plan_precision
from npu_workbench.quantize.quantizer import quantize
from npu_workbench.quantize.statistics import collect_statistics
from tests.support.schemes import FINE


def project_of(net, folder, target, settings=None, outputs=()):
    np.save(folder / "calibration.npy", net.rows())
    project = Project(net.save(folder, *outputs), target, calibration=folder / "calibration.npy")
    return project.with_settings(settings or {})


def verdicts_of(net, folder, target, settings=None, outputs=()):
    """Each node's verdict, by its name."""
    project = Project(net.save(folder, *outputs), target).with_settings(settings or {})
    inspection = Pipeline(project).inspection
    return {node.name: v for node, v in zip(inspection.nodes, inspection.verdicts, strict=True)}


def program_of(net, scheme, rows, outputs=()):
    """The net quantized under a scheme, with nothing falling back."""
    return quantized(net.graph(*outputs).pruned(), scheme, rows)


def quantized(graph, scheme, rows):
    return quantized_on(graph, scheme, Samples({graph.inputs[0].name: rows}))


def quantized_on(graph, scheme, samples):
    samples = samples.spread(scheme.calibration.frames)
    statistics = collect_statistics(graph, samples, scheme.calibration.tail, silent)
    precision = plan_precision(scheme.layers_of(graph), scheme, graph.outputs)
    return quantize(graph, precision, lambda _: False, statistics, samples, silent)


def fidelity(net, scheme=FINE, outputs=(), rows=None, unseen=None):
    """The worst output's SQNR against onnxruntime, on the calibration rows or on unseen ones."""
    rows = net.rows() if rows is None else rows
    emulator = Emulator(program_of(net, scheme, rows, outputs))
    original, rows = net.in_onnxruntime(*outputs), rows if unseen is None else unseen
    expected = [original({"x": row[None]}) for row in rows]
    found = [emulator({"x": row[None].astype(np.float32)}) for row in rows]
    return min(sqnr([e[name] for e in expected], [f[name] for f in found]) for name in expected[0])


def sqnr(expected, found):
    expected, found = np.asarray(expected, np.float64), np.asarray(found, np.float64)
    assert expected.shape == found.shape
    noise = np.square(expected - found).sum()
    return 10 * np.log10(np.square(expected).sum() / noise) if noise else np.inf
