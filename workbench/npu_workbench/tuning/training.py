"""Fine-tune a project, and put it beside the other methods."""

from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from npu_workbench.analysis.accuracy.score import Accuracy
from npu_workbench.base.archive import save_record
from npu_workbench.base.errors import InputError, file_access
from npu_workbench.base.progress import Aside, Step
from npu_workbench.compiler.pipeline import Pipeline
from npu_workbench.compiler.stages.datasets import Datasets
from npu_workbench.compiler.stages.weights import FORMAT, SUFFIX, Basis, Trained
from npu_workbench.project.attachments import attach
from npu_workbench.project.project import Project
from npu_workbench.quantize.training.records import History, MethodTable, has_torch, torch_advice
from npu_workbench.settings.options import REFINE
from npu_workbench.targets.catalog import CPU_BASELINE

Watch = Callable[[Step | History], None]


def with_trained_weights(project: Project, report: Watch, labels: Path | None = None) -> Project:
    with TemporaryDirectory() as scratch:
        tuned = _train_into(Path(scratch), project, report, labels)
        assert tuned.trained
        return replace(tuned, trained=attach(tuned.trained.read_bytes(), tuned.trained.suffix))


def method_table(project: Project, report: Watch) -> MethodTable:
    """Each method under a CPU's scheme and under the target's, on the evaluation data."""
    targets = dict.fromkeys((CPU_BASELINE, project.target))
    results = {
        (target, method): result
        for target in targets
        for method, result in _by_method(replace(project, target=target), report)
    }
    first = next(result for result in results.values() if isinstance(result, Accuracy))
    rows = [("", "Float", *(metric.float_text for metric in first.metrics))]
    for names, result in results.items():
        if isinstance(result, Accuracy):
            rows.append((*names, *(metric.quantized_text for metric in result.metrics)))
        else:
            rows.append((*names, *("–" for _ in first.metrics)))
    return MethodTable(
        ("Arithmetic", "Method", *(metric.name for metric in first.metrics)),
        tuple(rows),
        first.basis,
        tuple(dict.fromkeys(result for result in results.values() if isinstance(result, str))),
    )


def _by_method(project: Project, report: Watch) -> Iterator[tuple[str, Accuracy | str]]:
    def accuracy(variant: Callable[[], Project]) -> Accuracy | str:
        try:
            return Pipeline(variant(), report).accuracy
        except InputError as error:
            return str(error)

    def fine_tuned(folder: Path) -> Project:
        tuning = Pipeline(project, report).tuning
        return project if tuning and not tuning.stale else _train_into(folder, project, report)

    plain = replace(project, trained=None).with_settings({REFINE.key: False})
    yield "Plain", Pipeline(plain, report).accuracy
    yield "Refine", accuracy(lambda: plain.with_settings({REFINE.key: True}))
    with TemporaryDirectory() as scratch:
        yield "Fine-tuned", accuracy(lambda: fine_tuned(Path(scratch)))


def _train_into(
    folder: Path, project: Project, report: Watch, labels: Path | None = None
) -> Project:
    if not has_torch():
        raise InputError(torch_advice())
    from npu_workbench.quantize.training.loop import fine_tune

    project = replace(project, trained=None)
    if not project.effective_settings[REFINE.key]:
        project = project.with_settings({REFINE.key: True})
    pipeline = Pipeline(project, report)
    if pipeline.is_prequantized:
        raise InputError("The model is quantized already. Fine-tune the float model instead.")
    if pipeline.calibration.is_random:
        raise InputError("Fine-tuning needs real samples, and the calibration data is random.")
    lessons = _lessons(pipeline, labels)
    program, history = fine_tune(
        pipeline.network,
        lambda samples: pipeline.quantizer(samples, lambda _: report(Step(Aside.TRAIN, 0))),
        pipeline.scheme,
        lessons.taught,
        project.training,
        tick=lambda share: report(Step(Aside.TRAIN, share)),
        watch=report,
    )
    basis = Basis.of(project, pipeline.prepared, pipeline.data.as_given)
    path = folder / f"trained{SUFFIX}"
    truth = lessons.calibration.truth if labels else None
    save_record(path, Trained(FORMAT, basis, history, program, bool(lessons.held_out), truth))
    return replace(project, trained=path)


def _lessons(pipeline: Pipeline, labels: Path | None) -> Datasets:
    """`labels` is no setting, which would also claim them for the evaluation data."""
    project, data = pipeline.project, pipeline.data
    if labels:
        with file_access("read", labels):
            given = {**data.findings, "labels": str(labels.resolve(strict=True))}
        data = Pipeline(project.with_settings(given), pipeline.report).data
        if data.as_given.truth is None:
            raise InputError(" ".join(data.as_given.notices))
    if project.calibration and (trial := data.calibration_trial) and not trial.fits:
        raise trial.question(project.calibration.name)
    return data
