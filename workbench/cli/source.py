"""The SOURCE argument and the options that go with it."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from functools import wraps
from pathlib import Path
from typing import Any

import click
from msgspec.structs import replace

from npu_workbench.arrays import Shape
from npu_workbench.cli.console import notify
from npu_workbench.data.kinds import DataKind, data_files, data_path, kind_of
from npu_workbench.errors import InputError
from npu_workbench.project.data_options import DATA_OPTIONS, idle_data_settings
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

    def project(self, usual_target: str | None = None) -> Project:
        assert self.source is not None
        project = open_source(self.source, self.target or usual_target)
        changes = settings_in(self.settings)
        project = replace(
            project.with_settings(changes),
            shapes=project.shapes | dict(map(_shape, self.shapes)),
            calibration=self.calibration or project.calibration,
            evaluation=self.evaluation or project.evaluation,
        )
        idle = {
            **project.chip.idle_settings(project.settings),
            **idle_data_settings(project.settings),
        }
        for key in changes:
            if key not in project.effective_settings and key not in DATA_OPTIONS:
                notify(f"{key} has no effect on {project.target}.")
            elif key in idle:
                notify(f"{key} has no effect here. {idle[key]}")
        if not {"mean", "scale"} & {*changes, *project.settings} and _are_pictures(
            self.calibration
        ):
            notify(
                "Pictures go in with levels of 0 to 255. If the model was trained on another "
                "range, give it, as in --set mean=127.5 --set scale=1/127.5."
            )
        return project


def _are_pictures(data: Path | None) -> bool:
    with suppress(InputError):  # Whoever reads the data will say what is wrong with it.
        return data is not None and kind_of(data_files(data)[0]) is DataKind.IMAGES
    return False


def takes_inputs(command: Command) -> Command:
    """The options that say what a model is given: shapes, data and settings."""
    options = (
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
    for option in reversed(options):
        command = option(command)
    return command


def takes_source(required: bool = True) -> Callable[[Command], Command]:
    """Give a command the shared arguments, gathered into a Request as its first parameter."""
    parameters = (
        click.argument("source", required=required),
        click.option("--target", metavar="T", help="The chip; 'targets' lists them."),
        takes_inputs,
    )

    def decorate(command: Command) -> Command:
        @wraps(command)
        def gathered(**arguments: Any) -> None:
            request = Request(*(arguments.pop(field.name) for field in fields(Request)))
            command(request, **arguments)

        decorated: Command = gathered
        for parameter in reversed(parameters):
            decorated = parameter(decorated)
        return decorated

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
