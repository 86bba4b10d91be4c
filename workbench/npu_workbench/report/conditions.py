"""What a snapshot was taken under, so that one of other settings can say so."""

from collections.abc import Mapping
from pathlib import Path
from textwrap import shorten

from npu_workbench.base.arrays import shape_text
from npu_workbench.project.project import Project
from npu_workbench.settings.options import Value, setting_text

OUTDATED = {"figures": "outdated"}
"""Added where the window had not yet caught up with an edit."""
_DIGITS, _MOST_NAMED, _LONGEST_VALUE = 12, 4, 60


def conditions_of(project: Project, model_digest: str) -> dict[str, str]:
    """Files go by their names, since a project may move with its folder."""
    files = {
        "calibration": project.calibration,
        "evaluation": project.evaluation,
        "fine-tuning": project.trained,
    }
    return {
        "model": model_digest[:_DIGITS],
        "target": project.target,
        **{role: path.name for role, path in files.items() if path},
        **{f"shape of {name}": shape_text(shape) for name, shape in project.shapes.items()},
        **{key: setting_text(value) for key, value in project.departures.items()},
    }


def changed_settings(project: Project) -> dict[str, Value]:
    """Those that the user has chosen and that bear on this target, with files by their names."""
    effective = project.effective_settings
    return {key: _without_folder(effective[key]) for key in project.settings if key in effective}


def _without_folder(value: Value) -> Value:
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value


def why_dated(then: Mapping[str, str], now: Mapping[str, str]) -> str:
    """Empty if nothing has changed."""
    if not then:
        return "The settings that it was taken under are not known."
    changes = [
        _change(key, then.get(key)) for key in {**then, **now} if then.get(key) != now.get(key)
    ]
    rest = len(changes) - _MOST_NAMED
    listed = "; ".join(changes[:_MOST_NAMED]) + f"; and {rest} more" * (rest > 0)
    return f"Taken under other settings: {listed}." if changes else ""


def _change(key: str, was: str | None) -> str:
    if key == "model":
        return "the model file was another"
    if key in OUTDATED:
        return "its figures were those of earlier settings"
    if was is None:
        return f"{key} was not set"
    return f"{key} was {shorten(was.replace(',', ', '), _LONGEST_VALUE, placeholder=' …')}"
