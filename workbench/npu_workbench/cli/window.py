"""The commands that draw. They import the window late, so that no other command needs Qt."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click
import msgspec

from npu_workbench.base.errors import InputError
from npu_workbench.cli.console import echo_table, stage_progress
from npu_workbench.cli.source import PATH, Request, takes_source
from npu_workbench.project.review import Review, Topic
from npu_workbench.project.sources import is_bare_model, is_project_file
from npu_workbench.targets.catalog import TARGETS, target_named

if TYPE_CHECKING:
    from npu_workbench_ui.shell.window import MainWindow


@click.command()
@takes_source(required=False)
@click.option(
    "--from-desktop", is_flag=True, help="If SOURCE cannot be opened, say so in the window."
)
def window(request: Request, from_desktop: bool) -> None:
    """Open the window. This is what happens without a command."""
    project, path = None, None
    target = target_named(request.target) if request.target else TARGETS[0]
    if request.source and not from_desktop:
        project = request.project(target.name if is_bare_model(request.source) else None)
        path = Path(request.source).resolve() if is_project_file(request.source) else None
    screens = ("DISPLAY", "WAYLAND_DISPLAY", "QT_QPA_PLATFORM")
    if sys.platform == "linux" and not any(map(os.environ.get, screens)):
        raise InputError("There is no display. 'npu-workbench --help' lists what works without.")

    from npu_workbench_ui.application import run_window

    def begin(shown: "MainWindow") -> None:
        if project:
            shown.session.open(project, path)
        elif request.source:
            shown.files.open(request.source)

    raise click.exceptions.Exit(run_window(target, begin))


@click.command()
@takes_source()
@click.option(
    "--view",
    type=click.Choice(["graph", "model", "quantize", "compile", "monitor", "review", "compare"]),
    default="graph",
    show_default=True,
)
@click.option("--theme", type=click.Choice(["light", "dark"]), default="light", show_default=True)
@click.option("-o", "--output", type=PATH, required=True, metavar="OUT.png|svg|pdf")
def screenshot(request: Request, view: str, theme: str, output: Path) -> None:
    """Save a picture of the whole graph, or of a workspace. Needs no display."""
    project = request.project(output=output)

    from npu_workbench_ui.screenshot import take_screenshot

    take_screenshot(project, view, theme, output)
    click.echo(f"Wrote {output}")


@click.command()
@takes_source()
@click.option("--title", help="In place of the project's.")
@click.option("--notes", help="In place of the project's.")
@click.option(
    "--omit",
    type=click.Choice([str(topic) for topic in Topic]),
    multiple=True,
    help="A section to leave out, beside those that the project does.",
)
@click.option("-o", "--output", type=PATH, required=True, metavar="OUT.html|pdf|json")
def report(
    request: Request, title: str | None, notes: str | None, omit: tuple[str, ...], output: Path
) -> None:
    """Write a report for a design review. Needs no display.

    The exit status is 1 if a check or a limit fails. The report is written even so.
    """
    from npu_workbench.api.reviews import find
    from npu_workbench.report.blocks import Tone
    from npu_workbench.report.composer import compose
    from npu_workbench.report.formats import report_format

    report_format(output)
    project = request.project(output=output)
    review = _amended(project.review, omit, title=title, notes=notes)
    project = msgspec.structs.replace(project, review=review)
    with stage_progress() as progress:
        findings = find(project, progress)

    from npu_workbench_ui.application import start_offscreen
    from npu_workbench_ui.report.writer import write_report

    start_offscreen()
    content = compose(findings, project)
    write_report(content, output)
    click.echo(f"Wrote {output}\n")
    echo_table([(each.question, each.headline, each.basis) for each in content.answers])
    if any(point.tone is Tone.BAD for point in content.open_points):
        raise click.exceptions.Exit(1)


def _amended(review: Review, omit: tuple[str, ...], **texts: str | None) -> Review:
    given = {name: text for name, text in texts.items() if text is not None}
    fields = msgspec.structs.asdict(review) | given | {"omitted": (*review.omitted, *omit)}
    try:
        return msgspec.convert(fields, Review)
    except msgspec.ValidationError as error:
        raise InputError(f"The title or the notes are too long: {error}.") from error
