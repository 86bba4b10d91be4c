"""tune and widen: find the settings, or only the layers that need 16 bits."""

from collections.abc import Callable
from pathlib import Path

import click

from npu_workbench.api import tuning
from npu_workbench.base.errors import InputError
from npu_workbench.cli.console import conclude, notify
from npu_workbench.cli.source import PATH, Request, project_saver, takes_source, together
from npu_workbench.project.project import Project
from npu_workbench.tasks.metrics import Limit
from npu_workbench.tuning import text
from npu_workbench.tuning.curve import Curve, SearchGoal

_takes_goal = together(
    takes_source(),
    click.option(
        "--goal",
        "goals",
        type=Limit.parse,
        multiple=True,
        metavar="METRIC=VALUE",
        help="Such as agreement=95 or sqnr=25.",
    ),
    click.option(
        "--factor",
        "--mixed-precision-factor",
        "factor",
        type=float,
        help="The time allowed, over the time with 8 bits.",
    ),
    click.option("-o", "--output", type=PATH, metavar="PROJECT", help="Save a project."),
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
)


@click.command()
@_takes_goal
def tune(
    request: Request,
    goals: tuple[Limit, ...],
    factor: float | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Find the settings that come nearest to float, or that meet a goal. Ctrl-C keeps the best."""
    project, save, seen = request.project(), _saver(output), set()

    def tell_of_trials(curve: Curve) -> None:
        for place, point in enumerate(curve.points):
            if point.title not in seen:
                seen.add(point.title)
                title, *figures = text.cells(point, text.shown_keys(curve, SearchGoal(goals)))
                best = ", the best so far" * (place == curve.choice)
                click.echo(f"\r{title}: {', '.join(figures)}{best}".ljust(79), err=True)

    goal = {limit.key: limit.value for limit in goals}
    result = tuning.tune(project, goal, factor=factor, watch=tell_of_trials)
    save(result.project)
    record = {
        "points": result.curve.points,
        "basis": result.curve.basis,
        "choice": result.curve.choice,
        "metrics": result.metrics,
        "shortfalls": result.shortfalls,
    }
    conclude(result, record if as_json else None)


@click.command()
@_takes_goal
def widen(
    request: Request,
    goals: tuple[Limit, ...],
    factor: float | None,
    output: Path | None,
    as_json: bool,
) -> None:
    """Choose 16-bit layers, for an accuracy goal or a time budget."""
    project, save = request.project(), _saver(output)
    if output and not goals and factor is None:
        raise InputError("Give --goal or --mixed-precision-factor to say which lists to save.")
    result = tuning.widen(project, {limit.key: limit.value for limit in goals}, factor=factor)
    if result.chosen:
        save(result.project)
    conclude(result, result.curve if as_json else None)


def _saver(output: Path | None) -> Callable[[Project], None]:
    """A name that will not do is refused before the long work."""
    if output is None:
        return lambda _: None
    keep = project_saver(output)
    return lambda project: notify(f"Wrote {keep(project)}.")
