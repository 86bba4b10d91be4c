"""fix: apply every exact fix that helps, and write the model."""

from pathlib import Path

import click

from npu_workbench.cli.check import placement_summary
from npu_workbench.cli.console import echo_table, notify, stage_progress
from npu_workbench.cli.source import PATH, Request, takes_source
from npu_workbench.compiler.fix_results import Fixing
from npu_workbench.compiler.jobs import export_model, fix_all, inspect
from npu_workbench.compiler.results import Inspection
from npu_workbench.placement.verdicts import Placement
from npu_workbench.targets.common import FIXES


@click.command()
@takes_source()
@click.option("-o", "--output", type=PATH, required=True, metavar="FIXED.onnx", help="A new file.")
def fix(request: Request, output: Path) -> None:
    """Apply every exact fix that helps, and write the model."""
    project = request.project()
    with stage_progress() as report:
        before = inspect(project, report)
        project = project.with_settings({FIXES.key: fix_all(project, report).setting})
        fixing = export_model(project, output, report)
        after = inspect(project, report)
    notify(*after.notices)
    _echo_checks(fixing, after)
    click.echo(f"\nWrote {output}\n\nPlacement on {project.chip.title} ({after.basis})")
    rows = zip(placement_summary(before), placement_summary(after), strict=True)
    echo_table([("", "Before", "After"), *((*old, new) for old, (_, new) in rows)])
    if after.count(Placement.BLOCKED):
        raise click.exceptions.Exit(1)


def _echo_checks(fixing: Fixing, inspection: Inspection) -> None:
    if not fixing.checks:
        click.echo("There is no exact fix that helps.")
        return
    rows = [("Node", "Fix", "Largest difference")]
    for check in fixing.checks:
        node = inspection.nodes[check.fix.origins[0]]
        title = check.fix.title + ("" if check.fix.is_exact else " (inexact)")
        rows.append((f"{node.op_type} '{node.label}'", title, f"{check.difference:.2g}"))
    echo_table(rows)
    click.echo(fixing.summary)
