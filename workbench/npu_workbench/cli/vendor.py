"""import-settings, build and read-back: the commands on either side of a vendor's tools."""

import time
from collections import Counter
from pathlib import Path

import click
import msgspec
from msgspec.structs import replace

from npu_workbench.analysis.cost.latency import latency_text
from npu_workbench.api.scripting import save
from npu_workbench.api.vendor import read_results, read_settings, stage_build
from npu_workbench.base.progress import silent, stage_progress
from npu_workbench.base.wording import percent_text
from npu_workbench.cli.console import echo_json, echo_table, notify
from npu_workbench.cli.source import PATH, Request, assignment, takes_source
from npu_workbench.compiler.vendor.results import ReadBack
from npu_workbench.compiler.vendor.tools import POLLING_SECONDS, ToolRun, save_locations
from npu_workbench.placement.verdicts import Placement
from npu_workbench.project.project import Project
from npu_workbench.settings.options import setting_text

_AS_JSON = click.option("--json", "as_json", is_flag=True, help="Print the results as JSON.")


@click.command("import-settings")
@takes_source()
@click.argument("configuration", type=PATH)
@click.option("-o", "--output", type=PATH, required=True, metavar="PROJECT", help="Its file.")
def import_settings(request: Request, configuration: Path, output: Path) -> None:
    """Save a project with the options of a configuration for the vendor's tools.

    CONFIGURATION is TIDL's config.yaml or param.yaml, or a Python script, which is not run.
    """
    found = read_settings(request.project(), configuration, silent)
    save(found.project, output)
    settings = found.project.effective_settings
    echo_table([(key, setting_text(settings[key])) for key in found.keys])
    notify(" ".join(filter(None, (found.notice, f"Wrote {output}."))))


@click.command("read-back")
@takes_source()
@click.argument("results", nargs=-1, type=PATH)
@_AS_JSON
def read_back(request: Request, results: tuple[Path, ...], as_json: bool) -> None:
    """Compare a vendor's results with the prediction.

    RESULTS are folders, logs, headers, runs or tables of cycles; by default, the project's.
    """
    project = request.project()
    _show(replace(project, results=results or project.results), as_json)


@click.command()
@takes_source()
@click.option("-o", "--output", type=PATH, required=True, metavar="FOLDER", help="New or empty.")
@click.option(
    "--location",
    "locations",
    multiple=True,
    metavar="NAME=FOLDER",
    help="Where PATH or one of the tools' variables points. Remembered on this computer.",
)
@_AS_JSON
def build(request: Request, output: Path, locations: tuple[str, ...], as_json: bool) -> None:
    """Run the vendor's installed tools, and read their results back."""
    project = request.project()
    if places := dict(assignment(each, "--location", "NAME=FOLDER") for each in locations):
        save_locations(project.chip.family, places)
    with stage_progress() as report:
        invocation = stage_build(project, output, report)
    run = ToolRun(invocation, output.resolve())
    _follow(run)
    if run.failure:
        raise click.ClickException(run.failure)
    if project.chip.vendor.reader:
        _show(replace(project, results=(run.folder,)), as_json)
    else:
        notify(f"The tools wrote {run.results}. The results of this target are not read back.")


def _follow(run: ToolRun) -> None:
    """The tools have a process group of their own, so no signal to us reaches them."""
    try:
        while not run.has_ended:
            if text := run.poll():
                click.echo(text, nl=False, err=True)
            else:
                time.sleep(POLLING_SECONDS)
    finally:
        run.cancel()


def _show(project: Project, as_json: bool) -> None:
    found = read_results(project, silent)
    if as_json:
        record = {"basis": "measured", **msgspec.to_builtins(found, enc_hook=str)}
        echo_json(record)
    else:
        click.echo(f"{project.model.name} on {project.chip.title} (measured)")
        _echo_results(found)
    if found.has_failed:
        raise click.exceptions.Exit(1)


def _echo_results(found: ReadBack) -> None:
    counts = Counter(each.placement for each in found.nodes if each)
    nodes = ", ".join(f"{counts[each]} {each}" for each in Placement if counts[each])
    subgraphs = [] if found.subgraphs is None else [("Subgraphs", str(found.subgraphs))]
    echo_table([("Nodes", nodes or "–"), *subgraphs, *found.all_facts.items()])
    if total := found.seconds:
        click.echo()
        rows = [
            (each.name, f"{each.cycles:,.0f}", each.seconds, percent_text(each.seconds / total))
            for each in found.times
        ]
        rows.append(("All layers", "", total, ""))
        titles = ("Layer", "Cycles", "Time", "Share")
        echo_table([titles, *((n, c, latency_text(t), share) for n, c, t, share in rows)])
    click.echo(f"\n{found.agreement}")
    for each in found.disagreements:
        click.echo(f"{each.op_type} '{each.name}': {each.measured}, predicted {each.predicted}")
        if each.reason:
            click.echo(f"    {each.reason}")
    for problem in found.problems:
        click.echo(f"{'Failed' if problem.is_fatal else 'Warning'}: {problem.text}")
