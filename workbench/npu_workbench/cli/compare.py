"""compare: targets, settings and revisions side by side, held to the project's limits."""

import dataclasses
from collections.abc import Sequence
from pathlib import Path

import click
from msgspec.structs import replace

from npu_workbench.api import reviews
from npu_workbench.api.arguments import working
from npu_workbench.api.results import CompareResult
from npu_workbench.base.errors import InputError, file_access
from npu_workbench.base.progress import progress_bar
from npu_workbench.cli.console import echo_json, echo_table, notify
from npu_workbench.cli.source import PATH, Request, assignment, settings_in, takes_inputs
from npu_workbench.compare import plan
from npu_workbench.compare.changes import NodeChange, changes_between
from npu_workbench.compare.export import comparison_record, save_csv
from npu_workbench.compare.table import Row
from npu_workbench.project.data_options import DATA_OPTIONS
from npu_workbench.project.inputs import spare, spare_inputs
from npu_workbench.project.limits import QUANTITIES, with_limits
from npu_workbench.project.project import Project
from npu_workbench.project.review import Variant
from npu_workbench.project.sources import is_bare_model
from npu_workbench.targets.catalog import target_named

_CHANGES_SHOWN = 20


@click.command()
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option("--target", "targets", multiple=True, metavar="T,T", help="The chips to try.")
@takes_inputs
@click.option("--vary", multiple=True, metavar="KEY=A,B", help="Values of a setting to try.")
@click.option(
    "--limit",
    "limits",
    multiple=True,
    metavar="KEY=VALUE",
    help=f"Replace a limit of the project, or lift it with 'none': {', '.join(QUANTITIES)}.",
)
@click.option(
    "--layers",
    "pair",
    type=(int, int),
    metavar="RUN RUN",
    help="List the layers that differ between these runs. With two runs, that is the default.",
)
@click.option("--no-layers", is_flag=True, help="List no layers, which is quicker.")
@click.option("--csv", "csv_file", type=PATH, metavar="OUT.csv", help="Write the table too.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def compare(
    sources: tuple[str, ...],
    targets: tuple[str, ...],
    shapes: tuple[str, ...],
    calibration: Path | None,
    evaluation: Path | None,
    settings: tuple[str, ...],
    vary: tuple[str, ...],
    limits: tuple[str, ...],
    pair: tuple[int, int] | None,
    no_layers: bool,
    csv_file: Path | None,
    as_json: bool,
) -> None:
    """Set targets, settings or models side by side.

    Every SOURCE is run on every target with every combination of the varied settings. One project
    alone is compared with the variants that it keeps. Exits with 1 unless every run fits and
    meets every limit.
    """
    chips = list(dict.fromkeys(target_named(t).name for each in targets for t in each.split(",")))
    request = Request(None, next(iter(chips), None), shapes, calibration, evaluation, ())
    overrides = dict(assignment(text, "--limit", "KEY=VALUE") for text in limits)
    bases = [
        replace(project, limits=with_limits(project.limits, overrides))
        for project in _projects(sources, request)
    ]
    contenders = _contenders(bases, chips, settings, vary)
    if csv_file:
        spare(map(Path, sources), csv_file)
        for each in contenders:
            spare_inputs(each.project, csv_file)
    if pair and not all(1 <= number <= len(contenders) for number in pair):
        raise InputError(f"--layers takes two of the runs 1 to {len(contenders)}.")
    with progress_bar() as show:
        comparison = reviews.compare(contenders, lambda n: show(n.title, n.step.share), True)
    result = CompareResult(bases[0], comparison)
    shown = None if no_layers else pair or ((1, 2) if len(contenders) == 2 else None)
    rows = [comparison.rows[number - 1] for number in shown or ()]
    changes = _changes(*rows) if rows else None
    notify(*result.notices)
    if as_json:
        record = comparison_record(comparison, changes) | {"changes_between": shown}
        echo_json(record)
    else:
        click.echo(result.text)
        if changes is not None:
            _echo_changes(rows[0], rows[1], changes, None if pair else _CHANGES_SHOWN)
    if csv_file:
        save_csv(comparison, csv_file)
    if not result.passes:
        raise click.exceptions.Exit(1)


def _projects(sources: Sequence[str], request: Request) -> list[Project]:
    """An ONNX file after a project is a revision of its model, and is treated alike."""
    projects: list[Project] = []
    last: Project | None = None
    for source in sources:
        if is_bare_model(source) and last:
            projects.append(plan.contender(last, Variant(Path(source).resolve())).project)
        else:
            projects.append(dataclasses.replace(request, source=source).project())
            last = None if is_bare_model(source) else projects[-1]
        with file_access("read", projects[-1].model):
            projects[-1].model.stat()
    return projects


def _contenders(
    bases: Sequence[Project], targets: Sequence[str], settings: Sequence[str], vary: Sequence[str]
) -> list[plan.Contender]:
    first = bases[0]
    if len(bases) == 1 and len(targets) < 2 and not vary:
        contenders = plan.own_contenders(first.with_settings(settings_in(settings)))
    else:
        varied: dict[str, list[str]] = {}
        for key, text in (assignment(each, "--vary", "KEY=A,B") for each in vary):
            varied.setdefault(key, []).extend(plan.alternatives(first, key, text))
        fixed = {first.option(key).key: [text] for key, text in settings_in(settings).items()}
        variants = plan.combinations(targets, fixed | varied)
        contenders = [plan.contender(base, variant) for base in bases for variant in variants]
    plan.refuse_too_many(len(contenders))
    idle = (
        f"{key} has no effect on {each.target}."
        for each in contenders
        for key in (*settings_in(settings), *each.variant.settings)
        if not each.refusal and key not in {*each.project.effective_settings, *DATA_OPTIONS}
    )
    notify(*dict.fromkeys(idle))
    return contenders


def _changes(*rows: Row) -> list[NodeChange] | None:
    outcomes = [row.outcome for row in rows if row.outcome and row.outcome.inspection]
    if len(outcomes) < 2:
        return None
    with working() as report:
        first, second = (reviews.add_layer_errors(outcome, report) for outcome in outcomes)
    return changes_between(first, second)


def _echo_changes(first: Row, second: Row, changes: Sequence[NodeChange], most: int | None) -> None:
    runs = f"run {first.number} to run {second.number}"
    if not changes:
        click.echo(f"\nNo layer changes from {runs}.")
        return
    click.echo(f"\nChanges from {runs}. An error is the layer's own SQNR, emulated.")
    echo_table(
        [
            (*(("", "") if place else (change.name, change.op_type)), each.aspect, str(each))
            for change in changes[:most]
            for place, each in enumerate(change.differences)
        ]
    )
    if most and len(changes) > most:
        flag = f"--layers {first.number} {second.number}"
        click.echo(f"and {len(changes) - most:,} more nodes, which {flag} lists.")
