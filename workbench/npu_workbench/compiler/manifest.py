"""What a bundle's manifest says about a pipeline's results."""

from importlib.metadata import version

from npu_workbench import __version__
from npu_workbench.analysis.latency import Latency
from npu_workbench.compiler import bundle
from npu_workbench.compiler.compilation import Budgets, Check
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.program.program import Program


def manifest_of(
    pipeline: Pipeline, budgets: Budgets, checks: tuple[Check, ...], digests: dict[str, str]
) -> bundle.Manifest:
    project, program, inspection = pipeline.project, pipeline.program, pipeline.inspection
    accuracy = pipeline.quantization.accuracy
    nodes = zip(inspection.nodes, inspection.verdicts, strict=True)
    data = None if pipeline.is_prequantized else project.calibration
    return bundle.Manifest(
        format=bundle.FORMAT,
        versions={"npu-workbench": __version__} | {n: version(n) for n in ("onnx", "onnxruntime")},
        model=bundle.FileOrigin(project.model.name, pipeline.prepared.model.digest),
        calibration=bundle.FileOrigin(data.name, pipeline.calibration.digest) if data else None,
        target=project.target,
        settings=project.effective_settings | pipeline.data.findings,
        inputs=tuple(_port(program, name) for name in program.inputs),
        outputs=tuple(_port(program, name) for name in program.outputs),
        placement=bundle.PlacementSummary(
            inspection.basis,
            inspection.subgraphs,
            tuple(
                bundle.ManifestNode(n.label, n.op_type, verdict.placement) for n, verdict in nodes
            ),
        ),
        accuracy=bundle.AccuracySummary(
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


def _port(program: Program, name: str) -> bundle.ManifestPort:
    buffer, inside = program.buffers[name], program.integer_form(name)
    return bundle.ManifestPort(
        name, buffer.dtype, buffer.shape, inside.encoding if inside else None
    )


def _budgets(program: Program, budgets: Budgets) -> bundle.BudgetSummary:
    memory, latency = budgets.memory, budgets.latency
    return bundle.BudgetSummary(
        program.weight_bytes,
        bundle.MemorySummary("estimated", memory.basis, memory.unit, memory.flash, memory.ram),
        _latency(latency) if latency else None,
    )


def _latency(latency: Latency) -> bundle.LatencySummary:
    return bundle.LatencySummary(
        "estimated",
        latency.seconds,
        latency.cpu_seconds,
        latency.error,
        latency.notes,
        latency.layers,
    )
