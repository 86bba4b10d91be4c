"""The commands that draw. They import the window late, so that no other command needs Qt."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from npu_workbench.api import scripting
from npu_workbench.api.models import warm_up
from npu_workbench.base.errors import InputError
from npu_workbench.cli.console import conclude
from npu_workbench.cli.source import PATH, Request, takes_source
from npu_workbench.project.review import Topic
from npu_workbench.project.sources import is_bare_model, is_project_file
from npu_workbench.targets.catalog import TARGETS, target_named
from npu_workbench.workers.worker import start_ahead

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

    if request.source:
        start_ahead(warm_up)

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
@click.option(
    "--paper",
    type=click.Choice(["A4", "Letter"], case_sensitive=False),
    help="Default: what is usual in your region.",
)
@click.option("-o", "--output", type=PATH, required=True, metavar="OUT.html|pdf|json")
def report(
    request: Request,
    title: str | None,
    notes: str | None,
    omit: tuple[str, ...],
    paper: str | None,
    output: Path,
) -> None:
    """Write a report for a design review. Needs no display.

    The exit status is 1 if a check or a limit fails. The report is written even so.
    """
    project = request.project(output=output)
    conclude(scripting.report(project, output, title=title, notes=notes, omit=omit, paper=paper))
