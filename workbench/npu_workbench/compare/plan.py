"""Which projects are compared, and what each is called."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, product
from math import prod
from pathlib import Path

from msgspec.structs import replace

from npu_workbench.base.errors import InputError
from npu_workbench.project.data_options import DATA_OPTIONS
from npu_workbench.project.file import load_project
from npu_workbench.project.project import Project
from npu_workbench.project.review import Variant
from npu_workbench.project.sources import is_project_file
from npu_workbench.settings.options import Choice, Count, Flag, Value, setting_text
from npu_workbench.targets.catalog import target_named, without_prefix

MOST_CONTENDERS = 64


@dataclass(frozen=True)
class Contender:
    project: Project
    variant: Variant
    refusal: str = ""
    """Why the variant cannot be had. `project` is then as near as it came."""

    @property
    def work(self) -> tuple[Project, str]:
        """What its figures depend on, whether a setting was chosen or is the default."""
        project = self.project
        settings = project.settings if project.conflicts else project.departures
        return replace(project.recipe, settings=settings), self.refusal

    @property
    def is_other_project(self) -> bool:
        return self.variant.source is not None and is_project_file(self.variant.source.name)

    @property
    def target(self) -> str:
        return (self.refusal and self.variant.target) or self.project.target


def contender(base: Project, variant: Variant) -> Contender:
    """It is held to the limits of its base, whatever its source."""
    project = base
    try:
        if variant.source and is_project_file(variant.source.name):
            project = replace(load_project(variant.source), limits=base.limits)
        elif variant.source:
            project = replace(base, model=variant.source, trained=None)
        project = replace(project, target=target_named(variant.target or project.target).name)
        return Contender(project.with_settings(variant.settings), variant)
    except InputError as error:
        return Contender(project, variant, str(error))


def own_contenders(project: Project) -> list[Contender]:
    """The project itself, and then the variants that it keeps."""
    return [contender(project, variant) for variant in (Variant(), *project.variants)]


def refuse_too_many(runs: int) -> None:
    if runs > MOST_CONTENDERS:
        raise InputError(f"That makes {runs:,} runs, and a comparison takes {MOST_CONTENDERS}.")


def alternatives(project: Project, key: str, text: str) -> list[str]:
    """Commas part the values to try, except where they belong to one value, as in a list."""
    is_single = isinstance(project.option(key), Flag | Count | Choice)
    return [value.strip() for value in (text.split(",") if is_single else [text])]


def combinations(targets: Sequence[str], varied: Mapping[str, Sequence[Value]]) -> list[Variant]:
    """Each target, or else the project's own, with every combination of the values."""
    refuse_too_many(max(len(targets), 1) * prod(map(len, varied.values())))
    return [
        Variant(target=target or None, settings=dict(zip(varied, values, strict=True)))
        for target in targets or [""]
        for values in product(*varied.values())
    ]


def is_new(contenders: Sequence[Contender], variant: Variant) -> bool:
    """The first of them is the base."""
    added = contender(contenders[0].project, variant)
    return all(each.work != added.work for each in contenders)


def with_variants(project: Project, variants: Iterable[Variant]) -> Project:
    """Those that would only repeat a run are left out."""
    contenders = own_contenders(project)
    for variant in variants:
        if is_new(contenders, variant):
            contenders.append(contender(project, variant))
    refuse_too_many(len(contenders))
    return replace(project, variants=tuple(each.variant for each in contenders[1:]))


def can_adopt(base: Project, chosen: Contender) -> bool:
    return not (chosen.refusal or chosen.project.conflicts) and _set_like(base, chosen) != base


def adopted(base: Project, chosen: Contender) -> Project:
    """The base with the chosen target and settings. The same runs are compared as before."""
    new = replace(_set_like(base, chosen), variants=())
    first, *others = own_contenders(base)
    rows = [first if each.work == Contender(new, Variant()).work else each for each in others]
    return with_variants(new, (_restated(each, new) for each in (*rows, first)))


def _set_like(base: Project, chosen: Contender) -> Project:
    """How another project reads its own data is no setting for this one."""
    settings = chosen.project.settings
    if chosen.is_other_project:
        settings = {key: value for key, value in settings.items() if key not in DATA_OPTIONS}
        settings |= {key: value for key, value in base.settings.items() if key in DATA_OPTIONS}
    return replace(base, target=chosen.target, settings=settings)


def _restated(entry: Contender, base: Project) -> Variant:
    source, project = entry.variant.source, entry.project
    if entry.is_other_project:
        return entry.variant
    settings = {
        key: project.settings.get(key, project.option(key).unset)
        for key in {**base.settings, **project.settings}
        if project.settings.get(key) != base.settings.get(key)
    }
    refused = entry.variant.settings if entry.refusal else {}
    return Variant(source, entry.target, settings | refused)


def names_of(contenders: Sequence[Contender]) -> list[str]:
    """Each is called by its target, and by whatever else tells it from the others."""
    models = _distinct([each.variant.source or each.project.model for each in contenders])
    sources = models if any(models) else _distinct([e.project.calibration for e in contenders])
    settings = list(map(_settings, contenders))
    keys = dict.fromkeys(key for each in settings for key in each)
    differing = [key for key in keys if len({each.get(key) for each in settings}) > 1]
    return [
        ", ".join(filter(None, (source, each.target, *_assignments(own, differing))))
        for each, source, own in zip(contenders, sources, settings, strict=True)
    ]


def _settings(entry: Contender) -> dict[str, str]:
    project = entry.project
    given = {**project.settings, **(entry.variant.settings if entry.refusal else {})}
    return {key: setting_text(value) for key, value in given.items()}


def _assignments(settings: Mapping[str, str], keys: Iterable[str]) -> list[str]:
    return [f"{without_prefix(key)}={settings[key]}" for key in keys if key in settings]


def _distinct(paths: Sequence[Path | None]) -> list[str]:
    """The files' names, with their folders where names repeat. Empty if all are one file."""
    files = {path for path in paths if path}
    if len(set(paths)) < 2:
        return [""] * len(paths)
    depth = next(n for n in count(1) if len({path.parts[-n:] for path in files}) == len(files))
    return ["/".join(path.parts[-depth:]) if path else "" for path in paths]
