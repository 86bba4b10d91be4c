"""Put a report together, from the findings and from what the user has chosen and written."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import partial

from npu_workbench import __version__
from npu_workbench.base.wording import abridged, count_text, counted
from npu_workbench.compare.outcome import Outcome
from npu_workbench.compare.plan import own_contenders
from npu_workbench.compare.table import Comparison
from npu_workbench.model.outline import TensorOutline
from npu_workbench.project.project import Project
from npu_workbench.project.review import Topic
from npu_workbench.report import blocks
from npu_workbench.report.answers import answers, decision
from npu_workbench.report.blocks import Block, Report, Section, Table, facts
from npu_workbench.report.findings import Findings
from npu_workbench.report.open_points import open_points
from npu_workbench.report.sections import (
    accuracy,
    budgets,
    captures,
    closing,
    comparison,
    delivery,
    placement,
    quantization,
)

TITLES = {
    Topic.GRAPH: "Placement",
    Topic.FALLBACKS: "Fallbacks",
    Topic.FIXES: "Fixes applied",
    Topic.QUANTIZATION: "Quantization",
    Topic.ACCURACY: "Accuracy",
    Topic.LAYERS: "Error by layer",
    Topic.MEMORY: "Memory",
    Topic.LATENCY: "Latency",
    Topic.COMPARISON: "Comparison",
    Topic.VERSIONS: "Version pairing",
    Topic.CHECKS: "Compile checks",
    Topic.VENDOR: "Vendor results",
    Topic.MONITOR: "Monitor captures",
    Topic.SNAPSHOTS: "Snapshots",
    Topic.REPRODUCTION: "Reproduction",
    Topic.APPENDIX: "The whole graph",
}


_MOST_PORTS = 3


def compose(findings: Findings, project: Project) -> Report:
    """The findings must answer the project, whose notes and limits may have changed since."""
    review, findings = project.review, findings.held_to(project)
    outcome = Outcome(project, findings.inspection, findings.quantization, findings.budgets)
    compared = Comparison.of(own_contenders(project), (*findings.variants, outcome))
    judgements = compared.rows[0].judgements
    shots = captures.look_at(review.snapshots, findings)
    writers: dict[Topic, Callable[[Findings], Iterable[Block]]] = {
        Topic.GRAPH: placement.graph,
        Topic.FALLBACKS: placement.fallbacks,
        Topic.FIXES: placement.fixes,
        Topic.QUANTIZATION: quantization.settings,
        Topic.ACCURACY: accuracy.metrics,
        Topic.LAYERS: accuracy.layers,
        Topic.MEMORY: budgets.memory,
        Topic.LATENCY: budgets.latency,
        Topic.COMPARISON: lambda _: comparison.runs(compared),
        Topic.VERSIONS: delivery.versions,
        Topic.CHECKS: partial(delivery.checks, judgements),
        Topic.VENDOR: delivery.vendor_results,
        Topic.MONITOR: lambda _: captures.of_monitor(shots),
        Topic.SNAPSHOTS: lambda _: captures.of_panes(shots),
        Topic.REPRODUCTION: closing.reproduction,
        Topic.APPENDIX: placement.whole_graph,
    }
    sections = [
        _section(topic, TITLES[topic], writers[topic](findings))
        for topic in Topic
        if topic not in review.omitted
    ]
    gaps = closing.unmeasured(findings, shots)
    sections.append(_section("unmeasured", "Not measured on hardware", gaps))
    sections.sort(key=lambda section: section.id == Topic.APPENDIX)
    results = [result for shot in shots if (result := shot.on_hardware)]
    points = open_points(findings, judgements, results[-1] if results else None)
    return Report(
        format=blocks.FORMAT,
        title=review.title.strip() or f"{project.model.stem} on {project.chip.title}",
        subtitle=f"{project.model.name} · {project.chip.title} · {project.chip.family}",
        created=datetime.now().astimezone().replace(microsecond=0),
        generator=f"NPU Workbench {__version__}",
        decision=decision(points),
        answers=answers(findings, points),
        open_points=points,
        notes=review.notes.strip(),
        subject=_subject(findings),
        sections=tuple(section for section in sections if section.blocks),
    )


def _section(id: str, title: str, parts: Iterable[Block]) -> Section:
    tidied = (part.without_blank_columns() if isinstance(part, Table) else part for part in parts)
    return Section(id, title, tuple(tidied))


def _subject(findings: Findings) -> Table:
    project, inspection, pairing = findings.project, findings.inspection, findings.pairing
    data = {"calibration": project.calibration, "evaluation": project.evaluation}
    parameters = count_text(sum(node.parameters for node in inspection.nodes))
    size = f"{counted(len(inspection.nodes), 'node')}, {parameters} parameters"
    return facts(
        "What is reviewed",
        "",
        ("Model", size + f", ONNX opset {inspection.opset}" * (project.model.suffix == ".onnx")),
        ("Takes", _ports(inspection.inputs)),
        ("Gives", _ports(inspection.outputs)),
        ("Data", ", ".join(f"“{path.name}” for {role}" for role, path in data.items() if path)),
        ("Tools", pairing.tools if pairing else None),
    )


def _ports(tensors: tuple[TensorOutline, ...]) -> str:
    named = [f"{each.name} ({each.dtype} {each.shape_text})" for each in tensors]
    return abridged(named, _MOST_PORTS)
