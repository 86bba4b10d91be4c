"""The results of earlier settings, kept to be compared."""

from dataclasses import dataclass
from pathlib import Path

from npu_workbench.base.arrays import shape_text
from npu_workbench.compiler.results import Quantization
from npu_workbench.project.project import Project

MOST_RUNS = 50
_MOST_NAMES = 2


@dataclass(frozen=True)
class Run:
    number: int
    project: Project
    quantization: Quantization


def with_run(runs: tuple[Run, ...], project: Project, result: Quantization) -> tuple[Run, ...]:
    """Settings that have run before keep their place and their number."""
    for place, run in enumerate(runs):
        if run.project.recipe == project.recipe:
            return (*runs[:place], Run(run.number, project, result), *runs[place + 1 :])
    return (*runs, Run(runs[-1].number + 1 if runs else 1, project, result))[-MOST_RUNS:]


def differences(project: Project, base: Project) -> list[str]:
    """What a project has that its base does not, spelled as on the command line."""
    mine, theirs = _choices(project), _choices(base)
    return [
        f"{key}={_text(mine[key]) if key in mine else 'default'}"
        for key in {**mine, **theirs}
        if mine.get(key) != theirs.get(key) and (key in mine or key not in _idle(base, project))
    ]


def _idle(base: Project, project: Project) -> set[str]:
    """The settings that went with the base's target."""
    return {o.key for o in base.chip.options} - {o.key for o in project.chip.options}


def _choices(project: Project) -> dict[str, object]:
    effective = project.effective_settings
    return {
        "target": project.target,
        "calibration": project.calibration,
        "evaluation": project.evaluation,
        **{f"shape of {name}": shape_text(shape) for name, shape in project.shapes.items()},
        **{key: value for key, value in project.settings.items() if key in effective},
    }


def _text(value: object) -> str:
    match value:
        case tuple():
            return ",".join(map(str, value)) if len(value) <= _MOST_NAMES else f"{len(value)} names"
        case Path():
            return value.name
        case bool() | None:
            return str(value).lower()
    return str(value)
