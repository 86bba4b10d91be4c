"""The jobs on either side of a vendor's tools."""

from pathlib import Path

from npu_workbench.api.models import pipeline_for
from npu_workbench.base.errors import InputError, file_access
from npu_workbench.compiler.bundle.folder import replacing_folder, write_files
from npu_workbench.compiler.vendor.results import ReadBack
from npu_workbench.compiler.vendor.tools import Invocation, saved_locations
from npu_workbench.project.inputs import spare_inputs
from npu_workbench.project.project import Project
from npu_workbench.workers.worker import Report


def read_results(project: Project, report: Report) -> ReadBack:

    return pipeline_for(project, report).read_back


def stage_build(project: Project, folder: Path, report: Report) -> Invocation:
    """Write a copy of the bundle's vendor folder for the tools to work in.

    It is made anew from the project. The folder may hold a script, and a bundle on disk may have
    been changed by anyone.
    """
    from npu_workbench.compiler.stages.handoff import NoHandOff

    _require_empty(folder)
    spare_inputs(project, folder, is_folder=True)
    hand_off = pipeline_for(project, report).hand_off
    if hand_off is None:
        raise InputError(f"{project.chip.title} has no vendor's compiler to run.")
    if isinstance(hand_off, NoHandOff):
        raise InputError(hand_off.reason)
    if hand_off.build is None:
        raise InputError(f"For {project.chip.title}, Compile runs the vendor's compiler itself.")
    invocation = Invocation.of(hand_off.build, saved_locations(project.chip.family))
    with replacing_folder(folder.resolve()) as draft:
        _require_empty(folder)
        (draft / hand_off.build.results).mkdir(parents=True)
        write_files(draft, hand_off.files)
    return invocation


def _require_empty(folder: Path) -> None:
    with file_access("write", folder):
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. It was left as it is; choose a new folder.")
