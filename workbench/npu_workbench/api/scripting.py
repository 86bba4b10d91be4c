"""The functions that `npu_workbench` exports, and that the commands call.

Each raises InputError for bad input. Long work shows a bar in a terminal or a notebook, or else
calls `progress` with each Step.
"""

import os
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec.structs import asdict, replace

from npu_workbench.api import accuracy, models, reviews
from npu_workbench.api.arguments import (
    Data,
    Place,
    Subject,
    Watcher,
    file_of,
    path_of,
    project_of,
    shape_of,
    working,
)
from npu_workbench.api.bundles import start_run
from npu_workbench.api.results import (
    CheckResult,
    CompareResult,
    CompileResult,
    EvaluateResult,
    FixResult,
    ReportResult,
)
from npu_workbench.base.arrays import Array
from npu_workbench.base.disk import suffix_among
from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.compare import plan
from npu_workbench.compiler.accuracy_check import check_accuracy
from npu_workbench.engines.catalog import VENDOR_ENGINE
from npu_workbench.project.file import SUFFIX, save_project
from npu_workbench.project.inputs import spare_inputs
from npu_workbench.project.project import Project
from npu_workbench.project.review import Review
from npu_workbench.project.sources import open_source
from npu_workbench.quantize.training.records import TrainingSettings
from npu_workbench.settings.advice import refuse
from npu_workbench.settings.common import FIXES
from npu_workbench.settings.options import Value
from npu_workbench.targets.catalog import PLUG_IN_WARNINGS, TARGETS, target_named
from npu_workbench.targets.target import Target
from npu_workbench.tasks.metrics import Limit

Choices = TypeVar("Choices", TrainingSettings, Review)
SCORING_ENGINES = ("emulator", VENDOR_ENGINE)


def targets() -> tuple[Target, ...]:
    """Every chip, those of installed plug-ins included."""
    for warning in PLUG_IN_WARNINGS:
        warnings.warn(warning, stacklevel=2)
    return TARGETS


def open(
    source: Place | Project,
    target: str | Target | None = None,
    calibration: Data | None = None,
    evaluation: Data | None = None,
    shapes: Mapping[str, str | Sequence[int]] | None = None,
    settings: Mapping[str, object] | None = None,
) -> Project:
    """A project from a model's file, a project's file, "example:NAME" or another project.

    A bare model needs a target. Whatever is given replaces what the source has.
    """
    name = target.name if isinstance(target, Target) else target
    with working():
        if isinstance(source, Project):
            project = replace(source, target=target_named(name or source.target).name)
        else:
            project = open_source(os.fspath(path_of(source, "source")), name)
        if not project.model.is_file():
            raise InputError(f"Cannot read {project.model}: there is no such file.")
        given = {"calibration": calibration, "evaluation": evaluation}
        files = {role: file_of(data, role) for role, data in given.items() if data is not None}
        fixed = {port: shape_of(sizes) for port, sizes in (shapes or {}).items()}
        return replace(project, shapes=project.shapes | fixed, **files).with_settings(
            settings or {}
        )


def save(project: Subject, path: Place) -> Path:
    """Write a project's file, which the window and the commands open. Arrays go beside it."""
    project, path = project_of(project), path_of(path, "project's file")
    suffix_among(path, SUFFIX)
    with working():
        save_project(project, path)
    return path


def check(project: Subject, *, progress: Watcher | None = None) -> CheckResult:
    """Where each node runs and why, and the fixes that would help."""
    project = project_of(project)
    refuse(project.conflicts)
    with working(progress) as tell:
        return CheckResult(
            project, models.inspect(project, tell), models.offer_fixes(project, tell)
        )


def fix(
    project: Subject, output: Place | None = None, *, progress: Watcher | None = None
) -> FixResult:
    """Apply every exact fix that helps. With `output`, also write the fixed model as ONNX."""
    project, path = project_of(project), None if output is None else path_of(output, "output")
    with working(progress) as tell:
        before, fixing = models.inspect(project, tell), models.fix_all(project, tell)
        project = project.with_settings({FIXES.key: fixing.setting})
        if path:
            fixing = models.export_model(project, path, tell)
        after, left_out = models.inspect(project, tell), models.offer_fixes(project, tell)
    return FixResult(project, fixing, before, after, left_out, path)


