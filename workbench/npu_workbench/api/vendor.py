"""The jobs on either side of a vendor's tools."""

import warnings
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from npu_workbench.api.arguments import Place, Subject, Watcher, path_of, project_of, working
from npu_workbench.api.models import inspect, pipeline_for
from npu_workbench.base.errors import InputError
from npu_workbench.compiler.bundle.folder import replacing_folder, require_empty, write_files
from npu_workbench.compiler.vendor.results import ReadBack
from npu_workbench.compiler.vendor.tools import Invocation, saved_locations
from npu_workbench.project.inputs import spare_inputs
from npu_workbench.project.project import Project
from npu_workbench.settings.advice import refuse
from npu_workbench.workers.worker import Report


def read_back(project: Subject, *results: Place, progress: Watcher | None = None) -> ReadBack:
    """What a vendor's tools and a board left behind, held against the prediction.

    `results` are folders and files. Without any, those of the project are read.
    """
    project, paths = project_of(project), tuple(path_of(each, "result") for each in results)
    with working(progress) as tell:
        return read_results(replace(project, results=paths or project.results), tell)


def import_settings(project: Subject, configuration: Place) -> Project:
    """The project with the compile options of a file for the vendor's tools. It warns of others."""
    with working() as tell:
        found = read_settings(project_of(project), path_of(configuration, "configuration"), tell)
    if found.notice:
        warnings.warn(found.notice, stacklevel=2)
    return found.project


@dataclass(frozen=True)
class SettingsImport:
    project: Project
    keys: tuple[str, ...]
    notice: str


def read_settings(project: Project, path: Path, report: Report) -> SettingsImport:
    toolchain = project.chip.vendor.toolchain
    if not (toolchain and toolchain.read_configuration):
        raise InputError(f"No configuration of {project.chip.title}'s tools can be imported.")
    found = toolchain.read_configuration(path, project.model)
    project = project.with_settings(found.settings)
    refuse(project.conflicts)
    inspect(project, report)  # It refuses the names that this model does not have.
    notice = f"Not imported, being unknown here: {', '.join(found.skipped)}." * bool(found.skipped)
    return SettingsImport(project, tuple(found.settings), notice)


def read_results(project: Project, report: Report) -> ReadBack:
    return pipeline_for(project, report).read_back


def stage_build(project: Project, folder: Path, report: Report) -> Invocation:
    """Write a copy of the bundle's vendor folder for the tools to work in.

    It is made anew from the project. The folder may hold a script, and a bundle on disk may have
    been changed by anyone.
    """
    from npu_workbench.compiler.stages.handoff import NoHandOff

    require_empty(folder)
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
        require_empty(folder)
        (draft / hand_off.build.results).mkdir(parents=True)
        write_files(draft, hand_off.files)
    return invocation
