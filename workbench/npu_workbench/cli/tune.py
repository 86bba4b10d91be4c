"""widen: 16 bits for the layers that need them."""

from pathlib import Path

import click

from npu_workbench.api.accuracy import search
from npu_workbench.base.errors import InputError
from npu_workbench.base.progress import Step, stage_progress
from npu_workbench.base.wording import byte_text
from npu_workbench.cli.console import echo_json, echo_table, notify
from npu_workbench.cli.source import PATH, Request, project_saver, takes_source
from npu_workbench.project.file import SUFFIX
from npu_workbench.tasks.metrics import Limit
from npu_workbench.tuning.curve import COST_BASIS, Curve, SearchGoal, with_lists


@click.command()
@takes_source()
@click.option("--goal", type=Limit.parse, metavar="METRIC=VALUE", help="Such as sqnr=25.")
@click.option(
    "--mixed-precision-factor",
    "--factor",
    "factor",
    type=float,
    help="The time allowed, over the time with 8 bits.",
)
@click.option("-o", "--output", type=PATH, metavar="PROJECT", help="Save a project with the lists.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def widen(
    request: Request, goal: Limit | None, factor: float | None, output: Path | None, as_json: bool
) -> None:
    """Choose 16-bit layers, for an accuracy goal or a time budget."""
    project, wanted = request.project(), SearchGoal(goal, factor)
    if output and wanted == SearchGoal():
        raise InputError("Give --goal or --mixed-precision-factor to say which lists to save.")
    if output and output.suffix.lower() != SUFFIX:
        raise InputError(f"{output.name} would be a project, so its name must end in {SUFFIX}.")
    keep = project_saver(output) if output else None
    with stage_progress() as show:
        curve = search(project, wanted, lambda news: show(news) if isinstance(news, Step) else None)
    notify(COST_BASIS)
    if as_json:
        echo_json(curve)
    else:
        _echo_curve(curve)
    if curve.choice is not None and keep:
        notify(f"Wrote {keep(with_lists(project, curve.points[curve.choice]))}.")
    if goal and curve.choice is None:
        notify(
            f"No lists meet the goal. With the longest: {goal.verdict(curve.points[-1].metrics)}"
        )
        raise click.exceptions.Exit(1)


def _echo_curve(curve: Curve) -> None:
    click.echo(f"Accuracy (emulated, {curve.basis}) against time (estimated)")
    header = ("", "Listed", "Time", "Weights", *(each.name for each in curve.points[0].metrics))
    rows = [
        (
            "→" * (place == curve.choice),
            str(point.layers),
            f"{point.factor:.3f}×",
            byte_text(point.weight_bytes),
            *(metric.quantized_text for metric in point.metrics),
        )
        for place, point in enumerate(curve.points)
    ]
    echo_table([header, *rows])
    if curve.choice is not None:
        click.echo()
        for key, names in curve.points[curve.choice].settings.items():
            click.echo(f"{key}={','.join(names)}")
