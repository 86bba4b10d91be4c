"""A project from what the user names: an ONNX file, a project file or an example."""

import tomllib
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from npu_workbench.base.errors import InputError, unknown_name
from npu_workbench.model.foreign import eai_advice
from npu_workbench.project.file import EXAMPLE_PREFIX, SUFFIX, load_project
from npu_workbench.project.project import Project
from npu_workbench.targets.catalog import TARGETS, target_named
from npu_workbench_resources import EXAMPLES


@dataclass(frozen=True)
class Example:
    name: str
    title: str
    summary: str

    @property
    def source(self) -> str:
        return EXAMPLE_PREFIX + self.name

    @property
    def picture(self) -> Path:
        return EXAMPLES / self.name / "picture.png"


def examples() -> list[Example]:
    index = tomllib.loads((EXAMPLES / "examples.toml").read_text(encoding="utf-8"))
    return [Example(name, **entry) for name, entry in index.items()]


def is_project_file(source: str) -> bool:
    return Path(source).suffix.lower() == SUFFIX


def is_bare_model(source: str) -> bool:
    return not (source.startswith(EXAMPLE_PREFIX) or is_project_file(source))


def open_source(source: str, target: str | None) -> Project:
    """A given target replaces a project's own."""
    if is_bare_model(source):
        if advice := eai_advice(Path(source)):
            raise InputError(advice)
        if target is None:
            names = ", ".join(each.name for each in TARGETS)
            raise InputError(f"A model's file needs --target, one of: {names}.")
        return Project(Path(source).resolve(), target_named(target).name)
    project = load_project(
        _example_file(source) if source.startswith(EXAMPLE_PREFIX) else Path(source)
    )
    return replace(project, target=target_named(target).name) if target else project


def _example_file(source: str) -> Path:
    known = {example.source: example.name for example in examples()}
    if source not in known:
        raise unknown_name("example", source, known)
    return EXAMPLES / known[source] / f"{known[source]}{SUFFIX}"
