"""Run every stage that a report draws on. Most results come from the cache."""

import platform
from dataclasses import replace
from importlib.metadata import version

import numpy as np

from npu_workbench import __version__
from npu_workbench.base.disk import file_digest
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Aside, Step
from npu_workbench.compare.plan import own_contenders
from npu_workbench.compare.runs import run
from npu_workbench.compiler.bundle.writer import check_unwritten
from npu_workbench.compiler.checks import check_pairing, check_placement
from npu_workbench.compiler.fixes.export import checked
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.compiler.vendor.results import ReadBack
from npu_workbench.diagram.content import target_content
from npu_workbench.diagram.diagram import Diagram, Overview, View
from npu_workbench.diagram.layout import lay_out
from npu_workbench.report.findings import Findings

_AT_A_GLANCE, _MOST_BOXES = Overview(across=4, down=4), 300
_WIDEST = 720
"""Of a graph whose text a page can show at 7 points."""


def gather(pipeline: Pipeline) -> Findings:
    project, inspection, prepared = pipeline.project, pipeline.inspection, pipeline.prepared
    overview, whole_graph = _diagrams(pipeline)
    found, unread = _read_back(pipeline)
    findings = Findings(
        project=project,
        inspection=inspection,
        overview=overview,
        whole_graph=whole_graph,
        fixing=checked(prepared, prepared.outcomes) if prepared.outcomes else None,
        checks=(check_placement(inspection), *check_pairing(project.chip, project.settings)),
        read_back=found,
        unread=unread,
        digests=_digests(pipeline),
        variants=tuple(
            run(each.project, pipeline.report)
            for each in own_contenders(project)[1:]
            if not each.refusal
        ),
        versions={"NPU Workbench": __version__, "Python": platform.python_version()}
        | {name: version(name) for name in ("onnx", "onnxruntime", "numpy")},
    )
    if not (project.calibration or pipeline.is_prequantized):
        return findings
    quantization = pipeline.quantization
    errors = None if pipeline.is_prequantized else pipeline.layer_errors
    budgets, checks = check_unwritten(pipeline)
    return replace(
        findings, quantization=quantization, errors=errors, budgets=budgets, checks=checks
    )


def _diagrams(pipeline: Pipeline) -> tuple[Diagram, Diagram | None]:
    content = target_content(pipeline.candidate, pipeline.verdicts, pipeline.inspection)
    overview = lay_out(content, View(overview=_AT_A_GLANCE))
    if not any(box.group for box in overview.boxes) or len(content.boxes) > _MOST_BOXES:
        return overview, None
    whole = lay_out(
        content, View(as_run=True), lambda done: pipeline.report(Step(Aside.DRAW, done))
    )
    across = np.concatenate([whole.geometry.boxes[:, ::2].ravel(), whole.geometry.points[:, 0]])
    return overview, whole if np.ptp(across) <= _WIDEST else None


def _read_back(pipeline: Pipeline) -> tuple[ReadBack | None, str]:
    """Results that belong to other settings are reported as such, and never shown."""
    try:
        return pipeline.read_back if pipeline.project.results else None, ""
    except InputError as error:
        return None, str(error)


def _digests(pipeline: Pipeline) -> dict[str, str]:
    project, digests = pipeline.project, {}
    if project.calibration:
        digests["calibration"] = pipeline.calibration.digest
    if project.evaluation:
        digests["evaluation"] = pipeline.evaluation.digest
    if project.calibration and project.trained and not pipeline.is_prequantized:
        assert pipeline.tuning  # Reading them says what is wrong with a damaged or missing file.
        digests["trained"] = file_digest(project.trained)
    return digests
