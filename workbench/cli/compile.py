"""compile: quantize, and write a bundle."""

from pathlib import Path

import click

from npu_workbench.cli.accuracy import echo_accuracy
from npu_workbench.cli.check import placement_summary
from npu_workbench.cli.console import echo_table, notify, stage_progress
from npu_workbench.cli.source import PATH, Request, takes_source
from npu_workbench.compiler.jobs import pipeline_for
from npu_workbench.placement.verdicts import Placement


@click.command("compile")
@takes_source()
@click.option("-o", "--output", type=PATH, required=True, metavar="BUNDLE", help="A folder.")
def compile_command(request: Request, output: Path) -> None:
    """Quantize as the target does, and write a bundle."""
    from npu_workbench.compiler.bundling import compile_bundle

    project = request.project()
    with stage_progress() as report:
        pipeline = pipeline_for(project, report)
        quantization = compile_bundle(pipeline, output).quantization
    notify(*pipeline.inspection.notices, *quantization.notices)
    click.echo(f"Wrote {output} for {project.chip.title}\n\nPlacement (predicted)")
    echo_table(placement_summary(pipeline.inspection))
    if quantization.accuracy:
        echo_accuracy(quantization.accuracy)
    if pipeline.inspection.count(Placement.BLOCKED):
        raise click.exceptions.Exit(1)