def evaluate(
    project: Subject,
    limits: Mapping[str, float] | None = None,
    *,
    layers: bool = True,
    engine: str = "emulator",
    progress: Watcher | None = None,
) -> EvaluateResult:
    """Score the quantized model against float and, with `layers`, find the layers to blame.

    `limits` are the worst values that metrics may have, as in {"top1": 90}.
    """
    from npu_workbench.compiler.checks import check_weights
    from npu_workbench.compiler.vendor.emulator import engine_of_hand_off

    if engine not in SCORING_ENGINES:
        raise unknown_name("engine", engine, SCORING_ENGINES)
    wanted = tuple(Limit.parse(f"{key}={value}") for key, value in (limits or {}).items())
    project = project_of(project)
    project = replace(project, limits=project.limits | {each.key: each.value for each in wanted})
    with working(progress) as tell:
        pipeline = models.pipeline_for(project, tell)
        quantization, basis = pipeline.quantization, project.chip.numerics.basis
        if (score := quantization.accuracy) is None:
            raise InputError("Give --evaluation DATA to score the model on.")
        if engine == VENDOR_ENGINE:
            score = pipeline.accuracy_on(engine_of_hand_off(project.chip, pipeline.hand_off))
            basis = "The accuracy is that of the compiled model on the vendor's emulator."
        for limit in wanted:
            limit.is_met(score.metrics)  # One that cannot be judged is refused before long work.
        errors = pipeline.layer_errors if layers and not pipeline.is_prequantized else None
    checks = (*check_weights(pipeline.tuning), check_accuracy(project, score, errors))
    notices = (*pipeline.inspection.notices, *quantization.notices)
    return EvaluateResult(project, score, basis, errors, wanted, checks, notices)


def train(
    project: Subject,
    labels: Place | None = None,
    *,
    epochs: int | None = None,
    learning_rate: float | None = None,
    seed: int | None = None,
    validation: float | None = None,
    progress: Watcher | None = None,
) -> Project:
    """The project with weights that are fine-tuned on its calibration data. It needs PyTorch."""
    project = project_of(project)
    training = _amended(
        project.training,
        epochs=epochs,
        learning_rate=learning_rate,
        seed=seed,
        validation=validation,
    )
    truth = None if labels is None else path_of(labels, "file of labels")
    with working(progress) as tell:
        return accuracy.train(replace(project, training=training), tell, truth)


def compile(project: Subject, output: Place, *, progress: Watcher | None = None) -> CompileResult:
    """Write a bundle with C and the vendor's hand-off. It is written even if a check fails."""
    from npu_workbench.compiler.bundle.writer import compile_bundle

    project, folder = project_of(project), path_of(output, "bundle")
    with working(progress) as tell:
        pipeline = models.pipeline_for(project, tell)
        compilation = compile_bundle(pipeline, folder)
    return CompileResult(project, folder, pipeline.inspection, compilation)


def run(
    bundle: Place,
    data: Data,
    *,
    engine: str = "emulator",
    settings: Mapping[str, object] | None = None,
    progress: Watcher | None = None,
) -> dict[str, Array]:
    """A bundle's outputs by name, one sample a row, in the units of the original model."""
    from npu_workbench.data.outputs import stacked

    with working(progress) as tell:
        folder, samples = path_of(bundle, "bundle"), file_of(data, "input")
        return stacked(start_run(folder, samples, engine, settings or {}, None, tell).outputs)


def compare(
    *projects: Subject,
    targets: Sequence[str] = (),
    vary: Mapping[str, Sequence[Value]] | None = None,
    progress: Watcher | None = None,
) -> CompareResult:
    """Each project on each of the targets, with every combination of the varied settings.

    One project alone is compared with the variants that it keeps.
    """
    if not (bases := list(map(project_of, projects))):
        raise InputError("There is nothing to compare. Give one project or more.")
    names = targets.split(",") if isinstance(targets, str) else targets
    if len(bases) == 1 and not names and not vary:
        contenders = plan.own_contenders(bases[0])
    else:
        varied = {bases[0].option(key).key: values for key, values in (vary or {}).items()}
        variants = plan.combinations([target_named(name).name for name in names], varied)
        contenders = [plan.contender(base, variant) for base in bases for variant in variants]
    with working(progress) as tell:
        comparison = reviews.compare(contenders, lambda news: tell(news.step))
    return CompareResult(bases[0], comparison)


def report(
    project: Subject,
    output: Place,
    *,
    title: str | None = None,
    notes: str | None = None,
    omit: Sequence[str] = (),
    paper: str | None = None,
    progress: Watcher | None = None,
) -> ReportResult:
    """Write a report for a design review, as HTML, PDF or JSON. It needs no display."""
    from npu_workbench.report.composer import compose
    from npu_workbench.report.formats import report_format

    project, path = project_of(project), path_of(output, "report")
    report_format(path)
    spare_inputs(project, path)
    omitted = (*project.review.omitted, *omit)
    project = replace(
        project, review=_amended(project.review, title=title, notes=notes, omitted=omitted)
    )
    with working(progress) as tell:
        content = compose(reviews.find(project, tell), project)

    from npu_workbench_ui.application import start_offscreen
    from npu_workbench_ui.report.writer import write_report

    start_offscreen()
    write_report(content, path, paper)
    return ReportResult(project, path, content)


def _amended(record: Choices, **changes: object) -> Choices:
    for name, value in changes.items():
        if value is not None:
            try:
                record = msgspec.convert(asdict(record) | {name: value}, type(record))
            except msgspec.ValidationError as error:
                cause = str(error).partition(" - at")[0].replace("`", "")
                fault = "is too long" if "length <=" in cause else f"cannot be {value}"
                raise InputError(f"{name} {fault}. {cause}.") from error
    return record
