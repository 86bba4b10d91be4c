"""What a bundle's manifest says about a pipeline's results."""

from importlib.metadata import version

from npu_workbench import __version__
from npu_workbench.analysis.cost.latency import Latency
from npu_workbench.compiler.bundle import manifest
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.compiler.results import Budgets, Check
from npu_workbench.program.program import Program


def manifest_of(
    pipeline: Pipeline, budgets: Budgets, checks: tuple[Check, ...], digests: dict[str, str]
) -> manifest.Manifest:
    project, program, inspection = pipeline.project, pipeline.program, pipeline.inspection
    accuracy = pipeline.quantization.accuracy
    nodes = zip(inspection.nodes, inspection.verdicts, strict=True)
    data = None if pipeline.is_prequantized else project.calibration
    return manifest.Manifest(
        format=manifest.FORMAT,
        versions={"npu-workbench": __version__} | {n: version(n) for n in ("onnx", "onnxruntime")},
        model=manifest.FileOrigin(project.model.name, pipeline.prepared.model.digest),
        calibration=manifest.FileOrigin(data.name, pipeline.calibration.digest) if data else None,
        target=project.target,
        settings=project.effective_settings | pipeline.data.findings,
        inputs=tuple(_port(program, name) for name in program.inputs),
        outputs=tuple(_port(program, name) for name in program.outputs),
        placement=manifest.PlacementSummary(
            inspection.basis,
            inspection.subgraphs,
            tuple(
                manifest.ManifestNode(n.label, n.op_type, verdict.placement) for n, verdict in nodes
            ),
        ),
        accuracy=manifest.AccuracySummary(
            "emulated", accuracy.samples, accuracy.is_held_out, accuracy.metrics
        )
        if accuracy
        else None,
        notices=inspection.notices + pipeline.quantization.notices,
        budgets=_budgets(program, budgets),
        files=digests,
        checks=checks,
        data=pipeline.data.profile,
    )


def _port(program: Program, name: str) -> manifest.ManifestPort:
    buffer, inside = program.buffers[name], program.integer_form(name)
    return manifest.ManifestPort(
        name, buffer.dtype, buffer.shape, inside.encoding if inside else None
    )


def _budgets(program: Program, budgets: Budgets) -> manifest.BudgetSummary:
    memory, latency = budgets.memory, budgets.latency
    return manifest.BudgetSummary(
        program.weight_bytes,
        manifest.MemorySummary("estimated", memory.basis, memory.unit, memory.flash, memory.ram),
        _latency(latency) if latency else None,
    )


def _latency(latency: Latency) -> manifest.LatencySummary:
    return manifest.LatencySummary(
        "estimated",
        latency.seconds,
        latency.cpu_seconds,
        latency.error,
        latency.notes,
        latency.layers,
    )
