"""Write a project's quantized model as int8 TFLite."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from npu_workbench.api.arguments import Place, Subject, Watcher, path_of, project_of, working
from npu_workbench.api.models import pipeline_for
from npu_workbench.api.results import Result
from npu_workbench.base.disk import replacing, suffix_among
from npu_workbench.base.progress import Stage, Step
from npu_workbench.compiler.results import Check, Status
from npu_workbench.project.inputs import spare_inputs
from npu_workbench.project.project import Project
from npu_workbench.report.text import checks_text
from npu_workbench.workers.worker import Report

_RUNS = "The file runs and matches"


@dataclass(frozen=True, repr=False)
class ExportResult(Result):
    path: Path
    ports: tuple[str, ...]
    """A line for each input and output, with its type, scale and zero point."""
    checks: tuple[Check, ...]

    @property
    def failures(self) -> tuple[Check, ...]:
        return tuple(check for check in self.checks if check.status is Status.FAILED)

    @property
    def passes(self) -> bool:
        return not self.failures

    def _paragraphs(self) -> Iterator[str]:
        yield "\n".join([f"Wrote {self.path}", *self.ports])
        yield checks_text(self.checks)


def export(project: Subject, output: Place, *, progress: Watcher | None = None) -> ExportResult:
    """Write the quantized model as int8 TFLite. It is written even if a check fails."""
    project, path = project_of(project), path_of(output, "output")
    with working(progress) as tell:
        return write_tflite(project, path, tell)


def write_tflite(project: Project, path: Path, report: Report) -> ExportResult:
    from npu_workbench.compiler.checks import check_weights
    from npu_workbench.compiler.stages.handoff import affordable
    from npu_workbench.model.tflite.file import encode_tflite, schema
    from npu_workbench.targets.vendor.tflite import as_int8_tflite, runs_in_litert

    suffix_among(path, ".tflite")
    spare_inputs(project, path)
    schema()  # Without LiteRT, say so before the long work.
    pipeline = pipeline_for(project, report)
    model = as_int8_tflite(pipeline.handover).whole
    proof = runs_in_litert(model, pipeline.handover)
    samples = affordable(pipeline.trial_samples, sum(n.macs for n in pipeline.inspection.nodes))
    passes, text = proof.run(samples, lambda done: report(Step(Stage.CHECK, done)))
    runs = Check(_RUNS, Status.PASSED if passes else Status.FAILED, text)
    checks = (*check_weights(pipeline.tuning), pipeline.accuracy_check, runs)
    with replacing(path) as draft:
        draft.write_bytes(encode_tflite(model))
    return ExportResult(project, path, tuple(model.port_lines()), checks)
