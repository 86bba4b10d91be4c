"""Apply fixes with their checks, and export the result."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import onnx

from npu_workbench.base.disk import replacing
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Tick
from npu_workbench.compiler.fixes.cost import start_seconds
from npu_workbench.compiler.fixes.entries import Fix, FixOutcome
from npu_workbench.compiler.fixes.equivalence import check, compare
from npu_workbench.compiler.fixes.results import FixCheck, Fixing
from npu_workbench.compiler.fixes.search import Trial, with_every_exact_fix
from npu_workbench.compiler.stages.network import Prepared, prepare
from npu_workbench.compiler.stages.placement import outline_fix
from npu_workbench.model.onnx.writer import to_onnx
from npu_workbench.project.file import SUFFIX
from npu_workbench.project.inputs import spare, spare_inputs
from npu_workbench.project.project import Project


def add_fixes(project: Project, entries: Sequence[str]) -> Fixing:
    prepared = prepare(project)
    known = len(prepared.outcomes)
    for entry in entries:
        if entry not in prepared.entries:
            prepared = prepared.with_fix(Fix.parse(entry))
            if not prepared.outcomes[-1].excerpts:
                raise InputError(f"The fix {entry} does not apply to the model as it is now.")
    return _costed(checked(prepared, prepared.outcomes[known:]), prepared, project)


def add_every_fix(project: Project, tick: Tick) -> Fixing:
    """The project's own fixes, followed by every exact one that helps and is not slower."""
    start = Trial(prepare(project), project.settings)
    best = with_every_exact_fix(start, tick)
    return _costed(checked(best.prepared, best.outcomes_since(start)), best.prepared, project)


def checked(prepared: Prepared, outcomes: Sequence[FixOutcome]) -> Fixing:
    checks = [FixCheck(outline_fix(each), check(each)) for each in outcomes if each.excerpts]
    reworded = len(prepared.model.normal.changes)
    return Fixing(prepared.entries, tuple(checks), _output_difference(prepared), reworded=reworded)


def export(project: Project, path: Path) -> Fixing:
    prepared = prepare(project)
    path = path.resolve()  # Or else missing/../model.onnx would pass for a new file.
    _refuse_users_files(project, prepared, path)
    fixing = _costed(checked(prepared, prepared.outcomes), prepared, project)
    model = to_onnx(prepared.network)
    onnx.helper.set_model_props(model, prepared.model.metadata)
    try:
        onnx.checker.check_model(model, full_check=True)
    except (onnx.checker.ValidationError, onnx.shape_inference.InferenceError) as error:
        raise InputError(f"The result would not be valid ONNX: {error}") from error
    with replacing(path) as draft:
        draft.write_bytes(model.SerializeToString())
    return fixing


def _costed(fixing: Fixing, prepared: Prepared, project: Project) -> Fixing:
    if not fixing.checks:
        return fixing
    plain = Trial(replace(prepared, network=prepared.model.normal.graph), project.settings)
    with suppress(InputError):  # The settings name a layer that a fix made.
        cost = Trial(prepared, project.settings).cost_since(plain)
        return replace(fixing, cost=cost and cost.delayed(start_seconds(plain.placing)))
    return fixing


def _output_difference(prepared: Prepared) -> float | None:
    try:
        return compare(prepared.model.normal.graph, prepared.network).largest
    except InputError:
        return None


def _refuse_users_files(project: Project, prepared: Prepared, path: Path) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name the .onnx file to write.")
    spare_inputs(project, path)
    spare(prepared.model.stamps, path)
    if path.suffix.lower() == SUFFIX:
        raise InputError(f"{path.name} is a project's file, and is never written over.")
