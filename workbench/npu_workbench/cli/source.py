"""The SOURCE argument and the options that go with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from functools import reduce, wraps
from itertools import count
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from npu_workbench.base.arrays import Shape
from npu_workbench.base.disk import suffix_among
from npu_workbench.base.errors import InputError
from npu_workbench.cli.console import notify
from npu_workbench.data.kinds import data_path
from npu_workbench.project.data_options import DATA_OPTIONS, idle_data_settings
from npu_workbench.project.document import digest_on_disk
from npu_workbench.project.file import SUFFIX, save_project
from npu_workbench.project.inputs import spare, spare_inputs
from npu_workbench.project.project import Project, parse_shape
from npu_workbench.project.sources import open_source

Command = Callable[..., None]
PATH = click.Path(path_type=Path)


@dataclass(frozen=True)
class Request:
    source: str | None
    target: str | None
    shapes: tuple[str, ...]
    calibration: Path | None
    evaluation: Path | None
    settings: tuple[str, ...]

    def project(self, usual_target: str | None = None, output: Path | None = None) -> Project:
        """`output` is a file that the command is to write."""
        assert self.source is not None
        project = open_source(self.source, self.target or usual_target)
        changes = settings_in(self.settings)
        project = replace(
            project,
            shapes=project.shapes | dict(map(_shape, self.shapes)),
            calibration=self.calibration or project.calibration,
            evaluation=self.evaluation or project.evaluation,
        ).with_settings(changes)
        if output:
            spare_inputs(project, output)
            spare([Path(self.source)], output)
        idle = {
            **project.chip.numerics.idle_settings(project.settings),
            **idle_data_settings(project.settings),
        }
        for key in changes:
            if key not in project.effective_settings and key not in DATA_OPTIONS:
                notify(f"{key} has no effect on {project.target}.")
            elif key in idle:
                notify(f"{key} has no effect here. {idle[key]}")
        return project


def project_saver(path: Path) -> Callable[[Project], Path]:
    """For after long work. A file that has changed meanwhile stays, and gets a neighbour."""
    suffix_among(path, SUFFIX)
    known = digest_on_disk(path)

    def save(project: Project) -> Path:
        place = path
        if digest_on_disk(path) not in (known, None):
            neighbours = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
            place = next(each for each in neighbours if not each.exists())
            notify(f"{path.name} has changed meanwhile, so the project is saved as {place.name}.")
        save_project(project, place)
        return place

    return save


def together(*parameters: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """One decorator for several, which the help lists in this order."""
    return lambda command: reduce(lambda inner, each: each(inner), reversed(parameters), command)


takes_inputs = together(
    click.option(
        "--shape", "shapes", multiple=True, metavar="NAME=1,3,224,224", help="Fix an input."
    ),
    click.option(
        "--calibration",
        type=data_path,
        metavar="DATA",
        help="Samples to quantize on, or 'random'.",
    ),
    click.option("--evaluation", type=data_path, metavar="DATA", help="Samples to score on."),
    click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="A setting."),
)
"""The options that say what a model is given: shapes, data and settings."""


def takes_source(required: bool = True) -> Callable[[Command], Command]:
    """Give a command the shared arguments, gathered into a Request as its first parameter."""
    shared = together(
        click.argument("source", required=required),
        click.option("--target", metavar="T", help="The chip; 'targets' lists them."),
        takes_inputs,
    )

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathered(**arguments: Any) -> None:
            request = Request(*(arguments.pop(field.name) for field in fields(Request)))
            command(request, **arguments)

        return shared(gathered)

    return decorate


def settings_in(assignments: Sequence[str]) -> dict[str, str]:
    return dict(assignment(text, "--set", "KEY=VALUE") for text in assignments)


def assignment(text: str, flag: str, form: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{flag} takes {form}, not '{text}'.")
    return name.strip(), value


def _shape(text: str) -> tuple[str, Shape]:
    name, sizes = assignment(text, "--shape", "NAME=1,3,224,224")
    return name, parse_shape(sizes)
